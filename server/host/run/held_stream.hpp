// Holds a stream back for its first moments. Most children end or call exec within those, and then
// need no port for viewers, and perhaps no symbols and no room in the file.
#pragma once

#include <utility>

#include "client/stream/sink.hpp"

namespace tidemark::server {

class HeldStream final : public client::Sink {
public:
    bool isHeld() const { return target_ == nullptr; }
    std::size_t heldBytes() const { return heldBytes_; }

    void release(Sink& target) {
        target_ = &target;
        for (const auto& [part, bytes] : std::exchange(held_, {})) target.write(part, bytes);
    }

    void write(Part part, protocol::ByteView bytes) override {
        if (!isHeld()) return target_->write(part, bytes);
        held_.emplace_back(part, protocol::Bytes(bytes.begin(), bytes.end()));
        heldBytes_ += bytes.size();
    }
    void writeCheckpoint(const std::shared_ptr<const protocol::Bytes>& bytes) override {
        isHeld() ? write(Part::Checkpoint, *bytes) : target_->writeCheckpoint(bytes);
    }
    int error() const override { return isHeld() ? 0 : target_->error(); }
    bool isWatched() const override { return !isHeld() && target_->isWatched(); }
    bool needsCheckpoint(bool last) const override {
        return !isHeld() && target_->needsCheckpoint(last);
    }

private:
    Sink* target_ = nullptr;
    std::vector<std::pair<Part, protocol::Bytes>> held_;
    std::size_t heldBytes_ = 0;
};

}  // namespace tidemark::server
