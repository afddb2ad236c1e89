#include "server/index/blocks_by_id.hpp"

#include "protocol/tables.hpp"
#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

bool isSparse(std::uint32_t live, const LivePage& page) { return live * 3 <= page.capacity; }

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

BlocksById::Found BlocksById::find(BlockId id) {
    const BlockId number = id / LivePage::kIds;
    PageIndex*& index = recentAt(number);
    if (index == nullptr || index->number != number) {
        const auto found = indexes_.find(number);
        if (found == indexes_.end()) return {};
        index = &found->second;
    }
    const std::size_t word = id % LivePage::kIds / 64;
    const std::uint64_t bit = std::uint64_t{1} << (id % 64);
    if ((index->present[word] & bit) == 0) return {};
    const int place = index->entriesBefore[word] + std::popcount(index->present[word] & (bit - 1));
    return {index, index->entries + place};
}

void BlocksById::admit(BlockId firstBlock, std::span<const MemoryEvent> events) {
    require(firstBlock == view_.nextBlock, "a chunk's blocks do not follow the last chunk's");
    claimed_.clear();
    freedHere_.assign(events.size(), 0);
    for (const MemoryEvent& event : events) {
        if (!event.isFree) continue;
        if (event.sameAddressAs != MemoryEvent::kNoEvent) {
            require(freedHere_[event.sameAddressAs]++ == 0, "a block is freed twice");
            continue;
        }
        Claim& next = claimed_.emplace_back();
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
    index = {page.get(), page->entries.get(), index.number, index.slot};
    view_.pages.edit(index.slot) = std::move(page);
}

// Views that hold the old page keep it; the frees that it will miss are later than they are.
void BlocksById::shrinkIfSparse(PageIndex& index) {
    if (&index == open_ || !isSparse(index.live, *index.page)) return;
    const std::shared_ptr<const LivePage> old = std::move(view_.pages.edit(index.slot));
    if (index.live == 0) {
        const BlockId number = index.number;
        freeSlots_.push_back(index.slot);
        recentAt(number) = nullptr;
        indexes_.erase(number);
        return;
    }
    givePage(index, index.live);
    for (const LivePage::Entry& entry : std::span(old->entries.get(), old->size.load()))
        if (entry.freedIn == LivePage::kNever) index.append(entry);
}

void BlocksById::finishChunk() {
    for (const Claim& made : claimed_) {
        PageIndex& index = *made.found.index;
        --index.live;
        if (isSparse(index.live, *index.page) && !isSparse(index.live + 1, *index.page))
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
