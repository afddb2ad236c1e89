#include <gmock/gmock.h>
#include <filesystem>
#include <set>
#include <sstream>

#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using namespace ::testing;
using protocol::Zone;
using Names = std::vector<std::string>;

std::vector<Zone> allZonesOf(const Replay& replay) {
    std::vector<Zone> zones = replay.timeline.zones;
    zones.insert(zones.end(), replay.timeline.openZones.begin(), replay.timeline.openZones.end());
    return zones;
}

Names namesOf(const Replay& replay, const std::vector<Zone>& zones) {
    Names names;
    for (const Zone& zone : zones) names.push_back(replay.texts.at(zone.name));
    return names;
}

// The zones of the live blocks with these sizes.
Names zonesOfBlocks(const Replay& replay, std::initializer_list<std::uint64_t> sizes) {
    Names names;
    for (const std::uint64_t size : sizes)
        for (const auto& [id, block] : replay.live)
            if (block.size == size) names.push_back(block.zone);
    return names;
}

// On each thread of the stream, a zone lies inside exactly as many others as its depth says.
void expectZonesNest(const Replay& replay) {
    std::vector<Zone> zones = allZonesOf(replay);
    const auto endOf = [](const Zone& zone) { return zone.start + zone.duration; };
    std::ranges::sort(zones, {}, [&](const Zone& zone) {
        return std::tuple(zone.thread, zone.start, zone.depth, endOf(zone));
    });
    std::vector<Zone> around;
    for (const Zone& zone : zones) {
        if (!around.empty() && around.back().thread != zone.thread) around.clear();
        for (; around.size() > zone.depth; around.pop_back())
            ASSERT_LE(endOf(around.back()), zone.start);
        ASSERT_EQ(around.size(), zone.depth);
        ASSERT_TRUE(around.empty() || endOf(zone) <= endOf(around.back()));
        around.push_back(zone);
    }
}

class Fibers : public Recorded {
protected:
    void expectAsTheFibersCounted(const Replay& replay) const {
        std::multiset<std::string> counted;
        std::istringstream lines(outcome.out);
        for (std::string line; std::getline(lines, line);) counted.insert(line);
        std::multiset<std::string> recorded;
        for (const Zone& zone : allZonesOf(replay))
            recorded.insert(replay.texts.at(zone.name) + " " + std::to_string(zone.depth) + " " +
                            std::to_string(zone.allocatedBytes) + " " +
                            std::to_string(zone.freedBytes));
        EXPECT_GT(counted.size(), 1000U);
        EXPECT_EQ(recorded, counted);

        for (const auto* const blocks : {&replay.live, &replay.freed})
            for (const auto& [id, block] : *blocks) {
                if (block.pool != "model") continue;
                ASSERT_EQ(block.zone + (block.owner.empty() ? ":" : ":/") + block.owner,
                          block.label);
            }
        EXPECT_EQ(replay.anomalyCount(), 0U);
        expectZonesNest(replay);
    }
};

TEST_F(Fibers, WithMacrosARandomScheduleIsAsEachFiberCounted) {
    if (kSanitized) GTEST_SKIP() << "sanitizers do not follow swapcontext";
    for (const std::uint64_t telling : {1U, 2U, 3U}) {
        SCOPED_TRACE(telling);
        expectAsTheFibersCounted(record("randomSchedule", telling));
    }
}

TEST_F(Fibers, AZoneOutlivesTheThreadThatBeganItAndIsOnItsFibersTrack) {
    const Replay replay = record("tracyFiberMoves");
    EXPECT_THAT(zonesOfBlocks(replay, {101, 102, 103}), ElementsAre("load", "load", "worker"));
    ASSERT_THAT(namesOf(replay, replay.timeline.zones), ElementsAre("load", "worker"));
    const Zone& load = replay.timeline.zones[0];
    EXPECT_EQ(load.allocatedBytes, 203U);
    EXPECT_EQ(replay.timeline.zones[1].allocatedBytes, 103U);
    EXPECT_LT(load.start, replay.timeline.zones[1].start);
    EXPECT_EQ(replay.threads.at(load.thread).name, "loader");
    EXPECT_EQ(replay.timeline.metrics.at(0).thread, load.thread);
    for (const auto& [id, block] : replay.live) EXPECT_NE(block.thread, load.thread);
}

TEST_F(Fibers, ThereAreOnlyAsManyTracksAsFibersInZonesAtOneTime) {
    const Replay replay = record("manyFibers", 50'000);
    EXPECT_EQ(replay.timeline.zones.size(), 50'000U);
    EXPECT_EQ(replay.threads.size(), 1U + 11);
    expectZonesNest(replay);
}

TEST_F(Fibers, PastTheLimitTheOldestAreEndedButNotTheThreadsOwn) {
    const Replay replay = record("manyAbandoned", 100'500);
    EXPECT_EQ(replay.timeline.zones.size(), 500U + 1);
    EXPECT_EQ(replay.texts.at(replay.timeline.zones.back().name), "main");
    EXPECT_EQ(replay.threads.at(replay.timeline.zones.front().thread).name, "fiber 0");
    EXPECT_EQ(replay.timeline.openZones.size(), 100'000U);
    EXPECT_THAT(replay.timeline.notices,
                ElementsAre(Field(&protocol::Notice::text, HasSubstr("100,000"))));
    EXPECT_EQ(replay.anomalyCount(), 0U);
    expectZonesNest(replay);
}

#ifdef TIDEMARK_COMMAND

class FibersUnderRun : public Fibers {
protected:
    Replay profile(const std::string& name, std::uint64_t number = 0) {
        outcome = run({TIDEMARK_COMMAND, "run", "-o", file, "--", TIDEMARK_SCENARIO, name,
                       std::to_string(number)},
                      variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        Replay replay(readFile(file));
        EXPECT_EQ(replay.anomalyCount(), 0U);
        EXPECT_EQ(replay.lostEvents, 0U);
        expectZonesNest(replay);
        return replay;
    }

    static void expectTwoFibers(const Replay& replay) {
        EXPECT_EQ(zonesOfBlocks(replay, {1001}), Names(10, "A"));
        EXPECT_EQ(zonesOfBlocks(replay, {7}), Names(10, "B"));
        for (const auto& [id, block] : replay.live) EXPECT_EQ(block.owner, block.zone);
        ASSERT_THAT(namesOf(replay, allZonesOf(replay)), ElementsAre("A", "B"));
        EXPECT_EQ(replay.timeline.zones.at(0).allocatedBytes, 10'010U);
        EXPECT_EQ(replay.timeline.zones.at(1).allocatedBytes, 70U);
    }
};

TEST_F(FibersUnderRun, SwapcontextNeedsNoMacro) { expectTwoFibers(profile("twoFibers")); }

TEST_F(FibersUnderRun, ARandomScheduleIsAsEachFiberCountedWithOrWithoutMacros) {
    for (const std::uint64_t telling : {0U, 1U, 2U, 3U}) {
        SCOPED_TRACE(telling);
        expectAsTheFibersCounted(profile("randomSchedule", telling));
    }
}

TEST_F(FibersUnderRun, AFiberThatReturnsEndsItsZonesAndGoesOnToItsLink) {
    const Replay replay = profile("links");
    EXPECT_THAT(zonesOfBlocks(replay, {101, 102, 103}), ElementsAre("left open", "", "main"));
    EXPECT_THAT(namesOf(replay, replay.timeline.zones), ElementsAre("left open", "main"));
}

TEST_F(FibersUnderRun, FibersMayShareAStackOrBeCopied) {
    for (const char* const name : {"sharedStack", "copiedContexts"})
        EXPECT_THAT(zonesOfBlocks(profile(name), {101, 102}), ElementsAre("A", "B")) << name;
}

TEST_F(FibersUnderRun, ANewFiberOnAnOldStackInheritsNothing) {
    const Replay replay = profile("abandoned");
    EXPECT_THAT(zonesOfBlocks(replay, {101, 102}), ElementsAre("", ""));
    EXPECT_THAT(namesOf(replay, replay.timeline.zones), ElementsAre("replaced"));
    EXPECT_THAT(namesOf(replay, replay.timeline.openZones), ElementsAre("never resumed"));
}

TEST_F(FibersUnderRun, ALongjmpOutOfAFiberGivesTheThreadItsZonesBack) {
    EXPECT_THAT(zonesOfBlocks(profile("leftByLongjmp"), {101, 102}), ElementsAre("fiber", "main"));
}

TEST_F(FibersUnderRun, AThreadsOwnZonesFollowItsContextToAnotherThread) {
    EXPECT_THAT(zonesOfBlocks(profile("mainMoves"), {101, 102, 103}),
                ElementsAre("main", "worker", "main"));
}

TEST_F(FibersUnderRun, AForkedChildMayRunItsParentsFibers) {
    profile("forkWithFibers");
    const Replay child(readFile(file), 1);
    EXPECT_NE(child.process.forkedFrom, 0U);
    expectTwoFibers(child);
}

TEST_F(FibersUnderRun, TheProgramBehavesAsItDoesAloneAndStacksHaveNoFrameOfTheHook) {
    record("undisturbed");
    const std::string alone = outcome.out;
    EXPECT_THAT(alone, AllOf(HasSubstr("blocked=1 upward=1"), HasSubstr("resumptions=3")));
    const Replay replay = profile("undisturbed");
    EXPECT_EQ(outcome.out, alone);
    EXPECT_THAT(zonesOfBlocks(replay, {101}), ElementsAre(""));
    for (const auto& [id, module] : replay.modules)
        EXPECT_THAT(module.path, Not(HasSubstr("tidemark-preload")));
}

TEST_F(FibersUnderRun, TheScanFindsTheSameRoots) {
    profile("fiberRoots");
    EXPECT_EQ(run({TIDEMARK_COMMAND, "check", file, "--max-leaked", "104"}).status, 0);
    EXPECT_EQ(run({TIDEMARK_COMMAND, "check", file, "--max-leaked", "103"}).status, 1);
}

TEST_F(FibersUnderRun, ZonesSurviveAnExportAndAnImport) {
    profile("randomSchedule");
    const std::string lines = folder / "capture.jsonl";
    const std::string copy = folder / "copy.tide";
    ASSERT_EQ(run({TIDEMARK_COMMAND, "export", file, "--format", "jsonl", "-o", lines}).status, 0);
    ASSERT_EQ(run({TIDEMARK_COMMAND, "import", lines, "-o", copy}).status, 0);
    expectAsTheFibersCounted(Replay(readFile(copy)));
}

#endif

}  // namespace
}  // namespace tidemark::testing
