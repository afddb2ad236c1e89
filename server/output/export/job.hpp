// One export under way, and the writer of each format.
#pragma once

#include "server/analysis/findings/progress.hpp"
#include "server/output/export/export.hpp"
#include "server/output/export/output.hpp"

namespace tidemark::server {

struct ExportJob {
    const Capture& capture;
    PoolId pool = 0;  // 0 for the process's total
    FoldedWeight weight = FoldedWeight::PeakBytes;
    Outputs& outputs;
    std::stop_token stop;
    Progress progress;
    std::vector<std::string> warnings;
};

void writeJsonl(ExportJob& job);
void writeTimelineCsv(ExportJob& job);
void writeZonesCsv(ExportJob& job);
void writeEventsCsv(ExportJob& job);
void writeSqlite(ExportJob& job);
void writeChromeTrace(ExportJob& job);
void writeFoldedStacks(ExportJob& job);
void writePprof(ExportJob& job);

// A frame's name in folded stacks, which have no quoting.
std::string foldedName(std::string_view name);

}  // namespace tidemark::server
