// A program that runs under limits or in its own sandbox behaves as it does without Tidemark, both
// under `tidemark run` and with the client linked.
#include <sys/stat.h>
#include <unistd.h>

#include "running.hpp"

namespace tidemark::testing {
namespace {

enum class Recorder { Run, Linked };

class Confined : public Running, public ::testing::WithParamInterface<Recorder> {
protected:
    static constexpr int kNotPossibleHere = 77;
    static constexpr int kLostBytes = 12'345;
    static constexpr int kChildBytes = 50'003;
    static constexpr std::uint64_t kPairs = 300'000;

    static bool isLinked() { return GetParam() == Recorder::Linked; }
    static std::string program() {
        return isLinked() ? TIDEMARK_CONFINED_LINKED : TIDEMARK_CONFINED;
    }

    static Words joined(Words first, const Words& rest) {
        first.insert(first.end(), rest.begin(), rest.end());
        return first;
    }

    static Outcome runAlone(const Words& arguments, const Words& wrapper = {}) {
        return run(joined(joined(wrapper, {TIDEMARK_CONFINED}), arguments));
    }

    // The wrapper is around `tidemark` too.
    Replay recordConfined(const Words& arguments, const Words& wrapper = {}) {
        const Words command = joined({program()}, arguments);
        outcome = run(joined(wrapper, isLinked() ? command : profiled(command)), variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        awaitUnlocked(file);
        return Replay(readFile(file));
    }

    static int liveBlocksOfSize(const Replay& replay, int bytes) {
        return static_cast<int>(std::ranges::count_if(replay.live, [=](const auto& block) {
            return block.second.size == static_cast<std::uint64_t>(bytes);
        }));
    }

    static std::string noticesIn(const Replay& replay) {
        std::string text;
        for (const protocol::Notice& notice : replay.timeline.notices) text += notice.text + "\n";
        return text;
    }

    Words callersOfTheLeak() const {
        Words functions;
        for (const Json answers = reportOn(file); const Json& leak : answers["leaks"])
            if (leak["bytes"] == kLostBytes)
                for (const Json& frame : leak["stack"]) functions.push_back(frame["function"]);
        return functions;
    }

    int childrenThatLostABlock() const {
        return static_cast<int>(std::ranges::count_if(othersByName(), [](const auto& other) {
            return leaksOfSize(other.second, kChildBytes);
        }));
    }
};

INSTANTIATE_TEST_SUITE_P(, Confined, ::testing::Values(Recorder::Run, Recorder::Linked),
                         [](const auto& test) {
                             return test.param == Recorder::Run ? "Run" : "Linked";
                         });

TEST_P(Confined, AQuietProgramGivesUpLittleAddressSpace) {
    recordConfined({"printsSize"});
    EXPECT_LE(told("size") - figureIn(runAlone({"printsSize"}).out, "size"), 8 << 10);
}

TEST_P(Confined, UnderALimitTheProgramGetsNearlyAllOfIt) {
    for (const char* const limit : {"--as=134217728", "--as=536870912"}) {
        const double alone = figureIn(runAlone({"fills"}, {"prlimit", limit}).out, "filled");
        const Replay replay = recordConfined({"fills"}, {"prlimit", limit});
        EXPECT_GE(told("filled"), alone - 8) << limit;
        EXPECT_EQ(liveBlocksOfSize(replay, 1 << 20), told("filled")) << limit;
        EXPECT_EQ(replay.lostEvents, 0U) << limit;
        if (!isLinked()) {
            EXPECT_THAT(outcome.err, HasSubstr("would have succeeded without Tidemark"));
        }
    }
}

TEST_P(Confined, ACollectorThatRunsOutOfRoomStopsAndSaysSo) {
    const Replay replay = recordConfined({"fillsWithSmallBlocks"}, {"prlimit", "--as=100000000"});
    EXPECT_GT(replay.allocations, 10'000U);
    EXPECT_THAT(noticesIn(replay), HasSubstr("Tidemark itself ran out of memory"));
    EXPECT_THAT(outcome.err, ::testing::AllOf(HasSubstr("see ulimit -v"),
                                              ::testing::Not(HasSubstr("peak 0 B"))));
    EXPECT_EQ(reportOn(file)["complete"], false);
}

TEST_P(Confined, TheLimitOnLockedMemoryIsTheProgramsAlone) {
    const std::string size = std::to_string(long(figureIn(runAlone({"printsSize"}).out, "size")));
    const Outcome alone = runAlone({"locksAll", size});
    if (alone.status == kNotPossibleHere) GTEST_SKIP() << "ulimit -l is too low";
    EXPECT_GE(recordConfined({"locksAll", size}).frees, kPairs);
    EXPECT_NEAR(told("locked"), figureIn(alone.out, "locked"), 256);  // the client needs libgcc
    for (const char* const name : {"small_fits", "large_fits", "locks_too_much"})
        EXPECT_EQ(told(name), figureIn(alone.out, name)) << name;
    EXPECT_EQ(told("small_fits") - told("large_fits"), 1U);
    recordConfined({"locksAll", size, "underAFilter"});
}

TEST_P(Confined, TheProgramCanEnterAUserNamespace) {
    if (runAlone({"unshares"}).status != 0) GTEST_SKIP() << "namespaces are not allowed here";
    const Replay replay = recordConfined({"unshares"});
    EXPECT_EQ(liveBlocksOfSize(replay, kLostBytes), 1);
    EXPECT_TRUE(replay.ended);
}

TEST_P(Confined, AFilterThatAllowsOnlyExitLosesNothing) {
    const Replay replay = recordConfined({"allowsOnlyExit"});
    EXPECT_TRUE(replay.ended);
    EXPECT_EQ(replay.lostEvents + replay.anomalyCount(), 0U);
    EXPECT_EQ(replay.frees, kPairs + (isLinked() ? 1 : 2));
    EXPECT_THAT(callersOfTheLeak(), ::testing::IsSupersetOf({"loseFromDeepDown", "main"}));
}

TEST_P(Confined, AHandlerOnAnotherStackSpoilsNoEventUnderAFilter) {
    const Replay replay = recordConfined({"isInterruptedUnderAFilter"});
    EXPECT_EQ(replay.frees, kPairs + 1);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_P(Confined, AFilterForAllThreadsLosesNothing) {
    const Replay replay = recordConfined({"filtersAllThreads"});
    EXPECT_TRUE(replay.ended);
    EXPECT_EQ(replay.lostEvents + replay.anomalyCount(), 0U);
    EXPECT_GE(replay.frees, 3 * kPairs);
    EXPECT_EQ(liveBlocksOfSize(replay, kLostBytes), 3);
    EXPECT_EQ(reportOn(file)["scan"]["done"], !isLinked());
}

TEST_P(Confined, StrictModeLosesNothing) {
    if (runAlone({"isStrict"}).status == kNotPossibleHere) GTEST_SKIP() << "a filter is in force";
    const Replay replay = recordConfined({"isStrict"});
    EXPECT_EQ(outcome.out, "done");
    EXPECT_EQ(replay.lostEvents + replay.anomalyCount(), 0U);
    EXPECT_GE(replay.frees, kPairs);
    EXPECT_THAT(callersOfTheLeak(), ::testing::IsSupersetOf({"loseFromDeepDown", "main"}));
}

TEST_P(Confined, AStrictThreadBesideOthersIsCountedAsLost) {
    if (runAlone({"isStrict"}).status == kNotPossibleHere) GTEST_SKIP() << "a filter is in force";
    EXPECT_EQ(noticesIn(recordConfined({"hasAStrictThread"})), "");
    const Replay replay = recordConfined({"hasAStrictThread", "allocates"});
    EXPECT_EQ(outcome.out, "done");
    EXPECT_EQ(replay.lostEvents, 2 * kPairs + 1);
    EXPECT_THAT(noticesIn(replay), HasSubstr("seccomp"));
}

TEST_P(Confined, AThreadThatCannotMapItsRecorderSaysWhy) {
    const Replay replay = recordConfined({"forbidsMadvise"});
    EXPECT_EQ(replay.lostEvents, 2U);
    EXPECT_THAT(noticesIn(replay), HasSubstr("seccomp"));
}

TEST_P(Confined, ChildrenAreRecordedUnderAFilterThatLeavesRoomForIt) {
    EXPECT_EQ(noticesIn(recordConfined({"forbidsMount"})), "");
    EXPECT_EQ(childrenThatLostABlock(), 1);
    EXPECT_EQ(noticesIn(recordConfined({"forbidsMount", TIDEMARK_CONFINED, "forks"})), "");
}

TEST_P(Confined, ChildrenThatCouldNotConnectAreLeftAloneAndNamed) {
    recordConfined({"forbidsSockets"});
    EXPECT_THAT(outcome.err, HasSubstr("not recorded: its seccomp filter forbids"));
    recordConfined({"forbidsSockets", TIDEMARK_CONFINED, "forks"});
    if (!isLinked()) {
        EXPECT_THAT(outcome.err, HasSubstr("not recorded: its seccomp filter forbids"));
    }
}

TEST_P(Confined, AFilterAtABadAddressIsRefusedAsUsual) {
    recordConfined({"passesBadFilters"});
    EXPECT_EQ(childrenThatLostABlock(), 1);
}

TEST_P(Confined, AChildThatHasChangedItsUserIsRecorded) {
    if (geteuid() != 0) GTEST_SKIP() << "only root can change its user";
    recordConfined({"forksAsNobody"});
    EXPECT_EQ(childrenThatLostABlock(), 1);
}

TEST_P(Confined, ACaptureThatTheProgramAsksForIsWrittenWithItsRights) {
    if (geteuid() != 0) GTEST_SKIP() << "only root can change its user";
    std::filesystem::create_directory(folder / "open");
    ASSERT_EQ(chmod((folder / "").c_str(), 0755) | chmod((folder / "open").c_str(), 0777), 0);
    const Words command{TIDEMARK_CONFINED_LINKED, "capturesAsNobody", folder / "open"};
    outcome = run(isLinked() ? command : profiled(command), variables());
    EXPECT_EQ(told("closed"), std::uint64_t{EACCES});
    EXPECT_EQ(told("open"), 0U);
    struct stat written {};
    stat((folder / "open/open.tide").c_str(), &written);
    EXPECT_EQ(written.st_uid, 65534U);
    EXPECT_GE(liveBlocksOfSize(Replay(readFile(folder / "open/open.tide")), kLostBytes), 1);
}

TEST_P(Confined, AProgramThatIsBackAtOnceAfterACrashGetsItsFile) {
    const Words crashing{program(), "crashes"};
    const char* const script = R"(for n in 1 2 3 4 5; do "$@"; done)";
    outcome = run(joined({"sh", "-c", script, "sh"}, isLinked() ? crashing : profiled(crashing)),
                  variables());
    awaitUnlocked(file);
    EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr("in use")));
    EXPECT_EQ(Replay(readFile(file)).frees, kPairs + 1);
    EXPECT_THAT(othersByName(), ::testing::IsEmpty());
}

using ConfinedLinked = Running;

TEST_F(ConfinedLinked, WorkersDoNotShareTheirCollectorsLimits) {
    outcome =
        run({"prlimit", "--nofile=64", "--as=134217728", TIDEMARK_CONFINED_LINKED, "forksMany"},
            variables());
    EXPECT_EQ(outcome.err, "");
    int whole = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder / ""))
        whole += entry.is_regular_file() && Replay(readFile(entry.path())).ended ? 1 : 0;
    EXPECT_EQ(whole, 21);
}

TEST_F(ConfinedLinked, TheCollectorKeepsWithinAServicesUsualFilter) {
    outcome =
        run({TIDEMARK_CONFINED, "startsAService", TIDEMARK_CONFINED_LINKED, "churns"}, variables());
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(reportOn(file)["total"]["frees"], 3'000'001);
}

TEST_F(ConfinedLinked, TheFirstChildInANewPidNamespaceIsTheProgramsOwn) {
    if (run({"unshare", "--pid", TIDEMARK_CONFINED, "forks"}).status != 0)
        GTEST_SKIP() << "namespaces are not allowed here";
    outcome = run({"unshare", "--pid", TIDEMARK_CONFINED_LINKED, "forks"}, variables());
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("this program is not recorded"));
}

TEST_P(Confined, TheProgramHasNoChildrenButItsOwn) {
    recordConfined({"waitsForAll"});
    if (!isLinked()) return;
    recordConfined({"waitsForAll"}, {TIDEMARK_CONFINED, "becomesSubreaper"});
    if (const Words asInit{"unshare", "--pid", "--fork", "--mount-proc"};
        runAlone({"forks"}, asInit).status == 0) {
        EXPECT_TRUE(recordConfined({"waitsForAll"}, asInit).ended);
    }
}

}  // namespace
}  // namespace tidemark::testing
