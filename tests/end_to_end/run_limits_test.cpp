// `tidemark run` records programs that make it hard, and says so wherever it cannot.
#include <fstream>

#include "running.hpp"

namespace tidemark::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr const char* kHindered = TIDEMARK_HINDERED;

class Hindered : public Running {
protected:
    // What the first process's capture says that it has missed.
    Words missedBy(const Words& command) {
        outcome = run(profiled(command), variables());
        return missedIn(file);
    }

    static Words missedIn(const std::string& capture) {
        const Replay replay(readFile(capture));
        Words lines;
        for (const protocol::Notice& notice : replay.timeline.notices)
            if (notice.kind == protocol::NoticeKind::Missed) lines.push_back(notice.text);
        EXPECT_EQ(reportOn(capture)["complete"], lines.empty());
        return lines;
    }

    // It returns 5, and 0 if it has one argument.
    std::string build(const std::string& name, const std::string& option) const {
        std::ofstream(folder / "main.c") << "int main(int n, char** w) { return n == 2 ? 0 : 5; }";
        EXPECT_EQ(run({"cc", option, folder / "main.c", "-o", folder / name}).status, 0);
        return folder / name;
    }
};

TEST_F(Hindered, AllIsRecordedInLittleAddressSpace) {
    const Json limited = profile({"prlimit", "--as=16777216", kHindered, "churns", "500000"});
    EXPECT_EQ(limited["total"]["allocations"], 500'000);
    EXPECT_EQ(profile({kHindered, "churnsWithNoRoom", "500000"})["total"]["allocations"], 500'001);
}

TEST_F(Hindered, TheLimitMayHoldForTidemarkToo) {
    Words command{"prlimit", "--as=268435456"};
    for (const std::string& word : profiled({kHindered, "churns", "500000"}))
        command.push_back(word);
    EXPECT_EQ(run(command, variables()).status, 0);
    EXPECT_THAT(missedIn(file), IsEmpty());
    EXPECT_EQ(reportOn(file)["total"]["allocations"], 500'000);
    command[1] = "--as=50000000";
    outcome = run(command, variables());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("raise ulimit -v"));
}

TEST_F(Hindered, ARecorderWithNoRoomToStartSaysSo) {
    const Words command{kHindered, "printsAddressSpace"};
    profile(command);
    const std::string limit = "--as=" + std::to_string(std::stoll(outcome.out) - (2 << 20));
    EXPECT_THAT(missedBy({"prlimit", limit, kHindered, "churns", "1"}),
                ElementsAre(HasSubstr("was not recorded: it has too little address space")));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(missedBy({"sh", "-c", R"(prlimit $0 "$1" churns 1; true)", limit, kHindered}),
                ElementsAre(HasSubstr("process tidemark-hindered was not recorded: it has too")));
}

TEST_F(Hindered, AnEarlierCaptureIsKeptButNotTakenForTheResult) {
    profile({kHindered, "churns", "3"});
    const std::string earlier = readFile(file);
    EXPECT_THAT(missedBy({build("sanitized", "-fsanitize=address")}),
                ElementsAre("sanitized was not recorded: it has a sanitizer."));
    EXPECT_EQ(outcome.status, 5);
    EXPECT_THAT(outcome.err, HasSubstr("is kept as " + file + ".old"));
    EXPECT_EQ(readFile(file + ".old"), earlier);
}

TEST_F(Hindered, AChildWithNoFreeDescriptorIsRecorded) {
    profile({kHindered, "forksWithoutDescriptors", "20"});
    EXPECT_EQ(othersByName().at("tidemark-hindered")["total"]["live_bytes"], 50'003);
}

TEST_F(Hindered, AChildThatMayHaveNoDescriptorIsMissed) {
    EXPECT_THAT(missedBy({kHindered, "forksWithoutDescriptors", "0"}),
                ElementsAre(::testing::AllOf(HasSubstr("tidemark-hindered was not recorded"),
                                             HasSubstr("Too many open files"))));
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Hindered, EachWayToStartAProgramIsFollowed) {
    const std::string unseen = build("static", "-static");
    for (const char* const way :
         {"execl", "execlp", "execle", "execv", "execvp", "execvpe", "execveat", "fexecve",
          "syscall", "vfork", "posix_spawn", "posix_spawnp", "system", "popen"}) {
        SCOPED_TRACE(way);
        EXPECT_THAT(missedBy({kHindered, "starts", way, "/bin/echo"}), IsEmpty());
        EXPECT_EQ(outcome.out, "a\n");
        EXPECT_THAT(missedBy({kHindered, "starts", way, folder / "absent"}), IsEmpty());
        EXPECT_THAT(missedBy({kHindered, "starts", way, unseen}),
                    ElementsAre(::testing::AllOf(HasSubstr(unseen), HasSubstr("statically"))));
        EXPECT_THAT(missedBy({kHindered, "startsWithoutVariables", way, "/bin/echo"}),
                    ElementsAre(HasSubstr("without Tidemark's LD_PRELOAD")));
    }
}

TEST_F(Hindered, ASanitizedChildIsMissed) {
    EXPECT_THAT(missedBy({kHindered, "starts", "execv", build("child", "-fsanitize=address")}),
                ElementsAre("The child process child was not recorded: it has a sanitizer."));
}

TEST_F(Hindered, NamespacesAreFollowedOrTold) {
    if (run({"unshare", "--net", "--pid", "--fork", "true"}).status != 0)
        GTEST_SKIP() << "namespaces are not allowed here";
    EXPECT_THAT(missedBy({"unshare", "--pid", "--fork", "sh", "-c", "/bin/true; /bin/true"}),
                IsEmpty());
    EXPECT_THAT(missedBy({"sh", "-c", "unshare --net /bin/true; true"}),
                ElementsAre(HasSubstr("network namespace")));
}

TEST_F(Hindered, AProgramsOwnExecIsSeenHoweverBrief) {
    EXPECT_THAT(missedBy({"env", build("static", "-static")}),
                ElementsAre(::testing::StartsWith("env became " + folder / "static")));
}

TEST_F(Hindered, ManyMissedChildrenTakeFewLines) {
    const char* const script = R"(for n in $(seq 30); do ln "$0" "$0$n"; "$0$n"; done; true)";
    const Words lines = missedBy({"sh", "-c", script, build("static", "-static")});
    ASSERT_EQ(lines.size(), 9U);
    EXPECT_THAT(lines.back(), HasSubstr(": 22."));
}

TEST_F(Hindered, OrdinaryChildrenRaiseNoAlarm) {
    const char* const python = R"(
import os, subprocess
from concurrent.futures import ThreadPoolExecutor as Pool
ways = [lambda: subprocess.run(["true"]), lambda: os.system("true"),
        lambda: os.waitpid(os.posix_spawnp("true", ["true"], os.environ), 0)]
list(Pool(6).map(lambda way: way(), ways * 10)))";
    for (const Words& command :
         {Words{"bash", "-c", "(:); seq 9 | head -1; nothing; /bin/true &"},
          Words{kPython, "-c", python}, Words{kHindered, "killsAsTheyStart"}})
        EXPECT_THAT(missedBy(command), IsEmpty()) << command.back();
}

TEST_F(Hindered, RecordingGoesOnAfterEachJumpOutOfMalloc) {
    for (const char* const way : {"siglongjmp", "altstack", "setcontext"}) {
        outcome = run(profiled({kHindered, "jumps", way}), variables());
        ASSERT_EQ(outcome.status, 0) << way << outcome.err;
        const Replay replay(readFile(file));
        EXPECT_EQ(std::ranges::count_if(
                      replay.live, [](const auto& block) { return block.second.size == 7001; }),
                  60)
            << way;
        EXPECT_EQ(replay.lostEvents, 0U) << way;
    }
}

TEST_F(Hindered, RecordingGoesOnAfterEachJumpOutOfAMacro) {
    ASSERT_EQ(run({TIDEMARK_JUMPING_MACROS}, variables()).status, 0);
    const Replay replay(readFile(file));
    EXPECT_EQ(replay.liveBytesByLabel(), (BytesByLabel{{"landed", 3000}}));
    EXPECT_EQ(replay.anomalyCount(), 0U);
    EXPECT_GT(replay.lostEvents, 0U);
    EXPECT_LT(replay.lostEvents, 300U);
}

}  // namespace
}  // namespace tidemark::testing
