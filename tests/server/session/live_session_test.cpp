#include "mock_app.hpp"
#include "server/session/app_stream.hpp"
#include "server/session/discovery.hpp"
#include "session_checks.hpp"

namespace tidemark::test {
namespace {

using namespace protocol;

class LiveSessionTest : public SampleAppTest {
protected:
    void goLive() {
        session = Session::connect(app.endpoint(), "secret");
        EXPECT_EQ(app.admit(), "secret");
        sendAllocation(100);
    }

    void sendAllocation(std::uint64_t size) {
        script.allocate(site, size);
        liveBytes += size;
        app.send(script.flush());
        eventually("the allocation",
                   [&] { return overviewOf(*session).total.liveBytes() == liveBytes; });
    }

    void expectEnding(State state, const std::string& cause = "") {
        app.hangUp();
        session->wait();
        EXPECT_EQ(session->status().state, state);
        EXPECT_THAT(session->status().message, HasSubstr(cause));
    }

    std::string tokenSentTo(const std::string& host) {
        session = Session::connect({host, app.endpoint().port}, std::nullopt);
        return app.accept();
    }

    void expectTheSameWhenSaved() {
        session->save(sandbox / "saved.tide");
        std::filesystem::remove(sample.module.path);
        EXPECT_EQ(reportOf(*load(sandbox / "saved.tide")), reportOf(*session));
        EXPECT_THAT(reportOf(*session), HasSubstr(kName));
    }

    MockApp app;
    std::unique_ptr<Session> session;
    std::uint64_t liveBytes = 0;
};

TEST_F(LiveSessionTest, FollowsAnAppToItsEnd) {
    goLive();
    EXPECT_EQ(session->status().state, State::Live);
    sendAllocation(20);
    app.send(script.end());
    expectEnding(State::AppEnded);
    EXPECT_TRUE(overviewOf(*session).complete());
    EXPECT_TRUE(std::filesystem::is_empty(sandbox / "cache/tidemark"));
    expectTheSameWhenSaved();
}

TEST_F(LiveSessionTest, KeepsWhatArrivedWhenTheLinkDrops) {
    goLive();
    app.send(script.tick(5'000'000'000));
    app.send(ByteView(script.end()).first(kChunkHeaderBytes + 2));
    expectEnding(State::Disconnected, "lost the connection");
    EXPECT_FALSE(overviewOf(*session).complete());
    EXPECT_EQ(overviewOf(*session).end, 5'000'000'000);
    expectTheSameWhenSaved();
}

TEST_F(LiveSessionTest, DamageOnTheWireIsSavedToo) {
    goLive();
    script.allocate(site, 1);
    Bytes rest = script.end();
    rest[kChunkHeaderBytes] ^= 1;
    app.send(rest);
    expectEnding(State::AppEnded);
    EXPECT_THAT(reportOf(*session), HasSubstr(R"("kind": "damaged")"));
    expectTheSameWhenSaved();
}

TEST_F(LiveSessionTest, SavesWhileLiveAndOnlyEventsMakeItUnsavedAgain) {
    goLive();
    EXPECT_TRUE(session->status().unsaved);
    app.send(script.tick(1'000'000'000));
    eventually("the tick", [&] { return overviewOf(*session).end == 1'000'000'000; });
    session->save(sandbox / "live.tide");
    app.send(script.tick(2'000'000'000));
    eventually("the tick", [&] { return overviewOf(*session).end == 2'000'000'000; });
    EXPECT_FALSE(session->status().unsaved);
    sendAllocation(1);
    EXPECT_TRUE(session->status().unsaved);

    std::filesystem::remove(sample.module.path);
    const auto saved = load(sandbox / "live.tide");
    EXPECT_FALSE(overviewOf(*saved).complete());
    EXPECT_EQ(overviewOf(*saved).total.liveBytes(), 100U);
    EXPECT_THAT(reportOf(*saved), HasSubstr(kName));
}

TEST_F(LiveSessionTest, ReconnectsToTheSameAppOnly) {
    goLive();
    session->stop();
    session->wait();
    expectEnding(State::Disconnected, "left the app");

    session->reconnect();
    app.admit();
    app.send(Script(localProcess(2)).end());
    expectEnding(State::Disconnected, "another one listens");

    session->reconnect();
    app.admit();
    app.send(script.greeting());
    sendAllocation(5);
    app.send(script.end());
    expectEnding(State::AppEnded);
    expectTheSameWhenSaved();
}

TEST_F(LiveSessionTest, CanBeDestroyedOrStoppedWhileItWaits) {
    goLive();
    session = Session::connect(app.endpoint(), "");
    app.accept();
    session->stop();
    session->wait();
    expectEnding(State::Cancelled);
    EXPECT_THROW(session->save(sandbox / "nothing.tide"), server::Error);
}

TEST_F(LiveSessionTest, NamesWhyItCannotConnect) {
    const MockApp deaf(false);
    session = Session::connect(deaf.endpoint(), "");
    expectEnding(State::Failed, "connection refused");

    // No name has empty parts, so the resolver asks nobody.
    session = Session::connect({"no..such..host", 1}, "");
    expectEnding(State::Failed, "unknown host");

    Bytes newer = preamble();
    ++newer.back();
    const std::vector<std::pair<Bytes, std::string>> replies{
        {encodeVerdict(Verdict::WrongToken), "wrong token"},
        {encodeVerdict(Verdict::ViewerTooOld), "needs a newer Tidemark"},
        {encodeVerdict(Verdict::TooManyViewers), "too many viewers"},
        {encodeVerdict(Verdict::Accepted) + newer, "written by a newer Tidemark"},
        {Bytes(20, 'x'), "is not a Tidemark app"},
        {{}, "hung up"}};
    for (const auto& [reply, cause] : replies) {
        session = Session::connect(app.endpoint(), "guess");
        app.accept();
        app.send(reply);
        expectEnding(State::Failed, cause);
        EXPECT_EQ(session->status().wrongToken, cause == "wrong token");
    }
}

TEST_F(LiveSessionTest, GivesUpOnAPeerThatNeverAnswers) {
    const auto connect = [&] {
        server::AppStream(app.endpoint(), "", {}, std::chrono::milliseconds(500));
    };
    EXPECT_THAT(connect, ::testing::ThrowsMessage<server::Error>(
                             AnyOf(HasSubstr("does not answer"), HasSubstr("timed out"))));
}

TEST_F(LiveSessionTest, IsNotUnsavedWhileTheAppWritesAFile) {
    app.advertise("secret", "127.0.0.1", "/runs/app.tide");
    goLive();
    EXPECT_EQ(session->status().savedTo, "/runs/app.tide");
    app.send(script.end());
    expectEnding(State::AppEnded);
    EXPECT_FALSE(session->status().unsaved);
}

TEST_F(LiveSessionTest, TakesTheTokenFromTheAdvert) {
    ::setenv("TIDEMARK_TOKEN", "from the environment", 1);
    app.advertise("advertised");
    EXPECT_EQ(tokenSentTo("127.0.0.1"), "advertised");
    EXPECT_EQ(tokenSentTo("localhost"), "advertised");
}

TEST_F(LiveSessionTest, KeepsAnAdvertsTokenFromOtherAddresses) {
    app.advertise("advertised", "127.0.0.2");
    MockApp other;
    other.advertise("another app's");
    EXPECT_EQ(tokenSentTo("127.0.0.1"), "");
    session.reset();
    ::setenv("TIDEMARK_TOKEN", "from the environment", 1);
    EXPECT_EQ(tokenSentTo("localhost"), "from the environment");
}

TEST_F(LiveSessionTest, DiscoveryListsLiveAppsNewestFirstInAPrivateFolder) {
    MockApp().advertise("dead");
    MockApp other;
    app.advertise("a");
    other.advertise("b");
    const std::vector<Advert> apps = server::runningApps();
    ASSERT_EQ(apps.size(), 2U);
    EXPECT_GT(apps[0].startUnixNs, apps[1].startUnixNs);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(sandbox / "adverts"), {}), 2);

    std::filesystem::permissions(sandbox / "adverts", std::filesystem::perms::all);
    EXPECT_THAT(server::runningApps(), IsEmpty());
}

}  // namespace
}  // namespace tidemark::test
