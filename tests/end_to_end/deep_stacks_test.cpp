// Stacks are whole, or end in a mark that says why not, both under `tidemark run` and with the
// client linked. The C library's backtrace() tells how deep they really are.
#include <fstream>

#include "running.hpp"

namespace tidemark::testing {
namespace {

using protocol::FrameDef;
using protocol::kCutStackMark;
using protocol::kUnfinishedStackMark;

class DeepStacks : public Running, public ::testing::WithParamInterface<bool> {
protected:
    using Frames = std::vector<FrameDef>;

    static bool isLinked() { return GetParam(); }

    Replay recordStacks(const std::string& scenario, int levels, Variables chosen = {}) {
        const Words command{isLinked() ? TIDEMARK_DEEP_STACKS_LINKED : TIDEMARK_DEEP_STACKS,
                            scenario, std::to_string(levels)};
        outcome = run(isLinked() ? command : profiled(command), variables(std::move(chosen)));
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        awaitUnlocked(file);
        return Replay(readFile(file));
    }

    static std::vector<Frames> stacksOfSize(const Replay& replay, std::uint64_t bytes) {
        std::vector<Frames> stacks;
        for (const auto& [id, block] : replay.live)
            if (block.size == bytes) stacks.push_back(replay.framesOf(block.stack));
        return stacks;
    }

    // 0 if the frame is code.
    static std::uint64_t markOf(const FrameDef& frame) {
        return frame.module == 0 ? frame.offset : 0;
    }

    std::size_t printedDepth() const {
        return std::stoul(outcome.out.substr(outcome.out.find(' ')));
    }
};

TEST_P(DeepStacks, AreWholeAndTellTheirCallersApart) {
    // The depths around 256 and 1,024 are those at which a thread needs more room.
    for (const int levels : {80, 248, 249, 250, 1017, 4096, 8000}) {
        SCOPED_TRACE(levels);
        const Replay replay = recordStacks("two-callers", levels);
        const Frames first = stacksOfSize(replay, 1001).at(0);
        const Frames second = stacksOfSize(replay, 50001).at(0);
        ASSERT_EQ(first.size(), printedDepth());
        ASSERT_EQ(second.size(), printedDepth());
        EXPECT_EQ(markOf(first.back()), 0U);
        const auto differing =
            std::ranges::mismatch(first, second, {}, &FrameDef::id, &FrameDef::id);
        EXPECT_EQ(differing.in1 - first.begin(), levels + 2);
    }
}

TEST_P(DeepStacks, GiveEachCallerARowInTheReport) {
    recordStacks("two-callers", 80);
    const Json answers = reportOn(file);
    EXPECT_EQ(leaksOfSize(answers, 1001), 1);
    EXPECT_EQ(leaksOfSize(answers, 50001), 1);
}

TEST_P(DeepStacks, AreMarkedAsCutOnlyIfFramesAreMissing) {
    for (const int levels : {10, 248, 249, 600}) {
        recordStacks("two-callers", levels);
        const std::size_t depth = printedDepth();
        for (const std::size_t limit : {std::size_t{1}, depth - 1, depth, depth + 1}) {
            const Replay replay =
                recordStacks("two-callers", levels, {{"TIDEMARK_STACKS", std::to_string(limit)}});
            const Frames stack = stacksOfSize(replay, 1001).at(0);
            EXPECT_EQ(stack.size(), limit < depth ? limit + 1 : depth) << limit;
            EXPECT_EQ(markOf(stack.back()), limit < depth ? kCutStackMark : 0) << limit;
        }
    }
}

TEST_P(DeepStacks, AreCutPastTheDefaultLimit) {
    const Replay replay = recordStacks("two-callers", 30'000);
    const Frames stack = stacksOfSize(replay, 1001).at(0);
    EXPECT_GT(stack.size(), 4096U);
    EXPECT_LE(stack.size(), replay.process.stackDepth + 1);
    EXPECT_EQ(markOf(stack.back()), kCutStackMark);
}

TEST_P(DeepStacks, OfARecursionTakeAFewNodesForEachLevelEvenWhenCut) {
    constexpr std::size_t kLevels = 12'000;
    const Replay replay = recordStacks("wander", kLevels);
    std::map<protocol::Id, std::size_t> depths{{0, 0}};
    for (const auto& [id, stack] : replay.stacks)
        if (id != 0) depths[id] = depths.at(stack.caller) + 1;
    std::vector<std::size_t> byLevel;
    for (const auto& [id, block] : replay.live)
        if (block.size == 77) byLevel.push_back(depths.at(block.stack));
    ASSERT_EQ(byLevel.size(), kLevels);
    for (std::size_t level = 0; level < kLevels; ++level) {
        if (byLevel[0] + level <= replay.process.stackDepth)
            ASSERT_EQ(byLevel[level], byLevel[0] + level);
        else
            ASSERT_GT(byLevel[level], 4096U);
    }
    // A cut that moved with each level would take 30 million.
    EXPECT_LT(replay.stacks.size(), 20 * kLevels);
}

TEST_P(DeepStacks, AreMarkedWhereTheUnwinderStopped) {
    const std::vector<Frames> stacks = stacksOfSize(recordStacks("no-tables", 0), 2001);
    ASSERT_EQ(stacks.size(), 2U);
    for (const Frames& stack : stacks) {
        EXPECT_EQ(stack.size(), 4U);
        EXPECT_EQ(markOf(stack.back()), kUnfinishedStackMark);
    }
}

TEST_P(DeepStacks, HaveNoMarkWhereAThreadAFiberOrAHandlerBegins) {
    const Replay replay = recordStacks("entries", 5000);
    EXPECT_EQ(stacksOfSize(replay, 3001).size(), 2U);
    for (const int bytes : {3002, 3003, 3000 + SIGUSR1, 3000 + SIGUSR2})
        EXPECT_EQ(stacksOfSize(replay, bytes).size(), 1U) << bytes;
    EXPECT_GT(stacksOfSize(replay, 3002).at(0).size(), 5000U);
    for (const auto& [id, frame] : replay.frames) EXPECT_EQ(markOf(frame), 0U);
}

INSTANTIATE_TEST_SUITE_P(Recorders, DeepStacks, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Linked" : "Run"; });

using WholeStacks = Running;

// The C++ library allocates in its constructor, which the loader calls from code with no tables.
TEST_F(WholeStacks, HaveNoMarkAtTheLoadersEntry) {
    profile({TIDEMARK_RUNTIME_USER});
    const Replay replay(readFile(file));
    EXPECT_TRUE(std::ranges::any_of(replay.live, [&](const auto& block) {
        const protocol::Id module = replay.framesOf(block.second.stack).back().module;
        return module != 0 && replay.modules.at(module).path.find("ld-linux") != std::string::npos;
    }));
    for (const auto& [id, frame] : replay.frames) EXPECT_NE(frame.module, 0U);
}

// With many stacks that no live block has, the summary is made from the capture's ending alone.
TEST_F(WholeStacks, GiveTheSameSummaryHoweverManyWereFreed) {
    for (const char* levels : {"2", "16"}) {
        const Json answers = profile({TIDEMARK_DEEP_STACKS, "many", levels});
        EXPECT_EQ(leaksOfSize(answers, 1001), 1);
        EXPECT_THAT(outcome.err, HasSubstr("1001 B lost in 1 block, most by allocate"));
        EXPECT_THAT(outcome.err, HasSubstr("; 48.8 KiB still reachable\n"));
    }
}

TEST_F(WholeStacks, HaveAllPythonFramesAndTheNativeOnesBetweenThem) {
    std::ofstream(folder / "deep.py") << R"py(
import ctypes, sys, threading
libc = ctypes.CDLL(None)
def plain(levels, size):
    return plain(levels - 1, size) if levels else libc.malloc(size)
def mixed(levels):
    if not levels:
        return libc.malloc(70002)
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: mixed(levels - 1) * 0)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)
    return 0
def work():
    plain(5000, 70001)
    mixed(350)
    plain(20000, 70003)
sys.setrecursionlimit(100000)
threading.stack_size(256 << 20)
threading.Thread(target=work).start()
)py";
    outcome = run(profiled({kPython, folder / "deep.py"}), variables());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Replay replay(readFile(file));
    std::map<std::uint64_t, std::vector<FrameDef>> stacks;
    for (const auto& [id, block] : replay.live)
        if (block.size > 70000) stacks[block.size] = replay.framesOf(block.stack);
    const auto pythonFrames = [&](std::uint64_t bytes) {
        return std::ranges::count_if(stacks.at(bytes), [](const FrameDef& frame) {
            return frame.module == 0 && frame.offset >= protocol::kSourceOffset;
        });
    };
    constexpr int kOuterFrames = 4;  // work, and three of threading
    EXPECT_EQ(pythonFrames(70001), 5001 + kOuterFrames);
    EXPECT_NE(stacks.at(70001).back().module, 0U);
    EXPECT_EQ(pythonFrames(70002), 2 * 350 + 1 + kOuterFrames);
    EXPECT_GT(stacks.at(70002).size(), 10U * 350);
    EXPECT_NE(stacks.at(70002).back().module, 0U);
    EXPECT_GE(pythonFrames(70003), 4000);
    EXPECT_EQ(stacks.at(70003).back().offset, kCutStackMark);
}

}  // namespace
}  // namespace tidemark::testing
