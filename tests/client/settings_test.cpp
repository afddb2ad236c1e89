#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using Settings = Recorded;

std::size_t deepestStack(const Replay& replay) {
    std::size_t frames = 0;
    for (const auto& [id, stack] : replay.stacks)
        frames = std::max(frames, replay.framesOf(id).size());
    return frames;
}

TEST_F(Settings, StacksAreCutToTheDepthAskedFor) {
    EXPECT_EQ(deepestStack(record("everyMacro", 0, {{"TIDEMARK_STACKS", "0"}})), 0U);
    EXPECT_EQ(deepestStack(record("everyMacro", 0, {{"TIDEMARK_STACKS", "2"}})), 3U);  // and a mark
    const Replay replay = record("everyMacro");
    EXPECT_EQ(replay.process.stackDepth, 8192U);
    const auto stack = replay.framesOf(replay.live.begin()->second.stack);
    const protocol::ModuleDef& innermost = replay.modules.at(stack.at(0).module);
    EXPECT_TRUE(std::filesystem::equivalent(innermost.path, TIDEMARK_SCENARIO));
    EXPECT_EQ(innermost.buildId.size(), 40U);
}

TEST_F(Settings, TheOutputMayNameTheProcessAndItsRank) {
    ChildProcess app(scenario("everyMacro"),
                     variables({{"TIDEMARK_OUTPUT", folder / "%r-%p-100%%.tide"}, {"RANK", "3"}}));
    const std::string name = "3-" + std::to_string(app.pid()) + "-100%.tide";
    app.wait();
    EXPECT_TRUE(Replay(readFile(folder / name)).ended);
}

TEST_F(Settings, TwoAppsNeverWriteOneFile) {
    ChildProcess first(scenario("churns", 10), variables());
    first.awaitOutput("paused");
    ChildProcess second(scenario("everyMacro"), variables());
    const std::string beside = folder / ("capture." + std::to_string(second.pid()) + ".tide");
    EXPECT_EQ(second.wait().err, "tidemark: " + file + " is in use; saving to " + beside + "\n");
    first.sendLine();
    first.wait();
    EXPECT_EQ(Replay(readFile(file)).frees, 10U);
    EXPECT_EQ(Replay(readFile(beside)).peakBytes, 1500U);
}

TEST_F(Settings, ExecDoesNotWriteOverTheEarlierProgramsCapture) {
    ChildProcess app(scenario("execs"), variables());
    const std::string beside = folder / ("capture." + std::to_string(app.pid()) + ".tide");
    EXPECT_EQ(app.wait().status, 0);
    awaitUnlocked(file);
    EXPECT_TRUE(Replay(readFile(file)).process.commandLine.ends_with("execs 0"));
    EXPECT_EQ(Replay(readFile(beside)).peakBytes, 1500U);
}

TEST_F(Settings, EachBadValueGetsOneLineAndTheAppRuns) {
    const std::string missing = folder / "no/such.tide";
    const std::vector<std::pair<Variables, std::string>> cases = {
        {{{"TIDEMARK_STACKS", "many"}},
         "TIDEMARK_STACKS=many is not a number from 0 to 16384; using 8192"},
        {{{"TIDEMARK_STACKS", "99999"}},
         "TIDEMARK_STACKS=99999 is not a number from 0 to 16384; using 16384"},
        {{{"TIDEMARK_LISTEN", "8187"}},
         "TIDEMARK_LISTEN=8187 is not HOST:PORT; no viewer can connect"},
        {{{"TIDEMARK_WAIT", "maybe"}}, "TIDEMARK_WAIT=maybe is not 0 or 1; not waiting"},
        {{{"TIDEMARK_WAIT", "1"}, {"TIDEMARK_LISTEN", "OFF"}},
         "not waiting for a viewer, since none can connect"},
        {{{"TIDEMARK_OUTPUT", missing}},
         "cannot write " + missing + ": No such file or directory; no file is saved"},
    };
    for (const auto& [chosen, line] : cases) {
        outcome = run(scenario("everyMacro"), variables(chosen));
        EXPECT_EQ(outcome.status, 0);
        EXPECT_EQ(outcome.err, "tidemark: " + line + "\n");
    }
}

}  // namespace
}  // namespace tidemark::testing
