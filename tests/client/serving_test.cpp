// The app's side of TCP, driven by a bare socket.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <future>

#include "protocol/bytes.hpp"
#include "protocol/handshake.hpp"
#include "protocol/tables.hpp"
#include "support/eventually.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using namespace protocol;

class Link {
public:
    Link(std::uint16_t port, ByteView greeting)
        : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
        const int smallBuffer = 65536;
        setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &smallBuffer, sizeof smallBuffer);
        const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
        EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
        send(socket_, greeting.data(), greeting.size(), MSG_NOSIGNAL);
    }
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() { close(socket_); }

    std::optional<Verdict> verdict() const { return parseVerdict(bytesOf(read(kVerdictBytes))); }

    // Up to `limit` bytes; fewer once the app hangs up.
    std::string read(std::size_t limit = SIZE_MAX) const {
        std::string all;
        std::string part(65536, '\0');
        while (all.size() < limit) {
            const ssize_t got =
                recv(socket_, part.data(), std::min(part.size(), limit - all.size()), 0);
            if (got <= 0) break;
            all.append(part, 0, got);
        }
        return all;
    }

private:
    int socket_;
};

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
    for (ChildProcess* const app : {&first, &second}) {
        app->sendLine();
        app->wait();
    }
    EXPECT_TRUE(advertFiles().empty());
}

TEST_F(Serving, NothingIsSentWithoutTheToken) {
    ChildProcess app(scenario("everyMacro"),
                     variables({{"TIDEMARK_TOKEN", "secret"}, {"TIDEMARK_WAIT", "1"}}));
    const std::uint16_t port = advertOf(app).port;
    for (const char* const token : {"", "secre", "secretsecret", "Secret"}) {
        const Link link(port, encodeHello(token));
        EXPECT_EQ(link.verdict(), Verdict::WrongToken);
        EXPECT_EQ(link.read(), "");
    }
    EXPECT_EQ(Link(port, bytesOf("GET / HTTP/1.1\r\n\r\n")).read(), "");
    const Link silent(port, {});

    const Link link(port, encodeHello("secret"));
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
    const Link link(advert.port, encodeHello(advert.token));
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
    const Link stalled(advert.port, encodeHello(advert.token));
    ASSERT_EQ(stalled.verdict(), Verdict::Accepted);
    app.awaitOutput("paused");
    const Link late(advert.port, encodeHello(advert.token));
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

}  // namespace
}  // namespace tidemark::testing
