// Whatever the app does, and whatever happens to the capture, the app behaves as it would alone.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <csignal>

#include "support/eventually.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using Harmless = Recorded;

TEST_F(Harmless, AForkedChildGetsACaptureOfItsOwn) {
    const Replay parent = record("forks", 500'000);
    EXPECT_EQ(told("child_status"), 0U);
    EXPECT_EQ(parent.liveBytesByLabel(), (BytesByLabel{{"parent", 120}}));
    const Replay child(readFile(folder / ("capture." + std::to_string(told("child")) + ".tide")));
    EXPECT_TRUE(child.ended);
    EXPECT_EQ(child.process.forkedFrom, parent.process.pid);
    EXPECT_EQ(child.liveBytesByLabel(), (BytesByLabel{{"child", 7}}));
    EXPECT_EQ(child.allocations, 500'001U);
    EXPECT_EQ(child.timeline.info.inheritedFrees, 1U);
    EXPECT_EQ(child.anomalyCount(), 0U);
}

TEST_F(Harmless, TheAppMayCloseAndReuseEveryDescriptor) {
    EXPECT_EQ(record("reusesEveryDescriptor").allocations, 200'001U);
    EXPECT_EQ(told("first_descriptor"), 3U);
    EXPECT_EQ(told("own_file_bytes"), 0U);
}

TEST_F(Harmless, FreesInDestructorsOfThreadsAndStaticsAreSeen) {
    const Replay replay = record("freesAtTheVeryEnd");
    EXPECT_EQ(replay.frees, 5U);
    EXPECT_EQ(replay.live.size(), 0U);
    EXPECT_EQ(replay.threads.size(), 2U);
}

TEST_F(Harmless, ExitWhileOtherThreadsRecord) {
    EXPECT_EQ(run(scenario("exitsWhileThreadsRecord"), variables()).status, 3);
    const Replay replay(readFile(file));
    EXPECT_TRUE(replay.ended);
    EXPECT_EQ(replay.anomalyCount() + replay.lostEvents, 0U);
}

TEST_F(Harmless, TheProcessEndsWithItsLastThread) {
    if (kSanitized) GTEST_SKIP() << "sanitizers cannot join the main thread";
    EXPECT_EQ(record("mainThreadExitsFirst").liveBytes, 42U);
    EXPECT_EQ(outcome.out, "left in the buffer");
}

TEST_F(Harmless, AnEventThatInterruptsAnotherIsCountedAsLost) {
    const Replay replay =
        record("recordsInSignalHandlers", 0, {{"TSAN_OPTIONS", "report_signal_unsafe=0"}});
    EXPECT_EQ(replay.frees, told("pairs"));
    EXPECT_EQ(replay.timeline.marks.size() + replay.lostEvents, told("marks"));
}

TEST_F(Harmless, SignalsGoToTheAppsThreads) {
    record("waitsForItsOwnSignal");
    EXPECT_EQ(told("signal"), std::uint64_t{SIGUSR1});
}

TEST_F(Harmless, ErrnoIsKept) {
    record("keepsErrno", 0, {{"TIDEMARK_STACKS", "0"}});
    EXPECT_EQ(told("errno"), std::uint64_t{ENOMEM});
}

TEST_F(Harmless, RecordingFromUnderTheAllocatorsLock) {
    if (kSanitized) GTEST_SKIP() << "sanitizers bring a malloc of their own";
    outcome = run({TIDEMARK_LOCKING_ALLOCATOR}, variables({{"TIDEMARK_STACKS", "0"}}));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    for (const std::string& capture : {file, folder / ("capture." + outcome.out + ".tide")}) {
        const Replay replay(readFile(capture));
        EXPECT_GE(replay.frees, 1'000'000U);
        EXPECT_EQ(replay.anomalyCount() + replay.lostEvents, 0U);
    }
}

TEST_F(Harmless, AStalledOutputLosesEventsButNeverHoldsTheApp) {
    ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
    const int unread = open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ChildProcess app(scenario("churns", 1'000'000), variables({{"TIDEMARK_STACKS", "0"}}));
    app.awaitOutput("paused");
    app.sendLine();
    const Replay replay(readFile(file));
    close(unread);
    EXPECT_EQ(app.wait().status, 0);
    EXPECT_GT(replay.lostEvents, 0U);
    const std::uint64_t impliedFrees = replay.anomalyCount(protocol::AnomalyKind::DoubledAddress);
    // The label of the last block may be lost as well.
    EXPECT_NEAR(replay.allocations + replay.frees - impliedFrees + replay.lostEvents, 2'000'001, 2);
}

TEST_F(Harmless, AFullDiskIsReportedAndTheAppGoesOn) {
    outcome = run(scenario("everyMacro"), variables({{"TIDEMARK_OUTPUT", "/dev/full"}}));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "tidemark: /dev/full is incomplete: No space left on device\n");
}

TEST_F(Harmless, MessagesNeitherKillTheAppNorLandInItsFiles) {
    const Variables complaining = variables({{"TIDEMARK_OUTPUT", "/dev/full"}});
    EXPECT_EQ(run(scenario("putsItsOwnFileOnStandardError"), complaining).out, "");
    const std::string intoBrokenPipe = R"(exec 2> >(:); wait $!; exec "$0" everyMacro)";
    EXPECT_EQ(run({"bash", "-c", intoBrokenPipe, TIDEMARK_SCENARIO}, complaining).status, 0);
}

TEST_F(Harmless, AKilledAppLeavesWhatItHadRecorded) {
    ChildProcess app(scenario("churns", 1000), variables());
    app.awaitOutput("paused");
    eventually("the events to reach the file",
               [&] { return Replay(readFile(file)).frees == 1000; });
    app.signal(SIGKILL);
    app.wait();
    awaitUnlocked(file);
    EXPECT_FALSE(Replay(readFile(file)).ended);
}

TEST_F(Harmless, AnAppThatCrashesLeavesEveryEventAndNoProcess) {
    const CollectorWatch watch;
    ChildProcess app(scenario("churns", 1000), variables());
    app.awaitOutput("paused");
    app.signal(SIGKILL);
    app.wait();
    CollectorWatch::awaitUsage();
    EXPECT_EQ(Replay(readFile(file)).frees, 1000U);
    EXPECT_TRUE(std::filesystem::is_empty(folder / "apps"));
}

TEST_F(Harmless, AKilledAppsRemovedCaptureIsNotCopiedWhereNobodyLooks) {
    const CollectorWatch watch;
    for (const char* const name : {"gone", "spare"})
        std::filesystem::create_directory(folder / name);
    ChildProcess app(
        scenario("churns", 1000),
        variables({{"TIDEMARK_OUTPUT", folder / "gone/a.tide"}, {"TMPDIR", folder / "spare"}}));
    app.awaitOutput("paused");
    std::filesystem::remove_all(folder / "gone");
    app.signal(SIGKILL);
    app.wait();
    CollectorWatch::awaitAll();
    EXPECT_TRUE(std::filesystem::is_empty(folder / "spare"));
}

TEST_F(Harmless, TheAppOutlivesItsCollector) {
    const CollectorWatch watch;
    ChildProcess app(scenario("churns", 1000), variables());
    app.awaitOutput("paused");
    killpg(CollectorWatch::pid(), SIGKILL);
    app.sendLine();
    outcome = app.wait();
    CollectorWatch::awaitAll();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err,
              "tidemark: the capture may be incomplete, because the collector process has stalled "
              "or was killed\n");
}

TEST_F(Harmless, APipeThatTheAppClosesIsClosed) {
    // The reader ends the app, which would else wait for ever.
    const std::string script = R"(mkfifo "$1"; "$0" closesItsOutput <>"$1" | { cat; echo >"$1"; })";
    EXPECT_EQ(run({"sh", "-c", script, TIDEMARK_SCENARIO, folder / "input"}, variables()).out,
              "closing=1\n");
}

}  // namespace
}  // namespace tidemark::testing
