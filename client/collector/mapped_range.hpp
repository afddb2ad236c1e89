// What the collector keeps of the address ranges that a preloaded program has mapped.
#pragma once

#include <memory>
#include <set>

#include "client/collector/page_set.hpp"
#include "client/rings/record.hpp"
#include "client/stream/dictionary.hpp"

namespace tidemark::client {

// A file of tmpfs, a System V segment, or the memory behind a shared anonymous mapping.
struct SharedObject {
    bool isSegment = false;
    PageSet pages;                  // by offset: those that count, each for one of its views
    std::set<std::uint64_t> views;  // the ends of the ranges that map it
    bool hasHadDoubles = false;     // a page has been in use in two views
};

// One mapping, or a part of one that differs from its neighbours.
struct MappedRange {
    PageSpan span;
    MappingFlags flags = 0;
    SiteKey site{};
    Index thread = 0;
    std::uint64_t serial = 0;
    std::uint64_t origin = serial;  // the same for all parts of what the program sees as one
    bool isCarved = false;          // as in ProgramMapping
    bool bornInPause = false;
    bool wasAccessible = false;            // so it may have pages that no look has found yet
    std::shared_ptr<SharedObject> object;  // if it is shared memory
    std::uint64_t offset = 0;              // of its start, in that

    std::uint64_t usedBytes = 0;
    bool hasBlock = false;
    std::uint64_t shownBytes = 0;  // what `usedBytes` was when its block was last told
    std::uint64_t zoneBytes = 0;   // of those, the ones that a zone has counted

    bool has(MappingFlags flag) const { return (flags & flag) != 0; }
    // The pages of other files are the kernel's to drop, and are no memory that the program holds.
    bool isMemory() const { return has(mapping::kShared) || !has(mapping::kFile); }
    bool isUsable() const { return isMemory() && has(mapping::kAccessible); }
    bool mayGain() const { return isUsable() || wasAccessible; }
    bool needsBlock() const { return !bornInPause && (isUsable() || usedBytes != 0); }
};

struct MappedMemory {
    std::map<std::uint64_t, MappedRange> ranges;  // by end
    PageSet inUse;
    // Those that MADV_FREE has given back, and that the kernel has not taken yet. They are not in
    // use, unless the program is found to have written to them again.
    PageSet lazilyFreed;
    // A forked child may have the pages of the ranges up to this serial number.
    std::uint64_t lastBeforeFork = 0;

    // Calls visit(range, the part of `span` in it).
    template <class Visit>
    void forEachRangeIn(PageSpan span, Visit visit) {
        for (auto next = ranges.upper_bound(span.start);
             next != ranges.end() && next->second.span.start < span.end; ++next)
            visit(next->second, span.within(next->second.span));
    }
};

}  // namespace tidemark::client
