#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "server/report/answers.hpp"
#include "server/report/page.hpp"
#include "server/report/report.hpp"
#include "server/report/stack_lines.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;
using protocol::Totals;

// Pools, places and anomalies are few as a rule, and each one matters.
constexpr std::size_t kLongList = 16;

enum class List { PeakHolders, Leaks, BusiestSites };

template <class T>
std::span<const T> firstOf(const std::vector<T>& items, std::size_t count) {
    return std::span(items).first(std::min(count, items.size()));
}

class TextReport {
public:
    TextReport(std::ostream& out, const Capture& capture, const TextOptions& options)
        : page_(out, options.bold),
          capture_(capture),
          overview_(overviewOf(capture)),
          top_(options.top),
          longTop_(std::max(top_, kLongList)) {}

    void write() {
        writeRecording();
        if (overview_.pools.empty()) {
            page_.heading("Memory", "no allocation was recorded");
        } else {
            writePools();
            writePeak();
            writePlaces();
            writeLeaks();
            writeBusiestSites();
        }
        writeZones();
        writeAnomalies();
    }

private:
    void writeRecording() {
        const protocol::Process& process = overview_.process;
        page_.heading(overview_.programName(),
                      fmt::format("{}, {}, {}", formatDuration(overview_.end),
                                  formatCount(overview_.events, "event"),
                                  overview_.complete() ? "complete" : "incomplete"));
        if (process.pid != 0) {
            page_.line(
                fmt::format("pid {} on {}: {}", process.pid, process.host, process.commandLine));
        }
        if (!overview_.ended) page_.line("The capture was cut short, before the program's end.");
        for (const Gap& gap : firstOf(overview_.gaps, top_)) page_.paragraph(gap.description);
        countTheRest(overview_.gaps.size(), top_, " gaps");
        const protocol::EventCounts& counts = overview_.counts;
        if (counts.lostEvents > 0) {
            page_.line(fmt::format("In all, {} went unrecorded; any figure below may be wrong.",
                                   formatCount(counts.lostEvents, "event")));
        }
        if (counts.waits > 0) {
            page_.line(fmt::format("Recording held threads up: {}, {} in all.",
                                   formatCount(counts.waits, "wait"),
                                   formatDuration(counts.waitTime)));
        }
        if (process.pid != 0 && process.stackDepth == 0) page_.line("Stacks were turned off.");
    }

    void writePools() {
        const Totals& total = overview_.total;
        page_.heading(
            "Memory",
            fmt::format("{} allocated in {}, {} freed", formatBytes(total.allocatedBytes),
                        formatCount(total.allocations, "block"), formatBytes(total.freedBytes)));
        if (const NestedTotals nested = overview_.nested(); nested.allocations > 0) {
            page_.line(fmt::format("Inside those, other pools allocated {} in {}.",
                                   formatBytes(nested.allocatedBytes),
                                   formatCount(nested.allocations, "block")));
        }
        std::vector<PoolInfo> pools = overview_.pools;
        std::ranges::stable_sort(pools, std::greater{},
                                 [](const PoolInfo& pool) { return pool.totals.peakBytes; });
        Table table({{Elastic, "pool"},
                     {Left, "kind"},
                     {Right, "allocations"},
                     {Right, "bytes"},
                     {Right, "peak"},
                     {Right, "reserved"},
                     {Right, "at end"},
                     {Right, "reserved"}});
        for (const auto& [definition, totals, reserved, accesses] : firstOf(pools, longTop_)) {
            std::string kind(protocol::nameOf(definition.kind));
            if (definition.device != protocol::kHost) kind += fmt::format(" {}", definition.device);
            table.add({definition.name, kind, formatCount(totals.allocations),
                       formatBytes(totals.allocatedBytes), formatBytes(totals.peakBytes),
                       reserved ? formatBytes(reserved->peakBytes) : "",
                       formatBytes(totals.liveBytes()),
                       reserved ? formatBytes(reserved->bytes) : ""});
        }
        page_.table(table);
        countTheRest(pools.size(), longTop_, " with lower peaks");
    }

    void writePeak() {
        page_.heading("Peak", fmt::format("{} at {}", formatBytes(overview_.total.peakBytes),
                                          formatDuration(overview_.total.peakTime)));
        writeHolders(findPeakHolders(capture_), List::PeakHolders);
    }

    void writePlaces() {
        const auto isHost = [](const Totals& place) { return place.key == protocol::kHost; };
        if (std::ranges::all_of(overview_.places, isHost)) return;
        page_.heading("Peak of each place", "with its largest holder");
        Table table({{Left}, {Right}, {Left}, {Right}, {Elastic}, {Left}});
        for (const Totals& place : firstOf(overview_.places, longTop_)) {
            std::vector<std::string> row{formatPlace(place.key), formatBytes(place.peakBytes),
                                         "at " + formatDuration(place.peakTime)};
            const Holders holders = findPeakHolders(capture_, {Scope::Kind::Place, place.key});
            for (const HolderGroup& group : firstOf(holders.groups, 1)) {
                const StackLine line = stackSummary(capture_, group.stack);
                row.insert(row.end(),
                           {formatShare(group.bytes, holders.bytes), line.function, line.location});
            }
            table.add(row);
        }
        page_.table(table);
        countTheRest(overview_.places.size(), longTop_);
    }

    void writeLeaks() {
        const Holders leaks = findLive(capture_);
        const std::string sum = leaks.groups.empty() ? "none"
                                                     : formatBytes(leaks.bytes) + " in " +
                                                           formatCount(leaks.count, "block");
        page_.heading("Leaks",
                      overview_.ended
                          ? sum
                          : sum + ", or rather what was live when the capture was cut short");
        writeHolders(leaks, List::Leaks);
        if (!leaks.groups.empty() && lacksSourceLines(capture_, leaks.groups.front().stack))
            page_.line("To see files and lines, build the program with -g.");
    }

    void writeBusiestSites() {
        const Holders sites = findBusiestSites(capture_);
        page_.heading("Busiest sites", "by number of allocations");
        writeHolders(sites, List::BusiestSites);
    }

    void writeHolders(const Holders& holders, List list) {
        std::uint64_t restBytes = holders.bytes;
        Table table({{Right}, {Right}, {Right}, {Elastic}, {Left}, {Elastic}, {Elastic}});
        for (const HolderGroup& group : firstOf(holders.groups, top_)) {
            const std::string bytes = formatBytes(group.bytes);
            const std::string blocks =
                formatCount(group.count, "block") + (group.count == 1 ? " " : "");
            std::vector<std::string> row{bytes, formatShare(group.bytes, holders.bytes), blocks};
            if (list == List::BusiestSites)
                row = {blocks, formatShare(group.count, holders.count), bytes};
            std::string tag = tagOf(group);
            const auto lines = list == List::Leaks
                                   ? stackLines(capture_, group.stack)
                                   : std::vector{stackSummary(capture_, group.stack)};
            for (const auto& [function, location, caller] : lines) {
                row.insert(row.end(), {function, location, caller, std::exchange(tag, "")});
                table.add(std::exchange(row, {"", "", ""}));
            }
            restBytes -= group.bytes;
        }
        page_.table(table);
        countTheRest(holders.groups.size(), top_, ", " + formatBytes(restBytes));
        if (!holders.caveat.empty() && caveats_.insert(holders.caveat).second) {
            page_.paragraph(holders.caveat);
        }
    }

    std::string tagOf(const HolderGroup& group) const {
        std::string tag = group.unusedRest             ? "unused in " + group.poolName
                          : overview_.pools.size() > 1 ? "in " + group.poolName
                                                       : "";
        if (group.label.empty()) return tag;
        return fmt::format("\"{}\"{}{}", group.label, tag.empty() ? "" : " ", tag);
    }

    void writeZones() {
        const std::vector<ZoneSummary> zones = zoneSummaries(capture_);
        if (zones.empty()) return;
        page_.heading("Zones", "by total time");
        Table table({{Elastic, "zone"},
                     {Right, "count"},
                     {Right, "total"},
                     {Right, "mean"},
                     {Right, "max"},
                     {Right, "allocated"},
                     {Right, "peak"}});
        for (const ZoneSummary& zone : firstOf(zones, top_)) {
            const protocol::ZoneTotals& totals = zone.totals;
            table.add({zone.name, formatCount(totals.count), formatDuration(totals.total),
                       formatDuration(zone.mean()), formatDuration(totals.max),
                       formatBytes(totals.allocatedBytes), formatBytes(totals.peakBytes)});
        }
        page_.table(table);
        countTheRest(zones.size(), top_);
    }

    void writeAnomalies() {
        const auto& counts = overview_.anomalyCounts;
        const std::uint64_t count = std::reduce(counts.begin(), counts.end());
        page_.heading("Anomalies", count == 0 ? "none" : formatCount(count));
        const std::vector<AnomalyGroup> groups = anomalyGroups(capture_);
        for (const AnomalyGroup& group : firstOf(groups, longTop_)) writeAnomaly(group);
        countTheRest(groups.size(), longTop_, " groups");
    }

    void writeAnomaly(const AnomalyGroup& group) {
        std::string text =
            fmt::format("{} × {}, {}at {}", formatCount(group.count), describe(group.kind),
                        group.count > 1 ? "first " : "", formatDuration(group.firstTime));
        if (group.hasAddress()) text += fmt::format(", address {:#x}", group.firstAddress);
        if (!group.poolName.empty()) text += ", in pool " + group.poolName;
        page_.line(text);

        Table table({{Right}, {Elastic}, {Left}});
        const auto addStack = [&](std::string lead, StackIndex stack) {
            for (const StackLine& line : stackLines(capture_, stack)) {
                table.add({std::exchange(lead, ""), line.function, line.location});
            }
        };
        if (group.kind == protocol::AnomalyKind::DoubledAddress) {
            addStack("  allocated by", group.stack);
            addStack("  while held by", group.earlierStack);
        } else if (group.stack != 0) {
            addStack("  by", group.stack);
        }
        page_.table(table);
    }

    void countTheRest(std::size_t all, std::size_t shown, std::string_view detail = "") {
        if (all > shown) page_.line(fmt::format("and {} more{}", formatCount(all - shown), detail));
    }

    Page page_;
    const Capture& capture_;
    const Overview& overview_;
    std::size_t top_;
    std::size_t longTop_;
    std::set<std::string> caveats_;  // each is said once
};

}  // namespace

void writeTextReport(std::ostream& out, const Capture& capture, const TextOptions& options) {
    TextReport(out, capture, options).write();
}

}  // namespace tidemark::server
