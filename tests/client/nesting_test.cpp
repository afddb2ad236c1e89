// Blocks that lie in other pools' blocks, in any order, count once.
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using Nesting = Recorded;

TEST_F(Nesting, TheTotalIsTheSizeOfTheUnionOfTheLiveRanges) {
    for (const std::uint64_t seed : {1, 2, 3, 4, 5, 7}) {
        const Replay replay = record("randomNesting", seed);
        EXPECT_EQ(told("wrong_totals"), 0U) << seed;
        EXPECT_EQ(replay.liveBytes, told("live_bytes")) << seed;
        EXPECT_EQ(replay.peakBytes, told("peak_bytes")) << seed;
        EXPECT_LE(replay.frees, replay.allocations);
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
}

TEST_F(Nesting, PoolsThatOverlapInAnyWayLeaveNothingBehind) {
    for (const std::uint64_t seed : {1, 2, 3}) {
        const Replay replay = record("tangledPools", seed);
        EXPECT_EQ(replay.live.size(), 0U);
        EXPECT_EQ(replay.frees, replay.allocations);
        std::map<protocol::PoolId, std::uint64_t> reserved;
        for (const protocol::Reservation& change : replay.timeline.reservations)
            reserved[change.pool] = change.bytes;
        EXPECT_EQ(reserved.size(), 7U);
        for (const auto& [pool, bytes] : reserved) EXPECT_EQ(bytes, 0U);
    }
}

TEST_F(Nesting, ManyPoolsMayLieAmongOneAnother) {
    const Replay replay = record("categories", 400'000);
    EXPECT_EQ(replay.live.size(), 400'002U);
    EXPECT_EQ(replay.liveBytes, 400'000U * 48);
    EXPECT_EQ(replay.timeline.notices.size(), 0U);
}

TEST_F(Nesting, ABlockThatIsHandedOnOutlivesTheEarlierOne) {
    const Replay replay = record("wholeBlocks");
    EXPECT_EQ(replay.peakBytes, 7010U);
    EXPECT_EQ(replay.liveBytes, 4010U);
}

TEST_F(Nesting, EachBlockIsPlacedByItsOwnAddress) {
    const Replay replay = record("mixedHomes");
    EXPECT_EQ(replay.liveBytes, 4096U + 8192 + 1000 * 10 + 30);
    for (const auto& [id, block] : replay.live) EXPECT_EQ(block.nested, !block.label.empty());
    EXPECT_EQ(replay.pool("mixed").parent, replay.pool("heap").id);
    EXPECT_EQ(replay.timeline.reservations.back().bytes, 4096U + 8192);
}

TEST_F(Nesting, PoolsThatRecordTheSameRangesFormNoCycle) {
    const Replay replay = record("twinsInBothOrders");
    EXPECT_EQ(replay.peakBytes, 1050U);
    EXPECT_EQ(replay.pool("egg").parent, replay.pool("hen").id);
    EXPECT_EQ(replay.pool("hen").parent, 0U);
}

TEST_F(Nesting, AnArenasBlocksOutliveItsPinningButNotTheArena) {
    // The larger arena has more small blocks than the collector keeps in order.
    for (const std::uint64_t blocks : {10, 70'000}) {
        const Replay replay = record("pinnedArena", blocks);
        EXPECT_EQ(told("blocks_after_unpinning"), blocks + 1);
        EXPECT_EQ(replay.peakBytes, 16 * (blocks + 1));
        EXPECT_EQ(replay.live.size(), 0U);
        for (const protocol::Reservation& change : replay.timeline.reservations)
            EXPECT_LE(change.bytes, replay.peakBytes);
    }
}

TEST_F(Nesting, ABlockLiesInAnotherIfMostOfItDoes) {
    EXPECT_EQ(record("overhangingBlocks").liveBytes, (1U << 20) + 1000 + 500);
}

TEST_F(Nesting, BlocksPastTheDeepestLevelCountByThemselves) {
    EXPECT_EQ(record("poolsAroundPools", 64).peakBytes, 1000U + 2 * 63);
    const Replay deeper = record("poolsAroundPools", 65);
    EXPECT_EQ(deeper.peakBytes, 1000U + 2 * 63 + 1000 + 2 * 64);
    EXPECT_EQ(deeper.liveBytes, 1000U);
    EXPECT_EQ(deeper.timeline.notices.size(), 1U);
    EXPECT_EQ(deeper.anomalyCount(), 0U);
}

}  // namespace
}  // namespace tidemark::testing
