// Pairs each free with its allocation, and keeps the exact set of live blocks and their totals.
#pragma once

#include <deque>

#include "client/collector/app_thread.hpp"
#include "client/collector/container_search.hpp"
#include "client/collector/event_window.hpp"
#include "client/collector/pause.hpp"
#include "client/collector/record_run.hpp"
#include "client/collector/tick_converter.hpp"
#include "protocol/outline.hpp"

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

    // ---- Blocks come and go: live_set.cpp ----
    Pool& poolNamed(std::string_view name);
    Pool& pool(protocol::PoolId id) {
        Pool* const known = poolsById_[id];
        return known != nullptr
                   ? *known
                   : *(poolsById_[id] = id == 0 ? &poolNamed("default") : &systemPool("malloc"));
    }
    // One that the preloaded library's hooks fill.
    Pool& systemPool(std::string_view name);
    // The event's address is not used.
    void declare(const BlockEvent& event, protocol::PoolKind kind, std::int32_t device,
                 std::string_view parent);

    // In the thread's owner and zone.
    void allocate(const BlockEvent& event, std::uint64_t size, Index label, Index traits = 0);
    // The pool and container of `site` are filled in here.
    void place(const BlockEvent& event, std::uint64_t size, SiteKey site);
    // For a caller that knows the site, container and all.
    Index siteOf(const SiteKey& key);
    protocol::BlockId allocateAt(const BlockEvent& event, std::uint64_t size, Index site);
    // For the blocks at a gap in the stream. These write no event.
    void forgetAllBlocks();
    void restore(Pool& pool, const LiveEntry& block);
    void release(const BlockEvent& event, Index label = 0);
    // The same, but it is no anomaly if there is no block.
    void releaseIfLive(const BlockEvent& event);
    void reportAnomaly(protocol::AnomalyKind kind, const BlockEvent& event, Index earlierStack = 0);

    // ---- The same, faster: plain_run.cpp ----
    // Takes events of `pool` from the start of `run` while they are plain, and moves `latest` on.
    void pairPlain(AppThread& thread, Pool& pool, RecordRun& run, BlockClock clock,
                   protocol::Time& latest);

    // ---- Live blocks change: block_changes.cpp ----
    void releaseAll(const BlockEvent& event);
    // Frees all of a block but `size` bytes at `address`.
    void shorten(const BlockEvent& event, std::uint64_t address, std::uint64_t size,
                 Index label = 0);
    // Of the block around the event's address. One that holds other blocks keeps its owner.
    void setOwner(const BlockEvent& event, Index owner);
    // A block lives on between these two, unless its address is given to another. They nest.
    void beginResize(const BlockEvent& event, bool sampled);
    void endResize(const BlockEvent& event, ResizeOutcome outcome);

    // ---- Blocks inside other blocks: tenancy.cpp ----
    // Lets the blocks inside the event's block outlive it, until resettle() or the thread's next
    // allocation in that pool. Those that lie in no block then, end.
    void holdTenants(const BlockEvent& event);
    void resettle(const BlockEvent& event);

    // ---- What else happens to pools: pool_facts.cpp ----
    // Of `access`, the pool, block and position are filled in here.
    void access(Pool& pool, protocol::Access access);
    // The same for the innermost block around each word, if there is one.
    void accessAny(std::span<const std::uint64_t> words, protocol::Access access);
    // From now on the pool's reserved bytes are not inferred.
    void tellReserved(protocol::Time time, Pool& pool, std::uint64_t bytes);
    void fail(const BlockEvent& event, std::uint64_t size, DevicePayload device);
    void snapshot(protocol::Time time, std::int32_t device, DevicePayload memory);

    const protocol::Totals& total() const { return ledger_.total(); }
    protocol::Ledger& ledger() { return ledger_; }
    protocol::Outline& outline() { return outline_; }
    std::deque<Pool>& pools() { return pools_; }
    Pause& pause() { return pause_; }
    EventWindow& window() { return window_; }
    std::uint64_t& peakSinceReset() { return peakSinceReset_; }
    std::size_t size() const;
    // Marks what live blocks, the holders of peaks and the window refer to.
    void markInUse();
    // `outline` is for a live set that has missed events, and so has none of its own.
    void writeCheckpoint(protocol::Time time, std::vector<protocol::Zone> openZones,
                         std::vector<protocol::OutlineRun> outline = {});

private:
    class PlainRun;

    struct Resize {
        protocol::Id thread;
        Pool* pool;
        std::uint64_t address;
        protocol::BlockId block;  // 0 if there was none
        bool sampled;
    };

    struct Held {
        protocol::Id thread;
        Pool* pool;
        ContainerNode container;
    };

    void define(const Pool& pool);
    void makeRoom(Pool& pool);
    void endDoubled(const BlockEvent& event);
    // Returns the size to record.
    std::uint64_t clearAddress(const BlockEvent& event, std::uint64_t size);
    // enter() and leave() tell neither the window nor the thread. The first takes an address with
    // no block. The second, like end(), takes a block that is already out of the pool's table.
    const LiveEntry& enter(const BlockEvent& event, std::uint64_t size, SiteKey site);
    void leave(const BlockEvent& event, Pool& pool, const LiveEntry& block, Index label);
    const LiveEntry& enterAt(const BlockEvent& event, std::uint64_t size, Index site, Index thread,
                             const Container* container = nullptr);
    void end(const BlockEvent& event, Pool& pool, const LiveEntry& block, Index label = 0);

    const LiveEntry& enterAmongOthers(const BlockEvent& event, std::uint64_t size, SiteKey site);
    void noteParent(Pool& pool, Pool& parent);
    void moveIn(const BlockEvent& event, const LiveEntry& block, Container& container,
                bool wasOutermost);
    // Takes the blocks inside it along. With no container, it counts by itself.
    void move(const BlockEvent& cause, const Container::Tenant& tenant, Container* container);
    void endTenant(const BlockEvent& event, const Container::Tenant& tenant);
    // The tenants that are left need evict(), once the block's own free is written.
    ContainerNode closeContainer(const BlockEvent& event, Pool& pool, std::uint64_t address);
    void evict(const BlockEvent& event, const Container& gone, bool mayStay);

    void addToWindow(EventWindow::Event event, Pool& pool);
    void explainUnmatchedFree(const BlockEvent& event);
    void carryOn(const BlockEvent& event, const LiveEntry& block, std::uint64_t address,
                 std::uint64_t size, SiteKey site, Index label);
    void noteContinuation(Pool& pool, protocol::BlockId before, const LiveEntry& block,
                          FirstBlock first);
    const LiveEntry* blockAround(Pool& pool, std::uint64_t address);
    void setReserved(protocol::Time time, Pool& pool, std::uint64_t bytes);
    void writeLiveBlocks();
    void writeSiteStates();

    Region& region_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    bool forked_;
    protocol::Ledger ledger_;
    protocol::Outline outline_;
    Pause pause_{region_, stream_};
    EventWindow window_;
    std::uint64_t peakSinceReset_ = 0;
    std::uint64_t memoryEvents_ = 0;
    std::uint64_t hiddenFrees_ = 0;
    std::size_t plainRunEvents_ = 1;
    std::vector<Resize> resizes_;
    std::vector<Held> held_;
    std::deque<Pool> pools_;
    ContainerSearch search_{region_, pools_};
    std::array<Pool*, kMallocPool + 1> poolsById_{};
    std::map<std::string, Pool*, std::less<>> poolsByName_;
};

}  // namespace tidemark::client
