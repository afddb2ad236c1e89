// A daemon is recorded to its end, after `tidemark run` has returned.
#include <sys/stat.h>
#include <csignal>
#include <fstream>

#include "running.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

class RunningADaemon : public Running {
protected:
    void SetUp() override { ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0); }
    // So that a failed test leaves no daemon behind.
    void TearDown() override { std::fstream(pipe) << 'x'; }

    // The shell's pipes are at their end only once nobody has them open.
    void start(Variables chosen = {}) {
        outcome = run(
            {"bash", "-c", R"(set -o pipefail; "$0" run -o "$1" -- "$2" serves "$3" 2>&1 | cat)",
             TIDEMARK_COMMAND, file, TIDEMARK_KIN, pipe},
            variables(std::move(chosen)));
        EXPECT_EQ(outcome.status, 0);
    }

    Json listed() const {
        return Json::parse(run({TIDEMARK_COMMAND, "list", "--json"}, variables()).out);
    }
    void letDaemonEnd() const { std::ofstream(pipe) << 'x'; }

    const std::string pipe = folder / "pipe";
};

TEST_F(RunningADaemon, RecordingGoesOnInTheBackgroundUntilItsEnd) {
    start({{"TIDEMARK_LISTEN", "off"}});
    EXPECT_THAT(outcome.out,
                HasSubstr("recording goes on in the background, within 1.00 GiB on disk"));
    ASSERT_EQ(listed().size(), 1U);
    EXPECT_EQ(listed()[0]["background_file"], file);
    EXPECT_THAT(outcome.out, HasSubstr("tidemark stop " + listed()[0]["pid"].dump()));
    EXPECT_EQ(reportOn(file)["job"]["recording"], true);
    outcome = run({TIDEMARK_COMMAND, "check", file, "--max-peak", "1G"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("it is still being recorded"));

    letDaemonEnd();
    eventually("the recording to end", [&] { return listed().empty(); });
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["job"]["complete"], true);
    EXPECT_EQ(answers["job"]["leaked_bytes"], 32'000);
    EXPECT_EQ(answers["processes"][1]["exit_status"], 4);
}

TEST_F(RunningADaemon, StopEndsTheRecordingAndLeavesItRunning) {
    start();
    const Json daemon = listed()[0];
    const Outcome live =
        run({TIDEMARK_COMMAND, "report", daemon["address"], "--json"}, variables());
    EXPECT_EQ(Json::parse(live.out)["total"]["live_bytes"], 2000) << live.err;

    outcome = run({TIDEMARK_COMMAND, "stop", daemon["pid"].dump()}, variables());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(file));
    EXPECT_EQ(kill(daemon["pid"], 0), 0);
    EXPECT_EQ(listed().size(), 0U);
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["job"]["recording"], false);
    EXPECT_EQ(answers["processes"][1]["state"], "left_running");
    EXPECT_EQ(answers["processes"][1]["total"]["live_bytes"], 2000);
    EXPECT_EQ(answers["processes"][1]["lost_bytes"], 2000);
    EXPECT_EQ(answers["job"]["complete"], true);

    outcome = run({TIDEMARK_COMMAND, "stop", daemon["pid"].dump()}, variables());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("is not being recorded in the background"));
}

TEST_F(RunningADaemon, TheCheckWaitsForAChildThatHasNotAllocatedYet) {
    run(profiled({TIDEMARK_KIN, "leavesIdleChild", pipe}), variables());
    EXPECT_THAT(run({TIDEMARK_COMMAND, "check", file}).out,
                HasSubstr("FAILED (incomplete capture: it is still being recorded"));
    letDaemonEnd();
    eventually("the recording to end", [&] { return listed().empty(); });
    EXPECT_EQ(run({TIDEMARK_COMMAND, "check", file}).status, 0);
}

TEST_F(RunningADaemon, ALaterProcessMayGetThePidOfTheFirst) {
    Words command{"unshare", "-rpf", "--mount-proc", "--kill-child", "sh", "-c"};
    command.emplace_back("echo 9 >/proc/sys/kernel/ns_last_pid");
    if (run(command).status != 0) GTEST_SKIP() << "pids cannot be chosen here";
    command.back() = R"("$0" run --wait -o "$1" -- "$2" reusesItsPid; true)";
    command.insert(command.end(), {TIDEMARK_COMMAND, file, TIDEMARK_KIN});
    run(command, variables());
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["job"]["complete"], true);
    EXPECT_EQ(answers["job"]["leaked_bytes"], 123);
    EXPECT_EQ(answers["leaked_bytes"], 100);
}

TEST_F(RunningADaemon, WaitReturnsOnlyAfterTheLastProcess) {
    ChildProcess job({"sh", "-c", R"(exec "$0" run --wait -o "$1" -- "$2" serves "$3" 2>&1)",
                      TIDEMARK_COMMAND, file, TIDEMARK_KIN, pipe},
                     variables());
    job.awaitOutput("waiting for its other processes");
    letDaemonEnd();
    outcome = job.wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("31.2 KiB lost in 2 blocks"));
    EXPECT_EQ(reportOn(file)["job"]["complete"], true);
}

}  // namespace
}  // namespace tidemark::testing
