// The blocks that were live at one instant, in pages that are shared with the BlocksById.
#pragma once

#include <atomic>

#include "server/model/block.hpp"
#include "server/model/shared_vector.hpp"

namespace tidemark::server {

// Holds blocks with ids from `firstId` on, in order. Only `size` and each `freedIn` ever change.
struct LivePage {
    static constexpr std::uint32_t kIds = 1024;
    static constexpr std::uint32_t kNever = ~std::uint32_t{0};

    struct Entry {
        Time start;
        std::uint64_t address;
        std::uint64_t size;
        SiteIndex site;
        ThreadIndex thread;
        std::uint32_t idInPage;
        std::uint32_t freedIn;  // a version of the set; reached through freedIn() once shared
    };

    LivePage(BlockId first, std::uint32_t room)
        : firstId(first), capacity(room), entries(std::make_shared_for_overwrite<Entry[]>(room)) {}
    LivePage(BlockId first, std::uint32_t filled, std::shared_ptr<Entry[]> stored)
        : firstId(first), capacity(filled), size(filled), entries(std::move(stored)) {}

    static std::atomic_ref<std::uint32_t> freedIn(Entry& entry) {
        return std::atomic_ref(entry.freedIn);
    }
    static Block blockOf(const Entry& entry, BlockId id) {
        return {id, entry.site, entry.thread, entry.size, entry.address, entry.start};
    }

    const BlockId firstId;
    const std::uint32_t capacity;
    std::atomic<std::uint32_t> size = 0;
    const std::shared_ptr<Entry[]> entries;
};

struct LiveView {
    SharedVector<std::shared_ptr<const LivePage>> pages;  // in no order; some are null
    std::uint32_t version = 0;                            // frees of later versions do not count
    BlockId nextBlock = 1;
    std::uint64_t count = 0;

    // How many allocations and frees led to it.
    std::uint64_t position() const { return 2 * (nextBlock - 1) - count; }

    // No later version may be in the making while it is saved.
    void transfer(Archive& archive);

    // Visits the blocks with ids in [first, last), in no order.
    template <class Visit>
    void forEach(Visit visit, BlockId first = 0, BlockId last = ~BlockId{0}) const {
        last = std::min(last, nextBlock);
        for (std::size_t slot = 0; slot < pages.size(); ++slot) {
            const LivePage* page = pages[slot].get();
            if (page == nullptr || page->firstId >= last || page->firstId + LivePage::kIds <= first)
                continue;
            const std::uint32_t size = page->size.load(std::memory_order_acquire);
            for (LivePage::Entry& entry : std::span(page->entries.get(), size)) {
                const BlockId id = page->firstId + entry.idInPage;
                if (LivePage::freedIn(entry).load(std::memory_order_relaxed) > version &&
                    id >= first && id < last)
                    visit(LivePage::blockOf(entry, id));
            }
        }
    }
};

}  // namespace tidemark::server
