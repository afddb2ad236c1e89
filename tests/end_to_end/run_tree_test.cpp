// A run of several processes is one file, with one answer.
#include <csignal>
#include <fstream>

#include "running.hpp"
#include "server/host/run/process_name.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

using ::testing::Not;

class RunningATree : public Running {
protected:
    static constexpr double kMib = 1 << 20;

    Json record(const Words& command, const Words& options = {}) {
        Words words = profiled(command);
        words.insert(words.begin() + 2, options.begin(), options.end());
        outcome = run(words, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return reportOn(file);
    }

    Outcome ask(const std::string& command, const Words& options = {}) const {
        Words words{TIDEMARK_COMMAND, command, file};
        words.insert(words.end(), options.begin(), options.end());
        return run(words, variables());
    }

    std::size_t countCaptures() const {
        return std::ranges::count(std::filesystem::directory_iterator(folder / ""), ".tide",
                                  [](const auto& entry) { return entry.path().extension(); });
    }
};

TEST_F(RunningATree, ALeakInAGrandchildFailsTheGateAndIsNamed) {
    const Json answers = record({"sh", "-c", R"("$0" leaks; true)", TIDEMARK_KIN});
    EXPECT_EQ(countCaptures(), 1U);
    EXPECT_EQ(answers["process"]["name"], "sh");
    EXPECT_EQ(answers["job"]["process_count"], 5);
    EXPECT_EQ(answers["job"]["complete"], true);
    EXPECT_EQ(answers["job"]["leaked_bytes"], 3000);
    ASSERT_EQ(answers["job"]["leaks"].size(), 1U);
    EXPECT_EQ(answers["job"]["leaks"][0]["pids"].size(), 3U);
    EXPECT_EQ(answers["processes"][4]["parent_pid"], answers["processes"][1]["process"]["pid"]);

    const Outcome checked = ask("check");
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.out, HasSubstr("FAILED (leaks) in 3 of 5 processes: tidemark-kin (pid "));
    EXPECT_THAT(checked.out, HasSubstr("kin.c:"));
    EXPECT_EQ(Json::parse(ask("check", {"--json"}).out)["passed"], false);
    EXPECT_THAT(ask("report").out, HasSubstr("Leaks of the job: 2.93 KiB in 3 processes"));

    // The limit holds for the sum, though each process is within it.
    EXPECT_EQ(ask("check", {"--max-leaked", "2999"}).status, 1);
    EXPECT_EQ(ask("check", {"--max-leaked", "3000"}).status, 0);
    std::ofstream(folder / "rules") << "leak:lose\n";
    EXPECT_EQ(ask("check", {"--suppressions", folder / "rules"}).status, 0);
}

TEST_F(RunningATree, AProcessIsPickedByItsPidOrItsName) {
    const Json answers = record({"sh", "-c", R"("$0" leaks; true)", TIDEMARK_KIN});
    const std::string pid = answers["processes"][3]["process"]["pid"].dump();
    EXPECT_EQ(Json::parse(ask("report", {"--json", "--process", pid}).out)["leaked_bytes"], 1000);
    EXPECT_EQ(ask("check", {"--process", "sh"}).status, 0);
    EXPECT_THAT(ask("check", {"--process", "kin"}).out, HasSubstr("in 3 of 4 processes"));
    const Outcome refused = ask("report", {"--process", "nginx"});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr(R"(no process "nginx"; it has )"));

    const Json byProcess = Json::parse(
        ask("report", {"--json", "--metric", "leaked", "--group-by", "process"}).out)["selection"];
    EXPECT_EQ(byProcess["bytes"], 3000);
    EXPECT_EQ(byProcess["groups"].size(), 3U);
    EXPECT_THAT(ask("report", {"--metric", "leaked"}).out, HasSubstr("tidemark-kin (3 processes)"));
}

TEST_F(RunningATree, EachDescendantHasItsStatusOrSignal) {
    const Json answers = record({TIDEMARK_KIN, "endings"}, {"--wait"});
    std::multiset<int> endings;
    for (const Json& process : answers["processes"])
        endings.insert(process["signal"].is_null() ? process["exit_status"].get<int>()
                                                   : -process["signal"].get<int>());
    // The orphan ends with 7 if it has seen the parent 1.
    EXPECT_THAT(endings, ::testing::ElementsAre(-SIGSEGV, -SIGSEGV, 0, 0, 3, 5, 7));

    ASSERT_EQ(answers["job"]["warnings"].size(), 1U);
    EXPECT_EQ(answers["job"]["warnings"][0]["processes"], 2);
    EXPECT_THAT(outcome.err,
                HasSubstr("in 2 processes: the child tidemark-kin was ended by a signal"));
    EXPECT_THAT(ask("report").out, HasSubstr("SIGSEGV (2)"));
    EXPECT_THAT(ask("check").out, HasSubstr("the program crashed or was killed"));
    EXPECT_EQ(ask("check", {"--allow-incomplete", "--max-peak", "1M"}).status, 0);
}

TEST_F(RunningATree, SharedPagesCountOnceAndCopiesForEachChild) {
    const Json job = record({TIDEMARK_KIN, "sharing"})["job"];
    EXPECT_NEAR(job["peak_bytes"], (40 + 30 + 3 * 5) * kMib, kMib / 8);
    const double kernels = figureIn(outcome.out, "pss");
    EXPECT_GT(kernels, (40 + 30 + 3 * (10 + 5)) * kMib);
    EXPECT_NEAR(job["resident_peak_bytes"], kernels, 0.05 * kernels);
    EXPECT_EQ(ask("check", {"--max-resident", "130M", "--max-peak", "86M"}).status, 0);
    EXPECT_EQ(ask("check", {"--max-resident", "100M"}).status, 1);
    EXPECT_EQ(ask("check", {"--max-peak", "84M"}).status, 1);
}

TEST_F(RunningATree, ThePeakIsWhatTheProcessesHeldAtOneTime) {
    const Json job = record({TIDEMARK_KIN, "turns"})["job"];
    EXPECT_EQ(job["peak_bytes"], 10 * kMib);
    EXPECT_EQ(job["peak_upper_bound_bytes"], 10 * kMib);
    EXPECT_EQ(job["sum_of_peaks_bytes"], 16 * kMib);
    EXPECT_THAT(ask("report", {"--group-by", "process"}).out,
                HasSubstr("10.0 MiB in 2 blocks of 2 processes, live at the job's peak"));
}

TEST_F(RunningATree, ManyChildrenNeedFewDescriptorsAndShareARow) {
    outcome = run({"prlimit", "--nofile=64", TIDEMARK_COMMAND, "run", "-o", file, "--", "sh", "-c",
                   "for i in $(seq 300); do /bin/true; done"},
                  variables());
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["job"]["complete"], true) << outcome.err;
    EXPECT_EQ(std::ranges::count(answers["processes"], "true",
                                 [](const Json& process) { return process["name"]; }),
              300);
    EXPECT_THAT(ask("report").out, ::testing::ContainsRegex("\n +true +300 "));
}

TEST_F(RunningATree, KeepDropsOldDetailAndTheLeastOfTheEndedProcesses) {
    const Json answers = record({TIDEMARK_KIN, "busy"}, {"--keep", "1M"});
    EXPECT_THAT(outcome.err, HasSubstr("with only the newest detail"));
    // All its events take over 4 MiB. The file is cut only once both workers have had their turn.
    EXPECT_LE(std::filesystem::file_size(file), 2U << 20);
    EXPECT_EQ(answers["job"]["leaked_bytes"], 7000 + 7001 + 5000);
    for (const Json& process : answers["processes"])
        if (process.value("leaked_bytes", 0) >= 7000) {
            EXPECT_EQ(process["total"]["allocations"], 700'002);
        }
    const std::string warnings = answers["job"]["warnings"].dump();
    const std::size_t count = warnings.find("within its size, ") + std::strlen("within its size, ");
    const int dropped = warnings.find("within its size") != std::string::npos
                            ? std::stoi(warnings.substr(count))
                            : 0;
    EXPECT_EQ(answers["job"]["process_count"].get<int>() + dropped, 1 + 2 + 250);
}

TEST_F(RunningATree, TheFileOpensAfterTheCollectorIsKilled) {
    ChildProcess job(profiled({kPython, "-uc", R"(
import os, sys
if os.fork() == 0:
    kept = bytes(7 << 20)
    print(f"child={os.getpid()} ")
    sys.stdin.read()
    os._exit(0)
print(f"collector={os.getppid()} ")
os.wait())"}),
                     variables());
    job.awaitOutput("child=");
    const auto collector = static_cast<pid_t>(figureIn(job.awaitOutput("collector="), "collector"));
    eventually("the child's block to be saved", [&] {
        const std::vector<Json> children = others();
        return children.size() == 1 && children[0]["total"]["live_bytes"] > 7 << 20;
    });
    kill(collector, SIGKILL);
    job.endInput();
    job.wait();
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["job"]["complete"], false);
    EXPECT_EQ(answers["job"]["recording"], false);
    EXPECT_GT(answers["job"]["peak_bytes"], answers["total"]["live_bytes"].get<int>() + (7 << 20));
    EXPECT_EQ(ask("check", {"--max-peak", "1G"}).status, 1);
}

TEST_F(RunningATree, DamageCostsLittleAndNeverPassesTheGate) {
    record({TIDEMARK_KIN, "leaks"});
    const std::string whole = readFile(file);
    std::size_t chunks = 0;
    for (std::size_t at = whole.find("TIDE", 4); at != std::string::npos;
         at = whole.find("TIDE", at + 4)) {
        // In turn the marker, the stream's number, and the size.
        std::string damaged = whole;
        damaged[at + std::array{0, 5, 16}[chunks++ % 3]] ^= 1;
        std::ofstream(file, std::ios::binary) << damaged;
        EXPECT_EQ(ask("check", {"--max-leaked", "2999"}).status, 1) << at;
        EXPECT_GE(reportOn(file)["job"]["leaked_bytes"], 2000) << at;
    }
    EXPECT_GT(chunks, 20U);
}

TEST_F(RunningATree, FilesOfChildrenThatLieSideBySideAreAJob) {
    std::ofstream(folder / "app.c") << R"(
#include <sys/wait.h>
#include <tidemark/tidemark.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    static char block[2];
    TIDEMARK_ALLOC(block, 1);
    if (fork() == 0) {
        TIDEMARK_ALLOC(block + 1, 500);
        exit(0);
    }
    wait(0);
    TIDEMARK_FREE(block);
})";
    const std::string headers = TIDEMARK_SOURCE_DIR "/client/include";
    const std::string libraries = TIDEMARK_BINARY_DIR "/lib";
    ASSERT_EQ(run({"cc", folder / "app.c", "-o", folder / "app", "-DTIDEMARK_ENABLE",
                   "-I" + headers, "-L" + libraries, "-Wl,-rpath," + libraries, "-ltidemark"})
                  .err,
              "");
    run({folder / "app"}, variables({{"TIDEMARK_OUTPUT", file}}));
    ASSERT_EQ(countCaptures(), 2U);
    // This one is named like a child's, but is not one.
    std::filesystem::copy(file, folder / "capture.2.tide");
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["job"]["process_count"], 2);
    EXPECT_EQ(answers["job"]["leaked_bytes"], 500);
    EXPECT_EQ(ask("check").status, 1);
}

TEST(ProcessNames, TellTheProcessesOfAJobApart) {
    const auto name = [](const Words& arguments, const std::string& thread) {
        return server::nameForPeople(arguments, thread, "/usr/bin/" + thread);
    };
    EXPECT_EQ(name({"/usr/lib/gcc/cc1plus", "-quiet", "a.cpp"}, "cc1plus"), "cc1plus");
    EXPECT_EQ(
        name({"nginx: master process /usr/sbin/nginx -c /a/nginx.conf -g daemon off;"}, "nginx"),
        "nginx: master process");
    EXPECT_EQ(name({"postgres: ann shop 127.0.0.1(4711) idle"}, "postgres"), "postgres: ann shop");
    EXPECT_EQ(name({"/usr/bin/redis-server 127.0.0.1:6379"}, "redis-server"), "redis-server");
    EXPECT_EQ(name({"/opt/My Apps/editor"}, "editor"), "editor");
    EXPECT_EQ(name({"python3", "-u", "-X", "dev", "src/train.py", "--lr", "3"}, "python3"),
              "python3 train.py");
    EXPECT_EQ(name({"python3", "-m", "pytest"}, "python3"), "python3 -m pytest");
    EXPECT_EQ(name({"python3", "-uc", "key = 'secret'"}, "python3"), "python3");
    EXPECT_EQ(name({"/bin/sh", "-e", "./build.sh"}, "build.sh"), "sh build.sh");
    EXPECT_EQ(
        server::nameForPeople({"python3", "train.py"}, "pt_data_worker", "/usr/bin/python3.12"),
        "python3 train.py (pt_data_worker)");
}

TEST_F(Running, AChildThatIsKilledBeforeItAllocatesFailsTheCheck) {
    run(profiled({TIDEMARK_KIN, "crashesEarly"}), variables());
    outcome = run({TIDEMARK_COMMAND, "check", file});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("ended with SIGKILL"));
}

TEST_F(Running, AMissedProcessFailsTheCheckOfItsNameOnly) {
    run(profiled({"sh", "-c", "seq 1; basename a; env -i seq 1; true"}), variables());
    const auto statusFor = [&](const char* name) {
        return run({TIDEMARK_COMMAND, "check", file, "--max-peak", "1G", "--process", name}).status;
    };
    EXPECT_EQ(statusFor("seq"), 1);
    EXPECT_EQ(statusFor("basename"), 0);
}

}  // namespace
}  // namespace tidemark::testing
