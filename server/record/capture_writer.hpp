// Writes a stream to a file that can be opened at any moment, and keeps it within a size if asked.
//
// A checkpoint holds the totals, the whole curve so far, the live blocks and the peak's holders, so
// the file can start at one. Once the file has a third of the size, a successor, NAME.next, starts
// at the next checkpoint, and all that follows goes to both. When the two together would pass the
// size, the successor takes the name. Nothing is ever copied, so the stream never waits for that.
#pragma once

#include <future>
#include <optional>

#include "client/collector/sink.hpp"
#include "server/record/claimed_file.hpp"

namespace tidemark::server {

struct SavedCapture {
    std::string path;  // empty if nothing could be saved
    std::uint64_t bytes = 0;
    bool trimmed = false;
    std::string failure;  // why it ends early
    std::string warning;
};

// For one thread at a time.
class CaptureWriter final : public client::Sink {
public:
    // With `keepBytes` 0, it keeps everything. Throws as ClaimedFile does.
    CaptureWriter(std::string path, std::uint64_t keepBytes);
    ~CaptureWriter() override;

    void write(Part part, protocol::ByteView bytes) override;
    void addSymbols(protocol::ByteView chunks);
    int error() const override { return error_; }
    bool needsCheckpoint(bool last) const override;
    std::uint64_t bytes() const { return file_->bytes; }

    // Gives the name back to what had it before. Throws Error.
    void moveTo(const std::string& aside);
    void discard();
    // If writing has failed, an earlier file gets its name back, and this one lies beside it.
    SavedCapture close();

private:
    struct Growing {
        File file;
        std::uint64_t bytes = 0;

        void append(protocol::ByteView more);
    };

    template <class Work>
    void attempt(const Work& work);
    void rememberOpening(protocol::ByteView opening);
    void append(protocol::ByteView bytes);
    bool wantsSuccessor() const;
    void beginSuccessor(std::size_t checkpointBytes);
    void handOver();
    void stopTrimming();
    std::string successorPath() const { return place_.target().string() + ".next"; }

    std::string path_;
    const std::uint64_t keepBytes_;
    ClaimedFile place_;
    bool holdsPlace_ = true;
    std::optional<Growing> file_;
    std::optional<Growing> successor_;
    std::uint64_t successorStart_ = 0;  // its bytes before the first event
    std::future<int> renaming_;         // gives errno
    protocol::Bytes head_;  // what a successor starts with: the opening, and all symbols
    std::uint64_t checkpointBytes_ = 0;
    std::uint64_t bytesSinceCheckpoint_ = 0;
    std::uint64_t mostBytes_ = 0;
    bool hasEvents_ = false;
    bool trimmed_ = false;
    int error_ = 0;
};

}  // namespace tidemark::server
