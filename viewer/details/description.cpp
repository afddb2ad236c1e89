#include "viewer/details/description.hpp"

#include <QDateTime>

#include "server/text/format.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

QString orDash(const std::string& text) { return text.empty() ? "—" : displayText(text); }

void addSiteFacts(std::vector<Fact>& facts, const server::Capture& capture,
                  const std::vector<server::SiteIndex>& sites) {
    const auto common = [&](std::string server::SiteInfo::*field) -> QString {
        if (sites.empty()) return orDash({});
        const std::string first = server::describeSite(capture, sites.front()).*field;
        const bool shared = std::ranges::all_of(sites, [&](server::SiteIndex site) {
            return server::describeSite(capture, site).*field == first;
        });
        return shared ? orDash(first) : "several";
    };
    facts.insert(facts.end(), {{"Pool", common(&server::SiteInfo::poolName)},
                               {"Label", common(&server::SiteInfo::label)},
                               {"Owner", common(&server::SiteInfo::owner)},
                               {"Zone", common(&server::SiteInfo::zone)}});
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

}  // namespace

Description describeCapture(const server::Capture& capture) {
    const server::Overview& overview = server::overviewOf(capture);
    const protocol::Process& process = overview.process;
    const protocol::Totals& total = overview.total;
    const bool known = process.pid != 0;
    const QDateTime start = QDateTime::fromMSecsSinceEpoch(process.startUnixNs / 1'000'000);
    Description description{
        .kind = "Capture",
        .title = displayText(overview.programName()),
        .facts = {
            {"Command", orDash(process.commandLine), true},
            {"Started", known ? start.toString("yyyy-MM-dd hh:mm:ss") : orDash({}), true},
            {"Host", orDash(process.host)},
            {"Process", known ? QString::number(process.pid) : orDash({})},
            {"Length", durationText(overview.end)},
            {"Pools", countText(overview.pools.size())},
            {"Peak", exactBytesText(total.peakBytes) + " at " + instantText(total.peakTime), true},
            {"Live", exactBytesText(total.liveBytes()), true},
            {"Allocated",
             bytesText(total.allocatedBytes) + " in " + counted(total.allocations, "block"), true},
            {"Freed", bytesText(total.freedBytes) + " in " + counted(total.frees, "block"), true}}};
    if (const server::NestedTotals nested = overview.nested(); nested.allocations > 0) {
        description.facts.push_back(
            {"Nested",
             bytesText(nested.allocatedBytes) + " in " + counted(nested.allocations, "block"),
             true});
        description.note =
            "Nested blocks lie inside another pool's. The other figures here leave them out, so "
            "that each byte counts once.";
    }
    return description;
}

Description describeGroup(const server::Capture& capture, const PickedGroup& picked) {
    const server::HolderGroup& group = picked.group;
    const bool byLabel = picked.grouping == server::Grouping::Label;
    Description description{
        .kind = counted(group.count, "block") + (byLabel ? " labelled" : " allocated by"),
        .title = byLabel ? orDash(group.label) : headlineOf(capture, group.stack).function,
        .facts = {{"Size", exactBytesText(group.bytes), true}},
        .stacks = {{byLabel && group.sites.size() > 1 ? "Stack of the largest site" : "Stack",
                    group.stack}}};
    addSiteFacts(description.facts, capture, group.sites);
    if (group.unusedRest) {
        description.note =
            "These blocks hold another pool's, which are listed by themselves. The size is the "
            "part that those leave unused.";
    }
    return description;
}

Description describeBlock(const server::Capture& capture, const server::Block& block) {
    const server::StackIndex stack = server::describeSite(capture, block.site).stack;
    const bool alive = block.end == server::Block::kAlive;
    const server::Time end = alive ? server::overviewOf(capture).end : block.end;
    const bool exact = block.startKnown && block.endKnown;
    Description description{
        .kind = dotted({"Block " + countText(block.id), alive ? "still alive" : "freed"}),
        .title = headlineOf(capture, stack).function,
        .facts = {{"Size", exactBytesText(block.size), true},
                  {"Address", block.address ? addressText(*block.address) : "unknown"},
                  {"Thread", threadText(capture, block.thread)},
                  {"Start", (block.startKnown ? "" : "≤ ") + instantText(block.start, 1000)},
                  {"Lifetime", (exact && !alive ? "" : "≥ ") + durationText(end - block.start)}},
        .stacks = {{"Stack", stack}}};
    addSiteFacts(description.facts, capture, {block.site});
    return description;
}

Description describeAnomaly(const server::Capture& capture, const server::AnomalyGroup& anomaly) {
    Description description{
        .kind = "Anomaly: " + displayText(server::describe(anomaly.kind)),
        .title = headlineOf(capture, anomaly.stack).function,
        .facts = {{"Address",
                   anomaly.hasAddress() ? addressText(anomaly.firstAddress) : orDash({})},
                  {"First at", instantText(anomaly.firstTime, 1000)},
                  {"Pool", orDash(anomaly.poolName)},
                  {"Count", countText(anomaly.count)}},
        .stacks = {{"Stack", anomaly.stack}},
        .note = adviceOn(anomaly.kind)};
    if (anomaly.kind == protocol::AnomalyKind::DoubledAddress) {
        description.stacks.push_back({"Stack of the earlier block", anomaly.earlierStack});
    }
    return description;
}

Description describeZone(const server::ZoneSummary& zone) {
    const protocol::ZoneTotals& totals = zone.totals;
    return {.kind = "Zone",
            .title = displayText(zone.name),
            .facts = {{"Count", countText(totals.count)},
                      {"Total", durationText(totals.total)},
                      {"Shortest", durationText(totals.min)},
                      {"Longest", durationText(totals.max)},
                      {"Mean", durationText(zone.mean())},
                      {"Allocated", exactBytesText(totals.allocatedBytes), true},
                      {"Freed", exactBytesText(totals.freedBytes), true},
                      {"Peak", exactBytesText(totals.peakBytes), true}}};
}

QString explainMissingStack(const server::Overview& overview) {
    if (overview.process.stackDepth == 0) {
        return "Stacks were off in this run. Start the app without TIDEMARK_STACKS=0 to record "
               "them, or tell blocks apart with labels and owners.";
    }
    return "No stack was recorded here. The calling code may have no unwind tables: build it "
           "without -fno-asynchronous-unwind-tables, or tell its blocks apart with labels.";
}

QString toPlainText(const server::Capture& capture, const Description& description) {
    QString text = description.kind + '\n' + description.title + '\n';
    for (const Fact& fact : description.facts) text += fact.name + ": " + fact.value + '\n';
    for (const NamedStack& named : description.stacks) {
        text += named.heading + ":\n";
        for (const server::SourceFrame& frame : server::framesOf(capture, named.stack)) {
            text += "  " + displayText(server::shortFunction(frame)) + "  " +
                    displayText(server::shortLocation(frame)) + '\n';
        }
    }
    return text;
}

}  // namespace tidemark::viewer
