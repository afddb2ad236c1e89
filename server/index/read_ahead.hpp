// Decodes Memory chunks on other threads, while the caller works on the ones before them.
#pragma once

#include <deque>
#include <future>
#include <utility>

#include "protocol/memory_codec.hpp"

namespace tidemark::server {

class ReadAhead {
public:
    // Keeps another core busy even when chunks differ in cost.
    static constexpr std::size_t kDepth = 3;

    std::size_t pending() const { return pending_.size(); }

    // For a small chunk a thread costs more than it saves, so it is decoded when it is taken.
    static std::launch policyFor(std::size_t storedBytes) {
        constexpr std::size_t kSmallBytes = 1024;
        return storedBytes < kSmallBytes ? std::launch::deferred
                                         : std::launch::async | std::launch::deferred;
    }

    // `decode` fills a batch.
    template <class Decode>
    void start(std::size_t storedBytes, Decode decode) {
        pending_.push_back(std::async(
            policyFor(storedBytes),
            [decode = std::move(decode)](protocol::MemoryBatch batch) {
                decode(batch);
                return batch;
            },
            std::exchange(spare_, {})));
    }

    // Puts the oldest batch in `batch`, whose storage goes to a later one. Throws what `decode`
    // did.
    void take(protocol::MemoryBatch& batch) {
        std::future<protocol::MemoryBatch> oldest = std::move(pending_.front());
        pending_.pop_front();
        spare_ = std::exchange(batch, oldest.get());
    }
    void skip() { pending_.pop_front(); }

private:
    std::deque<std::future<protocol::MemoryBatch>> pending_;
    protocol::MemoryBatch spare_;
};

}  // namespace tidemark::server
