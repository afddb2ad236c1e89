// Keeps a growing capture within a size, for --keep and for the viewer's spool.
//
// A checkpoint holds the totals, the whole curve so far, the live blocks and the peak's holders, so
// a file can start at one. Once the file has a third of the size, a successor starts at the next
// checkpoint, and all that follows goes to both. When the two together would pass the size, the
// successor takes over. Nothing is ever copied, so the stream never waits for that.
#pragma once

#include <optional>
#include <string>

#include "protocol/protocol.hpp"

namespace tidemark::server {

// The bytes that --keep asks for, or 0 without it. Throws Error.
std::uint64_t parseKeep(const std::optional<std::string>& text);

// It only decides; its user has the files.
class KeepRule {
public:
    // With `keepBytes` 0, everything is kept.
    explicit KeepRule(std::uint64_t keepBytes) : keepBytes_(keepBytes) {}

    std::uint64_t keepBytes() const { return keepBytes_; }
    void setKeepBytes(std::uint64_t bytes) { keepBytes_ = bytes; }

    // What a successor starts with: the opening, which then says that detail was dropped, and all
    // symbols.
    void noteProcess(protocol::ByteView chunk) { process_.assign(chunk.begin(), chunk.end()); }
    void noteSymbols(protocol::ByteView chunks);
    protocol::Bytes head() const;
    protocol::Bytes markedAsTrimmed(protocol::ByteView processChunk) const;

    void noteEvents(std::uint64_t bytes) { bytesSinceCheckpoint_ += bytes; }
    void noteCheckpoint(std::uint64_t bytes);

    bool wantsSuccessor(std::uint64_t fileBytes) const {
        return keepBytes_ != 0 && fileBytes >= keepBytes_ / 3;
    }
    // Whether to ask the app for a checkpoint, if a successor is wanted.
    bool mayAskForCheckpoint() const {
        return isCheckpointWorthIt(bytesSinceCheckpoint_, checkpointBytes_, 1);
    }
    // The same for one of several `streams` that grow in one file.
    bool isCheckpointWorthIt(std::uint64_t bytesSince, std::uint64_t checkpointBytes,
                             std::uint64_t streams) const;

    struct Sizes {
        std::uint64_t file = 0;
        std::uint64_t successor = 0;
        std::uint64_t successorStart = 0;  // its head and its checkpoint
        std::uint64_t next = 0;            // a guess at what comes next
    };
    bool isTimeToHandOver(const Sizes& sizes) const;

private:
    std::uint64_t keepBytes_;
    protocol::Bytes process_;
    protocol::Bytes symbols_;
    std::uint64_t checkpointBytes_ = 0;
    std::uint64_t bytesSinceCheckpoint_ = 0;
};

}  // namespace tidemark::server
