// Decodes chunks again for queries, and keeps the most recently used ones.
#pragma once

#include <chrono>
#include <list>
#include <mutex>
#include <unordered_map>

#include "protocol/chunk.hpp"
#include "server/model/details.hpp"

namespace tidemark::server {

// Where the chunks lie, so that detail can be decoded again on demand.
class ChunkSource {
public:
    virtual ~ChunkSource() = default;
    // Called from any thread. Throws Error.
    virtual protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const = 0;
};

struct ChunkRef {
    std::uint64_t offset = 0;
    std::uint32_t bytes = 0;
    std::uint32_t fingerprint = 0;  // tells it from another chunk in the same place
    std::uint32_t events = 0;

    static ChunkRef to(protocol::ByteView chunk, std::uint64_t offset);
    // The work of decoding it, in events. Even an empty chunk takes some.
    std::uint64_t cost() const { return events + 256; }
};

// May be used by any thread. All methods throw Error if a chunk no longer reads as it did.
class ChunkReader {
public:
    explicit ChunkReader(std::shared_ptr<const ChunkSource> source) : source_(std::move(source)) {}

    std::shared_ptr<const MemoryDetail> memory(const ChunkRef& chunk, const Catalog& catalog);
    std::shared_ptr<const TimelineDetail> timeline(const ChunkRef& chunk, const Catalog& catalog);

    // These pass the cache by, so that a long scan does not empty it.
    void scanMemory(const ChunkRef& chunk, const Catalog& catalog,
                    protocol::MemoryBatch& batch) const;
    Records records(const ChunkRef& chunk, const Catalog& catalog) const;
    protocol::Bytes payload(const ChunkRef& chunk) const;

private:
    using Clock = std::chrono::steady_clock;

    struct Entry {
        std::uint64_t offset = 0;
        std::uint64_t cost = 0;
        Clock::time_point used;
        std::shared_ptr<const void> detail;
    };

    protocol::Bytes read(const ChunkRef& chunk) const;
    std::shared_ptr<const void> recall(const ChunkRef& chunk);
    void remember(const ChunkRef& chunk, std::shared_ptr<const void> detail);

    std::shared_ptr<const ChunkSource> source_;
    std::mutex mutex_;
    std::list<Entry> newestFirst_;
    std::unordered_map<std::uint64_t, std::list<Entry>::iterator> byOffset_;
    std::uint64_t cachedCost_ = 0;
};

}  // namespace tidemark::server
