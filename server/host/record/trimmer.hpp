// Keeps a growing capture within a size; see keep_rule.hpp. In a job's file each stream goes over
// to the successor by itself: at a checkpoint of its own, or with a copy of what it has written
// since its last one. Of the streams that have ended, only as many are copied as fit a small share.
#pragma once

#include <future>
#include <map>

#include "client/files/growing_capture.hpp"
#include "client/stream/sink.hpp"
#include "server/host/record/job_table.hpp"
#include "server/source/session/job_listing.hpp"
#include "server/source/session/keep_rule.hpp"

namespace tidemark::server {

// All that goes into the file passes through it. What writes, throws client::WriteError.
class Trimmer {
public:
    using Part = client::Sink::Part;

    // With `keepBytes` 0, it keeps everything. The `table` is empty unless the file is a job's.
    Trimmer(client::GrowingCapture& file, JobTable& table, std::uint64_t keepBytes)
        : file_(file), table_(table), rule_(keepBytes) {}
    ~Trimmer() { stop(); }

    void setKeepBytes(std::uint64_t bytes) { rule_.setKeepBytes(bytes); }
    // An opening has no preamble here.
    void write(protocol::StreamId id, Part part, protocol::ByteView chunks);
    void addSymbols(protocol::StreamId id, protocol::ByteView chunks);
    void addTableChanges(protocol::ByteView chunks);
    // Only symbols follow.
    void endStream(protocol::StreamId id);
    bool needsCheckpoint(protocol::StreamId id, bool last) const;
    // Drops the successor.
    void stop();

    bool hasTrimmed() const { return hasTrimmed_; }
    // Empty unless the file has been much larger than it was to be.
    std::string explainExcess() const;

private:
    // Where the chunks lie that a successor needs.
    struct Places {
        FileSpan process;
        std::vector<FileSpan> symbols;
        std::vector<FileSpan> tail;  // the last checkpoint, and what has followed it
    };
    struct Stream {
        Places inFile;
        Places inSuccessor;
        bool hasJoined = false;  // its events go to the successor too
        bool hasEnded = false;
        std::uint64_t symbolBytes = 0;
        std::uint64_t checkpointBytes = 0;
        std::uint64_t bytesSinceCheckpoint = 0;

        std::uint64_t leastBytes() const { return symbolBytes + checkpointBytes; }
    };

    void open(protocol::StreamId id, protocol::ByteView processChunk);
    bool wantsSuccessor() const;
    bool isCheckpointWorthIt(const Stream& stream) const;
    void beginSuccessor();
    void forgetLesserEndedStreams();
    void joinByCopy(Stream& stream);
    FileSpan toFile(protocol::ByteView bytes);
    FileSpan toSuccessor(protocol::ByteView bytes);
    std::vector<FileSpan> copyToSuccessor(const std::vector<FileSpan>& spans);
    bool handOverIfDue(std::uint64_t nextBytes);

    client::GrowingCapture& file_;
    JobTable& table_;
    KeepRule rule_;
    std::map<protocol::StreamId, Stream> streams_;
    std::size_t runningStreams_ = 0;
    std::size_t awaitedStreams_ = 0;    // that have not joined the successor
    std::uint64_t successorStart_ = 0;  // its bytes that are no new events
    std::uint64_t bytesAtHandOver_ = 0;
    std::uint64_t mostBytes_ = 0;
    std::future<void> renaming_;
    bool hasTrimmed_ = false;
};

}  // namespace tidemark::server
