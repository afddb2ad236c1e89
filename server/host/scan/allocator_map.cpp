#include "server/host/scan/allocator_map.hpp"

namespace tidemark::server {

using client::AllocatorFamily;
using client::ScanFacts;

std::unique_ptr<ScanFacts> readScanFacts(const ProcessMemory& memory, std::uint64_t address) {
    constexpr std::size_t kBeforeRanges = offsetof(ScanFacts, allocatorRanges);
    auto facts = std::make_unique_for_overwrite<ScanFacts>();
    auto* const bytes = reinterpret_cast<std::uint8_t*>(facts.get());
    memory.read(address, {bytes, kBeforeRanges});
    facts->allocatorRangesUsed =
        std::min<std::uint32_t>(facts->allocatorRangesUsed, facts->allocatorRanges.size());
    memory.read(address + kBeforeRanges,
                {bytes + kBeforeRanges, facts->allocatorRangesUsed * sizeof(ScanFacts::Range)});
    return facts;
}

AllocatorMap::AllocatorMap(const ScanFacts& facts)
    : elsewhere_(facts.hasHookedGlibc ? AllocatorFamily::Glibc : facts.mallocFamily) {
    if (facts.hasLostAllocatorRanges) return;
    for (const Range& range : std::span(facts.allocatorRanges).first(facts.allocatorRangesUsed))
        if (range.begin < range.end && range.family != AllocatorFamily::Other)
            ranges_.push_back(range);
    std::ranges::sort(ranges_, {}, &Range::end);
}

}  // namespace tidemark::server
