// Where a stream goes on the app's machine: to a file and to viewers, both with symbols.
#pragma once

#include "client/outputs/viewer_server.hpp"
#include "server/host/record/capture_writer.hpp"
#include "server/source/symbols/symbol_feed.hpp"

namespace tidemark::server {

// One thread at a time writes to it. Any may call bytes().
class Outlet final : public client::Sink {
public:
    struct Outcome {
        SavedCapture capture;
        std::vector<std::string> symbolProblems;
    };

    explicit Outlet(SymbolWorker& worker);

    // Each may be called once, before the stream opens. The first throws client::WriteError.
    void saveTo(const std::string& path, std::uint64_t keepBytes);
    void serve(client::ViewerServer& viewers) { viewers_ = &viewers; }

    void write(Part part, protocol::ByteView bytes) override;
    void writeCheckpoint(const std::shared_ptr<const protocol::Bytes>& bytes) override;
    // A chunk that came with the stream.
    void addSymbols(protocol::ByteView chunk);
    int error() const override;
    bool isWatched() const override { return viewers_ != nullptr && viewers_->isWatched(); }
    bool needsCheckpoint(bool last) const override;
    std::uint64_t bytes() const;

    // Gives the viewers their last symbols. Their server may then go.
    void stopServing();
    // As in CaptureWriter. After discard(), there is nothing to close.
    void moveTo(const std::string& aside);
    void discard();
    // Waits for the last symbols, unless it is a task of the worker: then they are there.
    Outcome close(bool keepsEarlier = false);

private:
    void saveAndName(Part part, protocol::ByteView bytes);
    void deliver(protocol::ByteView symbols);

    mutable std::mutex mutex_;  // against the worker's deliveries
    std::optional<CaptureWriter> file_;
    client::ViewerServer* viewers_ = nullptr;
    SymbolFeed symbols_;
};

}  // namespace tidemark::server
