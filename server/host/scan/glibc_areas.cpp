#include "server/host/scan/glibc_areas.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

constexpr std::uint64_t kGlibcArenaBytes = std::uint64_t{64} << 20;
constexpr std::uint64_t kMaxGuardBytes = std::uint64_t{1} << 20;

// The start of each of the heaps that glibc makes for threads.
struct GlibcHeapHead {
    std::uint64_t arena;
    std::uint64_t previous;
    std::uint64_t bytes;
    std::uint64_t accessibleBytes;

    bool isPlausibleAt(std::uint64_t address) const {
        return arena % kGlibcArenaBytes >= sizeof *this && arena % kGlibcArenaBytes <= 128 &&
               previous % kGlibcArenaBytes == 0 &&
               (previous == 0) == (arena - address < kGlibcArenaBytes) && bytes != 0 &&
               bytes <= accessibleBytes && accessibleBytes <= kGlibcArenaBytes &&
               (bytes | accessibleBytes) % ProcessMemory::kPageBytes == 0;
    }
};

bool isProgramMapping(const ProgramMappings& mappings, std::uint64_t address) {
    const auto mapping =
        std::ranges::upper_bound(mappings, address, {}, &client::ProgramMapping::end);
    return mapping != mappings.end() && mapping->begin <= address;
}

}  // namespace

std::vector<GlibcHeap> glibcHeapsIn(const MemoryArea& area, const ProcessMemory& memory,
                                    const ProgramMappings& mappings) {
    std::vector<GlibcHeap> heaps;
    if (!area.isAnonymous() || !area.isWritable) return heaps;
    for (std::uint64_t start = (area.span.begin + kGlibcArenaBytes - 1) & -kGlibcArenaBytes;
         start < area.span.end; start += kGlibcArenaBytes) {
        if (isProgramMapping(mappings, start) ||
            memory.writtenPages(area, {start, start + ProcessMemory::kPageBytes}).empty())
            continue;
        if (const auto head = memory.read<GlibcHeapHead>(start); head.isPlausibleAt(start))
            heaps.push_back({{start, start + head.accessibleBytes}, head.arena});
    }
    return heaps;
}

bool beginsWithGlibcStack(const MemoryArea& area, const ProcessMemory& memory,
                          const ProgramMappings& mappings) {
    const MemoryArea* const below = memory.areaAt(area.span.begin - 1);
    return area.isAnonymous() && area.isWritable && below != nullptr && !below->isReadable &&
           below->span.bytes() <= kMaxGuardBytes && !isProgramMapping(mappings, area.span.begin);
}

}  // namespace tidemark::server
