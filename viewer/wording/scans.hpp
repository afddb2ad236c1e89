// What the tabs and the details say of pointer scans and their verdicts.
#pragma once

#include "server/analysis/leaks/leaks.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

// "before tear-down", "at exit" or "in the scan at 2.500 s".
QString momentText(const protocol::ScanInfo& info);
// How long a scan on request held the program up.
QString pauseText(const protocol::ScanInfo& info);
// `cause` continues the words "No scan was made because".
QString noScanText(const std::string& cause);
// Why some of the leaks are only known to be never freed. Empty if a scan judged them all.
QString neverFreedText(const server::Capture& capture, const server::Leaks& leaks);
// "103 KiB lost in 101 blocks"
QString leakSumText(const server::Leaks& leaks, bool estimate);

// "Lost, in a cycle"
QString verdictText(const server::Standing& standing);
// "nothing points to it"
QString verdictMeaning(const server::Standing& standing);

// A scan has sums by call site, so a filter's thread and sizes cannot apply to it.
server::Filter filterForScans(const server::Filter& filter);
// Says so, if the filter has those.
QString ignoredFilterText(const server::Filter& filter);

}  // namespace tidemark::viewer
