#include "server/host/resident/copy_census.hpp"

#include <algorithm>

#include "server/host/resident/page_map_window.hpp"
#include "server/host/scan/size_classes.hpp"

namespace tidemark::server {
namespace {

bool isAnonymousPage(std::uint64_t entry) {
    return (entry & (ProcessMemory::kPagePresent | ProcessMemory::kPageOfFile)) ==
           ProcessMemory::kPagePresent;
}

bool isExclusivePage(std::uint64_t entry) { return (entry & ProcessMemory::kPageExclusive) != 0; }

}  // namespace

CopyCensus::CopyCensus(const ProcessMemory& parent, const MemoryLayout& layout,
                       std::uint64_t anonymousBytes, bool knowsAllBlocks) {
    PageMapWindow window(parent);
    for (std::span rest(layout.roles); !rest.empty(); rest = rest.subspan(1)) {
        const AreaRole& role = rest.front();
        if (role.isOwn || isTooSparseToRead(role, anonymousBytes)) continue;
        for (std::uint64_t address = role.span.begin; address < role.span.end;) {
            for (const std::uint64_t entry : window.entriesFrom(address, rest)) {
                if (isAnonymousPage(entry)) addPage(role, address, entry, knowsAllBlocks);
                address += ProcessMemory::kPageBytes;
            }
        }
    }
}

void CopyCensus::addPage(const AreaRole& role, std::uint64_t address, std::uint64_t entry,
                         bool knowsAllBlocks) {
    if (lastChunk_ == nullptr || lastChunk_->used.begin / kChunkBytes != address / kChunkBytes) {
        lastChunk_ = &chunks_[address / kChunkBytes];
        lastChunk_->used.begin = address;
    }
    Chunk& chunk = *lastChunk_;
    chunk.used.end = address + ProcessMemory::kPageBytes;
    chunk.family = role.family;
    Page& page = chunk.pages[address % kChunkBytes / ProcessMemory::kPageBytes];
    page.isPresent = true;
    page.hasLeftOriginal = isExclusivePage(entry);
    if (!knowsAllBlocks || role.kind == protocol::ResidentKind::Globals) page.oldestBlock = 0;
}

template <class Visit>
void CopyCensus::forEachPageIn(AddressSpan span, Visit visit) {
    constexpr std::uint64_t kPageBytes = ProcessMemory::kPageBytes;
    const auto visitChunk = [&](Chunk& chunk) {
        const std::uint64_t end = std::min(span.end, chunk.used.end);
        for (std::uint64_t at = std::max(span.begin, chunk.used.begin); at < end;) {
            const std::uint64_t next = std::min(end, (at / kPageBytes + 1) * kPageBytes);
            visit(chunk.pages[at % kChunkBytes / kPageBytes], next - at);
            at = next;
        }
    };
    // A mapping may span terabytes.
    if (span.bytes() / kChunkBytes > chunks_.size()) {
        for (auto& [number, chunk] : chunks_) visitChunk(chunk);
        return;
    }
    for (std::uint64_t number = span.begin / kChunkBytes; number <= span.end / kChunkBytes;
         ++number)
        if (const auto found = chunks_.find(number); found != chunks_.end())
            visitChunk(found->second);
}

void CopyCensus::addBlock(const ParentsBlock& block) {
    forEachPageIn(block.span, [&](Page& page, std::uint64_t /*bytes*/) {
        page.oldestBlock = std::min(page.oldestBlock, block.start);
    });
}

CopyCensus::ChildsCopies CopyCensus::addChild(const ForkedChild& child) {
    constexpr std::uint64_t kPageBytes = ProcessMemory::kPageBytes;
    const ProcessMemory memory(child.pid, child.kernel.thread);
    std::vector<Page*> withOldBlocks;
    std::vector<Page*> others;
    std::uint64_t sharedPages = 0;
    std::uint64_t exclusivePages = 0;
    std::array<std::uint64_t, kChunkPages> entries{};
    for (auto& [number, chunk] : chunks_) {
        const std::span used = std::span(entries).first(chunk.used.bytes() / kPageBytes);
        memory.readPageMap(chunk.used.begin, used);
        Page* next = &chunk.pages[chunk.used.begin % kChunkBytes / kPageBytes];
        for (const std::uint64_t entry : used) {
            Page& page = *next++;
            if (!page.isPresent || !isAnonymousPage(entry)) continue;
            // If the parent has written to a page, its children go on sharing the original.
            if (isExclusivePage(entry)) {
                ++exclusivePages;
            } else if (!std::exchange(page.hasLeftOriginal, false)) {
                ++sharedPages;
                continue;
            }
            (page.oldestBlock <= child.forkTime ? withOldBlocks : others).push_back(&page);
        }
    }
    // Nothing ever writes to the relocated constants of binaries, so a forked child shares those.
    // One that seems to share nothing lives in its parent's memory, as after vfork.
    if (sharedPages == 0 && exclusivePages == withOldBlocks.size() + others.size()) return {};

    // The kernel's page of zeros looks shared too, but is not resident.
    const auto less = [](std::uint64_t one, std::uint64_t other) {
        return one - std::min(one, other);
    };
    sharedPages =
        std::min(sharedPages, less(child.kernel.anonymousBytes / kPageBytes, exclusivePages));
    // An old block may have been untouched at the fork, and have been filled by both since.
    std::uint64_t room = less(child.inheritedBytes / kPageBytes, sharedPages);
    ChildsCopies result{.sharedBytes = sharedPages * kPageBytes};
    const auto count = [&](const std::vector<Page*>& pages, std::uint64_t copies) {
        copies = std::min(copies, room);
        room -= copies;
        result.copiedBytes += copies * kPageBytes;
        for (Page* const page : pages)
            page->copies += static_cast<float>(copies) / static_cast<float>(pages.size());
    };
    count(withOldBlocks, withOldBlocks.size());
    count(others, less(others.size(), child.faults));
    return result;
}

double CopyCensus::copiedBytesOf(const ParentsBlock& block) {
    AddressSpan span = block.span;
    // A small block answers for its header and its rounding too.
    if (const auto chunk = chunks_.find(span.begin / kChunkBytes);
        chunk != chunks_.end() && span.bytes() < ProcessMemory::kPageBytes)
        span.end = span.begin + (chunk->second.family == client::AllocatorFamily::Glibc
                                     ? glibcChunkOf(span.bytes())
                                     : sizeClassOf(span.bytes()));
    double bytes = 0;
    forEachPageIn(span, [&](const Page& page, std::uint64_t onPage) {
        bytes += static_cast<double>(page.copies) * static_cast<double>(onPage);
    });
    return bytes * block.weight;
}

}  // namespace tidemark::server
