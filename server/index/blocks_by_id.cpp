#include "server/index/blocks_by_id.hpp"

#include "protocol/tables.hpp"
#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

bool isSparse(std::uint32_t live, std::uint32_t capacity) { return live * 3 <= capacity; }

// std::popcount() is a call, unless the build may assume a newer processor.
std::uint64_t bitsIn(std::uint64_t word) {
    word -= word >> 1 & 0x5555555555555555U;
    word = (word & 0x3333333333333333U) + (word >> 2 & 0x3333333333333333U);
    return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FU) * 0x0101010101010101U >> 56;
}

}  // namespace

void decodeLiveBlocks(protocol::ByteView payload, const Catalog& catalog,
                      std::vector<Block>& blocks) {
    for (const auto& block : protocol::decode<protocol::LiveBlocks>(payload).blocks) {
        require(block.site != 0, "a block has no site");
        require(block.size <= protocol::kMaxBlockBytes, "a block is past the limit of 256 TiB");
        blocks.push_back({block.id, catalog.siteIds.at(block.site),
                          catalog.threadIds.at(block.thread), block.size, block.address,
                          checkedTime(block.start)});
    }
}

BlocksById::BlocksById(std::vector<Block> blocks, BlockId nextBlock) {
    require(nextBlock >= 1 && nextBlock < protocol::kMaxBlockId, "a block id is out of range");
    std::ranges::sort(blocks, {}, &Block::id);
    BlockId previous = 0;
    for (const Block& block : blocks) {
        require(block.id > previous && block.id < nextBlock, "a checkpoint has a wrong block id");
        previous = block.id;
        insert(block);
    }
    view_.nextBlock = nextBlock;
}

inline BlocksById::Found BlocksById::find(BlockId id) {
    const BlockId number = id / LivePage::kIds;
    PageIndex*& index = recentAt(number);
    if (index == nullptr || index->number != number) [[unlikely]] {
        const auto found = indexes_.find(number);
        if (found == indexes_.end()) return {};
        index = &found->second;
    }
    const std::size_t word = id % LivePage::kIds / 64;
    const std::uint64_t bit = std::uint64_t{1} << (id % 64);
    if ((index->present[word] & bit) == 0) return {};
    return {index,
            index->entries + index->entriesBefore[word] + bitsIn(index->present[word] & (bit - 1))};
}

bool BlocksById::contains(BlockId id) {
    const LivePage::Entry* entry = find(id).entry;
    return entry != nullptr && entry->freedIn == LivePage::kNever;
}

// With no branches, since the kinds of event follow each other at random.
std::span<const std::uint32_t> BlocksById::sortFrees(std::span<const MemoryEvent> events) {
    freedHere_.assign(events.size(), 0);
    olderFrees_.resize(events.size());
    std::uint8_t* const freedHere = freedHere_.data();
    std::uint32_t* older = olderFrees_.data();
    unsigned twice = 0;
    for (std::uint32_t index = 0; index < events.size(); ++index) {
        const unsigned isFree = events[index].isFree ? 1 : 0;
        const std::uint32_t link = events[index].sameAddressAs;
        const unsigned isOfThisChunk = isFree & (link != MemoryEvent::kNoEvent ? 1 : 0);
        std::uint8_t& freed = freedHere[std::min(link, index)];
        twice |= freed & isOfThisChunk;
        freed |= isOfThisChunk;
        *older = index;
        older += isFree - isOfThisChunk;
    }
    require(twice == 0, "a block is freed twice");
    return {olderFrees_.data(), older};
}

void BlocksById::admit(BlockId firstBlock, std::span<const MemoryEvent> events) {
    require(firstBlock == view_.nextBlock, "a chunk's blocks do not follow the last chunk's");
    const std::span<const std::uint32_t> frees = sortFrees(events);
    claimed_.resize(frees.size());
    olderStarts_.resize(frees.size());
    for (std::size_t place = 0; place < frees.size(); ++place) {
        if (place + 2 * kPrefetchDistance < frees.size()) {
            __builtin_prefetch(&events[frees[place + 2 * kPrefetchDistance]].block);
            const BlockId soon = events[frees[place + kPrefetchDistance]].block;
            if (const PageIndex* index = recentAt(soon / LivePage::kIds)) {
                __builtin_prefetch(index);
                __builtin_prefetch(&index->entriesBefore[soon % LivePage::kIds / 64]);
                __builtin_prefetch(&index->present[soon % LivePage::kIds / 64]);
            }
        }
        const MemoryEvent& event = events[frees[place]];
        Claim& next = claimed_[place];
        next.found = find(event.block);
        require(next.found.entry != nullptr, "a freed block is not live");
        next.copy.size = event.size;
        next.copy.site = event.site;
    }
    claim();
}

// Marks blocks with a version that no view has yet, so taking a mark back is invisible.
void BlocksById::claim() {
    for (std::size_t index = 0; index < claimed_.size(); ++index) {
        if (index + kPrefetchDistance < claimed_.size()) {
            const LivePage::Entry* soon = claimed_[index + kPrefetchDistance].found.entry;
            __builtin_prefetch(&soon->start);
            __builtin_prefetch(&soon->freedIn);
        }
        auto& [found, copy] = claimed_[index];
        LivePage::Entry& entry = *found.entry;
        const bool live = entry.freedIn == LivePage::kNever;
        if (!live || entry.size != copy.size || entry.site != copy.site) {
            for (const Claim& made : std::span(claimed_).first(index))
                LivePage::freedIn(*made.found.entry).store(LivePage::kNever);
            throw protocol::FormatError(live ? "a block is freed with another size or site"
                                             : "a freed block is not live");
        }
        copy = entry;
        olderStarts_[index] = entry.start;
        LivePage::freedIn(entry).store(view_.version + 1, std::memory_order_relaxed);
    }
}

void BlocksById::openPage(BlockId number) {
    if (PageIndex* closed = std::exchange(open_, &indexes_[number])) {
        // While a chunk has claims, the counts of live blocks are not up to date.
        if (claimed_.empty())
            shrinkIfSparse(*closed);
        else
            sparsePages_.push_back(closed->number);
    }
    if (recent_.size() < 4 * indexes_.size())
        recent_.assign(std::bit_ceil(8 * indexes_.size()), nullptr);
    if (freeSlots_.empty()) freeSlots_.push_back(view_.pages.push(nullptr));
    open_->number = number;
    open_->slot = freeSlots_.back();
    freeSlots_.pop_back();
    givePage(*open_, LivePage::kIds);
}

void BlocksById::givePage(PageIndex& index, std::uint32_t capacity) {
    auto page = std::make_shared<LivePage>(index.number * LivePage::kIds, capacity);
    index = {page.get(), page->entries.get(), index.number, index.slot, capacity};
    view_.pages.edit(index.slot) = std::move(page);
}

// Views that hold the old page keep it; the frees that it will miss are later than they are.
void BlocksById::shrinkIfSparse(PageIndex& index) {
    if (&index == open_ || !isSparse(index.live, index.capacity)) return;
    const std::shared_ptr<const LivePage> old = std::move(view_.pages.edit(index.slot));
    if (index.live == 0) {
        const BlockId number = index.number;
        freeSlots_.push_back(index.slot);
        recentAt(number) = nullptr;
        indexes_.erase(number);
        return;
    }
    givePage(index, index.live);
    std::array<const LivePage::Entry*, LivePage::kIds> kept;
    std::size_t count = 0;
    for (const LivePage::Entry& entry : std::span(old->entries.get(), old->size.load())) {
        kept[count] = &entry;
        count += entry.freedIn == LivePage::kNever ? 1 : 0;
    }
    for (const LivePage::Entry* entry : std::span(kept).first(count)) index.append(*entry);
}

void BlocksById::finishChunk() {
    for (const Claim& made : claimed_) {
        PageIndex& index = *made.found.index;
        --index.live;
        if (isSparse(index.live, index.capacity) && !isSparse(index.live + 1, index.capacity))
            sparsePages_.push_back(index.number);
    }
    view_.count -= claimed_.size();
    ++view_.version;
    claimed_.clear();
    for (const BlockId number : sparsePages_)
        if (const auto found = indexes_.find(number); found != indexes_.end())
            shrinkIfSparse(found->second);
    sparsePages_.clear();
}

}  // namespace tidemark::server
