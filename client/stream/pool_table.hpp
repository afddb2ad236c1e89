// The pools of one stream, by name and by id. It writes their definitions and their reserved bytes.
#pragma once

#include <deque>

#include "client/stream/event_source.hpp"
#include "client/stream/pool.hpp"
#include "client/stream/stream_writer.hpp"
#include "protocol/ledger.hpp"

namespace tidemark::client {

class PoolTable {
public:
    PoolTable(const EventSource& source, StreamWriter& stream, protocol::Ledger& ledger)
        : source_(source), stream_(stream), ledger_(ledger) {}

    // Defines the pool if it is new. Ids count from 1.
    Pool& named(std::string_view name);
    Pool& byId(protocol::PoolId id) const { return *byId_[id]; }
    std::size_t size() const { return byName_.size(); }
    auto begin() { return pools_.begin(); }
    auto end() { return pools_.end(); }
    auto begin() const { return pools_.begin(); }
    auto end() const { return pools_.end(); }

    // Returns false, and changes nothing, if the declaration comes too late or makes no sense.
    bool declare(Pool& pool, protocol::PoolKind kind, std::int32_t device, std::string_view parent);
    // A block of `pool` has been found inside one of `parent`.
    void noteParent(Pool& pool, Pool& parent);

    void setReserved(protocol::Time time, Pool& pool, std::uint64_t bytes);
    // The same, and from then on the pool's reserved bytes are not inferred.
    void tellReserved(protocol::Time time, Pool& pool, std::uint64_t bytes);

private:
    void define(const Pool& pool);

    const EventSource& source_;
    StreamWriter& stream_;
    protocol::Ledger& ledger_;
    std::deque<Pool> pools_;
    std::array<Pool*, protocol::kMaxPools> byId_{};
    std::map<std::string, Pool*, std::less<>> byName_;
};

}  // namespace tidemark::client
