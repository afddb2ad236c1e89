// Totals stay below 2^63, so that neither they nor their differences wrap. The importers and the
// reader of captures both refuse a file whose figures add up to more.
#pragma once

#include <algorithm>
#include <string>

#include "protocol/tally.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {

using protocol::kMaxSum;

struct SumPastLimit : Error {
    // `what` is a plural, such as "the sizes of its blocks".
    explicit SumPastLimit(std::string_view what)
        : Error(std::string(what) + " add up to more than 2^63-1, which is the limit for a total") {
    }
};

[[gnu::always_inline]] inline void addWithinLimit(std::uint64_t& sum, std::uint64_t more,
                                                  std::string_view what) {
    if (more > kMaxSum - sum) [[unlikely]]
        throw SumPastLimit(what);
    sum += more;
}

inline void addWithinLimit(protocol::SiteState& sum, const protocol::SiteState& more) {
    using protocol::SiteState;
    constexpr std::string_view kWhat = "the figures of a checkpoint's site";
    addWithinLimit(sum.allocations, more.allocations, kWhat);
    addWithinLimit(sum.allocatedBytes, more.allocatedBytes, kWhat);
    for (const auto holding : {&SiteState::live, &SiteState::atTotalPeak, &SiteState::atPlacePeak,
                               &SiteState::atPoolPeak}) {
        addWithinLimit((sum.*holding).count, (more.*holding).count, kWhat);
        addWithinLimit((sum.*holding).bytes, (more.*holding).bytes, kWhat);
        addWithinLimit((sum.*holding).lentBytes, (more.*holding).lentBytes, kWhat);
    }
}

inline void checkSums(const protocol::Tally& tally) {
    if (!tally.sumPastLimit().empty()) throw SumPastLimit(tally.sumPastLimit());
}

// All the blocks that there have been, in all pools. No total of blocks is larger than these.
class BlockSums {
public:
    BlockSums() = default;
    explicit BlockSums(const protocol::CheckpointEnd& checkpoint) {
        for (const protocol::Totals& pool : checkpoint.pools) add(pool);
        BlockSums().add(checkpoint.total);
        for (BlockSums places; const protocol::Totals& place : checkpoint.places) places.add(place);
    }

    [[gnu::always_inline]] void add(std::uint64_t count, std::uint64_t bytes) {
        addWithinLimit(count_, count, "the counts of its blocks");
        addWithinLimit(bytes_, bytes, "the sizes of its blocks");
    }

private:
    void add(const protocol::Totals& totals) {
        add(totals.allocations, totals.allocatedBytes);
        add(totals.earlierBlocks, totals.earlierBytes);
        BlockSums().add(totals.frees, std::max(totals.freedBytes, totals.peakBytes));
    }

    std::uint64_t count_ = 0;
    std::uint64_t bytes_ = 0;
};

}  // namespace tidemark::server
