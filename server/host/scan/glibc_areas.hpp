// Recognises the mappings that glibc makes by system calls of its own, which no hook sees.
#pragma once

#include "client/collector/heap_state.hpp"
#include "server/host/scan/process_memory.hpp"

namespace tidemark::server {

using ProgramMappings = std::vector<client::ProgramMapping>;

// One of the heaps of malloc's arenas for threads.
struct GlibcHeap {
    AddressSpan span;
    std::uint64_t arena = 0;  // its address
};

std::vector<GlibcHeap> glibcHeapsIn(const MemoryArea& area, const ProcessMemory& memory,
                                    const ProgramMappings& mappings);

// glibc puts a guard page below each stack that it makes, unless it is asked not to.
bool beginsWithGlibcStack(const MemoryArea& area, const ProcessMemory& memory,
                          const ProgramMappings& mappings);

}  // namespace tidemark::server
