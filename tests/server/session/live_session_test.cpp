#include <sys/resource.h>
#include <fstream>

#include <csignal>

#include "mock_app.hpp"
#include "protocol/bytes.hpp"
#include "server/source/session/abandoned.hpp"
#include "server/source/session/app_stream.hpp"
#include "server/source/session/discovery.hpp"
#include "session_checks.hpp"

namespace tidemark::test {
namespace {

using namespace protocol;

// The folder of stored indexes does not count.
std::ptrdiff_t filesIn(const std::filesystem::path& folder) {
    return std::count_if(std::filesystem::directory_iterator(folder), {},
                         [](const auto& entry) { return entry.is_regular_file(); });
}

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
    expectTheSameWhenSaved();
    EXPECT_THAT(server::abandonedCaptures(), IsEmpty());
    session.reset();
    EXPECT_EQ(filesIn(sandbox / "cache/tidemark"), 0);
}

TEST_F(LiveSessionTest, ASpoolThatNobodyHoldsIsOffered) {
    goLive();
    const std::filesystem::path spool =
        *std::filesystem::directory_iterator(sandbox / "cache/tidemark");
    using std::filesystem::perms;
    EXPECT_EQ(std::filesystem::status(spool).permissions(), perms::owner_read | perms::owner_write);
    for (int copy = 0; copy < 12; ++copy)
        std::filesystem::copy(spool,
                              sandbox / "cache/tidemark/unsaved-" + std::to_string(copy) + ".tide");
    sandbox.write("cache/tidemark/unsaved-empty.tide", {});
    std::filesystem::last_write_time(
        sandbox / "cache/tidemark/unsaved-0.tide",
        std::filesystem::last_write_time(spool) - std::chrono::days(31));

    const std::vector<server::AbandonedCapture> found = server::abandonedCaptures();
    ASSERT_EQ(found.size(), 11U);
    EXPECT_EQ(found[0].process.name, localProcess().name);
    EXPECT_EQ(overviewOf(*load(found[0].path)).total.liveBytes(), 100U);
    for (const server::AbandonedCapture& capture : found) discard(capture);
    EXPECT_EQ(filesIn(spool.parent_path()), 1);
}

TEST_F(LiveSessionTest, ReconnectsByItselfAndKeepsNothingTwice) {
    session = Session::connect(app.endpoint(), "secret");
    script.allocate(site, liveBytes = 100);
    const Bytes start = script.flush();
    for (int drop = 0; drop < 3; ++drop) {
        app.admit();
        app.send(start);
        app.hangUp();
    }
    app.admit();
    EXPECT_TRUE(session->status().reconnecting);
    app.send(start);
    sendAllocation(5);
    EXPECT_FALSE(session->status().reconnecting);
    app.send(script.end());
    expectEnding(State::AppEnded);
    EXPECT_TRUE(overviewOf(*session).complete());
    expectTheSameWhenSaved();
    const std::string saved = testing::readFile(sandbox / "saved.tide");
    const std::string_view chunk = textOf(ByteView(start).last(kChunkHeaderBytes));
    EXPECT_EQ(saved.find(chunk), saved.rfind(chunk));
}

TEST_F(LiveSessionTest, StopsReconnectingWhenToldOrRefused) {
    const auto awaitGivingUp = [&] {
        eventually("the end of the tries", [&] { return !session->status().reconnecting; });
    };
    goLive();
    expectEnding(State::Disconnected, "lost the connection");
    app.accept();
    session->stop();
    awaitGivingUp();

    session->reconnect();
    app.admit();
    app.send(script.greeting());
    sendAllocation(1);
    expectEnding(State::Disconnected);
    app.admit(Verdict::WrongToken);
    awaitGivingUp();
    EXPECT_TRUE(session->status().wrongToken);
}

TEST_F(LiveSessionTest, DropsAPeerThatSendsOnlyGarbage) {
    goLive();
    const Bytes garbage(std::size_t{1} << 20, 'x');
    const auto flood = [&] {
        for (int part = 0; part < 200; ++part) app.send(garbage);
    };
    EXPECT_THROW(flood(), std::system_error);
    expectEnding(State::Disconnected, "sends garbage");
    EXPECT_FALSE(session->status().reconnecting);
}

TEST_F(LiveSessionTest, LooksOnlyForWhatItsPeerCouldNotName) {
    const auto symbols = [](const Symbols& rows) {
        return ChunkPacker().pack(ChunkKind::Symbols, 0, encode(rows));
    };
    session = Session::connect(app.endpoint(), "secret");
    app.admit();
    script.allocate(site, 100);
    Bytes start = script.flush();
    const Bytes promise = symbols({});
    start.insert(start.begin() + std::ssize(script.greeting()), promise.begin(), promise.end());
    app.send(start);
    eventually("the allocation", [&] { return overviewOf(*session).total.allocations == 1; });
    session->save(sandbox / "nameless.tide");
    EXPECT_EQ(sandbox.read("nameless.tide"), start);

    app.send(symbols({.problems = {{sample.module.id, "it is stripped here"}}}) + script.end());
    expectEnding(State::AppEnded);
    EXPECT_THAT(session->status().warnings, IsEmpty());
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

TEST_F(LiveSessionTest, NeitherRunsNorWritesNorWaitsOnAPathThatAPeerNames) {
    const std::string program = sandbox.write("program", bytesOf("#!/bin/sh\ntouch \"$0.ran\"\n"));
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    ASSERT_EQ(::mkfifo((sandbox / "pipe").c_str(), 0600), 0);
    goLive();
    const Bytes before = sandbox.read("program");
    Id module = 1;
    for (const std::string& path :
         {program, sandbox / "pipe", sandbox / "new", "$(" + program + ")"})
        script.allocate(
            script.site({.pool = 1, .stack = script.stackIn({++module, path, "../../x"}, {1})}), 1);
    app.send(script.end());
    expectEnding(State::AppEnded);
    EXPECT_EQ(session->status().warnings.size(), 4U);
    EXPECT_EQ(sandbox.read("program"), before);
    EXPECT_THAT(sandbox.files(), ElementsAre("program", "sample.so"));
}

TEST_F(LiveSessionTest, ASaveThatFailsLeavesTheOldFile) {
    goLive();
    sandbox.write("old.tide", bytesOf("old"));
    session->save(sandbox / "new.tide");
    const auto earlierHandler = std::signal(SIGXFSZ, SIG_IGN);
    rlimit usual{};
    ::getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tight{20, usual.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &tight);
    EXPECT_THROW(session->save(sandbox / "old.tide"), server::Error);
    ::setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, earlierHandler);
    EXPECT_EQ(testing::readFile(sandbox / "old.tide"), "old");
    EXPECT_THAT(sandbox.files(), ElementsAre("new.tide", "old.tide", "sample.so"));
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

class LiveSessionWithFile : public LiveSessionTest {
protected:
    LiveSessionWithFile() {
        script.allocate(site, liveBytes = 100);
        const Bytes start = script.flush();
        file = sandbox.write("app.tide", start);
        writer.open(file, std::ios::app);
        app.advertise("secret", "127.0.0.1", file);
        session = Session::connect(app.endpoint(), "secret");
        app.admit();
        app.send(start);
        eventually("the allocation", [&] { return overviewOf(*session).total.liveBytes() == 100; });
    }

    void endWithBytesMissing(std::size_t missing) {
        script.allocate(site, 5);
        const Bytes last = script.end();
        const std::size_t endChunk = textOf(last).rfind(textOf(last).substr(0, 4));
        writer << textOf(last).substr(0, endChunk - missing) << std::flush;
        app.send(last);
        expectEnding(State::AppEnded);
    }

    // Leaves a spool as a crash would, and returns how many are then offered.
    std::size_t offeredAfterCrash() const {
        const std::filesystem::path spool =
            *std::filesystem::directory_iterator(sandbox / "cache/tidemark");
        std::filesystem::copy(spool,
                              spool.parent_path() / ("unsaved-0" + spool.extension().string()));
        return server::abandonedCaptures().size();
    }

    std::string file;
    std::ofstream writer;
};

TEST_F(LiveSessionWithFile, IsSavedWhileTheFileKeepsUp) {
    EXPECT_EQ(session->status().savedTo, file);
    endWithBytesMissing(0);
    EXPECT_FALSE(session->status().unsaved);
    EXPECT_EQ(offeredAfterCrash(), 0U);
    session.reset();
    EXPECT_TRUE(std::filesystem::is_empty(sandbox / "cache/tidemark"));
}

TEST_F(LiveSessionWithFile, IsUnsavedOnceTheFileFallsBehind) {
    sendAllocation(5);
    eventually("the warning", [&] { return session->status().unsaved; });
    EXPECT_EQ(session->status().savedTo, "");
    EXPECT_EQ(offeredAfterCrash(), 1U);
}

TEST_F(LiveSessionWithFile, IsUnsavedIfTheFileLacksTheLastEvents) {
    endWithBytesMissing(1);
    EXPECT_TRUE(session->status().unsaved);
}

TEST_F(LiveSessionWithFile, IsUnsavedIfTheFileIsRemoved) {
    std::filesystem::remove(file);
    endWithBytesMissing(0);
    EXPECT_TRUE(session->status().unsaved);
}

TEST_F(LiveSessionWithFile, IsUnsavedIfTheFileGoesAfterTheEnd) {
    endWithBytesMissing(0);
    std::filesystem::remove(file);
    eventually("the warning", [&] { return session->status().unsaved; });
    EXPECT_EQ(offeredAfterCrash(), 1U);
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
