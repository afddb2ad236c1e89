// The first half of a scan: stops the process, reads its pointers, and lets it go on.
#pragma once

#include "client/rings/region.hpp"
#include "protocol/heap_scan.hpp"
#include "server/host/scan/heap_graph.hpp"
#include "server/host/scan/inherited_blocks.hpp"
#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {

struct SnapshotRequest {
    protocol::Process process;
    const client::Region& region;
    const client::ScanChannel& channel = region.scans;
    bool isAskedByProcess = false;  // then the channel describes the thread that waits
    bool mayResumeWaits = true;     // see StoppedProcess
    // In a forked process, the blocks that its parent had. Null if they are not known.
    const BlockSpans* inheritedBlocks = nullptr;
    // Called once the process stands still.
    std::function<client::HeapState()> heapState;
    ScanProgress progress;
};

struct HeapSnapshot {
    protocol::ScanInfo info;
    HeapGraph graph;
    // If not empty, a block that nothing points to may have been freed unseen. It is then the
    // scan's failure.
    std::string failureIfLost;
};

// The same for two snapshots of one process that have the same blocks, with the same pointers
// between them, and the same blocks that roots point to. Their verdicts are then the same.
std::uint64_t digestOf(const HeapSnapshot& snapshot);

// Throws ScanFailure.
HeapSnapshot takeSnapshot(const SnapshotRequest& request);

}  // namespace tidemark::server
