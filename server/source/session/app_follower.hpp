// One app's stream over any number of connections, with nothing repeated.
#pragma once

#include <mutex>
#include <unordered_set>

#include "server/source/session/app_stream.hpp"

namespace tidemark::server {

class AppFollower {
public:
    using Clock = TcpLink::Clock;

    // The token is chosen as by Session::connect().
    AppFollower(protocol::Endpoint app, std::optional<std::string> token)
        : app_(std::move(app)), token_(std::move(token)) {}

    // One try. Throws as AppStream does, and Error if another app has taken the first one's place.
    void connect(const std::stop_token& stop);
    // Whether the link is worth another try, now that receive() has returned.
    bool mayRejoin() const;
    // Tries again and again. False after a stop request, at `limit`, or once the app is known to be
    // gone. Throws Error if whoever answers will never do.
    bool rejoin(const std::stop_token& stop, Clock::time_point limit = Clock::time_point::max());

    // The last connection that was made.
    AppStream& stream() const { return *stream_; }
    // Any thread may call this. It does nothing while there is no connection.
    void askForScan();
    // Hands chunks to `take` until that connection is over or `take` returns false, and hangs up,
    // also if `take` throws. Throws Error if the peer sends garbage.
    void receive(const std::function<bool(const ScannedChunk&)>& take);

private:
    bool isRepeat(const ScannedChunk& chunk);

    const protocol::Endpoint app_;
    const std::optional<std::string> token_;
    std::mutex replacingStream_;
    std::unique_ptr<AppStream> stream_;
    Clock::time_point connectedAt_;
    std::chrono::milliseconds pause_{};  // before the last try
    std::uint64_t lastSequence_ = 0;
    std::unordered_set<std::size_t> symbolHashes_;
};

}  // namespace tidemark::server
