// However a program ends, it is scanned or the report says why not, and it ends as it would alone.
#include <csignal>
#include <fstream>

#include "scanning.hpp"

namespace tidemark::testing {
namespace {

class Endings : public Scanning {
protected:
    Json endBy(const std::string& ending, int status) {
        outcome = run(profiled({TIDEMARK_SCAN_ENDINGS, ending}), variables());
        EXPECT_EQ(outcome.status, status) << outcome.err;
        return reportOn(file);
    }

    static void expectScanned(const Json& answers) {
        EXPECT_EQ(answers["scan"]["done"], true) << answers["scan"];
        EXPECT_EQ(bytesWith(answers, "lost"), 1111U);
        EXPECT_EQ(answers["leaked_bytes"], 1111);
        EXPECT_EQ(heldBy(answers, "held"), 2222U);
    }

    static void expectNotScanned(const Json& answers, const std::string& reason) {
        EXPECT_EQ(answers["scan"]["done"], false);
        EXPECT_THAT(answers["scan"]["reason"].get<std::string>(), HasSubstr(reason));
        EXPECT_EQ(bytesWith(answers, "never_freed"), 3333U);
    }

    int checkStatus(const std::string& capture) const {
        return run({TIDEMARK_COMMAND, "check", capture, "--max-leaked", "1M"}).status;
    }
};

TEST_F(Endings, EveryWayToExitIsScanned) {
    for (const char* const ending : {"return", "exit", "_exit", "quick_exit", "exit_group", "errx",
                                     "last_thread", "restricted", "restricted_and_busy"}) {
        SCOPED_TRACE(ending);
        expectScanned(endBy(ending, 3));
    }
}

TEST_F(Endings, BlocksThatBusyThreadsHaveInHandAreNotLost) {
    for (int round = 0; round < 5; ++round) {
        const Json answers = endBy("threads", 3);
        EXPECT_EQ(answers["scan"]["done"], true);
        EXPECT_EQ(answers["leaked_bytes"], 1111);
    }
}

TEST_F(Endings, ASignalThatAsksToEndIsScannedAndStaysFatal) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
        ChildProcess program(profiled({TIDEMARK_SCAN_ENDINGS, "signal"}), variables());
        EXPECT_THAT(program.awaitOutput("\n"), HasSubstr("default=1"));
        program.signal(signal);
        EXPECT_EQ(program.wait().status, 128 + signal);
        expectScanned(reportOn(file));
        EXPECT_EQ(checkStatus(file), 0);
    }
}

TEST_F(Endings, AHandlerThatRaisesItsSignalAgainIsScanned) {
    ChildProcess program(profiled({TIDEMARK_SCAN_ENDINGS, "reraise"}), variables());
    program.awaitOutput("\n");
    program.signal(SIGTERM);
    EXPECT_EQ(program.wait().status, 128 + SIGTERM);
    expectScanned(reportOn(file));
}

TEST_F(Endings, AnotherThreadsExecDoesNotUndoAFatalSignal) {
    endBy("exec_while_dying", 128 + SIGTERM);
}

TEST_F(Endings, TheFramesBelowASignalStackStillCount) {
    EXPECT_EQ(leaksOfSize(endBy("signal_stack", 3), 777), 0);
}

TEST_F(Endings, AMallocThatIsLinkedInFailsTheGate) {
    std::ofstream(folder / "own.c")
        << "static _Alignas(16) char heap[1 << 20], *last = heap + sizeof heap;\n"
           "void* malloc(unsigned long bytes) { return last -= (bytes | 15) + 1; }\n"
           "void* calloc(unsigned long count, unsigned long bytes) { return malloc(count * bytes); "
           "}\n"
           "void free(void* block) {}\n"
           "int main(void) { return malloc(10) == 0; }\n";
    ASSERT_EQ(run({"cc", folder / "own.c", "-o", folder / "own"}).status, 0);
    run(profiled({folder / "own"}), variables());
    const Outcome checked = run({TIDEMARK_COMMAND, "check", file});
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.out, HasSubstr("has a malloc of its own"));
}

TEST_F(Endings, ARunningProgramIsScannedWithoutNoticing) {
    ChildProcess program(profiled({TIDEMARK_SCAN_ENDINGS, "epoll"}), variables());
    const int pid = static_cast<int>(figureIn(program.awaitOutput("\n"), "pid"));
    const Outcome scanned =
        run({TIDEMARK_COMMAND, "scan", std::to_string(pid), "--json"}, variables());
    ASSERT_EQ(scanned.status, 0) << scanned.err;
    const Json answers = Json::parse(scanned.out);
    expectScanned(answers);
    EXPECT_GT(answers["scan"]["pause_ns"], 0);
    program.sendLine();
    EXPECT_THAT(program.wait().out, HasSubstr("events=1"));
}

TEST_F(Endings, ACrashIsNotScannedAndFailsTheGate) {
    expectNotScanned(endBy("abort", 128 + SIGABRT), "SIGABRT");
    EXPECT_EQ(checkStatus(file), 1);
}

TEST_F(Endings, AChildThatCrashesSaysSo) {
    endBy("child_aborts", 3);
    EXPECT_THAT(onlyChild()["caveats"].dump(),
                ::testing::ContainsRegex("Aborted|probably crashed"));
}

TEST_F(Endings, TheExitOfAChildOfVforkIsNotItsParents) {
    expectNotScanned(endBy("vfork", 128 + SIGKILL), "SIGKILL");
}

TEST_F(Endings, WhereThereIsNoPtraceBlocksAreNeverFreed) {
    for (const char* const mode : {"ptrace_fails", "ptrace_kills"}) {
        Words command = profiled({TIDEMARK_SCAN_ENDINGS, "return"});
        command.insert(command.begin(), {TIDEMARK_SCAN_ENDINGS, mode});
        // In a sanitized command, LeakSanitizer would need ptrace too.
        EXPECT_EQ(run(command, variables({{"LSAN_OPTIONS", "detect_leaks=0"}})).status, 3);
        expectNotScanned(reportOn(file), "ptrace is forbidden");
    }
}

TEST_F(Endings, TheScanCanBeLeftOut) {
    Words command = profiled({TIDEMARK_SCAN_ENDINGS, "return"});
    command.insert(command.begin() + 2, "--no-scan");
    EXPECT_EQ(run(command, variables()).status, 3);
    expectNotScanned(reportOn(file), "--no-scan");
}

}  // namespace
}  // namespace tidemark::testing
