#include "server/output/report/scan_report.hpp"

#include <fmt/core.h>

#include "server/analysis/leaks/leaks.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kScanRows = 10;

}  // namespace

void writeTextScan(std::ostream& out, const Capture& capture, const ScanPtr& scan,
                   const ReportOptions& options) {
    Page page(out, options.bold);
    Sheet sheet(page, capture, options.top != 0 ? options.top : kScanRows);
    const protocol::Process& process = sheet.overview.process;
    page.heading(sheet.overview.programName(),
                 fmt::format("pid {}: {}", process.pid, process.commandLine));
    for (const std::string& problem : sheet.overview.symbolProblems) page.paragraph(problem);
    const Leaks leaks = findLeaksIn(capture, scan, options.suppressions, textLimit(sheet.top));
    writeRequestedScan(sheet, leaks);
    writeHolderSection(sheet, scan, leaks);
}

void writeJsonScan(std::ostream& out, const Capture& capture, const ScanPtr& scan,
                   const ReportOptions& options) {
    JsonWriter json(out);
    const JsonSheet sheet(json, capture, options.top);
    json.object([&] {
        sheet.process();
        json.key("symbol_problems").values(sheet.overview.symbolProblems);
        sheet.leaks(findLeaksIn(capture, scan, options.suppressions, {sheet.groupLimit}));
        sheet.holderTree(scan);
    });
}

}  // namespace tidemark::server
