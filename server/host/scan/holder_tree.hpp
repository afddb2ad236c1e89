// The second half of a scan: judges each block of a snapshot, and gives it a holder.
#pragma once

#include "server/host/scan/heap_snapshot.hpp"

namespace tidemark::server {

// Throws only what `progress` does.
protocol::HeapScan judgeSnapshot(HeapSnapshot snapshot, BinaryCache& binaries,
                                 const ScanProgress& progress);

}  // namespace tidemark::server
