#pragma once

#include "protocol/handshake.hpp"

namespace tidemark::test {

// A listener on loopback that the test drives step by step, with plain sockets.
class MockApp {
public:
    // One that does not listen refuses connections, and keeps its port from others.
    explicit MockApp(bool listens = true);
    MockApp(const MockApp&) = delete;
    ~MockApp();

    protocol::Endpoint endpoint() const { return {"127.0.0.1", port_}; }
    std::string address() const { return toString(endpoint()); }
    // Puts up and locks an advert for this port on `host`.
    void advertise(const std::string& token, const std::string& host = "127.0.0.1",
                   const std::string& output = "");

    // Waits for a viewer's hello, and returns its token.
    std::string accept();
    // The same, and then answers with `verdict`.
    std::string admit(protocol::Verdict verdict = protocol::Verdict::Accepted);
    void send(protocol::ByteView bytes) const;
    // Waits for that many requests, which are a letter each.
    std::string awaitRequests(std::size_t count) const;
    void hangUp();
    void stopListening() const;

private:
    int listener_;
    int viewer_ = -1;
    int advert_ = -1;
    std::uint16_t port_ = 0;
};

}  // namespace tidemark::test
