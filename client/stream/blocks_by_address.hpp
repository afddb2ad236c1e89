// The live set: pairs each free with its allocation, writes both to the stream, and keeps the live
// blocks and their totals.
//
// A block may lie in a block of another pool. The outer one is its container, and the inner one is
// a child. A site names the site of its container, so a child that moves to another container ends,
// and continues as a new block. So does a block that changes its size or is given another owner.
#pragma once

#include "client/stream/app_thread.hpp"
#include "client/stream/container_search.hpp"
#include "client/stream/event_window.hpp"
#include "client/stream/pause.hpp"
#include "client/stream/pool_table.hpp"
#include "protocol/outline.hpp"

namespace tidemark::client {

// What all memory events have.
struct BlockEvent {
    protocol::Time time;  // a multiple of kBlockTimeStep
    AppThread& thread;
    Pool& pool;
    std::uint64_t address;
    Index stack;
    std::uint64_t extent = 0;  // of a mapping, whose block counts only the part in use
};

class BlocksByAddress {
public:
    BlocksByAddress(EventSource& source, StreamWriter& stream, Dictionary& dictionary);

    PoolTable& pools() { return pools_; }
    // As a thread's slot names it. The pools `default` and `malloc` are defined on first use.
    Pool& pool(protocol::PoolId id) {
        if (id != 0 && id != kMallocPool) return pools_.byId(id);
        Pool*& known = id == 0 ? defaultPool_ : mallocPool_;
        if (known == nullptr) known = id == 0 ? &pools_.named("default") : &systemPool("malloc");
        return *known;
    }
    // The same, or null if it is not defined yet.
    const Pool* findPool(protocol::PoolId id) const {
        return id == 0 ? defaultPool_ : id == kMallocPool ? mallocPool_ : &pools_.byId(id);
    }
    // One that the preloaded library's hooks fill.
    Pool& systemPool(std::string_view name);
    // The event's address is not used.
    void declare(const BlockEvent& event, protocol::PoolKind kind, std::int32_t device,
                 std::string_view parent) {
        if (!pools_.declare(event.pool, kind, device, parent))
            reportAnomaly(protocol::AnomalyKind::IgnoredPoolDeclaration, event);
    }

    // ---- Allocations and frees ----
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

    // ---- Live blocks that change ----
    void releaseAll(const BlockEvent& event);
    // Frees all of a block but `size` bytes at `address`.
    void shorten(const BlockEvent& event, std::uint64_t address, std::uint64_t size,
                 Index label = 0);
    // Of the block around the event's address. One that holds other blocks keeps its owner.
    void setOwner(const BlockEvent& event, Index owner);
    // A block lives on between these two, unless its address is given to another. They nest.
    void beginResize(const BlockEvent& event, bool sampled);
    void endResize(const BlockEvent& event, ResizeOutcome outcome);

    // ---- Mappings ----
    // Their events have an extent, as has the one that place() is given. A mapping counts `size`,
    // or what other pools have handed out of it if that is more.
    void resizeMapping(const BlockEvent& event, std::uint64_t size);
    // It holds the mapping's children, as holdChildren() does.
    void reshapeMapping(const BlockEvent& event, Interval range, std::uint64_t size);
    // From now on only the live blocks in it count as handed out.
    void forgetHandedOut(const BlockEvent& event);

    // ---- Blocks inside other blocks ----
    // Lets the children of the event's block outlive it, until placeHeldChildren() or the thread's
    // next allocation in that pool. Children that still have no container then are freed.
    void holdChildren(const BlockEvent& event);
    void placeHeldChildren(const BlockEvent& event);

    // ---- Questions and upkeep ----
    const LiveEntry* blockAround(Pool& pool, std::uint64_t address);
    std::uint64_t eventCount() const { return memoryEvents_; }  // allocations and frees
    EventSource& source() { return source_; }
    const protocol::Totals& total() const { return ledger_.total(); }
    protocol::Ledger& ledger() { return ledger_; }
    protocol::Outline& outline() { return outline_; }
    Pause& pause() { return pause_; }
    EventWindow& window() { return window_; }
    std::uint64_t& peakSinceReset() { return peakSinceReset_; }
    std::size_t size() const;
    // Marks what live blocks, the holders of peaks and the window refer to.
    void markInUse();

private:
    friend class PlainRun;  // the collector's faster way through runs of ordinary events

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

    void makeRoom(Pool& pool);
    void endDoubled(const BlockEvent& event);
    // Returns the size to record.
    std::uint64_t clearAddress(const BlockEvent& event, std::uint64_t size);
    // enter() and leave() skip the window of recent events and the thread's zones. enter() takes an
    // address that has no block. leave() and end() take a block that is out of its pool's table.
    const LiveEntry& enter(const BlockEvent& event, std::uint64_t size, SiteKey site);
    void leave(const BlockEvent& event, Pool& pool, const LiveEntry& block, Index label);
    const LiveEntry& enterAt(const BlockEvent& event, std::uint64_t size, Index site, Index thread,
                             const Container* container = nullptr);
    void end(const BlockEvent& event, Pool& pool, const LiveEntry& block, Index label = 0);

    const LiveEntry& enterAmongOthers(const BlockEvent& event, std::uint64_t size, SiteKey site);
    void moveIn(const BlockEvent& event, const LiveEntry& block, Container& container,
                bool wasOutermost);
    // Takes the blocks inside it along. With no container, it counts by itself.
    void move(const BlockEvent& cause, const Container::Child& child, Container* container);
    // The same for the block alone, which goes on with `size` bytes.
    const LiveEntry& reenter(const BlockEvent& event, std::uint64_t size, Container* container);
    // Lets a mapping count a block that is about to enter it, and adds `more` to its used bytes.
    void coverChild(const BlockEvent& cause, Container& container, Interval child,
                    std::uint64_t more);
    void setMappingSize(const BlockEvent& event, Container& mapping, std::uint64_t size);
    void addResizeToWindow(const BlockEvent& event, const LiveEntry& before, std::uint64_t size,
                           protocol::Time start, Index label = 0);
    void freeChild(const BlockEvent& event, const Container::Child& child);
    // The children that are left need moveOrFreeChildren(), once the block's own free is written.
    ContainerNode closeContainer(const BlockEvent& event, Pool& pool, std::uint64_t address);
    void moveOrFreeChildren(const BlockEvent& event, const Container& gone, bool mayStay);

    void addToWindow(EventWindow::Event event, Pool& pool);
    void explainUnmatchedFree(const BlockEvent& event);
    void continueBlock(const BlockEvent& event, const LiveEntry& block, std::uint64_t address,
                       std::uint64_t size, SiteKey site, Index label);
    void noteContinuation(Pool& pool, protocol::BlockId before, const LiveEntry& block,
                          FirstBlock first);

    EventSource& source_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    protocol::Ledger ledger_;
    protocol::Outline outline_;
    Pause pause_{source_, stream_};
    EventWindow window_;
    std::uint64_t peakSinceReset_ = 0;
    std::uint64_t memoryEvents_ = 0;
    std::uint64_t hiddenFrees_ = 0;
    std::vector<Resize> resizes_;
    std::vector<Held> held_;
    PoolTable pools_{source_, stream_, ledger_};
    ContainerSearch search_{source_, pools_};
    Pool* defaultPool_ = nullptr;
    Pool* mallocPool_ = nullptr;
};

}  // namespace tidemark::client
