// The macros and adaptors of Tidemark's CUDA headers, with the hook and without it.
#include "fixture.hpp"

namespace tidemark::testing {
namespace {

TEST_F(Cuda, TheWrappersCountOnceWithCuptiOrWithout) {
    for (const std::string cupti : {"1", "0", "memory"}) {
        SCOPED_TRACE(cupti);
        const Replay replay =
            simulate("wrappers", 0, {{"TIDEMARK_CUDA", cupti}, {"SIMULATED_NO_WAITING", "1"}});
        EXPECT_THAT(listed(replay.live), ElementsAre("- cuda:0 3 device"));
        EXPECT_THAT(listed(replay.freed), ElementsAre("- cuda:1 1 device"));
        EXPECT_EQ(replay.liveBytesByLabel(), (BytesByLabel{{"weights", 3 * kMiB}}));
        EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::deviceFreeBytes,
                                                                kTotal - kContext - 3 * kMiB)));
        EXPECT_EQ(outcome.out, "result=2\nlastError=2\nerrorAfterScopes=0\n");

        const std::string name = cupti == "1" ? "spin(char*, long)" : "timed";
        ASSERT_THAT(namesOfWork(replay), ElementsAre(name, name));
        for (const GpuWork& work : replay.gpuWork) {
            EXPECT_EQ(work.stream, 13U);
            EXPECT_EQ(replay.texts.at(work.launch.zone), "timed");
            EXPECT_GT(work.start, replay.timeline.marks.at(0).time - 1'000'000);
        }
        EXPECT_GT(replay.gpuWork[0].duration, 29'990'000);
        EXPECT_GT(replay.gpuWork[1].duration, 19'990'000);
        EXPECT_GT(replay.gpuWork[1].start - replay.gpuWork[0].start, 29'990'000);
    }
}

TEST_F(Cuda, TimedScopesBearErrorsCapturesAndResets) {
    const Replay replay =
        simulate("scopesInTrouble", 0, {{"TIDEMARK_CUDA", "0"}, {"SIMULATED_NO_WAITING", "1"}});
    EXPECT_EQ(told("launchError"), 1U);
    EXPECT_THAT(namesOfWork(replay), ElementsAre("beside a capture", "after a reset"));
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 3U);
}

TEST_F(Cuda, TheResourceAdaptorNestsInTheDriversBlock) {
    const Replay replay = simulate("resourceAdaptor");
    EXPECT_EQ(replay.pool("rmm").parent, replay.pool("cuda:1").id);
    EXPECT_EQ(replay.liveBytes, 8 * kMiB);
    EXPECT_EQ(replay.freed.size(), 2U);
    EXPECT_THAT(replay.live, ElementsAre(_, Pair(_, Field(&Replay::Block::size, 2 * kMiB))));
    EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::bytes, 5 * kMiB)));
    EXPECT_EQ(told("thrown"), 1U);
}

// It also stands for a child that has inherited the variable, and has no client.
TEST_F(Cuda, WithoutTidemarkTheMacrosAreThePlainCallsAndTheHookDoesNothing) {
    const Variables inherited = variables({{"CUDA_INJECTION64_PATH", TIDEMARK_CUDA_HOOK}});
    outcome = run({TIDEMARK_CUDA_SCENARIO "-off", "wrappers"}, inherited);
    EXPECT_EQ(outcome.out + outcome.err, "result=2\nlastError=2\nerrorAfterScopes=0\n");
    EXPECT_EQ(run({TIDEMARK_CUDA_SCENARIO "-off", "resourceAdaptor"}, inherited).out, "thrown=1\n");
    EXPECT_FALSE(std::filesystem::exists(file));
}

}  // namespace
}  // namespace tidemark::testing
