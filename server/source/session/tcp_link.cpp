#include "server/source/session/tcp_link.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/tcp.h>

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/write.hpp>

#include "server/base/error.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

using asio::ip::tcp;

class TcpLink::Socket {
public:
    explicit Socket(const std::stop_token& stop) : stop_(stop), onStop_(stop, Interrupt{io_}) {}

    // Starts one operation, with a handler that takes its error and its result, and waits for it.
    // A handler that is left over never runs, since the context does not run again.
    template <class Result, class Start>
    Result await(Clock::time_point deadline, const Start& start) {
        Result result{};
        if (state != State::Open) return result;
        bool done = false;
        io_.restart();
        if (!stop_.stop_requested()) {
            start([&](const std::error_code& outcome, Result value) {
                error = outcome;
                result = std::move(value);
                done = true;
            });
            io_.run_until(deadline);
        }
        if (!done) state = stop_.stop_requested() ? State::Stopped : State::TimedOut;
        if (error) state = State::Closed;
        return result;
    }

private:
    struct Interrupt {
        asio::io_context& io;
        void operator()() const { io.stop(); }
    };

    asio::io_context io_;
    std::stop_token stop_;
    std::stop_callback<Interrupt> onStop_;

public:
    tcp::resolver resolver{io_};
    tcp::socket stream{io_};
    State state = State::Open;
    std::error_code error;
};

namespace {

// An app may be silent for hours, as under a debugger. Only its machine's silence ends the link.
void keepAlive(tcp::socket& socket) {
    constexpr int kIdleSeconds = 10;
    constexpr int kProbeSeconds = 5;
    constexpr int kProbes = 4;
    socket.set_option(tcp::socket::keep_alive(true));
    ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_KEEPIDLE, &kIdleSeconds, sizeof(int));
    ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_KEEPINTVL, &kProbeSeconds, sizeof(int));
    ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_KEEPCNT, &kProbes, sizeof(int));
}

}  // namespace

TcpLink::TcpLink(const protocol::Endpoint& peer, Clock::time_point deadline,
                 const std::stop_token& stop)
    : socket_(std::make_unique<Socket>(stop)) {
    const auto addresses = socket_->await<tcp::resolver::results_type>(deadline, [&](auto then) {
        socket_->resolver.async_resolve(peer.host, std::to_string(peer.port),
                                        tcp::resolver::numeric_service, then);
    });
    if (state() == State::Closed) throw Error(fmt::format("unknown host {}", peer.host));
    socket_->await<tcp::endpoint>(
        deadline, [&](auto then) { asio::async_connect(socket_->stream, addresses, then); });

    if (state() == State::Stopped) throw Cancelled{};
    if (state() != State::Open) {
        const bool refused = socket_->error == asio::error::connection_refused;
        throw Error(fmt::format("cannot connect to {}: {}", toString(peer),
                                state() == State::TimedOut ? "timed out"
                                : refused ? "connection refused; no app is listening there"
                                          : fault()));
    }
    ::fcntl(socket_->stream.native_handle(), F_SETFD, FD_CLOEXEC);
    keepAlive(socket_->stream);
}

TcpLink::~TcpLink() = default;

TcpLink::State TcpLink::state() const { return socket_->state; }

std::string TcpLink::fault() const {
    const std::error_code& error = socket_->error;
    return error && error != asio::error::eof ? error.message() : "";
}

void TcpLink::close() {
    std::error_code ignored;
    socket_->stream.close(ignored);
    if (state() == State::Open) socket_->state = State::Closed;
}

void TcpLink::send(protocol::ByteView bytes, Clock::time_point deadline) {
    socket_->await<std::size_t>(deadline, [&](auto then) {
        asio::async_write(socket_->stream, asio::buffer(bytes.data(), bytes.size()), then);
    });
}

void TcpLink::sendSoon(protocol::Bytes bytes) {
    asio::post(socket_->stream.get_executor(), [this, bytes = std::move(bytes)] {
        std::error_code ignored;  // the call that waits meets the same fault
        asio::write(socket_->stream, asio::buffer(bytes), ignored);
    });
}

std::size_t TcpLink::receive(std::span<std::uint8_t> into, Clock::time_point deadline) {
    return socket_->await<std::size_t>(deadline, [&](auto then) {
        socket_->stream.async_read_some(asio::buffer(into.data(), into.size()), then);
    });
}

}  // namespace tidemark::server
