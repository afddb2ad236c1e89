// Writes the streams of one or more processes to a file that can be opened at any moment.
#pragma once

#include <mutex>

#include "server/host/record/trimmer.hpp"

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

// Any thread may use it. A stream that is alone in its file has the number 0, and needs no row.
class CaptureWriter {
public:
    using Part = client::Sink::Part;

    // With `keepBytes` 0, it keeps everything. Throws client::WriteError.
    CaptureWriter(std::string path, std::uint64_t keepBytes);

    void write(protocol::StreamId stream, Part part, protocol::ByteView bytes);
    void addSymbols(protocol::StreamId stream, protocol::ByteView chunks);
    bool needsCheckpoint(protocol::StreamId stream, bool last) const;

    // These make it a job's file. A row comes before its stream's opening, and again after its end.
    // Throws Error if there is no number left.
    protocol::StreamId takeNumber();
    void setRow(const protocol::JobProcess& row);
    void setPeak(const protocol::JobPeak& peak, std::vector<protocol::JobShare> shares);
    void addNotice(std::string text);
    // Changes to the table are gathered until this is called.
    void flushTable();

    void setKeepBytes(std::uint64_t bytes);
    // As in errno, if writing has stopped for good.
    int error() const { return error_; }
    std::string path() const;
    std::uint64_t bytes() const;

    // Gives the name back to what had it before. Throws client::WriteError.
    void moveTo(const std::string& path);
    // If writing has failed, an earlier file gets its name back, and this one lies beside it.
    // Nothing is written afterwards.
    SavedCapture close(bool keepsEarlier = false);

private:
    template <class Work>
    void attempt(const Work& work);
    void writeTableChanges();
    SavedCapture closeFile(bool keepsEarlier);
    std::string giveUp();

    mutable std::mutex mutex_;
    client::GrowingCapture file_;
    JobTable table_;
    Trimmer trimmer_;
    bool holdsPlace_ = true;
    bool hasEvents_ = false;
    bool isClosed_ = false;
    std::atomic<int> error_ = 0;
};

}  // namespace tidemark::server
