// One connection to a running app.
#pragma once

#include "protocol/records.hpp"
#include "server/base/error.hpp"
#include "server/source/session/chunk_scanner.hpp"
#include "server/source/session/tcp_link.hpp"

namespace tidemark::server {

struct WrongToken : Error {
    using Error::Error;
};

// The chunks that a running app sends, from the handshake on.
class AppStream {
public:
    static constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(8);

    // Returns once the app has said who it is. Waits up to `patience` to connect, and as long for
    // that. The token is chosen as by Session::connect(). Throws Error, WrongToken or Cancelled.
    AppStream(const protocol::Endpoint& app, const std::optional<std::string>& token,
              const std::stop_token& stop, std::chrono::milliseconds patience = kPatience);
    AppStream(const AppStream&) = delete;

    const protocol::Process& process() const { return process_; }
    // The file that an app of this user's also writes its stream to, if any.
    std::string savedTo() const { return advert_ ? advert_->output : ""; }
    protocol::StreamId savedAs() const { return advert_ ? advert_->stream : 0; }
    protocol::ByteView processChunk() const { return processChunk_; }

    void ask(protocol::Request request);
    // Any thread may call this. It does nothing unless `tidemark run` records the app, since no
    // other can scan, and an older one would hang up.
    void askForScan();
    // Without waiting for the link.
    void askForCheckpoint();
    // Waits for as long as the app is silent. Nothing once the stream is over. Throws Error if the
    // peer sends more garbage than a damaged chunk would explain.
    std::optional<ScannedChunk> next();
    void hangUp() { link_->close(); }

    // When it is over:
    bool appEnded() const { return appEnded_; }
    bool stopped() const { return link_->state() == TcpLink::State::Stopped; }
    std::string whyDisconnected() const;
    // It was this user's app on this machine, and is no more.
    bool lostItsAdvert() const;

private:
    void checkVerdict(bool offeredToken);
    void readProcess();
    std::size_t receive(std::span<std::uint8_t> into);
    protocol::Bytes receiveGreeting(std::size_t bytes);
    [[noreturn]] void failGreeting() const;

    std::string address_;
    std::optional<protocol::Advert> advert_;
    std::optional<TcpLink> link_;
    TcpLink::Clock::time_point deadline_;
    ChunkScanner scanner_;
    protocol::Process process_;
    protocol::Bytes processChunk_;
    std::size_t bytesSinceChunk_ = 0;
    bool appEnded_ = false;
};

}  // namespace tidemark::server
