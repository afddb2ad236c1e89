// The socket to a running app.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>

#include "protocol/handshake.hpp"

namespace tidemark::server {

// A TCP connection whose calls block until a deadline or a stop request.
class TcpLink {
public:
    using Clock = std::chrono::steady_clock;
    enum class State { Open, Closed, TimedOut, Stopped };

    // Throws Error or Cancelled.
    TcpLink(const protocol::Endpoint& peer, Clock::time_point deadline,
            const std::stop_token& stop);
    ~TcpLink();

    // Once it is not Open, it stays so: sending does nothing and receiving returns 0.
    State state() const;
    // The system's words for why it is Closed; empty if the peer closed it in good order.
    std::string fault() const;

    void close();
    void send(protocol::ByteView bytes, Clock::time_point deadline);
    // Any thread may call this. The bytes are few, and go out while another call waits.
    void sendSoon(protocol::Bytes bytes);
    std::size_t receive(std::span<std::uint8_t> into, Clock::time_point deadline);

private:
    class Socket;
    std::unique_ptr<Socket> socket_;
};

}  // namespace tidemark::server
