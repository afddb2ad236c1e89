// `tidemark run` as a job of a shell or of a launcher: signals, stops and ranks.
#include <csignal>
#include <fstream>
#include <regex>
#include <set>

#include "running.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

class RunningAJob : public Running {
protected:
    // As a shell starts a job: in a process group of its own.
    Words asJob(const std::string& script) const {
        Words words{kPython, "-c",
                    "import os, sys; os.setpgid(0, 0); os.execv(sys.argv[1], sys.argv[1:])"};
        for (const std::string& word : profiled({kPython, "-uc", "import os, signal\n" + script}))
            words.push_back(word);
        return words;
    }

    static bool isStopped(pid_t pid) {
        return readFile("/proc/" + std::to_string(pid) + "/stat").find(") T ") != std::string::npos;
    }

    std::multiset<std::string> captureNames() const {
        std::multiset<std::string> names;
        for (const auto& entry : std::filesystem::directory_iterator(folder / ""))
            if (entry.path().extension() == ".tide")
                names.insert(std::regex_replace(entry.path().filename().string(),
                                                std::regex(R"(\.\d+\.)"), ".PID."));
        return names;
    }
};

TEST_F(RunningAJob, InputStatusSignalsAndDescriptorsPassThrough) {
    const Words looks{"bash", "-c",
                      "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd/; exit 7"};
    outcome = run(profiled(looks), variables());
    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, run(looks).out);

    ChildProcess waiting(
        profiled(
            {"bash", "-c", "trap 'exit 9' TERM; read; echo got; while :; do read -t 0.05; done"}),
        variables());
    waiting.sendLine();
    waiting.awaitOutput("got");
    waiting.signal(SIGTERM);
    EXPECT_EQ(waiting.wait().status, 9);
}

TEST_F(RunningAJob, IgnoredSignalsStayIgnored) {
    const std::string look = "grep -E ^Sig(Blk|Ign) /proc/self/status";
    const auto ignoring = [&](const std::string& before) {
        return run({"bash", "-fc", "trap '' CHLD XFSZ HUP; exec " + before + " $2",
                    TIDEMARK_COMMAND, file, look},
                   variables());
    };
    outcome = ignoring(R"("$0" run -o "$1" --)");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("1010001\n"));
    EXPECT_EQ(outcome.out, ignoring("").out);
}

// Python has no si_value, but si_status lies in the same place.
TEST_F(RunningAJob, AQueuedSignalKeepsItsValue) {
    ChildProcess job(asJob(R"(
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
print("ready")
print(signal.sigwaitinfo({signal.SIGUSR1}).si_status))"),
                     variables());
    job.awaitOutput("ready");
    sigqueue(job.pid(), SIGUSR1, {.sival_int = 42});
    EXPECT_EQ(job.wait().out, "ready\n42\n");
}

// Real-time signals are queued, so each that arrives is counted.
TEST_F(RunningAJob, ASignalArrivesOnceHoweverItIsSent) {
    for (const std::string prelude : {"", "os.setpgid(0, 0)"}) {
        ChildProcess job(asJob(prelude + R"(
wanted = {signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready")
while signal.sigwait(wanted) == signal.SIGRTMIN: print("got"))"),
                         variables());
        job.awaitOutput("ready");
        kill(-job.pid(), SIGRTMIN);
        job.signal(SIGRTMIN);
        kill(-job.pid(), SIGRTMIN);
        job.signal(SIGRTMAX);
        EXPECT_EQ(job.wait().out, "ready\ngot\ngot\ngot\n") << prelude;
    }
}

TEST_F(RunningAJob, StopsAndGoesOnWithTheProgram) {
    ChildProcess job(asJob(R"(
print(f"pid={os.getpid()} ")
for turn, stop in enumerate([signal.SIGSTOP, signal.SIGTSTP, signal.SIGSTOP, signal.SIGSTOP]):
    print("stop", turn)
    os.kill(os.getpid(), stop)
    print("woke", turn)
    input())"),
                     variables());
    const auto program = static_cast<pid_t>(figureIn(job.awaitOutput("stop 0"), "pid"));
    int turn = 0;
    for (const pid_t resumed : {job.pid(), -job.pid(), program}) {
        eventually("tidemark to stop", [&] { return isStopped(job.pid()); });
        kill(resumed, SIGCONT);
        job.awaitOutput("woke " + std::to_string(turn++));
        eventually("tidemark to go on", [&] { return !isStopped(job.pid()); });
        job.sendLine();
    }
    eventually("tidemark to stop", [&] { return isStopped(job.pid()); });
    kill(program, SIGKILL);
    EXPECT_EQ(job.wait().status, 128 + SIGKILL);
    EXPECT_EQ(reportOn(file)["complete"], true);
}

TEST_F(RunningAJob, AProgramThatHandlesCtrlZIsNotLeftWithoutItsCollector) {
    ChildProcess job(asJob(R"(
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})
print("ready")
signal.sigwait({signal.SIGTSTP}))"),
                     variables());
    job.awaitOutput("ready");
    kill(-job.pid(), SIGTSTP);
    EXPECT_EQ(job.wait().status, 0);
}

TEST_F(RunningAJob, OnlyTheRankItselfHasItsName) {
    std::ofstream(folder / "rank.py") << R"py(
import os, subprocess, sys
kept = bytes(9 << 20)
if os.fork() == 0: os._exit(0)
os.wait()
subprocess.run([sys.executable, "-c", "bytes(20 << 20)"]))py";
    const std::string wrapper = R"(RANK=$r sh -c 'seq 1; "$0" "$1"; true' "$0" "$1")";
    profile(
        {"sh", "-c", "for r in 0 1; do " + wrapper + "; done; true", kPython, folder / "rank.py"});
    EXPECT_THAT(outcome.err, HasSubstr("tidemark report " + folder / "capture.rank0.tide" + " " +
                                       folder / "capture.rank1.tide\n"));
    for (const int rank : {0, 1}) {
        const Json ranked = reportOn(folder / ("capture.rank" + std::to_string(rank) + ".tide"));
        EXPECT_EQ(ranked["process"]["rank"], rank);
        EXPECT_EQ(ranked["name"], "python3 rank.py");
        EXPECT_EQ(ranked["processes"].size(), 4U);  // with seq, which ran as that rank too
    }
    EXPECT_THAT(captureNames(),
                ::testing::ElementsAre("capture.rank0.tide", "capture.rank1.tide", "capture.tide"));
    // The launcher's file leads to those of the ranks.
    EXPECT_EQ(reportOn(file)["job"]["process_count"], 1 + 2 * (2 + 3));
    std::filesystem::remove(folder / "capture.rank1.tide");
    outcome = run({TIDEMARK_COMMAND, "check", file, "--max-peak", "1G"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("The capture of rank 1, capture.rank1.tide, is left out"));
}

TEST_F(RunningAJob, EachRankMayHaveATidemarkOfItsOwn) {
    const Words command =
        profiled({"sh", "-c", R"sh(exec "$0" -uc "print('up'); input()")sh", kPython});
    ChildProcess first(command, variables({{"OMPI_COMM_WORLD_RANK", "0"}}));
    ChildProcess second(command, variables({{"PMI_RANK", "1"}}));
    first.awaitOutput("up");
    second.awaitOutput("up");
    std::set<int> listed;
    for (const Json& app : Json::parse(run({TIDEMARK_COMMAND, "list", "--json"}, variables()).out))
        listed.insert(app["rank"].get<int>());
    EXPECT_THAT(listed, ::testing::ElementsAre(0, 1));
    EXPECT_THAT(run({TIDEMARK_COMMAND, "list"}, variables()).out, HasSubstr("RANK"));
    first.sendLine();
    second.sendLine();
    EXPECT_THAT(first.wait().err, HasSubstr("capture.rank[0-9]*.tide\n"));
    second.wait();
    EXPECT_THAT(captureNames(), ::testing::ElementsAre("capture.rank0.tide", "capture.rank1.tide"));

    // A script shares the file of the rank that it runs.
    outcome = run(profiled({"sh", "-c", R"sh("$0" -c pass; true)sh", kPython}),
                  variables({{"PMI_RANK", "2"}}));
    EXPECT_EQ(captureNames().size(), 3U);
    EXPECT_EQ(reportOn(folder / "capture.rank2.tide")["process"]["rank"], 2);

    // A job of one keeps the name that was asked for.
    profile({TIDEMARK_PLAIN, "family"}, {{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "1"}});
}

}  // namespace
}  // namespace tidemark::testing
