#include "server/model/chunk_reader.hpp"

#include "protocol/tables.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

// In events, at 48 to 64 bytes each. It holds what the queries of one frame may decode.
constexpr std::uint64_t kCacheCapacity = 2'750'000;
// A live view never comes back to most chunks, and would fill the cache with them.
constexpr std::chrono::seconds kLongestUnused{10};

// The header holds the checksum of the rest.
std::uint32_t fingerprintOf(protocol::ByteView chunk) {
    const std::string_view header(reinterpret_cast<const char*>(chunk.data()),
                                  protocol::kChunkHeaderBytes);
    return static_cast<std::uint32_t>(std::hash<std::string_view>()(header));
}

}  // namespace

ChunkRef ChunkRef::to(protocol::ByteView chunk, std::uint64_t offset) {
    return {offset, static_cast<std::uint32_t>(chunk.size()), fingerprintOf(chunk)};
}

protocol::Bytes ChunkReader::read(const ChunkRef& chunk) const {
    protocol::Bytes bytes = source_->read(chunk.offset, chunk.bytes);
    if (bytes.size() != chunk.bytes || fingerprintOf(bytes) != chunk.fingerprint ||
        !protocol::checksumHolds(bytes))
        throw Error("the capture's file has changed since it was opened, at byte " +
                    std::to_string(chunk.offset));
    return bytes;
}

protocol::Bytes ChunkReader::payload(const ChunkRef& chunk) const {
    return protocol::unpack(read(chunk));
}

void ChunkReader::scanMemory(const ChunkRef& chunk, const Catalog& catalog,
                             protocol::MemoryBatch& batch) const {
    protocol::decodeMemory(payload(chunk), batch);
    resolve(batch, catalog);
}

Records ChunkReader::records(const ChunkRef& chunk, const Catalog& catalog) const {
    const protocol::Bytes bytes = read(chunk);
    const protocol::Bytes tables = protocol::unpack(bytes);
    if (protocol::parseChunkHeader(bytes)->kind == protocol::ChunkKind::Gpu)
        return resolve(Records{.gpu = protocol::decode<protocol::Gpu>(tables)}, catalog);
    return resolve(Records{protocol::decode<protocol::Timeline>(tables)}, catalog);
}

std::shared_ptr<const MemoryDetail> ChunkReader::memory(const ChunkRef& chunk,
                                                        const Catalog& catalog) {
    if (const auto cached = recall(chunk))
        return std::static_pointer_cast<const MemoryDetail>(cached);
    auto detail = std::make_shared<MemoryDetail>();
    protocol::decodeMemory(payload(chunk), detail->batch);
    detail->sites = resolve(detail->batch, catalog);
    remember(chunk, detail);
    return detail;
}

std::shared_ptr<const TimelineDetail> ChunkReader::timeline(const ChunkRef& chunk,
                                                            const Catalog& catalog) {
    if (const auto cached = recall(chunk))
        return std::static_pointer_cast<const TimelineDetail>(cached);
    auto detail = std::make_shared<const TimelineDetail>(detailOf(records(chunk, catalog)));
    remember(chunk, detail);
    return detail;
}

std::shared_ptr<const void> ChunkReader::recall(const ChunkRef& chunk) {
    const std::lock_guard lock(mutex_);
    const auto found = byOffset_.find(chunk.offset);
    if (found == byOffset_.end()) return nullptr;
    newestFirst_.splice(newestFirst_.begin(), newestFirst_, found->second);
    found->second->used = Clock::now();
    return found->second->detail;
}

void ChunkReader::remember(const ChunkRef& chunk, std::shared_ptr<const void> detail) {
    const std::lock_guard lock(mutex_);
    if (byOffset_.contains(chunk.offset)) return;
    const Clock::time_point now = Clock::now();
    newestFirst_.push_front({chunk.offset, chunk.cost(), now, std::move(detail)});
    byOffset_.emplace(chunk.offset, newestFirst_.begin());
    cachedCost_ += chunk.cost();
    while (!newestFirst_.empty() &&
           (cachedCost_ > kCacheCapacity || now - newestFirst_.back().used > kLongestUnused)) {
        cachedCost_ -= newestFirst_.back().cost;
        byOffset_.erase(newestFirst_.back().offset);
        newestFirst_.pop_back();
    }
}

}  // namespace tidemark::server
