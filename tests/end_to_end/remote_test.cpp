// What `run` and `record` do with a stream: serve it with names, keep it small, and save it safely.
#include <csignal>
#include <fstream>
#include <future>

#include "protocol/tables.hpp"
#include "running.hpp"
#include "sandbox.hpp"
#include "server/output/report/report.hpp"
#include "server/query/curves.hpp"
#include "server/query/holders.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "support/bare_viewer.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

class Rounds : public Running {
protected:
    static constexpr std::uint64_t kEvents = 20'000;

    static Words joined(Words first, const Words& second) {
        first.insert(first.end(), second.begin(), second.end());
        return first;
    }

    Variables served(Variables chosen = {}) const {
        chosen["TIDEMARK_TOKEN"] = "secret";
        return variables(std::move(chosen));
    }

    // Once the app has begun.
    std::string onlyAddress() const {
        return Json::parse(run({TIDEMARK_COMMAND, "list", "--json"}, served()).out)
            .at(0)["address"];
    }

    void play(const ChildProcess& app) {
        app.sendLine();
        app.awaitOutput("round=" + std::to_string(++rounds) + "\n");
    }

    static void expectTheSameAnswers(const Json& one, const Json& other) {
        for (const char* const answer : {"total", "pools", "peak_holders", "leaks", "zones"})
            EXPECT_EQ(one[answer], other[answer]) << answer;
    }

    static bool namesTheEarlyLeak(const Json& answers) {
        return std::ranges::any_of(answers["leaks"], [](const Json& leak) {
            return leak["label"] == "early leak" &&
                   leak["stack"][0]["function"].dump().find("inRounds") != std::string::npos &&
                   passesThrough(Json::array({leak["stack"][0]}), "\"early leak\"");
        });
    }

    // The app runs from a copy, so that it can be taken away.
    Words copiedApp() const {
        fs::copy_file(TIDEMARK_SCENARIO, binary);
        return {binary, "inRounds", std::to_string(kEvents)};
    }

    const std::string binary = folder / "app";
    int rounds = 0;
};

// Its viewers are bare sockets, which can look at no binary.
class Remote : public Rounds {
protected:
    std::future<void> watch(const std::string& address, const std::string& name) const {
        const auto viewer = std::make_shared<BareViewer>(protocol::parseEndpoint(address)->port,
                                                         protocol::encodeHello("secret"));
        EXPECT_EQ(viewer->verdict(), protocol::Verdict::Accepted);
        return std::async(std::launch::async, [viewer, path = folder / name] {
            std::ofstream(path, std::ios::binary) << viewer->read();
        });
    }

    void expectNamesForAnEarlyAndALateViewer(ChildProcess& app, const std::string& address) {
        std::future<void> early = watch(address, "early.tide");
        for (int round = 0; round < 5; ++round) play(app);
        std::future<void> late = watch(address, "late.tide");
        play(app);
        app.endInput();
        early.get();
        late.get();
        EXPECT_EQ(app.wait().status, 0);
        const Json whole = reportOn(file);
        fs::remove(binary);
        for (const char* const name : {"early.tide", "late.tide"}) {
            const Json seen = report(folder / name);
            EXPECT_EQ(seen["ended"], true);
            EXPECT_TRUE(namesTheEarlyLeak(seen)) << name;
            expectTheSameAnswers(seen, whole);
        }
    }
};

TEST_F(Remote, RunServesNames) {
    ChildProcess app(profiled(copiedApp()), served());
    play(app);
    expectNamesForAnEarlyAndALateViewer(app, onlyAddress());
}

TEST_F(Remote, RecordRelaysAnAppWithNames) {
    ChildProcess app(copiedApp(), served({{"TIDEMARK_WAIT", "1"}}));
    ChildProcess relay({TIDEMARK_COMMAND, "record", awaitAddress(app), "--listen", ":0"}, served());
    const std::string said = relay.awaitOutput("\n");
    const std::string address = said.substr(said.rfind(' ') + 1, said.size() - said.rfind(' ') - 2);
    const BareViewer stranger(protocol::parseEndpoint(address)->port,
                              protocol::encodeHello("guess"));
    EXPECT_EQ(stranger.verdict(), protocol::Verdict::WrongToken);
    EXPECT_EQ(stranger.read(), "");
    expectNamesForAnEarlyAndALateViewer(app, address);
    EXPECT_EQ(relay.wait().status, 0);
    EXPECT_TRUE(fs::is_empty(folder / "apps"));
}

class Keeping : public Rounds {
protected:
    static constexpr std::uint64_t kKeepBytes = 1 << 20;

    Keeping() { fs::create_directory(folder / "disk"); }

    std::uint64_t diskUse() const { return diskUse(folder / "disk"); }

    static std::uint64_t diskUse(const std::string& place) {
        std::uint64_t bytes = 0;
        std::error_code gone;
        for (const auto& entry : fs::directory_iterator(place, gone))
            if (const std::uint64_t size = entry.file_size(gone); !gone) bytes += size;
        return bytes;
    }

    static server::CapturePtr load(const std::string& path) {
        const auto session = server::Session::open(path);
        session->wait();
        if (!session->capture()) throw std::runtime_error(session->status().message);
        return session->capture();
    }

    // Each round waits until the kept file has it, and any checkpoint that was asked for.
    void playPastSeveralCuts(const ChildProcess& app) {
        while (rounds < 10 || fs::file_size(whole) < 3 * kKeepBytes) {
            play(app);
            eventually("the round", [&] {
                EXPECT_LT(diskUse(), kKeepBytes * 3 / 2);
                return server::overviewOf(*load(kept)).counts.steps == std::uint64_t(rounds) &&
                       (fs::file_size(kept) < kKeepBytes / 2 || fs::exists(kept + ".next"));
            });
        }
    }

    void expectTheWholeCurve() const {
        const server::CapturePtr uncut = load(whole);
        const server::Viewport view{{0, server::overviewOf(*uncut).end}, 200};
        const server::Curve exact = server::memoryCurve(*uncut, {}, view);
        const server::Curve coarse = server::memoryCurve(*load(kept), {}, view);
        for (std::size_t column = 0; column < exact.size(); ++column) {
            if (!exact[column].known) continue;
            EXPECT_TRUE(coarse[column].known) << column;
            EXPECT_LE(coarse[column].min, exact[column].min) << column;
            EXPECT_GE(coarse[column].max, exact[column].max) << column;
        }
        const auto spikes = std::ranges::count_if(
            coarse, [](const server::CurveColumn& column) { return column.max > 1 << 30; });
        EXPECT_THAT(spikes, ::testing::AllOf(::testing::Ge(2), ::testing::Le(4)));
    }

    void expectAllButOldDetail() const {
        const Json uncut = reportOn(whole);
        EXPECT_EQ(uncut["complete"], true);
        fs::remove(binary);
        const Json cut = report(kept);
        expectTheSameAnswers(cut, uncut);
        EXPECT_EQ(cut["peak_holders"][0]["label"], "spike");
        EXPECT_TRUE(namesTheEarlyLeak(cut));
        EXPECT_EQ(cut["complete"], false);
        ASSERT_EQ(cut["gaps"].size(), 1U);
        EXPECT_EQ(cut["gaps"][0]["kind"], "trimmed");
        EXPECT_GT(cut["gaps"][0]["end_ns"], cut["total"]["peak_time_ns"]);
        EXPECT_GT(cut["events"]["in_detail"], kEvents);
        EXPECT_THAT(run({TIDEMARK_COMMAND, "report", kept}).out, HasSubstr("Detail is kept from"));
        EXPECT_EQ(diskUse(), fs::file_size(kept));
        expectTheWholeCurve();
    }

    const std::string kept = folder / "disk/kept.tide";
    const std::string whole = file;
    const Words keep{"-o", kept, "--keep", "1M"};
};

TEST_F(Keeping, RunKeepsAllButOldDetail) {
    ChildProcess app(joined(joined({TIDEMARK_COMMAND, "run"}, keep), copiedApp()), served());
    play(app);
    ChildProcess uncut({TIDEMARK_COMMAND, "record", onlyAddress(), "-o", whole}, served());
    uncut.awaitOutput("recording");
    for (const auto& advert : fs::directory_iterator(folder / "apps"))
        EXPECT_EQ(
            protocol::decode<protocol::Advert>(protocol::bytesOf(readFile(advert.path()))).output,
            "");
    playPastSeveralCuts(app);
    app.endInput();
    EXPECT_THAT(app.wait().err, HasSubstr("with only the newest detail"));
    EXPECT_EQ(uncut.wait().status, 0);
    expectAllButOldDetail();
}

TEST_F(Keeping, RecordKeepsAllButOldDetailAndMayBeKilled) {
    ChildProcess app(copiedApp(), served({{"TIDEMARK_WAIT", "1"}}));
    const Words recording{TIDEMARK_COMMAND, "record", awaitAddress(app)};
    const std::string left = folder / "left.tide";
    ChildProcess killed(joined(recording, {"-o", left, "--keep", "1M"}), served());
    ChildProcess keeping(joined(recording, keep), served());
    for (const ChildProcess* const one : {&killed, &keeping}) one->awaitOutput("recording");
    playPastSeveralCuts(app);
    killed.signal(SIGKILL);
    killed.wait();
    app.endInput();
    for (ChildProcess* const one : {&app, &keeping}) EXPECT_EQ(one->wait().status, 0);
    EXPECT_EQ(reportOn(left)["total"]["peak_bytes"], reportOn(whole)["total"]["peak_bytes"]);
    expectAllButOldDetail();
}

TEST_F(Keeping, AViewerKeepsItsSpoolSmallAndItsAnswersExact) {
    const test::Sandbox sandbox;
    ChildProcess app(copiedApp(), served({{"TIDEMARK_WAIT", "1"}}));
    const auto session = server::Session::connect(*protocol::parseEndpoint(awaitAddress(app)),
                                                  "secret", {}, 4 * kKeepBytes);
    const auto spoolBytes = [&] { return diskUse(sandbox / "cache/tidemark"); };
    const auto playAndAwait = [&] {
        play(app);
        std::uint64_t allocations = 0;
        eventually("the round", [&] {
            const server::CapturePtr shown = session->capture();
            if (!shown) return false;
            const server::Overview& overview = server::overviewOf(*shown);
            EXPECT_GE(overview.total.allocations,
                      std::exchange(allocations, overview.total.allocations));
            return overview.counts.steps == std::uint64_t(rounds);
        });
    };
    const auto earlyLeakStack = [&] {
        for (const server::HolderGroup& group :
             server::findHolders(*session->capture(), {}, server::Grouping::StackAndLabel).groups)
            if (group.label == "early leak") return group.stack;
        return server::StackIndex{};
    };
    while (spoolBytes() < 2 * kKeepBytes) playAndAwait();
    EXPECT_TRUE(server::overviewOf(*session->capture()).gaps.empty());
    const server::StackIndex selected = earlyLeakStack();

    session->setKeepBytes(kKeepBytes);
    while (fs::file_size(whole) < 7 * kKeepBytes) {
        playAndAwait();
        if (fs::file_size(whole) > 4 * kKeepBytes) {
            EXPECT_LT(spoolBytes(), kKeepBytes * 3 / 2);
        }
    }
    app.endInput();
    session->wait();
    EXPECT_EQ(app.wait().status, 0);
    EXPECT_EQ(session->status().spoolBytes, spoolBytes());
    EXPECT_NE(selected, 0U);
    EXPECT_EQ(earlyLeakStack(), selected);
    std::ostringstream shown;
    server::writeJsonReport(shown, *session->capture());
    expectTheSameAnswers(Json::parse(shown.str()), reportOn(whole));
    session->save(kept);
    EXPECT_EQ(fs::status(kept).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    expectAllButOldDetail();
}

class Replacing : public Rounds {
protected:
    Replacing() {
        fs::create_directory(folder / "disk");
        std::ofstream(output) << "earlier";
        fs::permissions(output, fs::perms::owner_read | fs::perms::owner_write);
    }

    // Messages go through a pipe, which has no limit.
    static Words limitedTo(int kib, const Words& command) {
        const std::string script = "(ulimit -f $0; exec \"$@\") 2>&1 | cat; exit ${PIPESTATUS[0]}";
        return joined({"bash", "-c", script, std::to_string(kib)}, command);
    }

    Words others() const {
        Words paths;
        for (const auto& entry : fs::directory_iterator(folder / "disk"))
            if (entry.path() != output) paths.push_back(entry.path());
        return paths;
    }

    void expectBothFiles(const Outcome& failed) const {
        EXPECT_THAT(failed.out, HasSubstr("File too large; the earlier file stays"));
        EXPECT_EQ(readFile(output), "earlier");
        ASSERT_THAT(others(), ElementsAre(::testing::EndsWith(".incomplete.tide")));
        const Json answers = reportOn(others()[0]);
        EXPECT_EQ(answers.value("job", answers)["complete"], false);
    }

    const std::string output = folder / "disk/run.tide";
    const Words running{TIDEMARK_COMMAND, "run", "-o", output, "--"};
    const Words busy = scenario("crossThreads", 200'000);
};

TEST_F(Replacing, AWholeCaptureTakesThePlace) {
    EXPECT_EQ(run(joined(running, {"env", TIDEMARK_PLAIN, "family"}), served()).status, 0);
    EXPECT_EQ(report(output)["total"]["live_bytes"], 511);
    EXPECT_EQ(fs::status(output).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_THAT(others(), ElementsAre());
}

TEST_F(Replacing, TheLastWholeCaptureOutlastsAnyNumberOfKills) {
    const auto killThrice = [&] {
        for (int kill = 0; kill < 3; ++kill) {
            ChildProcess killed(joined(running, scenario("inRounds", 1)), served());
            rounds = 0;
            play(killed);
        }
    };
    killThrice();
    EXPECT_EQ(run(joined(running, {TIDEMARK_PLAIN, "family"}), served()).status, 0);
    const std::string whole = readFile(output);
    killThrice();
    EXPECT_THAT(others(), ::testing::UnorderedElementsAre(output + ".old", output + ".old.2",
                                                          output + ".old.3"));
    EXPECT_EQ(readFile(output + ".old"), "earlier");
    EXPECT_EQ(readFile(output + ".old.3"), whole);
}

TEST_F(Replacing, AnAppLeavesAFileThatIsNoCapture) {
    const std::string notes = folder / "notes.txt";
    std::ofstream(notes) << "mine";
    outcome = run(scenario("crossThreads", 10), variables({{"TIDEMARK_OUTPUT", notes}}));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("cannot write " + notes + ": it exists, and is no capture"));
    EXPECT_EQ(readFile(notes), "mine");
}

TEST_F(Replacing, AnAppRemovesTheEarlierFileOnlyOnceItsCaptureIsWhole) {
    const Variables saving = variables({{"TIDEMARK_OUTPUT", output}});
    outcome = run(limitedTo(20, busy), saving);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("File too large; the earlier file is " + output + ".old"));
    EXPECT_EQ(readFile(output + ".old"), "earlier");

    fs::rename(output + ".old", output);
    ChildProcess app(scenario("inRounds", 1), saving);
    play(app);
    EXPECT_EQ(readFile(output + ".old"), "earlier");
    app.endInput();
    EXPECT_EQ(app.wait().status, 0);
    EXPECT_EQ(report(output)["complete"], true);
    EXPECT_EQ(fs::status(output).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_THAT(others(), ElementsAre());
}

TEST_F(Replacing, RunLeavesTheEarlierFileIfTheDiskIsFull) {
    outcome = run(limitedTo(0, joined(running, busy)), served());
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("cannot write " + output));
    EXPECT_THAT(others(), ElementsAre());
    // The wrapper's own capture is whole, and must not cost the earlier file either.
    expectBothFiles(run(limitedTo(20, joined(joined(running, {"env"}), busy)), served()));
}

TEST_F(Replacing, RecordLeavesTheEarlierFileIfTheDiskFills) {
    ChildProcess app(busy, served({{"TIDEMARK_WAIT", "1"}}));
    outcome =
        run(limitedTo(20, {TIDEMARK_COMMAND, "record", awaitAddress(app), "-o", output}), served());
    EXPECT_EQ(outcome.status, 2);
    expectBothFiles(outcome);
    EXPECT_EQ(app.wait().status, 0);
}

}  // namespace
}  // namespace tidemark::testing
