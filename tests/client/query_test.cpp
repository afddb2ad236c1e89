// The in-app API, with the collector in the app and in `tidemark run`.
#include <gmock/gmock.h>

#include <csignal>

#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Asking : public Recorded, public ::testing::WithParamInterface<std::string> {
protected:
    Outcome launch(const std::string& name, std::uint64_t number = 0) {
        std::vector<std::string> command = scenario(name, number);
        if (!GetParam().empty())
            command.insert(command.begin(), {GetParam(), "run", "-o", file, "--"});
        return outcome = run(command, variables());
    }

    std::string printedBy(const std::string& name, std::uint64_t number = 0) {
        EXPECT_EQ(launch(name, number).status, 0) << outcome.err;
        return outcome.out;
    }
};

TEST_P(Asking, TotalsFollowEachCallAndStartAnewAtAReset) {
    EXPECT_EQ(printedBy("askTotals"),
              "live 0 in 0, peak 0, 0 of 0, freed 0 of 0, ratio 0.00, leaking 0.00\n"
              "live 200 in 1, peak 300, 2 of 300, freed 1 of 100, ratio 0.50, leaking 0.50\n"
              "live 200 in 1, peak 200, 0 of 0, freed 0 of 0, ratio 0.00, leaking 0.00\n"
              "live 300 in 1, peak 800, 2 of 800, freed 1 of 500, ratio 0.50, leaking 0.50\n");
    const Replay replay(readFile(file));
    EXPECT_EQ(std::ranges::count_if(replay.freed,
                                    [](const auto& freed) { return freed.second.pool == "own"; }),
              3);
}

TEST_P(Asking, TheWindowKeepsTheNewestEvents) {
    EXPECT_EQ(printedBy("askWindow"),
              "1\n"
              "#3 +13 made = 46; #4 -10 made = 36; #5 -11 evicted = 25; \n"
              "#5 -11 evicted = 25; \n"
              "#4 -10 made = 36; #5 -11 evicted = 25; #6 -12 made = 13; \n"
              "\n");
    const Replay replay(readFile(file));
    ASSERT_EQ(replay.timeline.freeLabels.size(), 1U);
    EXPECT_EQ(replay.texts.at(replay.timeline.freeLabels[0].label), "evicted");
    EXPECT_EQ(replay.freed.at(replay.timeline.freeLabels[0].block).size, 11U);
}

TEST_P(Asking, AListLongerThanTheChannelComesWhole) {
    printedBy("askBlocks", 20'000);
    for (const char* const name : {"live", "right", "own"}) EXPECT_EQ(told(name), 20'000U) << name;
    for (const char* const name : {"freed", "lifetimeFits", "meanIsIt"})
        EXPECT_EQ(told(name), 1U) << name;
}

TEST_P(Asking, ZonesHaveTimesBytesAndMetrics) {
    EXPECT_EQ(printedBy("askZones"),
              "2 zones; =given, \"so\": 3 45 15 10 20\n"
              "load 7: 1500 1000 1300\n"
              "load 7 rows: 2 14 4 10\n");
}

TEST_P(Asking, CountersAddUpOverThreads) {
    EXPECT_EQ(printedBy("askCounters"), "2005 0 1 2\n");
    const Replay replay(readFile(file));
    EXPECT_EQ(std::ranges::count(replay.timeline.counters, 2007, &protocol::CounterSample::value),
              1);
}

TEST_P(Asking, EachThreadSeesAllThatItRecorded) {
    printedBy("askFromManyThreads", 50);
    EXPECT_EQ(told("right"), 200U);
}

TEST_P(Asking, APauseMakesNeitherLeaksNorAnomalies) {
    EXPECT_THAT(printedBy("pauses"),
                HasSubstr("live 200 in 1, peak 300, 2 of 300, freed 1 of 100"));
    EXPECT_EQ(told("paused"), 1U);
    EXPECT_EQ(told("still"), 0U);
    const Replay replay(readFile(file));
    EXPECT_EQ(replay.anomalyCount(), 0U);
    EXPECT_EQ(replay.liveBytesByLabel().count("freed in the pause"), 0U);
    EXPECT_GE(replay.timeline.info.pausedAllocations, 4U);
    EXPECT_EQ(replay.timeline.info.pausedFrees, 3U);
    EXPECT_TRUE(replay.timeline.zones.empty());
}

TEST_P(Asking, ACaptureFileHasTheEarlierBlocksAndEndsWhenStopped) {
    printedBy("ownCapture");
    for (const char* const name : {"stoppedNone", "noFolder", "full", "started", "busy", "stopped"})
        EXPECT_EQ(told(name), 1U) << name;
    const Replay part(readFile(file + ".part"));
    BytesByLabel labelled = part.liveBytesByLabel();
    labelled.erase("");
    EXPECT_EQ(labelled, (BytesByLabel{{"before", 100}, {"during", 200}}));
    EXPECT_TRUE(part.ended);
    const Replay whole(readFile(file));
    EXPECT_EQ(whole.gaps, 0);
    EXPECT_EQ(whole.liveBytesByLabel().at("after"), 400U);
}

TEST_P(Asking, WhatWasFlushedSurvivesAKill) {
    EXPECT_EQ(launch("flushThenDie").status, 128 + SIGKILL);
    EXPECT_EQ(told("error"), 0U);
    awaitUnlocked(file);
    EXPECT_EQ(Replay(readFile(file)).liveBytesByLabel().at("flushed"), 100U);
}

TEST_P(Asking, ATableIsReplacedOnlyByAWholeOne) {
    launch("keepsAnEarlierTable");
    EXPECT_EQ(told("first") + told("second"), 0U);
    EXPECT_THAT(outcome.out, HasSubstr("\nquery,2,2,"));
    EXPECT_EQ(told("capture"), EEXIST);
    EXPECT_EQ(told("third"), EFBIG);
    EXPECT_THAT(readFile(file + ".zones"), HasSubstr("\nquery,2,2,"));
    for (const auto& entry : std::filesystem::directory_iterator(folder / ""))
        EXPECT_FALSE(entry.path().filename().string().starts_with(".tidemark"))
            << "a draft is left";
}

TEST_P(Asking, TablesAndTheSummaryKeepUsersTextAsText) {
    printedBy("writesTables");
    EXPECT_EQ(told("timeline") + told("zones"), 0U);
    EXPECT_EQ(told("full"), 1U);
    EXPECT_THAT(readFile(file + ".timeline"),
                ContainsRegex("^timestamp_ms,event,size_bytes,source\n[0-9.]+,alloc,100,\"a, b\"\n"
                              "[0-9.]+,dealloc,100,'=1\\+1\n"));
    EXPECT_THAT(readFile(file + ".zones"), HasSubstr("\nquery,3,45000,15000,10000,20000,0,0,0\n"));
    EXPECT_THAT(outcome.out, ContainsRegex(" 0 +100 +0 +1 +1 +100  own\n"));
    EXPECT_THAT(outcome.out, HasSubstr(" 3  line break\n"));
}

TEST_P(Asking, AForkedChildHasItsOwnFiguresAndItsParentsPools) {
    printedBy("askInForkedChild");
    EXPECT_EQ(told("childLive"), 30U);
    // Under `tidemark run`, the child is in its parent's file.
    const std::string own = folder / ("capture." + std::to_string(told("child")) + ".tide");
    const Replay child =
        std::filesystem::exists(own) ? Replay(readFile(own)) : Replay(readFile(file), 1);
    EXPECT_EQ(child.process.pid, told("child"));
    EXPECT_EQ(child.pool("own").device, 3);
}

INSTANTIATE_TEST_SUITE_P(Linked, Asking, ::testing::Values(""),
                         [](const auto& /*info*/) { return "InApp"; });
#ifdef TIDEMARK_COMMAND
INSTANTIATE_TEST_SUITE_P(Preloaded, Asking, ::testing::Values(TIDEMARK_COMMAND),
                         [](const auto& /*info*/) { return "InRun"; });
#endif

TEST(Disabled, QuestionsNeedNoLibraryAndSayThatNothingIsRecorded) {
    EXPECT_EQ(run({TIDEMARK_QUERY_DISABLED}).out, "paused=0 totals=0 blocks=0 unsupported=1\n");
}

using Backend = Recorded;

TEST_F(Backend, ADoubleFreeAfterAPauseIsStillAnAnomaly) {
    EXPECT_EQ(record("pauses", 2).anomalyCount(protocol::AnomalyKind::UnmatchedFree), 2U);
}

TEST_F(Backend, FreesInAPauseFindTheBlocksOfOtherThreads) {
    const Replay replay = record("burstsAcrossPauses", 100'000);
    EXPECT_EQ(replay.allocations, 30'100U);
    EXPECT_EQ(replay.frees, 30'100U);
    EXPECT_EQ(replay.timeline.info.pausedAllocations, 69'900U);
    EXPECT_EQ(replay.timeline.info.pausedFrees, 69'900U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Backend, AFreeInAPauseComesAfterAnotherThreadsUseOfTheBlock) {
    const Replay replay = record("useWithinABurst", 5000);
    EXPECT_EQ(replay.frees, 5000U);
    ASSERT_EQ(replay.timeline.accesses.size(), 50U);
    for (const protocol::Access& access : replay.timeline.accesses) EXPECT_NE(access.block, 0U);
}

TEST_F(Backend, AnOffsetThatMovesToAnotherContainerIsNoAllocation) {
    const Replay replay = record("offsetPools");
    for (const auto& [id, block] : replay.live)
        EXPECT_EQ(block.counting.continues, block.label == "carved");
}

TEST_F(Backend, ABlockLiesInTheStepThatMadeIt) {
    const Replay replay = record("blockInEachStep", 500, {{"TIDEMARK_STACKS", "0"}});
    for (std::size_t step = 1; step < 500; ++step) {
        ASSERT_GT(replay.live.at(step + 1).start, replay.timeline.steps.at(step - 1).time);
        ASSERT_LE(replay.live.at(step + 1).start, replay.timeline.steps.at(step).time);
    }
}

TEST_F(Backend, AnArenaIsFreedAtOnce) {
    const Replay replay = record("arenaReset");
    EXPECT_EQ(replay.liveBytesByLabel(), (BytesByLabel{{"chunk", 4096}, {"after", 10}}));
    EXPECT_EQ(replay.freed.size(), 8U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Backend, APoolOfSizesAgreesWithAPlainCounter) {
    for (const std::uint64_t seed : {1U, 2U, 3U}) {
        const Replay replay = record("sizesAlone", seed);
        EXPECT_EQ(replay.liveBytes, told("usage"));
        EXPECT_EQ(replay.peakBytes, told("peak"));
        EXPECT_EQ(replay.allocatedBytes, told("allocated"));
        EXPECT_EQ(replay.anomalyCount(), told("tooLarge"));
    }
}

TEST_F(Backend, ANewOwnerChangesNoTotal) {
    const Replay replay = record("ownerChanges");
    BytesByLabel byOwner;
    for (const auto& [id, block] : replay.live) byOwner[block.owner] += block.size;
    EXPECT_EQ(byOwner, (BytesByLabel{{"", 1000}, {"weights", 600}, {"index", 50}}));
    EXPECT_EQ(replay.freed.size(), 2U);
    EXPECT_EQ(told("sameAge"), 1U);
    EXPECT_EQ(std::tuple(replay.allocations, replay.frees, replay.allocatedBytes, replay.peakBytes),
              std::tuple(2U, 0U, 1050U, 1050U));
}

TEST_F(Backend, AZoneCountsABlockThatIsHandedOnOnce) {
    const protocol::Zone zone = record("twinsInAZone").timeline.zones.at(0);
    EXPECT_EQ(std::tuple(zone.allocatedBytes, zone.freedBytes, zone.peakBytes),
              std::tuple(1000U, 1000U, 1000U));
}

TEST_F(Backend, DeviceWorkIsJoinedToItsLaunchAndItsBlocks) {
    const Replay replay = record("deviceWork");
    EXPECT_EQ(replay.liveBytes, 3U * 4096);
    EXPECT_EQ(std::pair(replay.live.at(1).kind, replay.live.at(1).stream),
              std::pair(std::string("virtual"), std::uint64_t{7}));
    std::vector<protocol::BlockId> accessed;
    for (const protocol::Access& access : replay.timeline.accesses)
        accessed.push_back(access.block);
    EXPECT_THAT(accessed, ::testing::ElementsAre(4, 3, 0));
    EXPECT_EQ(replay.timeline.accesses[0].position, 5U);

    ASSERT_EQ(replay.gpuWork.size(), 2U);
    EXPECT_EQ(replay.texts.at(replay.gpuWork[0].launch.zone), "launching");
    EXPECT_EQ(replay.gpuWork[0].grid.y, 4U);
    EXPECT_EQ(replay.gpuWork[1].launch.thread, 0U);
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 5U);

    const protocol::DeviceSnapshot snapshot = replay.timeline.snapshots.at(0);
    EXPECT_EQ(std::tuple(snapshot.recordedBytes, snapshot.reservedBytes, snapshot.allocatedBytes),
              std::tuple(12'288U, 12'288U, 5100U + 4096));
    const protocol::OutOfMemory failure = replay.timeline.failures.at(0);
    EXPECT_EQ(std::tuple(failure.bytes, failure.liveBytes, failure.reservedBytes),
              std::tuple(90'000U, 5100U, 12'288U));
    EXPECT_EQ(replay.timeline.notices.at(0).text, "no driver");
}

}  // namespace
}  // namespace tidemark::testing
