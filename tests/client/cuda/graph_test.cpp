// The CUDA hook on stream captures and graphs.
#include <algorithm>

#include "fixture.hpp"

namespace tidemark::testing {
namespace {

TEST_F(Cuda, CapturedCallsDoNothingYet) {
    const Replay replay = simulate("capturesOnly");
    EXPECT_EQ(replay.liveBytesByLabel(),
              (BytesByLabel{{"", 2 * kMiB}, {"kept for a CUDA graph", kMiB}}));
    EXPECT_THAT(replay.timeline.accesses, IsEmpty());
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 0U);
}

TEST_F(Cuda, ACaptureLabelsOnlyItsOwnContextAndEndsInAnyWay) {
    for (const int way : {0, 1, 2}) {
        const Replay replay = simulate("capturesEndOddly", way);
        std::vector<std::uint64_t> labelled;
        for (const Blocks* blocks : {&replay.live, &replay.freed})
            for (const auto& [id, block] : *blocks)
                if (!block.label.empty()) labelled.push_back(block.address);
        EXPECT_THAT(labelled, ElementsAre(at(2))) << way;
    }
}

TEST_F(Cuda, EachLaunchOfAGraphAllocatesUsesAndFrees) {
    const Replay replay = simulate("graphs");
    const std::string scratch = "2 cuda:0:graph 20 graph on 21";
    const std::string result = "3 cuda:0:graph 10 graph on 21";
    EXPECT_THAT(listed(replay.freed), ElementsAre(scratch, result, scratch, result));
    EXPECT_THAT(listed(replay.live), ElementsAre("1 cuda:0 1 device"));
    EXPECT_THAT(accessed(replay),
                ElementsAre(Pair(AccessKind::Possible, at(2)), Pair(AccessKind::Read, at(1)),
                            Pair(AccessKind::Write, at(3)), Pair(AccessKind::Write, at(1))));
    EXPECT_EQ(std::ranges::max(reserves(replay, "cuda:0:graph")), 32U);
    EXPECT_EQ(reserves(replay, "cuda:0:graph").back(), 0U);
    EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::bytes, 30 * kMiB)));
    EXPECT_THAT(replay.timeline.notices, oneNotice("a node that could not be identified"));
    ASSERT_EQ(replay.gpuWork.size(), 2U);
    EXPECT_EQ(replay.texts.at(replay.gpuWork[1].launch.zone), "replay");
}

TEST_F(Cuda, ACaptureSpreadsThroughEvents) {
    const Replay replay = simulate("captureSpreads");
    const auto uses = [](int slot) { return std::pair(AccessKind::Possible, at(slot)); };
    const std::pair fills(AccessKind::Write, at(9));
    EXPECT_THAT(accessed(replay), ElementsAre(uses(1), uses(2), uses(3), uses(4), uses(5), fills,
                                              uses(3), uses(4), uses(5), fills, uses(6)));
    const std::string scratch = "9 cuda:0:graph 9 graph on 21";
    EXPECT_THAT(listed(replay.freed), ElementsAre(scratch, scratch));
    EXPECT_EQ(replay.gpuWork.size(), 3U);
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 0U);
}

TEST_F(Cuda, FollowsNodesThatAreChangedRemovedOrCloned) {
    const Replay replay = simulate("graphsChange");
    decltype(accessed(replay)) expected;
    for (int slot = 1; slot <= 5; ++slot) expected.emplace_back(AccessKind::Possible, at(slot));
    EXPECT_EQ(accessed(replay), expected);
    EXPECT_THAT(replay.timeline.notices, IsEmpty());
}

TEST_F(Cuda, TurnedDownAGraphAllocatesAndUsesNothing) {
    const Replay whole = simulate("graphs");
    const Replay memory = simulate("graphs", 0, {{"TIDEMARK_CUDA", "memory"}});
    EXPECT_EQ(listed(memory.freed), listed(whole.freed));
    EXPECT_THAT(memory.timeline.accesses, IsEmpty());
    EXPECT_THAT(memory.timeline.notices, IsEmpty());
}

}  // namespace
}  // namespace tidemark::testing
