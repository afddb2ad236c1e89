#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/bytes.hpp"
#include "protocol/handshake.hpp"

namespace tidemark::testing {

// A plain socket to a port on loopback, which reads only when it is told to.
class BareViewer {
public:
    BareViewer(std::uint16_t port, protocol::ByteView greeting)
        : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
        const int smallBuffer = 65536;
        setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &smallBuffer, sizeof smallBuffer);
        const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
        EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
        send(greeting);
    }
    BareViewer(const BareViewer&) = delete;
    BareViewer& operator=(const BareViewer&) = delete;
    ~BareViewer() { close(socket_); }

    void send(protocol::ByteView bytes) const {
        ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }
    std::optional<protocol::Verdict> verdict() const {
        return protocol::parseVerdict(protocol::bytesOf(read(protocol::kVerdictBytes)));
    }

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

}  // namespace tidemark::testing
