#include <iostream>

#include "server/cli/commands.hpp"
#include "server/output/report/scan_report.hpp"
#include "server/source/session/live_scan.hpp"

namespace tidemark::server {

void ScanCommand::run() const {
    const ReportOptions options{
        .top = top, .suppressions = readSuppressions({suppressions.begin(), suppressions.end()})};
    const LiveScan result = scanProcess(pid);
    (json ? writeJsonScan : writeTextScan)(std::cout, *result.capture, result.scan, options);
    if (json) std::cout << '\n';
}

}  // namespace tidemark::server
