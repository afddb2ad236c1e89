// Writes a stream to a file that can be opened at any moment, and keeps it within a size if asked.
#pragma once

#include <future>

#include "client/files/growing_capture.hpp"
#include "client/stream/sink.hpp"
#include "server/source/session/keep_rule.hpp"

namespace tidemark::server {

struct SavedCapture {
    std::string path;  // empty if nothing could be saved
    std::uint64_t bytes = 0;
    bool trimmed = false;
    std::string failure;  // why it ends early, or is lost
    std::vector<std::string> warnings;
    std::string earlier;  // where the earlier capture is, if it was to be kept
};

// Throws Error if a capture could not be written there, or should not replace what is there. A file
// that another process is writing passes if the caller `hasOtherNames` to try.
void checkCanRecordTo(const std::string& path, bool hasOtherNames);

// For one thread at a time.
class CaptureWriter final : public client::Sink {
public:
    // With `keepBytes` 0, it keeps everything. Throws client::WriteError.
    CaptureWriter(std::string path, std::uint64_t keepBytes);
    ~CaptureWriter() override;

    void write(Part part, protocol::ByteView bytes) override;
    void addSymbols(protocol::ByteView chunks);
    int error() const override { return error_; }
    bool needsCheckpoint(bool last) const override;
    std::uint64_t bytes() const { return file_.bytes(); }

    // Gives the name back to what had it before. Throws client::WriteError.
    void moveTo(const std::string& aside);
    void discard();
    // If writing has failed, an earlier file gets its name back, and this one lies beside it.
    SavedCapture close(bool keepsEarlier);

private:
    template <class Work>
    void attempt(const Work& work);
    void append(protocol::ByteView bytes);
    bool wantsSuccessor() const;
    void beginSuccessor(std::size_t checkpointBytes);
    void awaitRenaming();
    void stopTrimming();
    std::string giveUp();

    client::GrowingCapture file_;
    KeepRule rule_;
    bool holdsPlace_ = true;
    std::uint64_t successorStart_ = 0;  // its bytes before the first event
    std::future<void> renaming_;
    std::uint64_t mostBytes_ = 0;
    bool hasEvents_ = false;
    bool trimmed_ = false;
    int error_ = 0;
};

}  // namespace tidemark::server
