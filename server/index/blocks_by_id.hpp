// Replays Memory chunks: pairs frees with blocks, and fills in addresses. A block that is freed in
// the chunk that made it never enters a page.
#pragma once

#include <unordered_map>

#include "server/model/details.hpp"
#include "server/model/live_view.hpp"

namespace tidemark::server {

// The blocks of a LiveBlocks payload. Throws FormatError.
void decodeLiveBlocks(protocol::ByteView payload, const Catalog& catalog,
                      std::vector<Block>& blocks);

class BlocksById {
public:
    BlocksById() = default;
    // Continues from a checkpoint. Throws FormatError.
    BlocksById(std::vector<Block> blocks, BlockId nextBlock);
    BlocksById(BlocksById&&) = default;
    BlocksById& operator=(BlocksById&&) = default;

    const LiveView& view() const { return view_; }
    bool contains(BlockId id);

    // Visits the blocks that are live here and not in `later`, as ended some time after `seen`.
    template <class Visit>
    void forEachMissingFrom(BlocksById& later, Time seen, Visit visit) const {
        view_.forEach([&](Block block) {
            if (later.contains(block.id)) return;
            block.end = std::max(block.start, seen);
            block.endKnown = false;
            visit(block);
        });
    }

    // Takes `events` in two steps, so that a bad chunk changes nothing. The first throws
    // FormatError unless they can follow; the second must then be called with the same events,
    // and calls back with each event and its block.
    void admit(BlockId firstBlock, std::span<const MemoryEvent> events);
    template <class OnAllocate, class OnFree>
    void apply(std::span<const MemoryEvent> events, OnAllocate onAllocate, OnFree onFree);
    // For each admitted free of an earlier chunk's block, when that began. apply() leaves these be.
    std::span<const Time> olderStarts() const { return olderStarts_; }

private:
    static constexpr std::size_t kWords = LivePage::kIds / 64;

    static constexpr std::size_t kPrefetchDistance = 24;

    // Finds a page's entries by id: an entry's place is the number of bits set before its own.
    struct PageIndex {
        LivePage* page = nullptr;
        LivePage::Entry* entries = nullptr;
        BlockId number = 0;
        std::uint32_t slot = 0;  // in the view
        std::uint32_t capacity = 0;
        std::uint32_t live = 0;
        std::array<std::uint16_t, kWords> entriesBefore{};
        std::array<std::uint64_t, kWords> present{};

        void append(const LivePage::Entry& entry);
    };
    struct Found {
        PageIndex* index = nullptr;
        LivePage::Entry* entry = nullptr;
    };
    // A free of an earlier chunk's block. Entries lie far apart, so each is fetched only once.
    struct Claim {
        Found found;
        LivePage::Entry copy;  // first, the size and site that the free states
    };

    PageIndex*& recentAt(BlockId number) { return recent_[number & (recent_.size() - 1)]; }
    Found find(BlockId id);
    // Notes the blocks that `events` both make and free, and returns the places of the other frees.
    std::span<const std::uint32_t> sortFrees(std::span<const MemoryEvent> events);
    void claim();
    void insert(const Block& block);
    void openPage(BlockId number);
    void givePage(PageIndex& index, std::uint32_t capacity);
    void shrinkIfSparse(PageIndex& index);
    void finishChunk();

    LiveView view_;
    std::unordered_map<BlockId, PageIndex> indexes_;  // by page number
    std::vector<PageIndex*> recent_{nullptr};         // spares most searches in `indexes_`
    std::vector<std::uint32_t> freeSlots_;
    PageIndex* open_ = nullptr;

    // Of the chunk at hand.
    std::vector<Claim> claimed_;        // the blocks of earlier chunks that it frees
    std::vector<BlockId> sparsePages_;  // may repeat
    std::vector<std::uint8_t> freedHere_;
    std::vector<std::uint32_t> olderFrees_;
    std::vector<Time> olderStarts_;
    std::vector<std::uint64_t> addresses_;
};

// Inline and field by field: copying an entry that was just built on the stack stalls the
// processor.
[[gnu::always_inline]] inline void BlocksById::PageIndex::append(const LivePage::Entry& entry) {
    const std::uint32_t size = page->size.load(std::memory_order_relaxed);
    const std::size_t word = entry.idInPage / 64;
    if (present[word] == 0) entriesBefore[word] = static_cast<std::uint16_t>(size);
    present[word] |= std::uint64_t{1} << (entry.idInPage % 64);
    LivePage::Entry& added = entries[size];
    added.start = entry.start;
    added.address = entry.address;
    added.size = entry.size;
    added.site = entry.site;
    added.thread = entry.thread;
    added.idInPage = entry.idInPage;
    added.freedIn = entry.freedIn;
    page->size.store(size + 1, std::memory_order_release);
    ++live;
}

[[gnu::always_inline]] inline void BlocksById::insert(const Block& block) {
    const BlockId page = block.id / LivePage::kIds;
    if (open_ == nullptr || open_->number != page) openPage(page);
    open_->append({block.start, *block.address, block.size, block.site, block.thread,
                   static_cast<std::uint32_t>(block.id % LivePage::kIds), LivePage::kNever});
    ++view_.count;
}

template <class OnAllocate, class OnFree>
[[gnu::always_inline]] inline void BlocksById::apply(std::span<const MemoryEvent> events,
                                                     OnAllocate onAllocate, OnFree onFree) {
    addresses_.resize(events.size());
    const Claim* claimed = claimed_.data();
    for (std::size_t index = 0; index < events.size(); ++index) {
        const std::size_t soon = std::min(index + kPrefetchDistance, events.size() - 1);
        const std::size_t soonLinked = std::min<std::size_t>(events[soon].sameAddressAs, soon);
        __builtin_prefetch(&events[soonLinked]);
        __builtin_prefetch(&addresses_[soonLinked]);

        const MemoryEvent& event = events[index];
        const bool linked = event.sameAddressAs != MemoryEvent::kNoEvent;
        std::uint64_t& address = addresses_[index];
        address = linked ? addresses_[event.sameAddressAs] : event.address;
        if (!event.isFree) {
            const Block block{event.block, event.site, event.thread,
                              event.size,  address,    event.time};
            if (freedHere_[index] == 0) insert(block);
            view_.nextBlock = event.block + 1;
            onAllocate(event, block);
            continue;
        }
        Block block{event.block, event.site, 0, event.size, {}, 0, event.time};
        if (linked) {
            block.thread = events[event.sameAddressAs].thread;
            block.start = events[event.sameAddressAs].time;
        } else {
            const LivePage::Entry& entry = (claimed++)->copy;
            block.thread = entry.thread;
            block.start = entry.start;
            address = entry.address;
        }
        block.address = address;
        onFree(event, block);
    }
    finishChunk();
}

}  // namespace tidemark::server
