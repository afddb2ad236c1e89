// Zones with their metrics, and kernels.
#include <fmt/core.h>

#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/sheet.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;

Table spanTable(const std::string& title) {
    return Table({{Elastic, title},
                  {Right, "count"},
                  {Right, "total"},
                  {Right, "mean"},
                  {Right, "min"},
                  {Right, "max"},
                  {Right, "allocated"},
                  {Right, "freed"},
                  {Right, "peak"},
                  {Right, "moved"}});
}

template <class Summary, class FormatBytes>
std::vector<std::string> spanRow(const Summary& summary, bool inFull, const FormatBytes& bytes) {
    const protocol::ZoneTotals& totals = summary.totals;
    return {summary.name,
            formatCount(totals.count),
            formatDuration(totals.total),
            formatDuration(summary.mean()),
            inFull ? formatDuration(totals.min) : "",
            formatDuration(totals.max),
            bytes(totals.allocatedBytes),
            inFull ? bytes(totals.freedBytes) : "",
            bytes(totals.peakBytes)};
}

std::string formatValue(double value) { return fmt::format("{:.6g}", value); }

void writeMetrics(const Sheet& sheet, const std::vector<ZoneSummary>& zones) {
    const std::vector<MetricSummary> metrics = metricsOf(sheet.overview, zones);
    if (metrics.empty()) return;
    sheet.page.heading("Metrics", "as the program measured them");
    Table table({{Elastic, "metric"},
                 {Elastic, "zone"},
                 {Right, "count"},
                 {Right, "sum"},
                 {Right, "mean"},
                 {Right, "min"},
                 {Right, "max"}});
    for (const MetricSummary& metric : firstOf(metrics, sheet.top))
        table.add({metric.name, metric.zone, formatCount(metric.count), formatValue(metric.sum),
                   formatValue(metric.mean()), formatValue(metric.min), formatValue(metric.max)});
    sheet.page.table(table);
    sheet.countTheRest(metrics.size(), sheet.top);
}

}  // namespace

void writeZones(Sheet& sheet, const std::vector<ZoneSummary>& zones, const std::string& summary,
                bool inFull) {
    if (!zones.empty() || inFull) sheet.page.heading("Zones", zones.empty() ? "none" : summary);
    Table table = spanTable("zone");
    for (const ZoneSummary& zone : firstOf(zones, sheet.top))
        table.add(spanRow(zone, inFull, [&](std::uint64_t bytes) { return sheet.bytes(bytes); }));
    sheet.page.table(table);
    sheet.countTheRest(zones.size(), sheet.top);
    writeMetrics(sheet, zones);
}

void writeKernels(Sheet& sheet, const std::vector<KernelSummary>& kernels,
                  const std::string& summary, bool inFull) {
    if (kernels.empty() && !inFull) return;
    sheet.page.heading("Kernels", kernels.empty() ? "none" : summary);
    const auto unlessZero = [](std::uint64_t bytes) {
        return bytes == 0 ? "" : formatBytes(bytes);
    };
    Table table = spanTable("kernel");
    for (const KernelSummary& kernel : firstOf(kernels, sheet.top)) {
        std::vector<std::string> row = spanRow(kernel, inFull, unlessZero);
        if (kernel.kind == protocol::GpuWorkKind::Kernel && !inFull)
            row.front() = shortFunction({.function = kernel.name});
        row.push_back(unlessZero(kernel.movedBytes));
        table.add(row);
    }
    sheet.page.table(table);
    sheet.countTheRest(kernels.size(), sheet.top);
}

}  // namespace tidemark::server
