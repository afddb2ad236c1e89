#include <gmock/gmock.h>

#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Adapters : public Recorded {
protected:
    void expectAsCounted(const Replay& replay) const {
        EXPECT_EQ(replay.allocations, told("allocations"));
        EXPECT_EQ(replay.frees, told("frees"));
        EXPECT_EQ(replay.allocatedBytes, told("allocatedBytes"));
        EXPECT_EQ(replay.liveBytes, told("liveBytes"));
        EXPECT_EQ(replay.peakBytes, told("peakBytes"));
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
};

TEST_F(Adapters, ContainersAreRecordedAsTheirBackingAllocatorCounts) {
    for (const char* const name : {"memoryResource", "minimalBacking", "polymorphicBacking"}) {
        SCOPED_TRACE(name);
        const Replay replay = record(name);
        expectAsCounted(replay);
        EXPECT_GT(replay.allocations, 1000U);
        EXPECT_EQ(told("misaligned"), 0U);
        EXPECT_EQ(told("refused"), 1U);
        ASSERT_EQ(replay.live.size(), 1U);
        EXPECT_EQ(replay.live.begin()->second.pool, "containers");
    }
}

TEST_F(Adapters, TheAllocatorKeepsItsBackingsRules) {
    const Replay replay = record("backingRules");
    EXPECT_EQ(outcome.out, "passedDown=1\ncopyUsesDefault=1\nunequal=1\n");
    EXPECT_EQ(replay.allocations, 4U);
    EXPECT_EQ(replay.frees, 4U);
}

TEST_F(Adapters, AnArenaBetweenTwoResourcesCountsOnce) {
    const Replay replay = record("arenaOnResource");
    expectAsCounted(replay);
    EXPECT_EQ(replay.pool("objects").parent, replay.pool("chunks").id);
    EXPECT_TRUE(replay.live.empty());
}

TEST_F(Adapters, AResizeAllocatesMovesFreesOrKeepsTheBlock) {
    const Replay replay = record("resizes");
    EXPECT_EQ(outcome.out, "calls=6 failed=1\n");
    EXPECT_EQ(replay.allocations, 3U);
    EXPECT_EQ(replay.peakBytes, 5000U);
    EXPECT_EQ(replay.allocatedBytes, 100U + 5000 + 30);
    ASSERT_EQ(replay.live.size(), 1U);
    EXPECT_EQ(replay.live.begin()->second.pool, "default");
    EXPECT_EQ(replay.liveBytes, 30U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Adapters, AnotherThreadMayReuseTheAddressDuringAResize) {
    for (const std::uint64_t newSize : {100U, 200U}) {
        const Replay replay = record("addressReusedDuringResize", newSize);
        EXPECT_EQ(told("moved"), 1U);
        EXPECT_EQ(replay.liveBytesByLabel(), (BytesByLabel{{"", newSize}, {"reused", 7}}));
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
}

TEST_F(Adapters, AResizeThatThrowsKeepsTheBlock) {
    const Replay replay = record("resizeThrows");
    EXPECT_EQ(std::pair(replay.liveBytes, replay.frees), std::pair(100UL, 0UL));
    EXPECT_EQ(outcome.out, "refused=1\n");
}

TEST_F(Adapters, IdsNestNoPoolInAnother) {
    const Replay replay = record("ids");
    EXPECT_EQ(replay.pools.size(), 204U);
    for (const auto& [id, pool] : replay.pools) EXPECT_EQ(pool.parent, 0U) << pool.name;
    EXPECT_EQ(replay.allocations, 207U);
}

TEST_F(Adapters, AnyNumberIsAnId) {
    const Replay replay = record("ids");
    BytesByLabel labeled = replay.liveBytesByLabel();
    labeled.erase("");
    EXPECT_EQ(labeled, (BytesByLabel{{"zero", 10}, {"top bit", 30}, {"last", 40}}));
    EXPECT_EQ(replay.pool("textures").device, 1);
    EXPECT_EQ(static_cast<std::uint32_t>(replay.timeline.accesses.at(0).address), 1U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Adapters, WithoutTheSwitchNoSymbolIsLeft) {
    const Outcome listed = run({"nm", TIDEMARK_SCENARIO "-off"});
    EXPECT_THAT(listed.out, HasSubstr("resizeInC"));
    EXPECT_THAT(listed.out, Not(HasSubstr("idemark")));
}

TEST_F(Adapters, WithoutTheSwitchProgramsDoTheSame) {
    for (const char* const name :
         {"memoryResource", "minimalBacking", "polymorphicBacking", "backingRules",
          "arenaOnResource", "resizes", "addressReusedDuringResize", "resizeThrows"}) {
        record(name);
        const Outcome off = run({TIDEMARK_SCENARIO "-off", name});
        EXPECT_EQ(off.status, 0) << name;
        EXPECT_EQ(off.out, outcome.out) << name;
    }
}

class NewDelete : public Recorded {
protected:
    void SetUp() override {
        if (kSanitized) GTEST_SKIP() << "a sanitized client shares the app's operator new";
    }

    Replay recordApp(const std::string& name) {
        outcome = run({TIDEMARK_NEW_DELETE, name}, variables());
        EXPECT_EQ(outcome.status, 0);
        return Replay(readFile(file));
    }
};

TEST_F(NewDelete, EveryFormIsRecordedOnceAndAligned) {
    const Replay replay = recordApp("everyForm");
    EXPECT_EQ(told("misaligned"), 0U);
    EXPECT_EQ(replay.allocations, 13U);
    EXPECT_EQ(replay.frees, 12U);
    EXPECT_EQ(replay.allocatedBytes, 4095U);
    ASSERT_EQ(replay.live.size(), 1U);
    EXPECT_EQ(replay.live.begin()->second.pool, "new");
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(NewDelete, FailsAsTheStandardLibrarysDoes) {
    EXPECT_EQ(recordApp("outOfMemory").allocations, 0U);
    EXPECT_EQ(outcome.out, "handlerCalls=3\nnullWithoutHandler=1\nnullAfterThrow=1\n");
    EXPECT_EQ(run({TIDEMARK_NEW_DELETE "-off", "outOfMemory"}).out, outcome.out);
}

TEST_F(NewDelete, BlocksOfAnAdapterOnTopCountOnce) {
    const Replay replay = recordApp("underAResource");
    EXPECT_EQ(replay.pool("objects").parent, replay.pool("new").id);
    EXPECT_EQ(replay.liveBytes, 4040U);
}

TEST_F(NewDelete, WithoutTheSwitchNothingIsReplaced) {
    const std::string symbols = run({"nm", "--demangle", TIDEMARK_NEW_DELETE "-off"}).out;
    EXPECT_THAT(symbols, HasSubstr("U operator new"));
    EXPECT_THAT(symbols, Not(HasSubstr("T operator")));
    EXPECT_THAT(symbols, Not(HasSubstr("idemark")));
}

using Tracy = Recorded;

TEST_F(Tracy, MemoryMacrosRecordBlocksAndADiscardFreesThem) {
    const Replay replay = record("tracyMemory");
    EXPECT_EQ(replay.allocatedBytes, 511U);
    EXPECT_EQ(replay.freed.rbegin()->second.pool, "named");
    EXPECT_EQ(replay.liveBytes, 0U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Tracy, ActiveZonesHaveTheirOwnOrTheirFunctionsName) {
    const Replay replay = record("tracyZones");
    std::map<std::string, int> counts;
    for (const protocol::Zone& zone : replay.timeline.zones) ++counts[replay.texts.at(zone.name)];
    EXPECT_EQ(counts, (std::map<std::string, int>{{"given", 11}, {"zonesNamedByFunction", 10}}));
    EXPECT_EQ(replay.threads.at(replay.timeline.zones.at(0).thread).name, "render");
    EXPECT_EQ(outcome.out, "inactive=0\nactive=1\n");
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Tracy, FramesPlotsAndMessagesAreStepsCountersAndMarks) {
    const Replay replay = record("tracyInstants");
    EXPECT_EQ(replay.timeline.steps.size(), 2U);
    EXPECT_EQ(replay.timeline.counters.at(0).value, 42);
    std::string marks;
    for (const protocol::Mark& mark : replay.timeline.marks) marks += replay.texts.at(mark.text);
    EXPECT_EQ(marks, "abcdefghijklm");
}

std::vector<std::string> zoneNamesOf(const Replay& replay) {
    std::vector<std::string> names;
    for (const protocol::Zone& zone : replay.timeline.zones)
        names.push_back(replay.texts.at(zone.name));
    return names;
}

TEST_F(Tracy, TheCMacrosRecordTheSame) {
    const Replay replay = record("tracyInC");
    ASSERT_THAT(zoneNamesOf(replay), ElementsAre("given", "useTracyInC", "static", "made"));
    EXPECT_EQ(replay.timeline.zones[0].allocatedBytes, 31U);
    EXPECT_EQ(replay.liveBytes, 0U);
    EXPECT_EQ(replay.threads.at(replay.timeline.zones[0].thread).name, "engine");
    EXPECT_EQ(replay.timeline.marks.size(), 3U);
    EXPECT_EQ(replay.timeline.steps.size(), 1U);
    EXPECT_EQ(replay.timeline.counters.at(0).value, 42);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Tracy, SectionsAreZonesThatNeedNotNest) {
    const Replay replay = record("tracySections", 256);
    ASSERT_THAT(zoneNamesOf(replay), ElementsAre("level 7", "menu"));
    const protocol::Zone& level = replay.timeline.zones[0];
    EXPECT_LE(level.start, replay.timeline.zones[1].start);
    EXPECT_GE(level.start + level.duration, replay.timeline.zones[1].start);
    EXPECT_TRUE(replay.timeline.notices.empty());
    EXPECT_THAT(record("tracySections", 257).timeline.notices.at(0).text, HasSubstr("256"));
}

TEST_F(Tracy, ItsClassesRecordZonesAndBlocks) {
    const Replay replay = record("tracyClasses");
    EXPECT_THAT(zoneNamesOf(replay), ElementsAre("made", "scoped", "static"));
    ASSERT_EQ(replay.live.size(), 1U);
    EXPECT_EQ(replay.live.begin()->second.zone, "made");
    EXPECT_EQ(outcome.out, "active=1\ninactive=0\nfinished=1\n");
}

TEST_F(Tracy, TheOtherMacrosRecordNothing) {
    const Replay replay = record("tracyLeftovers");
    EXPECT_TRUE(replay.timeline.zones.empty());
    EXPECT_TRUE(replay.timeline.marks.empty());
    EXPECT_EQ(outcome.out, "connected=1\nstarted=1\nzoneIsActive=1\n");
    EXPECT_EQ(run({TIDEMARK_SCENARIO "-off", "tracyLeftovers"}).out,
              "connected=0\nstarted=0\nzoneIsActive=0\n");
}

}  // namespace
}  // namespace tidemark::testing
