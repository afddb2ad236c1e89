// Where a stream goes on the app's machine: to a file and to viewers, both with symbols.
#pragma once

#include "client/outputs/viewer_server.hpp"
#include "server/host/record/capture_writer.hpp"
#include "server/source/symbols/symbol_feed.hpp"

namespace tidemark::server {

// One thread at a time writes to it.
class Outlet final : public client::Sink {
public:
    explicit Outlet(SymbolWorker& worker);

    // Each may be called once, before the stream opens.
    void saveTo(std::shared_ptr<CaptureWriter> file, protocol::StreamId stream);
    void serve(client::ViewerServer& viewers) { viewers_ = &viewers; }

    void write(Part part, protocol::ByteView bytes) override;
    void writeCheckpoint(const std::shared_ptr<const protocol::Bytes>& bytes) override;
    // A chunk that came with the stream.
    void addSymbols(protocol::ByteView chunk);
    int error() const override { return file_ ? file_->error() : 0; }
    bool isWatched() const override { return viewers_ != nullptr && viewers_->isWatched(); }
    bool needsCheckpoint(bool last) const override;

    // Gives the viewers their last symbols. Their server may then go.
    void stopServing();
    // Waits for the last symbols, unless it is a task of the worker: then they are there. Returns
    // why some frames have no names.
    std::vector<std::string> finishSymbols();

private:
    void saveAndName(Part part, protocol::ByteView bytes);
    void deliver(protocol::ByteView symbols);

    std::shared_ptr<CaptureWriter> file_;
    protocol::StreamId stream_ = 0;
    std::mutex mutex_;  // against the worker's deliveries
    client::ViewerServer* viewers_ = nullptr;
    SymbolFeed symbols_;
};

}  // namespace tidemark::server
