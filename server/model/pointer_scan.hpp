// The pointer scans that a capture has.
#pragma once

#include "protocol/heap_scan.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

// A whole scan, in which every `site` is a SiteIndex. A scan has the same address in every
// snapshot of one reading.
using PointerScan = protocol::HeapScan;
using ScanPtr = std::shared_ptr<const PointerScan>;

inline bool hasFailed(const PointerScan& scan) { return !scan.info.failure.empty(); }

// Oldest first, with those that failed. Of the scans on request, only the last few are kept.
const std::vector<ScanPtr>& scansOf(const Capture& capture);
// The last scan made at that moment, even if it failed. Null if there is none.
ScanPtr lastScanAt(const Capture& capture, protocol::ScanMoment moment);

}  // namespace tidemark::server
