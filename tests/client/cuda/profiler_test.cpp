// The CUDA hook beside other profilers, and with a driver or a CUPTI that hinders it.
#include <algorithm>

#include "fixture.hpp"

namespace tidemark::testing {
namespace {

TEST_F(Cuda, AForkedChildLeavesCuptiAlone) {
    EXPECT_EQ(simulate("forks").live.size(), 2U);
    EXPECT_EQ(told("childStatus"), 0U);
}

// Every other test relies on this to show that the hook commits none of them.
TEST_F(Cuda, TheSimulatedMachineFailsCallsInCallbacksAndStrictFlushes) {
    for (const int offence : {0, 1, 2, 3, 4}) {
        outcome = run({TIDEMARK_CUDA_SCENARIO, "carelessProfiler", std::to_string(offence)},
                      variables({{"TIDEMARK_CUDA", "0"}}));
        EXPECT_EQ(outcome.status, 70) << offence;
        EXPECT_THAT(outcome.err, HasSubstr(offence == 4 ? "a flush outside relaxed capture mode"
                                                        : "a driver call from a callback"));
    }
}

// If the hook waited for each of the kernels, this would take eight minutes.
TEST_F(Cuda, ADriverThatIsLockedDuringCallbacksCostsOnlyFirstLaunches) {
    const Replay replay = simulate("launchesTwice", 1000, {{"SIMULATED_LOCKED_CALLBACKS", "1"}});
    EXPECT_EQ(replay.gpuWork.size(), 2000U);
    EXPECT_EQ(std::ranges::count(accessed(replay), std::pair(AccessKind::Possible, at(2))), 1000);
    EXPECT_THAT(replay.timeline.notices, oneNotice("for their first launches"));
    EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::deviceTotalBytes, 0)));
    EXPECT_THAT(replay.timeline.snapshots, Not(IsEmpty()));
    EXPECT_EQ(replay.live.size(), 2U);
}

TEST_F(Cuda, AQueryThatHangsLetsTheAppEndAndCountsWhatIsMissing) {
    const Replay replay = simulate("driverHangs");
    EXPECT_EQ(replay.live.size(), 2U);
    EXPECT_EQ(replay.gpuWork.size(), 1U);
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 3U);
    EXPECT_THAT(replay.timeline.notices, oneNotice("did not answer at exit"));
}

TEST_F(Cuda, AsksForCorrelationIdsIfLaunchesHaveNone) {
    const Replay replay = simulate("launchesTwice", 1, {{"SIMULATED_LAZY_CORRELATION", "1"}});
    ASSERT_EQ(replay.gpuWork.size(), 2U);
    EXPECT_EQ(replay.gpuWork[0].correlation, 0U);
    EXPECT_TRUE(reachesTheApp(replay, replay.gpuWork[1].launch.stack));
}

TEST_F(Cuda, SharesCuptiWithAProfilerThatComesBeforeOrAfter) {
    for (const int first : {0, 1}) {
        const Replay replay = simulate("sharesCupti", first, kSharingCupti);
        EXPECT_EQ(outcome.out, "result=0\ncalls=6\nkernels=3\n");
        EXPECT_THAT(namesOfWork(replay), ElementsAre("kernel", "kernel", "kernel"));
        EXPECT_EQ(accessed(replay).size(), 3U);
        EXPECT_THAT(replay.timeline.notices, IsEmpty());
    }
    EXPECT_EQ(simulate("losesRecords", 0, kSharingCupti).timeline.info.droppedGpuRecords, 7U);
}

TEST_F(Cuda, AProfilerThatDoesNotShareIsNamedOrRefused) {
    EXPECT_THAT(simulate("keepsCuptiToItself", 0, kSharingCupti).timeline.notices,
                oneNotice("does not share it: CUPTI for Other"));
    EXPECT_EQ(simulate("profilerOfTheFirstForm", 0, kSharingCupti).gpuWork.size(), 3U);
    EXPECT_EQ(outcome.out, "result=39\nbuffers=39\n");
}

TEST_F(Cuda, SubscribesAloneWhereSharingIsNotOffered) {
    for (Variables chosen : std::vector<Variables>{{{"SIMULATED_CUPTI_VERSION", "130200"}},
                                                   {{"SIMULATED_DRIVER_VERSION", "13020"}},
                                                   {{"SIMULATED_SUBSCRIBE_V2", "27"}}}) {
        chosen.insert(kSharingCupti.begin(), kSharingCupti.end());
        EXPECT_EQ(simulate("oneKernel", 0, chosen).gpuWork.size(), 1U);
    }
}

TEST_F(Cuda, NamesWhatKeepsItFromRecording) {
    struct Case {
        Variables chosen;
        std::string cause;
        std::size_t blocks;
    };
    for (const auto& [chosen, cause, blocks] :
         std::vector<Case>{{{{"SIMULATED_SUBSCRIBE", "39"}}, "CUPTI is in use", 0},
                           {{{"SIMULATED_SUBSCRIBE", "999"}}, "CUPTI_ERROR_UNKNOWN (999)", 0},
                           {{{"TIDEMARK_CUPTI", folder / "none.so"}}, "cannot be loaded", 0},
                           {{{"TIDEMARK_CUPTI", "libm.so.6"}}, "this version of CUPTI lacks", 0},
                           {{{"SIMULATED_CUPTI_VERSION", "17"}}, "API version 17", 1},
                           {{{"SIMULATED_CUPTI_VERSION", "140000"}}, "API version 140000", 1},
                           {{{"SIMULATED_ENABLE", "35"}}, "INSUFFICIENT_PRIVILEGES", 1}}) {
        const Replay replay = simulate("oneKernel", 0, chosen);
        EXPECT_THAT(replay.timeline.notices, oneNotice(cause));
        EXPECT_EQ(replay.live.size(), blocks) << cause;
        EXPECT_THAT(replay.gpuWork, IsEmpty());
    }
    const std::vector<protocol::Notice> stopped = simulate("cuptiFails").timeline.notices;
    ASSERT_THAT(stopped, oneNotice("CUPTI_ERROR_OUT_OF_MEMORY"));
    EXPECT_EQ(stopped[0].kind, protocol::NoticeKind::Missed);
}

TEST_F(Cuda, ReadsTheRecordsOfCuda12Too) {
    for (const char* const version : {"18", "28"})
        EXPECT_EQ(simulate("oneKernel", 0, {{"SIMULATED_CUPTI_VERSION", version}}).gpuWork.size(),
                  1U);
}

TEST_F(Cuda, CanBeTurnedDownOrOff) {
    const Replay memory = simulate("oneKernel", 0, {{"TIDEMARK_CUDA", "memory"}});
    EXPECT_EQ(memory.live.size(), 1U);
    EXPECT_THAT(memory.gpuWork, IsEmpty());
    const Replay off = simulate("oneKernel", 0, {{"TIDEMARK_CUDA", "0"}});
    EXPECT_THAT(off.live, IsEmpty());
    EXPECT_THAT(off.timeline.notices, IsEmpty());
}

}  // namespace
}  // namespace tidemark::testing
