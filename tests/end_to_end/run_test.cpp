// `tidemark run`, on programs that know nothing of Tidemark.
#include <csignal>
#include <fstream>
#include <regex>

#include "running.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

TEST_F(Running, SeesTheWholeMallocFamily) {
    const Json family = profile({TIDEMARK_PLAIN, "family"});
    EXPECT_EQ(family["pools"][0]["name"], "malloc");
    EXPECT_EQ(family["total"]["live_bytes"], 511);
    EXPECT_EQ(family["total"]["live_count"], 9);
    EXPECT_EQ(family["total"]["peak_bytes"], 5511);
    EXPECT_TRUE(passesThrough(Json::array({family["leaks"][0]["stack"][0]}), "malloc(256)"));
}

TEST_F(Running, CountsEachNewOnceWithAnyAllocator) {
    for (const char* const allocator :
         {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"}) {
        SCOPED_TRACE(allocator);
        // Debian's mimalloc aborts where new should throw, with or without Tidemark.
        const Variables preloaded = variables({{"LD_PRELOAD", allocator}});
        EXPECT_EQ(run(profiled({TIDEMARK_PLAIN_NEW}), preloaded).status,
                  run({TIDEMARK_PLAIN_NEW}, preloaded).status);
        const Json answers = reportOn(file);
        EXPECT_EQ(leaksOfSize(answers, 1024), 3);
        EXPECT_EQ(std::ranges::count_if(answers["busiest_sites"],
                                        [](const Json& site) { return site["count"] == 100; }),
                  3);
        EXPECT_EQ(answers["anomaly_groups"].size(), 0U);
    }
}

TEST_F(Running, ACppPluginOfACProgramStillThrows) {
    const Json answers =
        profile({kPython, "-c", "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).useNew())",
                 TIDEMARK_PLAIN_PLUGIN});
    EXPECT_GE(leaksOfSize(answers, 1024), 3);
}

TEST_F(Running, APluginOfACProgramKeepsItsOwnNew) {
    std::ofstream(folder / "own.cpp") << R"(
        static char arena[64];
        void* operator new(unsigned long) { return arena; }
        extern "C" int usesOwnNew() { return new char == arena; })";
    ASSERT_EQ(run({"c++", "-shared", "-fPIC", folder / "own.cpp", "-o", folder / "own.so"}).status,
              0);
    profile({kPython, "-c", "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).usesOwnNew())",
             folder / "own.so"});
    EXPECT_EQ(outcome.out, "1\n");
}

TEST_F(Running, SanitizedProgramsRunUnrecorded) {
    std::ofstream(folder / "main.c") << "int main(void) { return 5; }\n";
    for (const std::string sanitizer : {"address", "thread"}) {
        run({"cc", "-fsanitize=" + sanitizer, folder / "main.c", "-o", folder / "sanitized"});
        outcome = run(profiled({folder / "sanitized"}), variables());
        EXPECT_EQ(outcome.status, 5) << outcome.err;
        EXPECT_THAT(outcome.err, HasSubstr("it has a sanitizer"));
    }
}

TEST_F(Running, TooFewDescriptorsHoldNothingUp) {
    const std::string script =
        R"(ulimit -n 24; "$0" run -o "$1" -- sh -c 'seq 2 | cat | cat | cat | tac')";
    EXPECT_EQ(run({"bash", "-c", script, TIDEMARK_COMMAND, file}, variables()).out, "2\n1\n");
}

TEST_F(Running, OnlyTheTouchedPagesOfMappingsCount) {
    const Json mapped = profile({TIDEMARK_PLAIN, "mappings"});
    EXPECT_EQ(mapped["pools"][0]["name"], "mmap");
    EXPECT_EQ(mapped["total"]["live_bytes"], 31 * 4096);
    EXPECT_EQ(mapped["total"]["peak_bytes"], 31 * 4096);
}

TEST_F(Running, AgreesWithValgrindOnSqlite) {
    const Words sqlite{
        "sqlite3", ":memory:",
        "CREATE TABLE t AS SELECT value, hex(value) AS h FROM generate_series(1, 5000);"
        "SELECT length(group_concat(h)) FROM t"};
    Words checked{"valgrind", "--tool=memcheck"};
    checked.insert(checked.end(), sqlite.begin(), sqlite.end());
    const std::string summary = std::regex_replace(run(checked).err, std::regex(","), "");
    std::smatch found;
    ASSERT_TRUE(
        std::regex_search(summary, found, std::regex(R"((\d+) allocs \d+ frees (\d+) bytes)")));
    const Json total = profile(sqlite)["total"];
    EXPECT_EQ(total["allocations"], std::stoull(found[1]));
    // SQLite asks how large its blocks really are, which differs under valgrind.
    EXPECT_NEAR(total["allocated_bytes"], std::stod(found[2]), std::stod(found[2]) / 100);
}

TEST_F(Running, AKilledProgramIsWholeUpToItsLastAllocation) {
    const std::string copy = folder / "program";
    std::filesystem::copy_file(TIDEMARK_PLAIN, copy);
    EXPECT_EQ(run(profiled({copy, "killsItself"}), variables()).status, 128 + SIGKILL);
    std::filesystem::remove(copy);
    const Json answers = report(file);
    const Json& leak = answers["leaks"][0];
    EXPECT_EQ(leak["count"], 1000);
    EXPECT_TRUE(passesThrough(leak["stack"], "just before the kill"));
    EXPECT_THAT(answers["caveats"].dump(), HasSubstr("program was ended by a signal: Killed"));
}

TEST_F(Running, AStrippedProgramGetsItsNamesAfterwards) {
    std::filesystem::create_directories(folder / "debug/deeper");
    run({"objcopy", "--only-keep-debug", TIDEMARK_PLAIN, folder / "debug/deeper/any name"});
    run({"strip", TIDEMARK_PLAIN, "-o", folder / "stripped"});
    EXPECT_EQ(profile({folder / "stripped", "family"})["leaks"][0]["stack"][0]["line"], 0);
    EXPECT_THAT(outcome.err, HasSubstr("is stripped"));
    std::filesystem::remove(folder / "stripped");

    outcome = run({TIDEMARK_COMMAND, "symbolize", file, "--debug-dir", folder / "debug"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    EXPECT_TRUE(passesThrough(report(file)["leaks"][0]["stack"], "malloc(256)"));
}

TEST_F(Running, AChildsInheritedBlocksAreNeitherLeaksNorAnomalies) {
    EXPECT_EQ(profile({TIDEMARK_PLAIN, "forks"})["total"]["live_bytes"], 100);
    const Json child = othersByName().at("tidemark-plain");
    EXPECT_EQ(child["total"]["live_bytes"], 7);
    EXPECT_EQ(child["events"]["inherited_frees"], 1);
    EXPECT_EQ(child["anomaly_groups"].size(), 0U);
}

TEST_F(Running, FollowsAShellThroughPipesAndExec) {
    const Json last = profile({"bash", "-c", R"(seq 3 | tac; exec "$0" family)", TIDEMARK_PLAIN});
    EXPECT_EQ(outcome.out, "3\n2\n1\n");
    EXPECT_EQ(last["total"]["live_bytes"], 511);
    EXPECT_THAT(othersByName(),
                ::testing::ElementsAre(::testing::Key("seq"), ::testing::Key("tac")));
}

TEST_F(Running, MacrosLandInTheSameCapture) {
    const Json both = profile(scenario("everyMacro"));
    EXPECT_EQ(bytesByLabel(both["leaks"])["sky 1"], 800U);
    EXPECT_THAT(both["pools"].dump(), HasSubstr(R"("name":"malloc")"));
    EXPECT_TRUE(othersByName().empty());
}

TEST_F(Running, ALimitOnFileSizeLimitsOnlyTheCapture) {
    const std::string script = R"(ulimit -f 1000; exec "$0" run -o "$1" -- "$2" forks)";
    outcome = run({"bash", "-c", script, TIDEMARK_COMMAND, file, TIDEMARK_PLAIN}, variables());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(reportOn(file)["total"]["live_bytes"], 100);
    EXPECT_EQ(othersByName().at("tidemark-plain")["total"]["live_bytes"], 7);
}

TEST_F(Running, ChildrenGetTheirSymbolsAtOnce) {
    const std::string copy = folder / "child";
    std::filesystem::copy_file(TIDEMARK_PLAIN, copy);
    profile({"sh", "-c", R"("$0" family; true)", copy});
    std::filesystem::remove(copy);
    EXPECT_TRUE(passesThrough(othersByName().at("child")["leaks"][0]["stack"], "malloc(256)"));
}

TEST_F(Running, SampledFiguresAreCalledEstimates) {
    const std::string script =
        "kept = [bytes(1000) for _ in range(100000)]; import os; os._exit(0)";
    const double exact = profile({kPython, "-c", script})["total"]["peak_bytes"];
    EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr("~")));
    const Json sampled = profile({kPython, "-c", script}, {{"TIDEMARK_SAMPLE", "16K"}});
    EXPECT_NEAR(sampled["total"]["peak_bytes"], exact, exact / 5);
    EXPECT_THAT(outcome.err, HasSubstr("peak ~"));
    EXPECT_THAT(outcome.err, HasSubstr("estimates, from one sample in about 16.0 KiB"));
    for (const char* const size : {"1M", "1MiB", "1024k", "1048576"})
        EXPECT_THAT(
            run({TIDEMARK_COMMAND, "run", "-o", file, "--sample", size, "true"}, variables()).err,
            HasSubstr("in about 1.00 MiB"));
}

TEST_F(Running, TheSummaryNamesLeaksSuppressionsAndFailures) {
    const std::string script = R"(
import ctypes
def keep(): ctypes.CDLL(None).malloc(ctypes.c_size_t(5 << 20))
keep()
ctypes.CDLL(None).malloc(ctypes.c_size_t(1 << 50)))";
    // A scan would depend on the stale pointers in the interpreter's arenas.
    Words command{TIDEMARK_COMMAND, "run", "--no-scan", "-o", file, kPython, "-c", script};
    outcome = run(command, variables());
    EXPECT_THAT(outcome.err, HasSubstr("most by keep"));
    EXPECT_THAT(outcome.err, HasSubstr("ran out of memory: 1 failed allocation"));
    std::ofstream(folder / "rules") << "leak:^keep$\n";
    command.insert(command.begin() + 2, {"--suppressions", folder / "rules"});
    outcome = run(command, variables());
    EXPECT_THAT(outcome.err, HasSubstr("suppressions hid 5.00 MiB"));
}

TEST_F(Running, AnotherToolKeepsItsInjectionPath) {
    profile({"sh", "-c", "echo $CUDA_INJECTION64_PATH"}, {{"CUDA_INJECTION64_PATH", "theirs.so"}});
    EXPECT_EQ(outcome.out, "theirs.so\n");
}

TEST_F(Running, TheProgramGoesOnIfTheCollectorDies) {
    const std::string done = folder / "done";
    run(profiled({"bash", "-c",
                  R"(kill -KILL $PPID; for i in {1..60000}; do x="$i"; done; echo ok >"$0")",
                  done}),
        variables());
    eventually("the program to finish", [&] { return readFile(done) == "ok\n"; });
    EXPECT_EQ(reportOn(file)["complete"], false);
}

TEST_F(Running, WhatCannotBeProfiledIsRefusedBeforeItRuns) {
    std::ofstream(folder / "main.c") << "int main(void) { return 0; }\n";
    const std::vector<std::pair<Words, std::string>> cases = {
        {profiled({"no-such-program"}), "it is not in PATH"},
        {profiled({folder / "main.c"}), "not an executable file"},
        {{TIDEMARK_COMMAND, "run", "-o", folder / "main.c", "--", "echo"}, "is no capture"},
        {{TIDEMARK_COMMAND, "run", "-o", "/dev/null", "--", "echo"}, "not a regular file"},
        {{TIDEMARK_COMMAND, "run", "-o", folder / "no/such.tide", "--", "echo"}, "cannot write"},
        {{TIDEMARK_COMMAND, "run", "--sample", "lots", "--", "echo"}, "--sample"},
        {{TIDEMARK_COMMAND, "run", "--sample", "0", "--", "echo"}, "--sample"},
        {{TIDEMARK_COMMAND, "run", "--sample=-1K", "--", "echo"}, "--sample"},
        {{"env", "TIDEMARK_SAMPLE=1X", TIDEMARK_COMMAND, "run", "--", "echo"}, "--sample"},
        {{TIDEMARK_COMMAND, "run", "--suppressions", folder / "none", "--", "echo"}, "none"},
    };
    for (const auto& [command, cause] : cases) {
        outcome = run(command, variables());
        EXPECT_EQ(outcome.status, 2);
        EXPECT_EQ(outcome.out, "");
        EXPECT_THAT(outcome.err, HasSubstr(cause));
    }
    EXPECT_FALSE(std::filesystem::exists(file));
}

}  // namespace
}  // namespace tidemark::testing
