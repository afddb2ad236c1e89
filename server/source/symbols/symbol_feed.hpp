// Names a stream's frames while it flows, on a worker's thread, so that the stream never waits.
#pragma once

#include "protocol/protocol.hpp"
#include "server/source/symbols/symbol_worker.hpp"

namespace tidemark::server {

class SymbolFeed {
public:
    // Takes whole Symbols chunks, on the worker's thread. It must not call the feed, or throw.
    using Deliver = std::function<void(protocol::ByteView)>;

    SymbolFeed(SymbolWorker& worker, Deliver deliver);
    SymbolFeed(const SymbolFeed&) = delete;
    // Ends the deliveries, without waiting for the worker to read a binary.
    ~SymbolFeed();

    // Takes every chunk of the stream, in order and from one thread; any number at once. If the
    // stream brings symbols, only what its sender could not name is looked up here.
    void observe(protocol::ByteView chunks);
    // Waits until all that was observed has been named; false if it was stopped first.
    bool settle(const std::stop_token& stop = {});
    // Why some frames have no names, so far.
    std::vector<std::string> problems() const;

private:
    struct Shared;

    SymbolWorker& worker_;
    const std::shared_ptr<Shared> shared_;
    std::uint64_t lastSequence_ = 0;
    bool missedChunks_ = false;  // since the last checkpoint
};

}  // namespace tidemark::server
