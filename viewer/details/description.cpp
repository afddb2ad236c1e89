#include "viewer/details/description.hpp"

#include <QLocale>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/query/frame_names.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

// This runs on the UI thread, so of very many sites only the first are read, and a fact that
// those do not settle is left out.
void addSiteFacts(std::vector<Fact>& facts, const server::Capture& capture,
                  const std::vector<server::SiteIndex>& sites) {
    constexpr std::size_t kMostRead = 4000;
    std::vector<server::SiteInfo> read;
    for (std::size_t i = 0; i < std::min(sites.size(), kMostRead); ++i)
        read.push_back(server::describeSite(capture, sites[i]));
    const auto add = [&](const char* name, std::string server::SiteInfo::*field) {
        const std::string first = read.empty() ? "" : read.front().*field;
        if (std::ranges::any_of(read, [&](const auto& site) { return site.*field != first; })) {
            facts.push_back({name, "several"});
        } else if (read.size() == sites.size()) {
            facts.push_back({name, textOrDash(first)});
        }
    };
    add("Pool", &server::SiteInfo::poolName);
    add("Label", &server::SiteInfo::label);
    add("Owner", &server::SiteInfo::owner);
    add("Zone", &server::SiteInfo::zone);
}

QString adviceOn(protocol::AnomalyKind kind) {
    using enum protocol::AnomalyKind;
    switch (kind) {
        case UnmatchedFree:
            return "No block was live at this address: it was freed twice, freed in the wrong "
                   "pool, or allocated without a macro.";
        case DoubledAddress:
            return "A block was still live at this address, so its free was not recorded. The "
                   "earlier block counts as freed here.";
        case ImpossibleSize: return "No machine has this much memory. The block counts as 0 bytes.";
        case UnmatchedScopeEnd: return "A zone or owner ended on a thread where none was open.";
        case ImpossibleTime:
            return "GPU work ended before it began, or its times are not on the clock that "
                   "TIDEMARK_NOW() reads. It is left out.";
        case IgnoredPoolDeclaration:
            return "A pool must be declared before its first block, and cannot lie inside itself.";
    }
    return {};
}

QString metricText(double value) { return QLocale(QLocale::English).toString(value, 'g', 6); }

LinkList listMetrics(const std::vector<server::MetricSummary>& metrics) {
    LinkList list{.heading = metrics.empty() ? "" : "Metrics", .aside = "mean"};
    for (const server::MetricSummary& metric : metrics) {
        list.links.push_back(
            {.text = displayText(metric.name),
             .note = QString("%1 to %2 in %3, sum %4")
                         .arg(metricText(metric.min), metricText(metric.max),
                              counted(metric.count, "value"), metricText(metric.sum)),
             .figure = metricText(metric.mean())});
    }
    return list;
}

QString kindOf(const PickedGroup& picked) {
    using enum server::Grouping;
    if (picked.isBranch) return picked.place.holder != 0 ? "held by" : "allocated within";
    switch (picked.grouping) {
        case Label: return "labelled";
        case Owner: return "owned by";
        case Zone: return "allocated in the zone";
        case Thread: return "allocated on";
        case Pool: return "in the pool";
        default: return "allocated by";
    }
}

}  // namespace

QString textOrDash(const std::string& text) { return text.empty() ? "—" : displayText(text); }

std::vector<Fact> factsOf(const protocol::ZoneTotals& totals, server::Time mean, bool estimate) {
    return {{"Count", countText(totals.count)},
            {"Total", durationText(totals.total)},
            {"Shortest", durationText(totals.min)},
            {"Longest", durationText(totals.max)},
            {"Mean", durationText(mean)},
            {"Allocated", exactSizeText(totals.allocatedBytes, estimate), true},
            {"Freed", exactSizeText(totals.freedBytes, estimate), true},
            {"Peak", exactSizeText(totals.peakBytes, estimate), true}};
}

Link linkTo(const server::Capture& capture, const server::Block& block) {
    const server::SiteInfo site = server::describeSite(capture, block.site);
    return {.text = siteTitle(capture, block.site),
            .note = dotted({displayText(site.owner), "from " + instantText(block.start)}),
            .figure = bytesText(ownSize(capture, block.size, block.site)),
            .target = block};
}

NamedStack leadingStackOf(const server::RowStacks& row, bool isLargest) {
    const std::size_t stacks = row.distinct().size();
    if (stacks == 1) return {"Stack", row.leader};
    return {(isLargest ? "Largest of " : "One of ") + counted(stacks, "stack"), row.leader};
}

Description describeGroup(const server::Capture& capture, const PickedGroup& picked) {
    const server::HolderGroup& group = picked.group;
    const bool estimate = server::isEstimate(server::overviewOf(capture), group);
    const bool isTreeBranch = picked.isBranch && picked.place.holder == 0;
    const server::Grouping naming =
        isByStack(picked.grouping) && group.stack != 0 ? server::Grouping::Stack : picked.grouping;
    Description description{
        .kind = (server::overviewOf(capture).process.unknown.blocks
                     ? "Blocks"
                     : estimated(estimate, counted(group.count, "block"))) +
                ' ' + kindOf(picked),
        .title = picked.isBranch ? displayText(group.name) : groupTitle(capture, group, naming),
        .facts = {{"Size", exactSizeText(group.bytes, estimate), true}},
        .stacks = {leadingStackOf({capture, group.stack, group.sites}, !isTreeBranch)}};
    addSiteFacts(description.facts, capture, group.sites);
    if (group.unusedRest) {
        description.note =
            "These blocks hold another pool's, which are listed by themselves. The size is the "
            "part that those leave unused.";
    }
    return description;
}

Description describeAbsent(const AbsentGroup& absent) {
    Description description = describeGroup(*absent.capture, absent.group);
    description.kind = "Only in " + absent.captureName + ": " + description.kind;
    return description;
}

Description describeBlock(const server::Capture& capture, const server::Block& block) {
    const server::SiteInfo site = server::describeSite(capture, block.site);
    const bool alive = block.end == server::Block::kAlive;
    const server::Time end = alive ? server::overviewOf(capture).end : block.end;
    const bool exact = block.startKnown && block.endKnown;
    Description description{
        .kind = dotted({"Block " + countText(block.id), alive ? "still alive" : "freed"}),
        .title =
            site.stack == 0 ? siteTitle(capture, block.site) : stackTitle({capture, site.stack}),
        .facts = {{"Size", exactBytesText(ownSize(capture, block.size, block.site)), true},
                  {"Address", block.address ? addressText(*block.address) : "unknown"},
                  {"Thread", threadText(capture, block.thread)},
                  {"Start", (block.startKnown ? "" : "≤ ") + instantText(block.start, 1000)},
                  {"Lifetime", (exact && !alive ? "" : "≥ ") + durationText(end - block.start)}},
        .stacks = {{"Stack", site.stack}}};
    std::vector<Fact>& facts = description.facts;
    addSiteFacts(facts, capture, {block.site});
    if (!site.kind.empty()) facts.push_back({"Kind", displayText(site.kind)});
    if (site.place != protocol::kHost)
        facts.push_back({"Stream", site.stream == 0 ? "default" : streamName(site.stream)});
    if (site.counting.weight > 1)
        facts.push_back({"Stands for", standsForText(capture, block.size, block.site), true});
    if (site.counting.continues) {
        description.note = "This continues an earlier block, which changed its size or its owner.";
    } else if (site.counting.earlier) {
        description.note = "It was allocated before the recorded history begins.";
    }
    return description;
}

Description describeAnomaly(const server::Capture& capture, const server::AnomalyGroup& anomaly) {
    Description description{
        .kind = "Anomaly: " + displayText(server::describe(anomaly.kind)),
        .title = stackTitle({capture, anomaly.stack}),
        .facts = {{"Address",
                   anomaly.hasAddress() ? addressText(anomaly.firstAddress) : textOrDash({})},
                  {"First at", instantText(anomaly.firstTime, 1000)},
                  {"Pool", textOrDash(anomaly.poolName)},
                  {"Count", countText(anomaly.count)}},
        .stacks = {{"Stack", anomaly.stack}},
        .note = adviceOn(anomaly.kind)};
    if (anomaly.kind == protocol::AnomalyKind::DoubledAddress) {
        description.stacks.push_back({"Stack of the earlier block", anomaly.earlierStack});
    }
    return description;
}

Description describeZone(const server::Overview& overview, const server::ZoneSummary& zone) {
    return {.kind = "Zone",
            .title = displayText(zone.name),
            .facts = factsOf(zone.totals, zone.mean(), server::isEstimate(overview)),
            .related = listMetrics(zone.metrics)};
}

QString explainMissingStack(const server::Overview& overview) {
    const protocol::Origin origin = overview.process.origin;
    if (origin == protocol::Origin::Import || origin == protocol::Origin::ImportedWindow)
        return "The imported file has no stack for these blocks.";
    if (overview.process.stackDepth == 0) {
        return "Stacks were off in this run. Start the app without TIDEMARK_STACKS=0 to record "
               "them, or tell blocks apart with labels and owners.";
    }
    return "No stack was recorded here. The calling code may have no unwind tables: build it "
           "without -fno-asynchronous-unwind-tables, or tell its blocks apart with labels.";
}

QString toPlainText(const server::Capture& capture, const Description& description) {
    QString text = description.kind + '\n' + description.title + '\n';
    if (!description.lead.isEmpty()) text += description.lead + '\n';
    for (const Fact& fact : description.facts) text += fact.name + ": " + fact.value + '\n';
    if (!description.note.isEmpty()) text += description.note + '\n';
    for (const LinkList* list : {&description.path, &description.parts, &description.related}) {
        if (!list->links.empty()) text += list->heading + ":\n";
        for (const Link& link : list->links)
            text += "  " + dotted({link.text, link.note, link.figure}) + '\n';
    }
    for (const NamedStack& named : description.stacks) {
        text += named.heading + ":\n";
        for (const server::SourceFrame& frame : server::foldedFramesOf(capture, named.stack)) {
            text +=
                "  " + frameText(frame) + "  " + displayText(server::shortLocation(frame)) + '\n';
        }
        const std::string_view mark =
            server::stackEndLabel(server::stackEndOf(capture, named.stack));
        if (!mark.empty()) text += "  " + displayText(mark) + '\n';
    }
    return text;
}

}  // namespace tidemark::viewer
