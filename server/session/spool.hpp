#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/session/app_stream.hpp"
#include "server/session/file.hpp"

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
        std::vector<std::string> symbolProblems;
    };

    // `file` is empty, and outlives the spool. `grew` is called when the extent has changed,
    // and must not call back.
    explicit Spool(File& file, std::function<void()> grew = {});

    // Makes `stream` the one that is recorded. Throws Error if an earlier one was another app's.
    void join(const AppStream& stream);
    // Until the stream is over. Throws Error if the file cannot be written.
    void record(AppStream& stream);

    Extent extent() const;
    // Waits for the symbols of all that has arrived. Throws Cancelled.
    Settled settle(const std::stop_token& stop = {});

private:
    void add(const ScannedChunk& chunk);
    void write(protocol::ByteView bytes, std::uint64_t holeBefore = 0);
    void resolveSymbols(const std::stop_token& stop);
    bool tryToWrite(protocol::ByteView symbols);

    File& file_;
    const std::function<void()> grew_;
    mutable std::mutex mutex_;
    std::condition_variable_any changed_;
    std::optional<std::uint64_t> recordingId_;
    Extent extent_;
    std::uint64_t damagedBytes_ = 0;
    std::vector<protocol::Bytes> toObserve_;
    std::uint64_t roundsAsked_ = 0;
    std::uint64_t roundsDone_ = 0;
    Settled settled_;
    std::jthread resolver_;
};

}  // namespace tidemark::server
