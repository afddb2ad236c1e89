// The ranges that a preloaded program has mapped. Accessible anonymous ones are blocks of the pool
// `mmap`. Files and reservations are only added up, so that they never pass for heap.
#pragma once

#include "client/collector/live_set.hpp"

namespace tidemark::client {

class Mappings {
public:
    explicit Mappings(LiveSet& liveSet) : liveSet_(liveSet) {}

    // The event's address and `bytes` are whole pages. Of a block that is cut in two, the second
    // part counts as a new one with the same stack.
    void map(const BlockEvent& event, std::uint64_t bytes, MappingUse use);
    void unmap(const BlockEvent& event, std::uint64_t bytes);
    void protect(const BlockEvent& event, std::uint64_t bytes, MappingUse use);

    std::uint64_t bytesOf(MappingUse use) const { return bytes_[static_cast<std::size_t>(use)]; }

private:
    struct Range {
        std::uint64_t start;
        std::uint64_t end;
        MappingUse use;
        Index stack;  // only of an anonymous one, whose block keeps it from being forgotten
        bool isBlock = false;
    };

    std::vector<Range> overlapping(std::uint64_t start, std::uint64_t end) const;
    void add(const BlockEvent& event, Range range);
    void remember(const Range& range);
    void cut(const BlockEvent& event, const Range& range, std::uint64_t start, std::uint64_t end);

    LiveSet& liveSet_;
    std::map<std::uint64_t, Range> ranges_;  // by end
    std::array<std::uint64_t, static_cast<std::size_t>(MappingUse::AsLastUnmapped)> bytes_{};
};

}  // namespace tidemark::client
