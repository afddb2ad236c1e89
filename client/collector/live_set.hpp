// Pairs each free with its allocation, and keeps the exact set of live blocks and their totals.
#pragma once

#include <deque>

#include "client/collector/app_thread.hpp"
#include "client/collector/pool.hpp"
#include "client/rings/region.hpp"
#include "protocol/ledger.hpp"

namespace tidemark::client {

// What all memory events have.
struct BlockEvent {
    protocol::Time time;  // a multiple of kBlockTimeStep
    AppThread& thread;
    Pool& pool;
    std::uint64_t address;
    Index stack;
};

class LiveSet {
public:
    // In a forked child, a free with no allocation is taken for that of an inherited block.
    LiveSet(Region& region, StreamWriter& stream, Dictionary& dictionary, bool forked);

    Pool& poolNamed(std::string_view name);
    // Id 0 is the default pool.
    Pool& pool(protocol::PoolId id) {
        Pool* const known = poolsById_[id];
        return known != nullptr ? *known : *(poolsById_[0] = &poolNamed("default"));
    }
    // The event's address is not used.
    void declare(const BlockEvent& event, protocol::PoolKind kind, std::int32_t device,
                 std::string_view parent);

    void allocate(const BlockEvent& event, std::uint64_t size, Index label);
    void release(const BlockEvent& event);

    std::size_t size() const;
    // Marks what live blocks and the holders of peaks refer to.
    void markInUse();
    void writeCheckpoint(protocol::Time time, std::vector<protocol::Zone> openZones);

private:
    void define(const Pool& pool);
    void noteFirstBlock(const BlockEvent& event, std::uint64_t size);
    // The block has been taken out of the pool's table.
    void end(const BlockEvent& event, Pool& pool, const LiveEntry& block);
    void endTenants(const BlockEvent& event, Pool& parent, std::uint64_t address);
    void reportReserved(protocol::Time time, const Pool& pool);
    void reportAnomaly(protocol::AnomalyKind kind, const BlockEvent& event, Index earlierStack = 0);
    void writeLiveBlocks();
    void writeSiteStates();
    auto keepAlive() {
        return [this] { region_.reportProgress(); };
    }

    Region& region_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    bool forked_;
    protocol::Ledger ledger_;
    std::deque<Pool> pools_;
    std::vector<Pool*> poolsById_{nullptr};
    std::map<std::string, Pool*, std::less<>> poolsByName_;
};

}  // namespace tidemark::client
