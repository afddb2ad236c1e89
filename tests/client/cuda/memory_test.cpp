// The CUDA hook's record of blocks, pools and the device's figures.
#include <set>

#include "fixture.hpp"

namespace tidemark::testing {
namespace {

TEST_F(Cuda, RecordsEveryKindAndKeepsLeaksWhenTheRuntimeEnds) {
    const Replay replay = simulate("everyKind");
    EXPECT_EQ(listed(replay.live), kEveryKind);
    for (const auto& [id, block] : replay.live) EXPECT_TRUE(reachesTheApp(replay, block.stack));
    const auto placeOf = [&](const char* pool) {
        return std::pair(replay.pool(pool).kind, replay.pool(pool).device);
    };
    EXPECT_EQ(placeOf("cuda:1"), std::pair(PoolKind::Device, 1));
    EXPECT_EQ(placeOf("cuda:1:async"), std::pair(PoolKind::Device, 1));
    EXPECT_EQ(placeOf("cuda:0:managed"), std::pair(PoolKind::Managed, 0));
    EXPECT_EQ(placeOf("cuda:pinned"), std::pair(PoolKind::Pinned, kHost));
    EXPECT_EQ(outcome.err, "");
}

TEST_F(Cuda, PairsEveryKindWithItsFree) {
    const Replay replay = simulate("everyKind", 1);
    EXPECT_EQ(listed(replay.freed), kEveryKind);
    EXPECT_THAT(replay.live, IsEmpty());
}

TEST_F(Cuda, AFailedFreeLeavesItsBlockAndADoubleFreeIsAnAnomaly) {
    anomalies = 1;
    const Replay replay = simulate("failingFrees");
    EXPECT_THAT(listed(replay.live), ElementsAre("1 cuda:0 1 device"));
    EXPECT_THAT(replay.timeline.anomalies, ElementsAre(Field(&Anomaly::address, at(2))));
}

TEST_F(Cuda, PairsAddressesThatPassBetweenThreads) {
    const Replay replay = simulate("threadsShareAddresses", 500);
    EXPECT_EQ(replay.allocations, 2000U);
    EXPECT_EQ(replay.frees, 2000U);
}

TEST_F(Cuda, PoolsShowWhatTheyReserve) {
    const Replay replay = simulate("poolKeepsMemory");
    // The first is the live block, before the driver has been asked.
    EXPECT_THAT(reserves(replay, "cuda:0:async"), ElementsAre(1, 32, 96, 48, 32, 200, 32, 8));
    const DeviceSnapshot& last = replay.timeline.snapshots.back();
    EXPECT_EQ(last.allocatedBytes, kMiB);
    EXPECT_EQ(last.reservedBytes, 8 * kMiB);
    EXPECT_EQ(last.totalBytes - last.freeBytes - last.recordedBytes, kContext);
}

TEST_F(Cuda, AnExpandableSegmentAndItsTensorsCountOnce) {
    const Replay replay = simulate("expandableSegment");
    EXPECT_EQ(replay.peakBytes, 60 * kMiB);
    EXPECT_EQ(replay.liveBytes, 40 * kMiB);
    EXPECT_EQ(replay.allocations, 3U);
}

TEST_F(Cuda, VirtualMemoryLastsUntilItsLastHandleAndMapping) {
    const Replay replay = simulate("virtualLifetimes");
    EXPECT_THAT(listed(replay.live),
                ElementsAre(StartsWith("2 cuda:1 2 "), StartsWith("- cuda:1 4 ")));
    EXPECT_EQ(replay.liveBytesByLabel().at("created, but not mapped"), 4 * kMiB);
}

TEST_F(Cuda, AContextTakesItsBlocksWithIt) {
    for (const int way : {0, 1, 2})
        EXPECT_THAT(listed(simulate("contextEnds", way).live),
                    ElementsAre("1 cuda:1 1 device", "4 cuda:0:async 1 stream-ordered on 7",
                                "2 cuda:0 2 device"));
}

TEST_F(Cuda, AFailedAllocationHasTheDriversFigures) {
    const Replay replay = simulate("outOfMemory");
    std::vector<std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t>> seen;
    for (const OutOfMemory& failure : replay.timeline.failures) {
        EXPECT_TRUE(reachesTheApp(replay, failure.stack));
        seen.emplace_back(replay.pools.at(failure.pool).name, failure.bytes / kMiB,
                          failure.deviceFreeBytes, failure.deviceTotalBytes);
    }
    constexpr std::uint64_t kLeft = kTotal - kContext - 1000 * kMiB;
    EXPECT_EQ(seen, (decltype(seen){{"cuda:1", 20001, kLeft, kTotal},
                                    {"cuda:1", 20002, kLeft, kTotal},
                                    {"cuda:1:async", 20003, kLeft, kTotal},
                                    {"cuda:1", 20004, kLeft, kTotal},
                                    {"cuda:pinned", 20005, 0, 0},
                                    {"cuda:1", 20006, kLeft, kTotal}}));
    EXPECT_EQ(replay.timeline.failures.at(0).liveBytes, 1000 * kMiB);
}

TEST_F(Cuda, SnapshotsComeAtTheStartMeanwhileAndAtTheEnd) {
    const Replay replay = simulate("snapshots");
    EXPECT_EQ(told("queriesWithNoContext"), 0U);
    std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
    for (const DeviceSnapshot& snapshot : replay.timeline.snapshots) {
        EXPECT_EQ(snapshot.device, 1);
        seen.emplace((snapshot.totalBytes - snapshot.freeBytes) / kMiB,
                     snapshot.recordedBytes / kMiB);
    }
    EXPECT_THAT(seen, IsSupersetOf({Pair(300, 0), Pair(400, 100), Pair(450, 150)}));
}

}  // namespace
}  // namespace tidemark::testing
