// The app's side of TCP, driven by a bare socket.
#include <algorithm>
#include <csignal>
#include <future>
#include <list>

#include "client/outputs/settings.hpp"
#include "client/outputs/viewer_server.hpp"
#include "protocol/tables.hpp"
#include "support/bare_viewer.hpp"
#include "support/eventually.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using namespace protocol;

class Serving : public Recorded {
protected:
    std::vector<std::filesystem::path> advertFiles() const {
        std::vector<std::filesystem::path> files;
        std::error_code absent;
        for (const auto& entry : std::filesystem::directory_iterator(folder / "apps", absent))
            if (entry.path().extension() == ".app") files.push_back(entry);
        return files;
    }

    Advert advertOf(const ChildProcess& app) const {
        Advert advert;
        eventually("an advert", [&] {
            return std::ranges::any_of(advertFiles(), [&](const std::filesystem::path& path) {
                advert = decode<Advert>(bytesOf(readFile(path)));
                return advert.pid == static_cast<std::uint32_t>(app.pid());
            });
        });
        return advert;
    }

    // Enough to overflow the app's history and the sockets' buffers.
    static constexpr std::uint64_t kLongRun = 5'000'000;
};

TEST_F(Serving, ByDefaultEachAppTakesALoopbackPortAndARandomTokenThatOnlyItsUserCanRead) {
    ChildProcess first(scenario("churns"), variables({{"TIDEMARK_LISTEN", ""}}));
    const Advert one = advertOf(first);
    ChildProcess second(scenario("churns"), variables({{"TIDEMARK_LISTEN", ""}}));
    const Advert other = advertOf(second);
    EXPECT_EQ(one.host, "127.0.0.1");
    EXPECT_GE(one.port, kFirstPort);
    EXPECT_NE(one.port, other.port);
    EXPECT_EQ(one.token.size(), 32U);
    EXPECT_NE(one.token, other.token);
    using std::filesystem::perms;
    EXPECT_EQ(std::filesystem::status(advertFiles().at(0)).permissions(),
              perms::owner_read | perms::owner_write);
    EXPECT_EQ(std::filesystem::status(folder / "apps").permissions(), perms::owner_all);
    for (ChildProcess* const app : {&first, &second}) {
        app->sendLine();
        app->wait();
    }
    EXPECT_TRUE(advertFiles().empty());
}

TEST_F(Serving, TheNextAppRemovesTheAdvertOfAKilledOne) {
    const CollectorWatch watch;
    ChildProcess killed(scenario("churns"), variables());
    advertOf(killed);
    // A collector that outlives its app removes the advert itself.
    killpg(CollectorWatch::pid(), SIGKILL);
    killed.signal(SIGKILL);
    killed.wait();
    CollectorWatch::awaitAll();
    EXPECT_EQ(advertFiles().size(), 1U);
    record("everyMacro");
    EXPECT_TRUE(advertFiles().empty());
}

// It only chooses: nothing listens.
TEST(ListenChoice, BeyondLoopbackTakesAChosenToken) {
    for (const char* const address : {":1", "localhost:1", "127.0.0.2:1", "[::1]:1"})
        EXPECT_TRUE(client::chooseListen(address, false).endpoint) << address;
    for (const char* const address : {"0.0.0.0:1", "[::]:1", "0:1", "[::ffff:0.0.0.0]:1"}) {
        const client::ListenChoice refused = client::chooseListen(address, false);
        EXPECT_FALSE(refused.endpoint) << address;
        EXPECT_EQ(refused.objection, "is open to other machines, so it needs TIDEMARK_TOKEN");
        EXPECT_TRUE(client::chooseListen(address, true).endpoint) << address;
    }
}

TEST_F(Serving, NothingIsSentWithoutTheToken) {
    ChildProcess app(scenario("everyMacro"),
                     variables({{"TIDEMARK_TOKEN", "secret"}, {"TIDEMARK_WAIT", "1"}}));
    const std::uint16_t port = advertOf(app).port;
    for (const char* const token : {"", "secre", "secretsecret", "Secret"}) {
        const BareViewer link(port, encodeHello(token));
        EXPECT_EQ(link.verdict(), Verdict::WrongToken);
        EXPECT_EQ(link.read(), "");
    }
    EXPECT_EQ(BareViewer(port, bytesOf("GET / HTTP/1.1\r\n\r\n")).read(), "");
    const BareViewer silent(port, {});

    const BareViewer link(port, encodeHello("secret"));
    ASSERT_EQ(link.verdict(), Verdict::Accepted);
    const Replay replay(link.read());
    EXPECT_TRUE(replay.ended);
    EXPECT_EQ(replay.peakBytes, 1500U);
    EXPECT_EQ(app.wait().status, 0);
}

TEST_F(Serving, ATakenPortIsReported) {
    ChildProcess first(scenario("churns"), variables({{"TIDEMARK_OUTPUT", ""}}));
    const std::string address = "127.0.0.1:" + std::to_string(advertOf(first).port);
    outcome = run(scenario("everyMacro"), variables({{"TIDEMARK_LISTEN", address}}));
    EXPECT_EQ(outcome.err, "tidemark: cannot listen on " + address +
                               ": Address already in use; no viewer can connect\n");
    EXPECT_TRUE(Replay(readFile(file)).ended);
}

TEST_F(Serving, AViewerThatJoinsSoonGetsEverything) {
    ChildProcess app(scenario("churns", 1000), variables());
    app.awaitOutput("paused");
    const Advert advert = advertOf(app);
    const BareViewer link(advert.port, encodeHello(advert.token));
    ASSERT_EQ(link.verdict(), Verdict::Accepted);
    app.sendLine();
    const Replay replay(link.read());
    EXPECT_EQ(replay.gaps, 0);
    EXPECT_EQ(replay.allocations, 1001U);
}

TEST_F(Serving, ViewersThatJoinLateOrStallEndExactAndHoldNothingUp) {
    ChildProcess app(scenario("longRun", kLongRun),
                     variables({{"TIDEMARK_WAIT", "1"}, {"TIDEMARK_OUTPUT", ""}}));
    const Advert advert = advertOf(app);
    const BareViewer stalled(advert.port, encodeHello(advert.token));
    ASSERT_EQ(stalled.verdict(), Verdict::Accepted);
    app.awaitOutput("paused");
    const BareViewer late(advert.port, encodeHello(advert.token));
    ASSERT_EQ(late.verdict(), Verdict::Accepted);

    auto lateStream = std::async(std::launch::async, [&] { return late.read(); });
    app.sendLine();
    const std::array streams = {stalled.read(), lateStream.get()};
    outcome = app.wait();
    for (const std::string& stream : streams) {
        const Replay replay(stream);
        EXPECT_GE(replay.gaps, 1);
        EXPECT_TRUE(replay.ended);
        EXPECT_EQ(replay.lostEvents, 0U);
        EXPECT_EQ(replay.liveBytes, told("live_bytes"));
        EXPECT_EQ(replay.peakBytes, told("peak_bytes"));
    }
}

// A server with no app behind it. It passes bytes on without reading them.
class Peers : public ::testing::Test {
protected:
    using Part = client::Sink::Part;

    void listen(client::ViewerServer::Options options = {}) {
        options.endpoint = {"127.0.0.1", 0};
        options.token = "secret";
        server = client::ViewerServer::listen(std::move(options));
        server->write(Part::Opening, bytesOf("opening"));
    }

    std::unique_ptr<BareViewer> join() const {
        auto viewer = std::make_unique<BareViewer>(server->endpoint().port, encodeHello("secret"));
        EXPECT_EQ(viewer->verdict(), Verdict::Accepted);
        EXPECT_EQ(viewer->read(7), "opening");
        return viewer;
    }

    void expectAllDropped() const {
        eventually("the viewers to be dropped", [&] { return !server->isWatched(); });
    }

    // More than sockets hold.
    const Bytes large = Bytes(std::size_t{10} << 20, 'x');
    std::unique_ptr<client::ViewerServer> server;
};

TEST_F(Peers, OneThatSendsGarbageIsDropped) {
    listen();
    const auto viewer = join();
    viewer->send(bytesOf("x"));
    EXPECT_EQ(viewer->read(), "");
    expectAllDropped();
}

TEST_F(Peers, SilentOnesCannotCrowdAViewerOut) {
    listen();
    std::list<BareViewer> silent;
    for (int peer = 0; peer < 100; ++peer) silent.emplace_back(server->endpoint().port, ByteView());
    EXPECT_EQ(silent.front().read(), "");
    const auto viewer = join();
    server->write(Part::Events, bytesOf("events"));
    EXPECT_EQ(viewer->read(6), "events");
}

TEST_F(Peers, OneThatStopsReadingIsDropped) {
    listen({.stallLimit = std::chrono::milliseconds(200)});
    const auto viewer = join();
    server->write(Part::Events, large);
    expectAllDropped();
    EXPECT_LT(viewer->read().size(), large.size());
}

TEST_F(Peers, SlowOnesTogetherHoldOneOldCheckpoint) {
    listen({.historyBytes = 1000, .stallLimit = std::chrono::hours(1)});
    const auto writeCheckpoint = [&] {
        const auto checkpoint = std::make_shared<const Bytes>(large);
        server->writeCheckpoint(checkpoint);
        return std::weak_ptr(checkpoint);
    };
    EXPECT_TRUE(writeCheckpoint().expired()) << "nobody watches";
    const auto slow = join();
    const auto first = writeCheckpoint();
    EXPECT_EQ(slow->read(1), "x");
    EXPECT_TRUE(writeCheckpoint().expired()) << "nobody can read it yet";
    EXPECT_FALSE(first.expired());

    const auto alsoSlow = join();
    const auto second = writeCheckpoint();
    EXPECT_EQ(alsoSlow->read(1), "x");
    writeCheckpoint();
    eventually("one to be dropped", [&] { return first.expired() || second.expired(); });
    const BareViewer& spared = first.expired() ? *alsoSlow : *slow;
    EXPECT_EQ(spared.read(large.size() - 1).size(), large.size() - 1);
}

TEST_F(Peers, EachGetsAllSymbolsAndMayAskForACheckpoint) {
    listen({.historyBytes = 1000});
    server->addSymbols(bytesOf("names"));
    for (int chunk = 0; chunk < 10; ++chunk) server->write(Part::Events, Bytes(500));
    server->write(Part::Checkpoint, Bytes(1000, 'c'));
    const auto viewer = join();
    EXPECT_EQ(viewer->read(1005), "names" + std::string(1000, 'c'));
    EXPECT_FALSE(server->needsCheckpoint(false));
    viewer->send(bytesOf("?C"));
    eventually("the request", [&] { return server->needsCheckpoint(false); });
    server->write(Part::Checkpoint, bytesOf("c"));
    EXPECT_FALSE(server->needsCheckpoint(false));
}

}  // namespace
}  // namespace tidemark::testing
