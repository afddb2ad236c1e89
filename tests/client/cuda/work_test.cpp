// The CUDA hook's record of kernels and copies, and of the blocks that they use.
#include <algorithm>

#include "fixture.hpp"

namespace tidemark::testing {
namespace {

class CudaInEachForm : public Cuda, public WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Cuda, CudaInEachForm, Bool());

TEST_P(CudaInEachForm, WorkHasItsNamePlaceLaunchAndTheHostsClock) {
    const Replay replay = simulate("everyRecord", 0, GetParam() ? kSharingCupti : Variables{});
    ASSERT_THAT(namesOfWork(replay), ElementsAre("void scale<float>(float*, int)", "host to device",
                                                 "peer to peer", "memset", "f"));
    const GpuWork& kernel = replay.gpuWork[0];
    EXPECT_THAT(kernel.grid, FieldsAre(40, 5, 6));
    EXPECT_THAT(kernel.block, FieldsAre(128, 2, 3));
    EXPECT_EQ(std::tuple(kernel.kind, kernel.stream, kernel.duration),
              std::tuple(GpuWorkKind::Kernel, 21U, 1000));
    // The simulated kernel starts during its launch. The slack is for reading two clocks.
    constexpr Time kSlack = 1'000'000;
    EXPECT_GT(kernel.start, kernel.launch.time - kSlack);
    EXPECT_LT(kernel.start, replay.timeline.marks.at(0).time + kSlack);
    for (const unsigned index : {1, 2, 3}) {
        const GpuWork& work = replay.gpuWork[index];
        EXPECT_EQ(work.kind, index == 3 ? GpuWorkKind::Memset : GpuWorkKind::Copy);
        EXPECT_EQ(std::tuple(work.bytes, work.stream, work.duration),
                  std::tuple(100 * index, 22U, 2000));
    }
    for (const GpuWork& work : replay.gpuWork) {
        EXPECT_EQ(work.device, 1);
        EXPECT_EQ(replay.texts.at(work.launch.zone), "step");
        EXPECT_TRUE(reachesTheApp(replay, work.launch.stack));
    }
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 0U);
}

TEST_F(Cuda, CountsDroppedAndUnfinishedRecords) {
    EXPECT_EQ(simulate("losesRecords").timeline.info.droppedGpuRecords, 7U);
    const Replay robbed = simulate("anotherProfilerTakesRecords");
    EXPECT_EQ(robbed.timeline.info.droppedGpuRecords, 3U);
    EXPECT_THAT(robbed.timeline.notices, oneNotice("another profiler"));
}

TEST_F(Cuda, FindsPointersAmongAKernelsArguments) {
    const Replay replay = simulate("kernelArguments");
    decltype(accessed(replay)) expected;
    for (int slot = 1; slot <= 7; ++slot) expected.emplace_back(AccessKind::Possible, at(slot));
    ASSERT_EQ(accessed(replay), expected);
    for (std::size_t index = 0; index < expected.size(); ++index)
        EXPECT_EQ(replay.timeline.accesses[index].correlation,
                  replay.gpuWork.at(index).correlation);
}

TEST_F(Cuda, CopiesReadTheirSourceAndWriteTheirTarget) {
    const auto all = accessed(simulate("copies"));
    EXPECT_EQ(std::ranges::count(all, std::pair(AccessKind::Read, at(1))), 10);
    EXPECT_EQ(std::ranges::count(all, std::pair(AccessKind::Write, at(2))), 11);
    EXPECT_EQ(all.size(), 21U);
}

}  // namespace
}  // namespace tidemark::testing
