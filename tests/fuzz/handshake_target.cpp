// The first byte says who the input is: a stranger at a real app's port, the app that a real viewer
// has reached, or an advert. All of it stays on loopback.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "client/outputs/viewer_server.hpp"
#include "protocol/bytes.hpp"
#include "protocol/tables.hpp"
#include "server/base/file.hpp"
#include "server/source/session/app_stream.hpp"
#include "targets.hpp"

namespace tidemark::fuzz {
namespace {

enum Role : std::uint8_t { Stranger, App, AdvertFile, Address, RoleCount };

constexpr std::string_view kToken = "open sesame";
constexpr std::string_view kSecret = "the capture";

server::File newSocket() { return {socket(AF_INET, SOCK_STREAM, 0), "a socket"}; }

sockaddr_in loopback(std::uint16_t port) {
    return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

void sendTo(const server::File& peer, protocol::ByteView bytes) {
    send(peer.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string receiveUpTo(const server::File& peer, std::size_t bytes) {
    std::string received(bytes, '\0');
    received.resize(
        std::max<ssize_t>(recv(peer.descriptor(), received.data(), bytes, MSG_WAITALL), 0));
    return received;
}

std::unique_ptr<client::ViewerServer> startApp() {
    auto app =
        client::ViewerServer::listen({.endpoint = {"127.0.0.1", 0}, .token = std::string(kToken)});
    app->write(client::Sink::Part::Opening, protocol::bytesOf(kSecret));
    return app;
}

void callAsStranger(protocol::ByteView hello) {
    static const std::unique_ptr<client::ViewerServer> app = startApp();
    const server::File stranger = newSocket();
    const sockaddr_in address = loopback(app->endpoint().port);
    if (connect(stranger.descriptor(), reinterpret_cast<const sockaddr*>(&address),
                sizeof address) != 0)
        reportBreach("the app goes on listening");
    sendTo(stranger, hello);
    // Enough to complete any hello, so that the app need not wait for its deadline.
    sendTo(stranger, protocol::Bytes(2 * protocol::kMaxTokenBytes));
    const std::string reply = receiveUpTo(stranger, protocol::kVerdictBytes + 1);
    if (reply.size() > protocol::kVerdictBytes &&
        protocol::textOf(hello).find(kToken) == std::string_view::npos)
        reportBreach("nothing but a verdict is sent without the token");
}

struct Listener {
    Listener() {
        socklen_t size = sizeof address;
        auto* const generic = reinterpret_cast<sockaddr*>(&address);
        if (bind(socket.descriptor(), generic, size) != 0 || listen(socket.descriptor(), 1) != 0 ||
            getsockname(socket.descriptor(), generic, &size) != 0)
            server::throwSystemError("listen on", "loopback");
    }

    server::File socket = newSocket();
    sockaddr_in address = loopback(0);
};

void answerAsApp(protocol::ByteView answer) {
    static const Listener listener;
    const std::jthread app([&] {
        const server::File viewer(accept(listener.socket.descriptor(), nullptr, nullptr),
                                  "a viewer");
        receiveUpTo(viewer, protocol::encodeHello(kToken).size());
        sendTo(viewer, answer);
    });
    try {
        server::AppStream stream({"127.0.0.1", ntohs(listener.address.sin_port)},
                                 std::string(kToken), {}, std::chrono::hours(1));
        while (stream.next()) continue;
    } catch (const server::Error&) {
        // Refused, with a message.
    }
}

void readAdvert(protocol::ByteView advert) {
    try {
        protocol::decode<protocol::Advert>(advert);
    } catch (const protocol::FormatError&) {
        // Refused, with a message.
    }
}

void readAddress(protocol::ByteView text) {
    const auto endpoint = protocol::parseEndpoint(protocol::textOf(text));
    if (endpoint && protocol::parseEndpoint(toString(*endpoint)) != endpoint)
        reportBreach("an address reads back as it is written");
}

protocol::Bytes seedOf(Role role, std::initializer_list<protocol::ByteView> parts) {
    protocol::Bytes seed{role};
    for (const protocol::ByteView part : parts) protocol::append(seed, part);
    return seed;
}

}  // namespace

void shakeHands(protocol::ByteView input) {
    constexpr std::array kRoles{callAsStranger, answerAsApp, readAdvert, readAddress};
    if (!input.empty()) kRoles[input.front() % RoleCount](input.subspan(1));
}

std::vector<protocol::Bytes> handshakeSeeds() {
    using namespace protocol;
    ChunkPacker packer;
    return {seedOf(Stranger, {encodeHello(kToken)}),
            seedOf(Stranger, {encodeHello("guess")}),
            seedOf(App, {encodeVerdict(Verdict::WrongToken)}),
            seedOf(App, {encodeVerdict(Verdict::Accepted), preamble(),
                         packer.pack(ChunkKind::Process, 0, encode(Process{.name = "app"})),
                         packer.pack(ChunkKind::End, 1, encode(End{}))}),
            seedOf(AdvertFile, {encode(Advert{.pid = 7, .name = "app", .port = 8187}).bytes}),
            seedOf(Address, {bytesOf("[::1]:8187")})};
}

}  // namespace tidemark::fuzz
