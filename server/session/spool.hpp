#pragma once

#include "server/files/file.hpp"
#include "server/session/app_follower.hpp"
#include "server/symbols/symbol_feed.hpp"

namespace tidemark::server {

// Writes an app's stream to a file, and adds symbols from a thread of its own, so that the socket
// never waits for them. Every method may be called from any thread.
class Spool {
public:
    struct Extent {
        std::uint64_t bytes = 0;           // of the file; they end with a whole chunk
        protocol::Bytes tick;              // the latest Tick, if the app has sent nothing since
        std::uint64_t lastEventChunk = 0;  // its sequence number
    };
    // The file's first `extent.bytes` and then `ending` make a capture that has all its symbols.
    struct Settled {
        Extent extent;
        protocol::Bytes ending;
    };

    // `file` is empty, and outlives the spool. `grew` is called when the extent has changed,
    // and must not call back.
    Spool(File& file, std::function<void()> grew);

    // These two throw Error if the file cannot be written. The first has an effect only once, and
    // the second goes on until the connection is over.
    void begin(protocol::ByteView processChunk);
    void record(AppFollower& app);

    Extent extent() const;
    // Waits for the symbols of all that has arrived. Throws Cancelled.
    Settled settle(const std::stop_token& stop);

private:
    struct OwnSymbols {
        std::uint64_t offset;  // past any end, if the disk had no room for them
        protocol::Bytes chunk;
    };

    void add(const ScannedChunk& chunk);
    void addOwnSymbols(protocol::ByteView chunk);
    void write(protocol::ByteView bytes, std::uint64_t holeBefore = 0);

    File& file_;
    const std::function<void()> grew_;
    mutable std::mutex mutex_;
    Extent extent_;
    std::uint64_t damagedBytes_ = 0;
    std::vector<OwnSymbols> ownSymbols_;
    SymbolWorker worker_;
    SymbolFeed symbols_;
};

}  // namespace tidemark::server
