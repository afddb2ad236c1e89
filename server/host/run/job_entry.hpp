// One process's place in a job's file: its stream, and its row in the table.
#pragma once

#include <functional>

#include "server/host/record/capture_writer.hpp"

namespace tidemark::server {

// Any thread may use it.
class JobEntry {
public:
    // `file` is null if the capture cannot be saved. Throws Error.
    JobEntry(std::shared_ptr<CaptureWriter> file, protocol::JobProcess row)
        : file_(std::move(file)), stream_(file_ ? file_->takeNumber() : 0), row_(std::move(row)) {
        row_.stream = stream_;
        if (row_.isFirst) row_.parent = stream_;
    }

    const std::shared_ptr<CaptureWriter>& file() const { return file_; }
    protocol::StreamId stream() const { return stream_; }
    protocol::JobProcess row() const {
        const std::scoped_lock lock(mutex_);
        return row_;
    }

    // The row stays out of the file until this is called, since most programs that call exec need
    // none.
    void publish() {
        const std::scoped_lock lock(mutex_);
        if (file_ && !isPublished_) file_->setRow(row_);
        isPublished_ = true;
    }

    void change(const std::function<void(protocol::JobProcess&)>& edit) {
        const std::scoped_lock lock(mutex_);
        edit(row_);
        if (file_ && isPublished_) file_->setRow(row_);
    }

private:
    const std::shared_ptr<CaptureWriter> file_;
    const protocol::StreamId stream_;
    mutable std::mutex mutex_;
    protocol::JobProcess row_;
    bool isPublished_ = false;
};

using JobEntryPtr = std::shared_ptr<JobEntry>;

}  // namespace tidemark::server
