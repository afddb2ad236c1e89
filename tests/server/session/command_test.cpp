// The `tidemark` command, against scripts and mock apps.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "mock_app.hpp"
#include "server/query/pointer_scans.hpp"
#include "server/source/session/discovery.hpp"
#include "session_checks.hpp"

namespace tidemark::test {
namespace {

using namespace protocol;
using ::testing::EndsWith;
using ::testing::MatchesRegex;
using ::testing::StartsWith;

class CommandTest : public SampleAppTest {
protected:
    void start(const std::string& arguments, const std::string& program = TIDEMARK_COMMAND) {
        const std::string line = "cd '" + sandbox / "" + "' && exec '" + program + "' " + arguments;
        command.emplace(std::vector<std::string>{"sh", "-c", line},
                        testing::Variables{{"TIDEMARK_RUNTIME_DIR", sandbox / "adverts"}});
    }

    int finish() {
        outcome = command->wait();
        return outcome.status;
    }

    int run(const std::string& arguments, const std::string& program = TIDEMARK_COMMAND) {
        start(arguments, program);
        return finish();
    }

    void expectOneLineAndStatus2(const std::string& cause) {
        EXPECT_EQ(finish(), 2) << cause;
        EXPECT_THAT(outcome.err, AllOf(MatchesRegex("tidemark: [^\n]*\n"), HasSubstr(cause)));
        EXPECT_EQ(outcome.out, "");
    }

    void startRecording(const std::string& options = "") {
        start("record " + app.address() + " -o run.tide --token secret " + options);
        EXPECT_EQ(app.admit(), "secret");
        script.allocate(site, 100);
        const Bytes sent = script.flush();
        app.send(sent);
        eventually("the recording", [&] { return sandbox.read("run.tide").size() >= sent.size(); });
    }

    void expectRecording(const std::string& farewell, bool complete) {
        EXPECT_EQ(finish(), 0);
        EXPECT_THAT(outcome.err, HasSubstr(farewell));
        std::filesystem::remove(sample.module.path);
        const auto session = load(sandbox / "run.tide");
        EXPECT_EQ(overviewOf(*session).complete(), complete);
        EXPECT_EQ(overviewOf(*session).total.liveBytes(), 100U);
        EXPECT_THAT(reportOf(*session), HasSubstr(kName));
    }

    MockApp app;
    std::optional<testing::ChildProcess> command;
    testing::Outcome outcome;
};

TEST_F(CommandTest, BadUsageAndBadInputGetOneLine) {
    sandbox.write("good.tide", script.end());
    const MockApp deaf(false);
    const std::map<std::string, std::string> causes{
        {"", "A command is required"},
        {"frobnicate", "frobnicate"},
        {"report", "FILE is required"},
        {"report good.tide --top 0", "--top"},
        {"report good.tide --top -1", "--top"},
        {"report --json good.tide missing.tide", "missing.tide: No such file"},
        {"report 'two\nlines'", "two\\nlines"},
        {"report sample.so", "not a Tidemark capture"},
        {"report good.tide >&-", "standard output"},
        {"record nowhere -o x.tide", "not an address"},
        {"record " + deaf.address(), "--output is required"},
        {"record " + deaf.address() + " -o x.tide --keep 10K", "--keep takes 1M or more"},
        {"record " + deaf.address() + " -o x.tide --reconnect soon", "--reconnect takes a time"},
        {"record " + deaf.address() + " --listen 9000", "--listen 9000 is not HOST:PORT"},
        {"record " + deaf.address() + " --listen " + app.address(), "cannot listen"},
        {"record " + deaf.address() + " -o sample.so", "it exists, and is no capture"},
        {"record " + deaf.address() + " -o no/x.tide", "cannot write no/x.tide"},
        {"record " + deaf.address() + " -o x.tide", "connection refused"}};
    for (const auto& [arguments, cause] : causes) {
        start(arguments);
        expectOneLineAndStatus2(cause);
    }
    EXPECT_THAT(sandbox.files(), ElementsAre("good.tide", "sample.so"));
}

TEST_F(CommandTest, ACaptureThatIsBeingRecordedIsNotReplaced) {
    startRecording();
    const std::string recording = sandbox / "run.tide";
    const testing::Outcome refused =
        testing::run({TIDEMARK_COMMAND, "export", sandbox.write("other.tide", Script().end()),
                      "--format", "jsonl", "-o", recording});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("another process is writing it"));
    app.send(script.end());
    app.hangUp();
    expectRecording("the app ended", true);
}

// The mock's advert has the pid 77.
class ScanCommandTest : public CommandTest {
protected:
    static Process processOf(Origin origin) {
        Process process = localProcess();
        process.origin = origin;
        return process;
    }

    // Of the one block, which is lost.
    HeapScan scanWithPause(Time pause) const {
        return {{1'000'000, pause, ScanMoment::OnRequest, 2},
                {{.reach = Reach::Lost, .count = 1, .bytes = 100}},
                {{1, heap, 1, 100}},
                {{1, 1}}};
    }

    // The past has a scan that somebody else asked for.
    void awaitScanRequest(const std::string& options = "") {
        app.advertise("secret");
        start("scan 77 " + options);
        app.admit();
        recorded.allocate(heap, 100);
        app.send(recorded.scan(scanWithPause(111)));
        app.send(recorded.tick(5'000'000));
        EXPECT_EQ(app.awaitRequests(2), "?S");
    }

    Script recorded{processOf(Origin::Run)};
    Id heap = recorded.site({.pool = recorded.pool({.name = "malloc"}),
                             .stack = recorded.stackIn(sample.module, {sample.callOffset})});
};

TEST_F(ScanCommandTest, PrintsTheScanThatItAskedFor) {
    awaitScanRequest();
    app.send(recorded.scan(scanWithPause(222)));
    EXPECT_EQ(finish(), 0) << outcome.err;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("Scan at 1.00 ms: 100 B lost in 1 block\n"),
                                   HasSubstr("stood still for 222 ns"), HasSubstr(kName)));
}

TEST_F(ScanCommandTest, HasTheReportsFieldsInItsJson) {
    awaitScanRequest("--json");
    app.send(recorded.scan(scanWithPause(222)));
    EXPECT_EQ(finish(), 0) << outcome.err;
    EXPECT_THAT(outcome.out,
                AllOf(HasSubstr(R"("pause_ns": 222)"), HasSubstr(R"("verdict": "lost")")));
}

TEST_F(ScanCommandTest, SaysWhyAScanFailed) {
    awaitScanRequest();
    app.send(recorded.scan({{.failure = "ptrace is forbidden"}}));
    expectOneLineAndStatus2("no scan was made because ptrace is forbidden");
}

TEST_F(ScanCommandTest, SaysThatTheProgramEnded) {
    awaitScanRequest();
    app.send(recorded.end());
    expectOneLineAndStatus2("process 77 ended before it was scanned");
}

TEST_F(ScanCommandTest, RefusesWhatRunDoesNotRecord) {
    start("scan " + std::to_string(::getpid()));
    expectOneLineAndStatus2("is not among your recorded programs");
    app.advertise("secret");
    start("scan 77");
    app.admit();
    app.send(Script(processOf(Origin::Linked)).flush());
    expectOneLineAndStatus2("it records itself with the linked client");
}

TEST_F(ScanCommandTest, ASessionAsksThroughARelay) {
    start("record " + app.address() + " --token secret --listen 127.0.0.1:0");
    app.admit();
    recorded.allocate(heap, 100);
    app.send(recorded.flush());
    EXPECT_EQ(app.awaitRequests(1), "?");
    eventually("the relay", [] { return !server::runningApps().empty(); });
    const Advert relay = server::runningApps().front();
    const auto session = Session::connect({relay.host, relay.port}, std::nullopt);
    eventually("the stream", [&] { return overviewOf(*session).total.allocations == 1; });

    session->requestScan();
    // A relay looks for requests whenever the app sends something.
    std::jthread ticker([&, tick = recorded.tick(5'000'000)](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)))
            app.send(tick);
    });
    EXPECT_EQ(app.awaitRequests(2), "?S");
    ticker = {};
    app.send(recorded.scan(scanWithPause(222)));
    eventually("the scan", [&] { return server::holderScanOf(*session->capture()) != nullptr; });
    app.send(recorded.end());
    app.hangUp();
    EXPECT_EQ(finish(), 0);
}

TEST_F(CommandTest, HelpAndVersionAreResults) {
    EXPECT_EQ(run("record --help"), 0);
    EXPECT_THAT(outcome.out, HasSubstr("Examples:"));
    EXPECT_EQ(run("--version"), 0);
    EXPECT_THAT(outcome.out, MatchesRegex("tidemark [0-9.]+\n"));
}

TEST_F(CommandTest, ListsAppsButNotTheirTokens) {
    EXPECT_EQ(run("list --json"), 0);
    EXPECT_EQ(outcome.out, "[]\n");
    app.advertise("secret");
    for (const char* arguments : {"list", "list --json"}) {
        EXPECT_EQ(run(arguments), 0);
        EXPECT_THAT(outcome.out, AllOf(HasSubstr(app.address()), HasSubstr("./mock -x"),
                                       Not(HasSubstr("secret"))));
    }
}

TEST_F(CommandTest, RecordsUntilTheAppEnds) {
    startRecording();
    app.send(script.end());
    app.hangUp();
    expectRecording("the app ended", true);
}

TEST_F(CommandTest, RecordsUntilTheLinkStaysDown) {
    startRecording("--reconnect 10ms");
    app.stopListening();
    app.hangUp();
    expectRecording("lost the connection", false);
}

TEST_F(CommandTest, RecordsOnAfterADroppedLink) {
    startRecording();
    EXPECT_EQ(app.admit(), "secret");
    app.send(script.greeting() + script.end());
    app.hangUp();
    expectRecording("reconnected", true);
}

TEST_F(CommandTest, TwoRecordersNeverWriteOneFile) {
    startRecording();
    testing::ChildProcess second(
        {TIDEMARK_COMMAND, "record", app.address(), "-o", sandbox / "run.tide"},
        {{"TIDEMARK_RUNTIME_DIR", sandbox / "adverts"}});
    EXPECT_THAT(second.wait().err, HasSubstr("another process is writing it"));
    command->signal(SIGINT);
    expectRecording("incomplete", false);
}

TEST_F(CommandTest, RecordsUntilCtrlC) {
    startRecording();
    command->signal(SIGINT);
    expectRecording("incomplete", false);
}

TEST_F(CommandTest, AnOldFileSurvivesARecordingThatNeverStarts) {
    sandbox.write("run.tide", Bytes{'o', 'l', 'd'});
    start("record " + app.address() + " -o run.tide");
    app.admit(Verdict::WrongToken);
    expectOneLineAndStatus2("needs a token");

    start("record " + app.address() + " -o run.tide");
    app.accept();
    command->signal(SIGTERM);
    expectOneLineAndStatus2("interrupted");
    EXPECT_EQ(testing::readFile(sandbox / "run.tide"), "old");
    EXPECT_THAT(sandbox.files(), ElementsAre("run.tide", "sample.so"));
}

TEST_F(CommandTest, ReportsOnSeveralFilesAsAnArrayAndWarnsApart) {
    script.allocate(site, 100);
    sandbox.write("a.tide", script.end());
    std::filesystem::remove(sample.module.path);
    EXPECT_EQ(run("report a.tide --json"), 0);
    EXPECT_THAT(outcome.err, AllOf(StartsWith("tidemark: warning: "), HasSubstr("is missing")));
    const std::string one = reportOf(*load(sandbox / "a.tide"));
    EXPECT_EQ(outcome.out, one + "\n");
    EXPECT_EQ(run("report --json a.tide a.tide"), 0);
    EXPECT_THAT(outcome.out, AllOf(StartsWith("[{"), HasSubstr("},\n{"), EndsWith("}]\n")));
}

TEST_F(CommandTest, ViewRunsTheViewerThatLiesBesideIt) {
    std::filesystem::copy_file(TIDEMARK_COMMAND, sandbox / "tidemark");
    start("view", sandbox / "tidemark");
    expectOneLineAndStatus2("is not installed");

    std::filesystem::create_symlink("/bin/echo", sandbox / "tidemark-viewer");
    EXPECT_EQ(run("view a.tide --screenshot b.png", sandbox / "tidemark"), 0);
    EXPECT_THAT(outcome.out, EndsWith("a.tide --screenshot b.png\n"));
}

}  // namespace
}  // namespace tidemark::test
