// The result of one scan of a running program.
#pragma once

#include "server/output/report/report.hpp"
#include "server/query/pointer_scans.hpp"

namespace tidemark::server {

// Of the options, they use `top`, `bold` and `suppressions`. `scan` has not failed.
void writeTextScan(std::ostream& out, const Capture& capture, const ScanPtr& scan,
                   const ReportOptions& options);
void writeJsonScan(std::ostream& out, const Capture& capture, const ScanPtr& scan,
                   const ReportOptions& options);

}  // namespace tidemark::server
