// What pointer scans add to the description of a block or a group: the verdict, and the path from
// a root.
#include "server/analysis/caveats.hpp"
#include "viewer/details/description.hpp"
#include "viewer/wording/scans.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

Fact verdictFact(const server::Standing& standing) {
    return {"Verdict", verdictText(standing) + ": " + verdictMeaning(standing), true};
}

QString heldSizeText(const server::Capture& capture, std::uint64_t bytes) {
    return sizeText(bytes, server::isEstimate(server::overviewOf(capture)));
}

ScanFacts factsOfPath(const server::Capture& capture, const server::BlockPath& path) {
    ScanFacts found{.facts = {verdictFact(path.standing)}};
    const protocol::ScanInfo& info = path.scan->info;
    if (path.standing.verdict != server::Verdict::Reachable) {
        if (info.moment != protocol::ScanMoment::AtExit)
            found.facts.push_back({"Found", momentText(info), true});
        if (const server::SiteIndex cause = path.holders.front().site; cause != 0) {
            const Headline headline =
                headlineOf({capture, server::describeSite(capture, cause).stack});
            found.facts.push_back(
                {"Through", "blocks from " + dotted({headline.function, headline.location}), true});
        }
        return found;
    }
    found.path = {.heading = "Path from a root", .aside = momentText(info)};
    for (const server::HolderNode& holder : path.holders) {
        found.path.links.push_back(
            {.text = (found.path.links.empty() ? "" : "→ ") + displayText(holder.name),
             .note = holder.where == holder.name ? "" : displayText(holder.where),
             .figure = heldSizeText(capture, holder.bytes)});
    }
    return found;
}

// For a group that no scan has sorted, such as a holder of the peak.
ScanFacts factsOfSites(const server::Capture& capture,
                       const std::vector<server::SiteIndex>& sites) {
    const std::optional<server::Fate> fate = server::fateOf(capture, sites);
    if (!fate) return {};
    ScanFacts found;
    const QString moment = momentText(fate->scan->info);
    if (fate->lostBytes > 0)
        found.facts.push_back(
            {"Lost", heldSizeText(capture, fate->lostBytes) + ' ' + moment, true});
    if (fate->holderBytes > 0) {
        found.facts.push_back({"Held by",
                               dotted({displayText(fate->holder),
                                       heldSizeText(capture, fate->holderBytes) + ' ' + moment}),
                               true});
    }
    return found;
}

}  // namespace

ScanFacts findScanFacts(const server::Capture& capture, const server::Block& block) {
    const bool isAlive = block.end == server::Block::kAlive;
    if (const std::optional<server::BlockPath> path = server::pathTo(capture, block)) {
        ScanFacts found = factsOfPath(capture, *path);
        if (!isAlive) found.facts = {{"Verdict", "Freed after the scan: not a leak", true}};
        return found;
    }
    if (!isAlive || !server::overviewOf(capture).ended || server::isWindow(capture)) return {};
    return {.facts = {verdictFact(server::standingOf(capture, nullptr, block))}};
}

ScanFacts findScanFacts(const server::Capture& capture, const PickedGroup& picked) {
    const server::HolderGroup& group = picked.group;
    if (!group.standing && picked.place.holder == 0)
        return picked.set.isLive() ? factsOfSites(capture, group.sites) : ScanFacts{};
    ScanFacts found;
    if (const std::optional<server::BlockPath> path =
            server::pathTo(capture, group, picked.place)) {
        found = factsOfPath(capture, *path);
    } else if (group.standing && server::overviewOf(capture).ended && !server::isWindow(capture)) {
        found.facts = {verdictFact(*group.standing)};
    }
    if (group.bytesLostThrough > 0) {
        found.facts.push_back(
            {"Leads to", heldSizeText(capture, group.bytesLostThrough) + " more, lost indirectly",
             true});
    }
    return found;
}

void addScanFacts(Description& description, const ScanFacts& found) {
    // After the size.
    description.facts.insert(description.facts.begin() + 1, found.facts.begin(), found.facts.end());
    description.path = found.path;
}

}  // namespace tidemark::viewer
