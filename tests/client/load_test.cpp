#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using Load = Recorded;

TEST_F(Load, FourThreadsThatFreeEachOthersBlocksMatchTheModel) {
    const Replay replay = record("crossThreads", 10'000'000);
    EXPECT_GT(told("crossed"), 10'000U);
    EXPECT_EQ(replay.allocations, told("allocations"));
    EXPECT_EQ(replay.frees, told("frees"));
    EXPECT_EQ(replay.allocations + replay.frees, 10'000'000U);
    EXPECT_EQ(replay.allocatedBytes, told("allocated_bytes"));
    BytesByLabel leaks = replay.liveBytesByLabel();
    for (const char* const thread : {"t0", "t1", "t2", "t3"})
        EXPECT_EQ(leaks[thread], told(thread));
    EXPECT_EQ(replay.anomalyCount(), 0U);
    EXPECT_EQ(replay.lostEvents, 0U);
    EXPECT_GT(replay.checkpoints, 0);
}

TEST_F(Load, RingsOfEndedThreadsAreUsedAgain) {
    const Replay replay = record("shortLivedThreads", 10'000);
    EXPECT_EQ(replay.allocations, 10'000U);
    EXPECT_EQ(replay.live.size(), 1U);
    EXPECT_EQ(replay.threads.size(), 10'000U);
    EXPECT_EQ(replay.anomalyCount() + replay.lostEvents, 0U);
}

TEST_F(Load, AThreadMayEndAnywhereInAPage) {
    const Replay replay = record("threadsOfEveryLength", 2000);
    EXPECT_EQ(replay.timeline.steps.size(), told("steps"));
}

TEST_F(Load, ChunksStayWithinTheFormatsLimitsThoughNoPageIsFull) {
    if (kSanitized) GTEST_SKIP() << "too many threads for a sanitizer";
    EXPECT_EQ(record("manyBriefThreads", 2000).timeline.steps.size(), 460'000U);
}

TEST_F(Load, ManyThreadsAtOnce) {
    const Replay replay = record("manyThreads", 300);
    EXPECT_EQ(replay.peakBytes, 3000U);
    EXPECT_EQ(replay.frees, 300U);
    EXPECT_EQ(replay.anomalyCount() + replay.lostEvents, 0U);
}

TEST_F(Load, ForgottenLabelsLeaveTheFiguresExact) {
    const Replay replay = record("endlessLabels", 300'000);
    EXPECT_EQ(replay.liveBytes, told("live_bytes"));
    EXPECT_EQ(replay.peakBytes, told("peak_bytes"));
    EXPECT_EQ(replay.liveBytesByLabel().size(), replay.live.size());
}

TEST_F(Load, WithNoViewerEndlessLabelsTakeBoundedMemory) {
    if (kSanitized) GTEST_SKIP() << "a sanitizer's own memory would be measured";
    const CollectorWatch watch;
    outcome = run(scenario("endlessLabels", 4'000'000), variables({{"TIDEMARK_OUTPUT", ""}}));
    // Keeping two million labels and their sites would take over 600 MiB.
    EXPECT_EQ(outcome.status, 0);
    EXPECT_LT(CollectorWatch::awaitUsage().ru_maxrss, 96 << 10);
}

}  // namespace
}  // namespace tidemark::testing
