// Serves the stream to viewers over TCP, on a thread of its own. No viewer can hold up the caller.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "client/stream/sink.hpp"
#include "protocol/handshake.hpp"

namespace tidemark::client {

class ViewerServer : public Sink {
public:
    struct Options {
        protocol::Endpoint endpoint;  // with a numeric host; port 0 is any free one
        bool tryLaterPorts = false;
        std::string token;
        // Slow viewers may hold 4 MiB more, and the newest checkpoint counts towards neither.
        std::size_t historyBytes = std::size_t{11} << 20;
        // A viewer that takes nothing for this long is dropped.
        std::chrono::milliseconds stallLimit = std::chrono::minutes(1);
        std::function<void()> onThreadStart = [] {};
        // Called on the server's thread.
        std::function<void()> onViewerJoined = [] {};
    };

    // Throws std::system_error if it cannot listen. Viewers are let in once the stream has opened.
    // Destroying it first sends them the rest of the stream, for as long as they keep reading, up
    // to a few seconds.
    static std::unique_ptr<ViewerServer> listen(Options options);

    // Where a viewer on this machine can connect.
    virtual protocol::Endpoint endpoint() const = 0;
    // Before it is destroyed: viewers get only a moment for the rest of the stream.
    virtual void hurry() = 0;
    // Whether a viewer has asked for a pointer scan since the last call.
    virtual bool takeScanRequest() = 0;
    // Symbols chunks, from any thread. Every viewer gets all of them, however late it joins.
    virtual void addSymbols(protocol::ByteView chunks) = 0;
};

}  // namespace tidemark::client
