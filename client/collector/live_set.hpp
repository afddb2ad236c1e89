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
    Pool& pool(protocol::PoolId id) {
        Pool* const known = poolsById_[id];
        return known != nullptr ? *known
                                : *(poolsById_[id] = &poolNamed(id == 0 ? "default" : "malloc"));
    }
    // The event's address is not used.
    void declare(const BlockEvent& event, protocol::PoolKind kind, std::int32_t device,
                 std::string_view parent);

    void allocate(const BlockEvent& event, std::uint64_t size, Index label);
    void release(const BlockEvent& event);
    // A resize that fails shows as a free, and an allocation with the first one's size and stack.
    void releaseToResize(const BlockEvent& event);
    void undoResize(BlockEvent event);

    const protocol::Totals& total() const { return ledger_.total(); }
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

    Region& region_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    bool forked_;
    protocol::Ledger ledger_;
    std::deque<Pool> pools_;
    std::array<Pool*, kMallocPool + 1> poolsById_{};
    std::map<std::string, Pool*, std::less<>> poolsByName_;
};

}  // namespace tidemark::client
