// The writer of each format. It writes what the file has once, and takes the processes in turn.
#pragma once

#include "server/output/export/export_run.hpp"

namespace tidemark::server {

void writeJsonl(ExportRun& run);
void writeTimelineCsv(ExportRun& run);
void writeZonesCsv(ExportRun& run);
void writeEventsCsv(ExportRun& run);
void writeSqlite(ExportRun& run);
void writeChromeTrace(ExportRun& run);
void writeFoldedStacks(ExportRun& run);
void writePprof(ExportRun& run);

// A frame's name in folded stacks, which have no quoting.
std::string foldedName(std::string_view name);

}  // namespace tidemark::server
