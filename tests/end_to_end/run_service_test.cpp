// What a long-running server needs of `tidemark run`.
#include <csignal>
#include <sstream>

#include "protocol/handshake.hpp"
#include "running.hpp"
#include "server/query/curves.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

class Service : public Running {
protected:
    std::map<std::string, std::string> addressesByName() const {
        std::map<std::string, std::string> addresses;
        for (const Json& app :
             Json::parse(run({TIDEMARK_COMMAND, "list", "--json"}, variables()).out))
            addresses[app["name"]] = app["address"];
        return addresses;
    }

    double mostResidentBytes() const {
        const auto session = server::Session::open(file);
        session->wait();
        const server::CapturePtr capture = session->capture();
        const server::Viewport all{{0, server::overviewOf(*capture).end + 1}, 1};
        return server::gaugeCurve(*capture, server::Gauge::ResidentAnonymous, all).at(0).max;
    }

    static constexpr const char* kHoldsMuch = "import time; kept = b'x' * 2**26; time.sleep(0.2)";

    // Says hello as the library of another version would, and prints how many bytes come back.
    static constexpr const char* kGreeter = R"(
import socket, struct, sys
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect("\0" + sys.argv[1].ljust(107, "\0"))
try:
    link.send(struct.pack("II16s", 0, 4096, b"0.0.1"))
    print(len(link.recv(64)))
except ConnectionError:
    print(0)
)";
};

TEST_F(Service, ChildrenLeaveTheNextPortAlone) {
    const char* const child = "print('ready', flush=True); input()";
    ChildProcess profiler(profiled({"sh", "-c", R"("$0" -c "$1"; true)", kPython, child}),
                          variables({{"TIDEMARK_LISTEN", ""}}));
    profiler.awaitOutput("ready");
    eventually("the child's port", [&] { return addressesByName().contains("python3"); });
    const auto addresses = addressesByName();
    const auto portOf = [&](const char* name) {
        return protocol::parseEndpoint(addresses.at(name))->port;
    };
    EXPECT_LT(portOf("sh"), protocol::kFirstPort + 1000);
    EXPECT_GE(portOf("python3"), std::stoi(readFile("/proc/sys/net/ipv4/ip_local_port_range")));
    profiler.sendLine();
    EXPECT_EQ(profiler.wait().status, 0);
}

TEST_F(Service, TroubleIsToldWhileTheProgramRuns) {
    Words command{"bash", "-c", R"(exec 2> >(cat); ulimit -f 1; exec "$@")", "-"};
    for (const std::string& word : profiled({kPython, "-c", "input()"})) command.push_back(word);
    const ChildProcess profiler(command, variables({{"TIDEMARK_LISTEN", "nonsense"}}));
    EXPECT_THAT(profiler.awaitOutput("has stopped: File too large"),
                HasSubstr("no viewer can connect"));
}

TEST_F(Service, TroubleWithEachChildFillsNoPipe) {
    const char* const script =
        R"(cd "$0"; exec 2>/dev/null; for n in $(seq 50); do
           cp /bin/sh sh$n; ./sh$n -c 'kill -KILL $$'; done; true)";
    outcome = run(profiled({"sh", "-c", script, folder / ""}), variables());
    EXPECT_THAT(outcome.err, HasSubstr("the child sh1 was ended by a signal: Killed"));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, ::testing::ContainsRegex("and [0-9]{2,3} more such lines"));
    EXPECT_LT(std::ranges::count(outcome.err, '\n'), 30);
}

TEST_F(Service, TheProgramWaitsForAViewerIfAskedTo) {
    const std::string started = folder / "started";
    Words command{"bash", "-c", R"(exec "$@" 2>&1)", "-"};
    for (const std::string& word : profiled({"touch", started})) command.push_back(word);
    const Variables waiting =
        variables({{"TIDEMARK_WAIT", "1"}, {"TIDEMARK_LISTEN", "127.0.0.1:0"}});
    ChildProcess profiler(command, waiting);
    EXPECT_THAT(profiler.awaitOutput("\n"), HasSubstr("waiting for a viewer on 127.0.0.1:"));
    const std::string address = addressesByName().at("touch");
    EXPECT_FALSE(std::filesystem::exists(started));
    EXPECT_EQ(
        run({TIDEMARK_COMMAND, "record", address, "-o", folder / "seen.tide"}, waiting).status, 0);
    EXPECT_EQ(profiler.wait().status, 0);
    EXPECT_TRUE(std::filesystem::exists(started));
    EXPECT_EQ(reportOn(folder / "seen.tide")["total"], reportOn(file)["total"]);
}

TEST_F(Service, AProgramThatWaitsCanBeEnded) {
    // The C++ library allocates before any constructor of ours has run; Python does not.
    for (const char* const program : {TIDEMARK_PLAIN_NEW, kPython}) {
        Words command{"bash", "-c", R"(exec "$@" 2>&1)", "-"};
        for (const std::string& word : profiled({program})) command.push_back(word);
        ChildProcess profiler(
            command, variables({{"TIDEMARK_WAIT", "1"}, {"TIDEMARK_LISTEN", "127.0.0.1:0"}}));
        profiler.awaitOutput("waiting for a viewer");
        profiler.signal(SIGTERM);
        EXPECT_EQ(profiler.wait().status, 128 + SIGTERM) << program;
    }
}

TEST_F(Service, TheOutputMayBeInAnInheritedFolder) {
    const char* const script = R"("$0" run -o /dev/fd/5/inside.tide -- true 5<"$1")";
    EXPECT_EQ(run({"sh", "-c", script, TIDEMARK_COMMAND, folder / ""}, variables()).status, 0);
    EXPECT_EQ(reportOn(folder / "inside.tide")["complete"], true);
}

TEST_F(Service, APipeClosesWhenTheProgramClosesIt) {
    Words command{"bash", "-c", R"((exec "$@" 7>&1 >/dev/null) | (cat; echo closed))", "-"};
    for (const std::string& word : profiled({"bash", "-c", "echo ready >&7; exec 7>&-; read"}))
        command.push_back(word);
    ChildProcess profiler(command, variables());
    EXPECT_EQ(profiler.awaitOutput("closed"), "ready\nclosed\n");
    profiler.sendLine();
    EXPECT_EQ(profiler.wait().status, 0);
}

TEST_F(Service, TheManagersSocketsAreTheProgramsOwn) {
    Words command{"sh", "-c", R"(LISTEN_PID=$$ WATCHDOG_PID=1 exec "$@")", "-"};
    for (const std::string& word :
         profiled({"sh", "-c", "echo $((LISTEN_PID - $$)) $WATCHDOG_PID"}))
        command.push_back(word);
    EXPECT_EQ(run(command, variables()).out, "0 1\n");
}

TEST_F(Service, ACaptureThatMissesTheRealProgramIsIncomplete) {
    outcome = run(profiled({"env", "-i", kPython, "-c", kHoldsMuch}), variables());
    EXPECT_THAT(outcome.err, HasSubstr("env became"));
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["complete"], false);
    EXPECT_LT(mostResidentBytes(), 1 << 26) << "the later program's memory is not env's";
    EXPECT_THAT(run({TIDEMARK_COMMAND, "report", file}).out, HasSubstr("env became"));
    EXPECT_NE(run({TIDEMARK_COMMAND, "check", file, "--max-peak", "1G"}).status, 0);
}

TEST_F(Service, SoIsOneThatMissesItsOwnProgramAnew) {
    const char* const restart = "import os, sys; os.execve(sys.argv[1], sys.argv[1:], {})";
    outcome = run(profiled({kPython, "-c", restart, kPython, "-c", "pass"}), variables());
    EXPECT_THAT(outcome.err, HasSubstr("python3 became"));
    EXPECT_EQ(reportOn(file)["complete"], false);
}

TEST_F(Service, TheRingsAreNotCountedAsTheProgramsFiles) {
    const char* const program = R"(
import re, time
for _ in range(500_000): bytearray(1000)
time.sleep(0.2)
print(*re.findall(r'Rss(?:File|Shmem):\s*(\d+)', open('/proc/self/status').read()))
)";
    const Json resident = profile({kPython, "-c", program})["resident"];
    std::uint64_t fileKib = 0;
    std::uint64_t ringKib = 0;
    std::istringstream(outcome.out) >> fileKib >> ringKib;
    ASSERT_GT(ringKib, 0U);
    EXPECT_LT(resident["peak_file_bytes"], (fileKib + ringKib / 2) << 10);
}

// The memory is gone again before the collector would wake for the rings alone.
TEST_F(Service, AShortRunShowsItsResidentMemory) {
    const char* const program = "import time; kept = b'x' * 2**24; time.sleep(0.03); del kept";
    eventually("a sample in time", [&] {
        profile({kPython, "-S", "-c", program});
        return mostResidentBytes() > 1 << 24;
    });
}

TEST_F(Service, ReplacingItsBinaryIsNoExec) {
    const std::string shell = folder / "shell";
    std::filesystem::copy_file("/bin/bash", shell);
    profile({shell, "-c", R"(mv "$0" "$0.old"; rm "$0.old"; sleep 0.3; true)"});
    EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr("became")));
}

TEST_F(Service, ALibraryOfAnotherVersionGetsNoRings) {
    const char* const script = R"(LD_PRELOAD= "$0" -c "$1" $TIDEMARK_RUN_SOCKET; true)";
    outcome = run(profiled({"bash", "-c", script, kPython, kGreeter}), variables());
    EXPECT_EQ(reportOn(file)["complete"], false);
    EXPECT_EQ(outcome.out, "0\n");
    EXPECT_THAT(outcome.err, HasSubstr("library of another version of Tidemark"));
}

TEST_F(Service, TheRingsAreClosedToOtherUsers) {
    if (geteuid() != 0) GTEST_SKIP() << "only root can be another user";
    ChildProcess profiler(profiled({"sh", "-c", "echo $TIDEMARK_RUN_SOCKET; read line"}),
                          variables());
    std::string socket = profiler.awaitOutput("\n");
    socket.pop_back();
    EXPECT_EQ(run({"setpriv", "--reuid=65534", kPython, "-c", kGreeter, socket}).out, "0\n");
    profiler.sendLine();
    // Had it been let in, its version would have been refused.
    EXPECT_THAT(profiler.wait().err, ::testing::Not(HasSubstr("another version")));
}

}  // namespace
}  // namespace tidemark::testing
