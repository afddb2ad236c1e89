// The files in which a live session keeps an app's stream, within a size: see keep_rule.hpp.
#pragma once

#include <atomic>

#include "server/index/store.hpp"
#include "server/source/session/abandoned.hpp"
#include "server/source/session/app_follower.hpp"
#include "server/source/session/keep_rule.hpp"
#include "server/source/symbols/symbol_feed.hpp"

namespace tidemark::server {

// It stays readable for as long as a snapshot refers to it, also after the spool has dropped it.
struct SpoolFile : ChunkSource {
    explicit SpoolFile(File created) : file(std::move(created)) {}

    protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const override {
        return file.read(offset, bytes);
    }

    File file;
    // What its index takes on disk, which counts towards the size. The reader keeps it up to date.
    std::atomic<std::uint64_t> indexBytes = 0;
};

// Writes the stream, and adds symbols from a thread of its own, so that the socket never waits for
// them. Every method may be called from any thread.
class Spool {
public:
    struct Part {
        std::shared_ptr<SpoolFile> source;
        std::uint64_t bytes = 0;       // of the file; they end with a whole chunk
        std::uint64_t startBytes = 0;  // up to the end of the checkpoint that it starts at, if any

        std::uint64_t diskBytes() const { return source ? bytes + source->indexBytes : 0; }
    };
    struct Extent {
        Part current;
        Part successor;                    // it has no source until its checkpoint is whole
        protocol::Bytes tick;              // the latest Tick, if the app has sent nothing since
        std::uint64_t lastEventChunk = 0;  // its sequence number
    };
    // The current part and then `ending` make a capture that has all its symbols.
    struct Settled {
        Extent extent;
        protocol::Bytes ending;
    };

    // `grew` is called when the extent has changed, and must not call back. Throws Error.
    Spool(std::uint64_t keepBytes, std::function<void()> grew);

    // These two throw Error if the file cannot be written. The first has an effect only once, and
    // the second goes on until the connection is over.
    void begin(protocol::ByteView processChunk);
    void record(AppFollower& app);

    // It takes effect as more of the stream arrives. 0 keeps everything.
    void setKeepBytes(std::uint64_t bytes);
    // As in SpoolName.
    void offerAfterCrash(bool offered);

    Extent extent() const;
    // Waits for the symbols of all that has arrived. Throws Cancelled.
    Settled settle(const std::stop_token& stop);

private:
    struct Growing : Part {
        std::unique_ptr<SpoolName> name;

        static Growing create(bool isOffered);
        void write(protocol::ByteView chunks, std::uint64_t holeBefore = 0);
    };

    // Returns whether to ask the app for a checkpoint.
    bool add(const ScannedChunk& chunk);
    void addToSuccessor(const ScannedChunk& chunk, bool follows);
    void addOwnSymbols(protocol::ByteView chunk);
    bool wantsSuccessor() const;
    Extent extentSoFar() const;

    const std::function<void()> grew_;
    mutable std::mutex mutex_;
    KeepRule rule_;
    Growing current_ = Growing::create(true);
    Growing successor_;
    bool isOffered_ = true;
    bool hasAsked_ = false;
    protocol::Bytes tick_;
    std::uint64_t lastSequence_ = 0;
    std::uint64_t lastEventChunk_ = 0;
    std::optional<std::uint64_t> checkpointBytes_;  // so far, while one is arriving
    std::uint64_t damagedBytes_ = 0;
    std::vector<protocol::Bytes> ownSymbols_;
    std::vector<std::size_t> unwrittenSymbols_;  // those of them for which the disk had no room
    SymbolWorker worker_;
    SymbolFeed symbols_;
};

}  // namespace tidemark::server
