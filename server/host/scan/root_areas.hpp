// Decides which memory outside the blocks holds the program's pointers. All memory does, unless it
// is known to hold only stale ones or the allocator's, so a gap in what is known can hide a leak
// but never invent one.
#pragma once

#include "client/rings/region.hpp"
#include "client/rings/scan_facts.hpp"
#include "server/host/scan/heap_graph.hpp"
#include "server/host/scan/process_memory.hpp"

namespace tidemark::server {

// A function may use this much below its stack pointer, until it makes a call.
inline constexpr std::uint64_t kRedZoneBytes = 128;

struct RootArea {
    AddressSpan span;
    RootKind kind = RootKind::OtherMemory;
    std::uint32_t thread = 0;
};

// Sorted, and none overlap. They may lie over blocks, which are no roots. With `scansHeap`, the
// allocator's heap is among them, for the sake of blocks that were not recorded.
std::vector<RootArea> findRootAreas(const ProcessMemory& memory, const ProcessImage& image,
                                    const client::ScanFacts& facts, const client::Region& region,
                                    const std::vector<client::ProgramMapping>& mappings,
                                    bool scansHeap);

}  // namespace tidemark::server
