#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using namespace protocol;
using Macros = Recorded;

TEST_F(Macros, BlocksHaveTheirPoolLabelOwnerAndZone) {
    const Replay replay = record("everyMacro");
    ASSERT_EQ(replay.live.size(), 2U);
    const Replay::Block& plain = replay.live.begin()->second;
    EXPECT_EQ(plain.pool, "default");
    EXPECT_EQ(plain.size, 200U);
    const Replay::Block& sky = replay.live.rbegin()->second;
    EXPECT_EQ(sky.pool, "vram");
    EXPECT_EQ(sky.address, 256U);
    EXPECT_EQ(sky.label, "sky 1");
    EXPECT_EQ(sky.owner, "level/textures");
    EXPECT_EQ(sky.zone, "inner");
    EXPECT_EQ(replay.threads.at(sky.thread).name, "chosen name");
    EXPECT_EQ(replay.pool("vram").kind, PoolKind::Device);
    EXPECT_EQ(replay.pool("vram").device, 2);
    EXPECT_EQ(replay.peakBytes, 1500U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Macros, ZonesNestAndCountTheirBytes) {
    const Replay replay = record("everyMacro");
    const std::vector<Zone>& zones = replay.timeline.zones;
    ASSERT_EQ(zones.size(), 3U);
    EXPECT_EQ(replay.texts.at(zones[0].name), "inner");
    EXPECT_EQ(zones[0].depth, 1U);
    EXPECT_EQ(zones[0].peakBytes, 800U);
    EXPECT_EQ(zones[1].allocatedBytes, 1500U);
    EXPECT_EQ(zones[1].freedBytes, 700U);
    EXPECT_EQ(zones[1].peakBytes, 1300U);
    EXPECT_LE(zones[1].start, zones[0].start);
    EXPECT_GE(zones[1].start + zones[1].duration, zones[0].start + zones[0].duration);
    EXPECT_EQ(replay.texts.at(zones[2].name), "never ended");
    EXPECT_EQ(replay.threads.at(zones[2].thread).name, "system name");
}

TEST_F(Macros, InstantsAndGpuWorkShareOneClock) {
    const Replay replay = record("everyMacro");
    const Timeline& timeline = replay.timeline;
    EXPECT_EQ(timeline.steps.at(1).number, 2U);
    EXPECT_EQ(timeline.counters.at(0).value, 0.25);
    EXPECT_EQ(timeline.accesses.at(0).address, 300U);
    EXPECT_EQ(replay.texts.at(timeline.marks.at(0).text), "launch");
    const GpuWork& kernel = replay.gpuWork.at(0);
    EXPECT_EQ(replay.texts.at(kernel.name), "matmul");
    EXPECT_EQ(kernel.device, 2);
    EXPECT_EQ(kernel.stream, 7U);
    EXPECT_EQ(kernel.duration, 1234);
    EXPECT_EQ(replay.gpuWork.at(1).kind, GpuWorkKind::Copy);
    EXPECT_EQ(replay.gpuWork.at(1).bytes, 4096U);
    constexpr Time kClockError = 20'000;  // the kernel began before the mark
    EXPECT_LE(kernel.start, timeline.marks[0].time + kClockError);
    EXPECT_GE(kernel.start, 0);
}

TEST_F(Macros, NamesAreReadAtEachCallAndLongOnesAreCutBetweenCharacters) {
    const Replay replay = record("namesInOneBuffer");
    EXPECT_EQ(replay.liveBytesByLabel(), (BytesByLabel{{"a", 10}, {"b", 10}, {"c", 10}}));
    EXPECT_EQ(replay.pools.size(), 3U);
    const std::string& mark = replay.texts.at(replay.timeline.marks.at(0).text);
    EXPECT_EQ(mark.size(), 4095U);
    EXPECT_TRUE(mark.ends_with("\u00e9\u2026"));
}

TEST_F(Macros, MistakesAreCountedAndRecordingGoesOn) {
    const Replay replay = record("mistakes");
    EXPECT_EQ(
        replay.liveBytesByLabel(),
        (BytesByLabel{{"at zero", 32}, {"empty", 0}, {"doubled", 7}, {"huge", 0}, {"after", 5}}));
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::UnmatchedFree), 4U);
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::DoubledAddress), 1U);
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::ImpossibleSize), 1U);
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::ImpossibleTime), 2U);
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::UnmatchedScopeEnd), 1U);
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::IgnoredPoolDeclaration), 2U);
    for (const Anomaly& anomaly : replay.timeline.anomalies) {
        EXPECT_NE(anomaly.stack, 0U);
        EXPECT_EQ(anomaly.earlierStack != 0, anomaly.kind == AnomalyKind::DoubledAddress);
    }
}

TEST_F(Macros, APoolInsideABlockGetsItsParentAndCountsOnce) {
    const Replay replay = record("arenas");
    EXPECT_EQ(replay.pool("arena").parent, replay.pool("driver").id);
    EXPECT_EQ(replay.pool("slices").parent, replay.pool("arena").id);
    EXPECT_EQ(replay.pool("slices").device, 1);
    EXPECT_EQ(replay.peakBytes, 4096U + 2048);
    EXPECT_EQ(replay.liveBytes, 4096U + 30);
    EXPECT_FALSE(replay.liveBytesByLabel().contains("dropped"));
    EXPECT_EQ(replay.anomalyCount(), 0U);
    std::vector<std::uint64_t> reserved;
    for (const Reservation& change : replay.timeline.reservations)
        if (change.pool == replay.pool("arena").id) reserved.push_back(change.bytes);
    EXPECT_EQ(reserved, (std::vector<std::uint64_t>{4096, 6144, 4096}));
}

TEST_F(Macros, OffsetsNestOnlyWhereAParentIsDeclared) {
    const Replay replay = record("offsetPools");
    EXPECT_EQ(replay.pool("indices").parent, 0U);
    EXPECT_EQ(replay.liveBytes, 4096U + 256 + (1 << 20));
    EXPECT_EQ(replay.liveBytesByLabel().at("carved"), 3000U);
}

TEST_F(Macros, RandomArenasMatchTheAppsOwnCount) {
    for (const std::uint64_t seed : {1, 2, 3}) {
        const Replay replay = record("randomArenas", seed);
        EXPECT_EQ(replay.liveBytes, told("live_bytes"));
        EXPECT_EQ(replay.peakBytes, told("peak_bytes"));
        EXPECT_EQ(replay.liveBytesByLabel().at("block"), told("block_bytes"));
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
}

}  // namespace
}  // namespace tidemark::testing
