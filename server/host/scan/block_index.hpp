// Sorts millions of blocks by address, and finds the one around any address in about two steps.
#pragma once

#include <algorithm>
#include <numeric>

#include "server/host/scan/address_span.hpp"
#include "server/host/scan/heap_graph.hpp"

namespace tidemark::server {

class BlockIndex {
public:
    // `forEachBlock(visit)` calls `visit(span, tag)` for blocks that do not overlap. A block's node
    // is its place by address, and `tags` is given each node's tag.
    template <class ForEachBlock>
    BlockIndex(const ForEachBlock& forEachBlock, LargeVector<std::uint64_t>& tags) {
        // A counting sort by granule, whose counts become the tables.
        const auto granuleOf = [this](const AddressSpan& span) {
            return granuleAt(*segmentAt(span.begin), span.begin);
        };
        forEachBlock([&](const AddressSpan& span, std::uint64_t /*tag*/) {
            if (segmentAt(span.begin) == nullptr) addSegment(span.begin);
        });
        makeTables();
        forEachBlock([&](const AddressSpan& span, std::uint64_t /*tag*/) {
            ++firstNodes_[granuleOf(span) + 2];
        });
        std::inclusive_scan(firstNodes_.begin(), firstNodes_.end(), firstNodes_.begin());
        spans_.resize(firstNodes_.back());
        tags.resize(firstNodes_.back());
        forEachBlock([&](const AddressSpan& span, std::uint64_t tag) {
            const Node node = firstNodes_[granuleOf(span) + 1]++;
            spans_[node] = span;
            tags[node] = tag;
        });
        sortGranules(tags);
        addCoveredSegments();
    }

    Node size() const { return static_cast<Node>(spans_.size()); }
    const AddressSpan& operator[](Node node) const { return spans_[node]; }

    // The first node that begins at `address` or above it.
    Node firstFrom(std::uint64_t address) const {
        return static_cast<Node>(
            std::ranges::lower_bound(spans_, address, {}, &AddressSpan::begin) - spans_.begin());
    }
    // kNoNode if there is none. An empty block is found at its own address.
    Node find(std::uint64_t address) const {
        const Segment* const segment = segmentAt(address);
        if (segment == nullptr) return kNoNode;
        Node node = segment->covering;
        if (segment->table != kNoTable) {
            const Node* const granule = &firstNodes_[granuleAt(*segment, address)];
            // A granule has few blocks, and counting them takes no branch that could be
            // mispredicted.
            node = granule[0] - 1;
            for (Node next = granule[0]; next < granule[1]; ++next)
                node += spans_[next].begin <= address;
        }
        return node != kNoNode && (address < spans_[node].end || address == spans_[node].begin)
                   ? node
                   : kNoNode;
    }

    // A search is quicker if the first is called well before it, and the second a little before.
    // GCC drops a call that only prefetches, unless it is inlined.
    [[gnu::always_inline]] void prefetchGranule(std::uint64_t address) const {
        if (const Segment* const segment = segmentAt(address);
            segment && segment->table != kNoTable)
            __builtin_prefetch(&firstNodes_[granuleAt(*segment, address)]);
    }
    [[gnu::always_inline]] void prefetchBlocks(std::uint64_t address) const {
        const Segment* const segment = segmentAt(address);
        if (segment == nullptr || segment->table == kNoTable) return;
        const Node first = firstNodes_[granuleAt(*segment, address)];
        __builtin_prefetch(spans_.data() + first - 1);
        __builtin_prefetch(spans_.data() + first + 3);
        __builtin_prefetch(spans_.data() + first + 5);
    }

private:
    static constexpr unsigned kSegmentBits = 22;
    static constexpr unsigned kGranuleBits = 9;
    static constexpr std::size_t kGranulesPerSegment = std::size_t{1}
                                                       << (kSegmentBits - kGranuleBits);
    static constexpr std::uint32_t kNoTable = ~std::uint32_t{0};

    // A stretch of addresses that blocks lie in. It has a table if any begins in it.
    struct Segment {
        std::uint64_t key = 0;  // 1 + its number; 0 if the slot is empty
        std::uint32_t table = kNoTable;
        Node covering = kNoNode;
    };

    static std::uint64_t keyOf(std::uint64_t address) { return (address >> kSegmentBits) + 1; }
    static std::size_t granuleAt(const Segment& segment, std::uint64_t address) {
        return segment.table * kGranulesPerSegment +
               (address >> kGranuleBits) % kGranulesPerSegment;
    }
    std::size_t slotOf(std::uint64_t key) const {
        std::size_t slot = key * 0x9E3779B97F4A7C15U >> 40;
        for (slot &= segments_.size() - 1; segments_[slot].key != key && segments_[slot].key != 0;)
            slot = (slot + 1) & (segments_.size() - 1);
        return slot;
    }
    const Segment* segmentAt(std::uint64_t address) const {
        const Segment& segment = segments_[slotOf(keyOf(address))];
        return segment.key != 0 ? &segment : nullptr;
    }
    Segment& addSegment(std::uint64_t address);
    void makeTables();
    void sortGranules(LargeVector<std::uint64_t>& tags);
    void addCoveredSegments();

    std::vector<Segment> segments_ = std::vector<Segment>(64);  // a hash table
    std::size_t segmentCount_ = 0;
    // By granule, with the segments' tables in the order of their addresses, and two more entries.
    LargeVector<Node> firstNodes_;
    LargeVector<AddressSpan> spans_;
};

}  // namespace tidemark::server
