#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/question.hpp"
#include "server/output/report/resident_report.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;
using protocol::Totals;

constexpr std::size_t kOverviewRows = 5;
constexpr std::size_t kTreeRows = 10;
constexpr std::size_t kListRows = 20;

std::size_t rowsFor(const ReportOptions& options) {
    if (options.top != 0) return options.top;
    if (options.asksForOverview()) return kOverviewRows;
    return options.question && options.question->tree ? kTreeRows : kListRows;
}

class TextReport {
public:
    TextReport(std::ostream& out, const Capture& capture, const ReportOptions& options)
        : options_(options),
          overview_(overviewOf(capture)),
          answers_(capture, options, options.asksForOverview(), textLimit(rowsFor(options))),
          page_(out, options.bold),
          sheet_(page_, capture, rowsFor(options)) {}

    void write() {
        writeRecording(sheet_);
        if (!options_.filter.empty())
            page_.paragraph("Lists hold only " + describe(sheet_.capture, options_.filter) + ".");
        const bool all = options_.asksForOverview();
        if (all) writeMemory();
        if (const auto& question = options_.question)
            writeSelection(
                sheet_, *question,
                answers_.selection(*question, textLimit(sheet_.top, question->grouping)));
        if (all || options_.findings) writeFindings(sheet_, answers_.findings(), !all);
        if (all || options_.zones) writeZones(sheet_, answers_.zones(), tableSummary(), !all);
        if (all || options_.kernels) writeKernels(sheet_, answers_.kernels(), tableSummary(), !all);
        if (all && !hasOnlyResidentMemory(sheet_.capture)) writeAnomalies(sheet_);
    }

private:
    std::string tableSummary() const {
        const std::string order =
            options_.order == TableOrder::Total ? "total time" : nameOf(options_.order);
        if (options_.range == kAllTime) return "by " + order;
        return fmt::format("by {}, from {} to {}", order, formatDuration(options_.range.begin),
                           formatDuration(options_.range.end));
    }

    void writeOomKill(const ResidentAccount& resident) {
        std::string summary =
            fmt::format("the kernel's OOM killer {}ended the program {} {}",
                        resident.wasOomKilled ? "" : "probably ",
                        resident.wasOomKilled ? "at" : "after", formatDuration(overview_.end));
        if (resident.limitBytes != 0)
            summary += "; the limit is " + formatBytes(resident.limitBytes);
        page_.heading("Out of memory", summary);
        page_.paragraph(fmt::format("Resident memory was last seen at {}: {}.",
                                    formatBytes(resident.last.bytes), listParts(resident.last)));
        const Holders holders =
            findHolders(sheet_.capture,
                        {.scope = {Scope::Kind::Place, protocol::kHost}, .filter = options_.filter},
                        Grouping::StackAndLabel, {}, textLimit(sheet_.top));
        if (holders.groups.empty()) return;
        page_.line("The blocks that were live then, " + sheet_.sum(holders) + ", came from:");
        writeHolders(sheet_, holders);
    }

    // Returns whether it comes first. Otherwise a sentence under the pools is enough.
    bool writeResidentIfItMatters() {
        const std::optional<ResidentAccount> resident = residentAccountOf(sheet_.capture);
        if (!resident) return false;
        const bool ranOut = resident->wasOomKilled || resident->stopsNearLimit;
        if (!ranOut && !resident->differsMuch()) return false;
        if (ranOut) writeOomKill(*resident);
        writeResidentSection(page_, sheet_.capture, *resident);
        return true;
    }

    void writeMemory() {
        const bool toldOfResident = writeResidentIfItMatters();
        if (hasOnlyResidentMemory(sheet_.capture))
            return page_.heading("Blocks and leaks",
                                 "not known, since allocations were not recorded");
        if (overview_.pools.empty())
            page_.heading("Memory", "no allocation was recorded");
        else
            writePools();
        for (const Caveat& caveat : caveatsOf(sheet_.capture))
            if (caveat.kind == kResidentCaveat && !toldOfResident) page_.paragraph(caveat.text);
        if (!overview_.pools.empty()) {
            writePeak(overview_.isOneInstant() ? "Live" : "Peak", options_.scope);
            writeTensors();
            writePlaces();
        }
        for (const DeviceAnswer& device : answers_.devices()) writeDevice(sheet_, device);
        writeFailures(sheet_);
        if (overview_.pools.empty()) return;
        writeLeakSection();
        if (overview_.process.unknown.turnover) return;
        page_.heading("Busiest sites",
                      overview_.nested().allocations > 0
                          ? "by number of allocations, those inside other blocks too"
                          : "by number of allocations");
        writeHolders(sheet_, answers_.busiestSites(), {.byCount = true});
    }

    void writePools() {
        const Totals& total = overview_.total;
        page_.heading(
            "Memory",
            overview_.process.unknown.turnover
                ? "by pool"
                : fmt::format("{} allocated in {}, {} freed", sheet_.bytes(total.allocatedBytes),
                              sheet_.blocks(total.allocations), sheet_.bytes(total.freedBytes)));
        if (const NestedTotals nested = overview_.nested(); nested.allocations > 0) {
            page_.line(fmt::format("Inside those, other pools allocated {} in {}.",
                                   sheet_.bytes(nested.allocatedBytes),
                                   sheet_.blocks(nested.allocations)));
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
                     {Right, overview_.isOneInstant() ? "live" : "at end"},
                     {Right, "reserved"}});
        for (const PoolInfo& pool : firstOf(pools, sheet_.longTop())) table.add(rowOf(pool));
        page_.table(table);
        sheet_.countTheRest(pools.size(), sheet_.longTop(), " with lower peaks");
    }

    std::vector<std::string> rowOf(const PoolInfo& pool) const {
        const protocol::PoolDef& definition = pool.definition;
        const Scope scope{Scope::Kind::Pool, static_cast<std::int32_t>(definition.id)};
        std::string kind(protocol::nameOf(definition.kind));
        if (definition.device != protocol::kHost) kind += fmt::format(" {}", definition.device);
        const bool hasTurnover = !overview_.process.unknown.turnover;
        return {definition.name,
                kind,
                hasTurnover ? sheet_.count(pool.totals.allocations, scope) : "",
                hasTurnover ? sheet_.bytes(pool.totals.allocatedBytes, scope) : "",
                overview_.isOneInstant() ? "" : sheet_.bytes(pool.totals.peakBytes, scope),
                pool.reserved ? formatBytes(pool.reserved->peakBytes) : "",
                sheet_.bytes(pool.totals.liveBytes(), scope),
                pool.reserved ? formatBytes(pool.reserved->bytes) : ""};
    }

    // They would drown among the interpreter's blocks.
    void writeTensors() {
        const PoolInfo* largest = largestTensorPool(overview_);
        if (largest != nullptr && options_.filter.pools.empty() &&
            largest->totals.peakBytes < overview_.total.peakBytes / 10 * 9)
            writePeak("Peak of tensors", {Scope::Kind::Pool, largest->totals.key});
    }

    void writePeak(std::string_view title, const Scope& scope) {
        const Totals totals = totalsOf(overview_, scope);
        const auto [holders, owners] = answers_.peak(scope);
        std::string summary = sheet_.bytes(totals.peakBytes, scope);
        if (!overview_.isOneInstant()) summary += " at " + sheet_.time(totals.peakTime);
        if (scope != Scope{}) summary += ", of " + describe(overview_, scope);
        if (holders.bytes < totals.peakBytes && !options_.filter.empty())
            summary += "; the filter keeps " + sheet_.bytes(holders.bytes, scope);
        page_.heading(title, summary);
        writeHolders(sheet_, holders);
        writeOwners(sheet_, owners, scope);
    }

    void writePlaces() {
        if (overview_.places.size() < 2) return;
        page_.heading("Peak of each place", "with its largest holder");
        Table table({{Left}, {Right}, {Left}, {Right}, {Elastic}, {Left}});
        for (const Totals& place : firstOf(overview_.places, sheet_.longTop())) {
            const Scope scope{Scope::Kind::Place, place.key};
            std::vector<std::string> row{formatPlace(place.key),
                                         sheet_.bytes(place.peakBytes, scope),
                                         "at " + formatDuration(place.peakTime)};
            const Holders holders = answers_.peak(scope).stacks;
            for (const HolderGroup& group : firstOf(holders.groups, 1)) {
                const StackLine line = stackSummary({sheet_.capture, group.stack, group.sites});
                row.insert(row.end(), {formatShare(group.bytes, place.peakBytes), line.function,
                                       line.location});
            }
            table.add(row);
        }
        page_.table(table);
        sheet_.countTheRest(overview_.places.size(), sheet_.longTop());
    }

    void writeLeakSection() {
        const Leaks leaks = answers_.leaks();
        page_.heading("Leaks",
                      isWindow(sheet_.capture) ? "not known"
                      : overview_.ended
                          ? sumOfLeaks(sheet_, leaks)
                          : sheet_.sum(leaks.leaked) +
                                ", or rather what was live when the capture was cut short");
        writeLeaks(sheet_, leaks, kShortStack);
        // A scan's own sums cannot be filtered.
        if (!options_.filter.empty()) return;
        if (const std::optional<Leaks> earlier = answers_.requestedScan())
            writeRequestedScan(sheet_, *earlier);
        writeHolderSection(sheet_, holderScanOf(sheet_.capture), leaks);
    }

    const ReportOptions& options_;
    const Overview& overview_;
    Answers answers_;
    Page page_;
    Sheet sheet_;
};

}  // namespace

void writeTextReport(std::ostream& out, const Capture& capture, const ReportOptions& options) {
    TextReport(out, capture, options).write();
}

}  // namespace tidemark::server
