// The description of a whole capture, which the details show while nothing is picked.
#include <QDateTime>

#include "server/analysis/caveats.hpp"
#include "server/analysis/resident_account.hpp"
#include "viewer/details/description.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

LinkList listDevicesAndPeaks(const server::Overview& overview) {
    LinkList list = listDevices(overview);
    const std::vector<server::BlockSet> peaks = poolPeaks(overview);
    if (peaks.empty()) return list;
    list.heading = list.links.empty() ? "Each pool's peak" : "Devices, and each pool's peak";
    for (const server::BlockSet& peak : peaks) {
        const protocol::Totals& totals = *totalsOf(overview, peak.scope);
        list.links.push_back(
            {.text = scopeText(overview, peak.scope),
             .note = "at " + instantText(totals.peakTime, overview.process.timeUnit),
             .figure = sizeText(totals.peakBytes, server::isEstimate(overview, peak.scope)),
             .target = peak});
    }
    return list;
}

void addResidentMemory(Description& description, const server::Overview& overview,
                       const server::ResidentAccount& account) {
    const server::ResidentState& peak = account.peak;
    if (!account.hasBlocks) {
        constexpr std::size_t kFactsOfProcess = 5;
        description.facts.resize(kFactsOfProcess);
    }
    description.facts.push_back({"Peak RSS", bytesText(peak.bytes)});
    description.facts.push_back(
        {overview.ended ? "Last RSS" : "RSS", bytesText(account.last.bytes)});
    description.parts.heading = "Resident memory at its peak";
    for (const protocol::ResidentPart& part : peak.parts) {
        if (part.bytes == 0) continue;
        description.parts.links.push_back(
            {.text = displayText(part.name),
             .figure = sizeText(part.bytes, peak.isEstimate),
             .share = static_cast<double>(part.bytes) / static_cast<double>(peak.bytes)});
    }
}

}  // namespace

Description describeCapture(const server::Capture& capture) {
    const server::Overview& overview = server::overviewOf(capture);
    const protocol::Process& process = overview.process;
    const protocol::Totals& total = overview.total;
    const bool known = process.pid != 0;
    const bool estimate = server::isEstimate(overview);
    const auto inBlocks = [&](std::uint64_t bytes, std::uint64_t blocks) {
        if (process.unknown.turnover) return textOrDash({});
        return inBlocksText(overview, sizeText(bytes, estimate), blocks, estimate);
    };
    const QDateTime start = QDateTime::fromMSecsSinceEpoch(process.startUnixNs / 1'000'000);
    Description description{
        .kind = "Capture",
        .title = displayText(overview.programName()),
        .facts = {{"Command", textOrDash(process.commandLine), true},
                  {"Started", known ? start.toString("yyyy-MM-dd hh:mm:ss") : textOrDash({}), true},
                  {"Host", textOrDash(process.host)},
                  {"Process", known ? QString::number(process.pid) : textOrDash({})},
                  {"Length", durationText(overview.end, process.timeUnit)},
                  {"Pools", countText(overview.pools.size())},
                  {"Peak",
                   overview.isOneInstant() ? textOrDash({})
                                           : exactSizeText(total.peakBytes, estimate) + " at " +
                                                 instantText(total.peakTime, process.timeUnit),
                   true},
                  {overview.ended && !overview.isOneInstant() ? "At the end" : "Live",
                   exactSizeText(total.liveBytes(), estimate), true},
                  {"Allocated", inBlocks(total.allocatedBytes, total.allocations), true},
                  {"Freed", inBlocks(total.freedBytes, total.frees), true}},
        .related = listDevicesAndPeaks(overview)};
    if (const std::optional<server::ResidentAccount> account = server::residentAccountOf(capture))
        addResidentMemory(description, overview, *account);
    if (process.rank != protocol::kNoRank)
        description.kind += QString(" of rank %1").arg(process.rank);
    for (const server::Caveat& caveat : server::caveatsOf(capture)) {
        if (caveat.kind == server::kResidentCaveat || caveat.kind == server::kUnknownsCaveat)
            description.note = displayText(caveat.text);
    }
    if (const server::NestedTotals nested = overview.nested(); nested.allocations > 0) {
        description.facts.push_back(
            {"Nested", inBlocks(nested.allocatedBytes, nested.allocations), true});
        if (!description.note.isEmpty()) description.note += "\n\n";
        description.note +=
            "Nested blocks lie inside another pool's. The other figures here leave them out, so "
            "that each byte counts once.";
    }
    return description;
}

}  // namespace tidemark::viewer
