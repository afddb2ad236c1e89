// The ranges that a preloaded program has mapped. Accessible anonymous ones are blocks of the pool
// `mmap`. Files and reservations are only added up, so that they never pass for heap. A large or
// MAP_NORESERVE mapping is a reservation whose parts become blocks as they are touched.
#pragma once

#include "client/collector/heap_state.hpp"
#include "client/collector/page_map.hpp"
#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

class Mappings {
public:
    Mappings(std::uint32_t pid, BlocksByAddress& liveSet, Dictionary& dictionary,
             StreamWriter& stream)
        : pid_(pid), liveSet_(liveSet), dictionary_(dictionary), stream_(stream), pages_(pid) {}

    // The event's address and `bytes` are whole pages. Of a block that is cut in two, the second
    // part counts as a new one with the same stack.
    void map(const BlockEvent& event, std::uint64_t bytes, MappingUse use, bool isPlaced);
    // After a remap, what others have mapped there since its beginning is left alone.
    void beginRemap(const BlockEvent& event, std::uint64_t bytes);
    void unmap(const BlockEvent& event, std::uint64_t bytes, bool afterRemap);
    void protect(const BlockEvent& event, std::uint64_t bytes, MappingUse use);

    bool hasSparse() const { return bytesOf(MappingUse::Sparse) != 0; }
    bool hasRested() const { return readClock(CLOCK_MONOTONIC) >= nextLookNs_; }
    // Looks at all sparse ranges, if resident memory has changed since the last time.
    void lookForTouched(protocol::Time time);
    void lookBeforeUnmapping(protocol::Time time, PageMap::Span span);
    // For a block of another pool that is about to be recorded there, so that it has a container.
    void takeAsTouched(protocol::Time time, std::uint64_t address, std::uint64_t bytes);

    std::uint64_t bytesOf(MappingUse use) const { return bytes_[static_cast<std::size_t>(use)]; }
    // The accessible anonymous mappings, by address.
    std::vector<ProgramMapping> list() const;
    void markInUse() const;

private:
    struct Range {
        std::uint64_t start;
        std::uint64_t end;
        MappingUse use;
        SiteKey site;
        Index thread;
        std::uint64_t serial;
        bool bornInPause;
        bool wasSparse = false;         // it was found touched, so no zone has counted it
        std::uint64_t origin = serial;  // the same for all parts of what the program sees as one
        bool isCarved = false;          // as in ProgramMapping

        bool isBlock() const { return use == MappingUse::Anonymous && !bornInPause; }
    };

    std::vector<Range> overlapping(std::uint64_t start, std::uint64_t end) const;
    Range rangeOf(const BlockEvent& event, std::uint64_t start, std::uint64_t end, MappingUse use);
    void add(const BlockEvent& event, const Range& range);
    void markCarved(std::uint64_t start, std::uint64_t end);
    void remember(const Range& range);
    void cut(const BlockEvent& event, const Range& range, std::uint64_t start, std::uint64_t end);
    void lookForTouched(protocol::Time time, PageMap::Span span);
    void markTouched(protocol::Time time, PageMap::Span span);

    std::uint32_t pid_;
    BlocksByAddress& liveSet_;
    Dictionary& dictionary_;
    StreamWriter& stream_;
    std::map<std::uint64_t, Range> ranges_;  // by end
    std::array<std::uint64_t, static_cast<std::size_t>(MappingUse::Large)> bytes_{};
    PageMap pages_;
    AppThread mapper_;  // stands in for the thread that mapped what is found touched
    std::uint64_t residentAtLastLook_ = 0;
    std::int64_t nextLookNs_ = 0;
    std::uint64_t mapped_ = 0;
    bool metTooLarge_ = false;
};

}  // namespace tidemark::client
