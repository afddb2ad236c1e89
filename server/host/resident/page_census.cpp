#include "server/host/resident/page_census.hpp"

#include <algorithm>
#include <unordered_map>

#include "server/host/resident/page_map_window.hpp"
#include "server/host/scan/size_classes.hpp"

namespace tidemark::server {
namespace {

using client::AllocatorFamily;
using client::LiveEntry;
using protocol::ResidentKind;
using protocol::ResidentSample;

constexpr std::uint64_t kPage = ProcessMemory::kPageBytes;
// The largest area from this size on is not read, but is given what the others leave over.
constexpr std::uint64_t kWorthSkippingBytes = std::uint64_t{4} << 30;

}  // namespace

// Sums of pages. Those that other processes have too are kept apart, because pagemap does not tell
// them from the kernel's page of zeros, which a read of untouched memory maps and RSS leaves out.
class PageCensus::Tally {
public:
    explicit Tally(const MemoryLayout& layout) : layout_(layout) {
        for (Sums& sums : sums_) sums.heaps.resize(layout.heapNames.size());
    }

    void addOwn(const AreaRole& role, std::uint64_t entry) {
        OwnPages& own = count_.own;
        const bool isAnonymous = (entry & ProcessMemory::kPageOfFile) == 0;
        (isAnonymous                         ? own.anonymousBytes
         : role.kind == ResidentKind::Shared ? own.sharedBytes
                                             : own.fileBytes) += kPage;
    }

    void add(const AreaRole& role, bool isExclusive, std::uint64_t bytes) {
        Sums& sums = sums_[isExclusive ? 1 : 0];
        sums.parts[role.kind] += bytes;
        if (role.kind == ResidentKind::OpaqueHeap) sums.heaps[role.heap] += bytes;
        if (role.kind != ResidentKind::AllocatorFree) return;
        sums.wholeFreeBytes += bytes;
        freeBytesOf(role) += bytes;
    }

    void addWithBlocks(const AreaRole& role, bool isExclusive, PageUse use) {
        ResidentSample& parts = sums_[isExclusive ? 1 : 0].parts;
        // Outside the heaps, a block has a mapping to itself.
        const std::uint64_t used = role.kind == ResidentKind::AllocatorFree ? use.used : kPage;
        parts[ResidentKind::LiveBlocks] += use.live;
        parts[ResidentKind::AllocatorOverhead] += used - use.live;
        parts[ResidentKind::AllocatorFree] += kPage - used;
        freeBytesOf(role) += kPage - used;
    }

    std::uint64_t anonymousBytes() const {
        return count_.own.anonymousBytes + sums_[0].parts.total() + sums_[1].parts.total();
    }

    PageCount finish(std::uint64_t kernelsBytes, bool isForked) {
        const auto& [common, exclusive] = sums_;
        const std::uint64_t commonBytes = common.parts.total();
        const std::uint64_t zeroBytes =
            std::min(commonBytes, anonymousBytes() - std::min(anonymousBytes(), kernelsBytes));
        const double share =
            isForked || commonBytes == 0
                ? 0
                : 1 - static_cast<double>(zeroBytes) / static_cast<double>(commonBytes);
        const auto joined = [=](std::uint64_t alone, std::uint64_t withOthers) {
            return alone + static_cast<std::uint64_t>(share * static_cast<double>(withOthers));
        };
        for (std::size_t kind = 0; kind < protocol::kResidentKinds; ++kind)
            count_.parts.bytes[kind] =
                joined(exclusive.parts.bytes[kind], common.parts.bytes[kind]);
        if (isForked) count_.parts[ResidentKind::Inherited] = commonBytes - zeroBytes;
        count_.parts[ResidentKind::OpaqueHeap] = 0;
        for (std::size_t heap = 0; heap < exclusive.heaps.size(); ++heap) {
            const std::uint64_t bytes = joined(exclusive.heaps[heap], common.heaps[heap]);
            count_.heaps.push_back({ResidentKind::OpaqueHeap, layout_.heapNames[heap], bytes});
            count_.parts[ResidentKind::OpaqueHeap] += bytes;
        }
        count_.wholeFreeBytes = joined(exclusive.wholeFreeBytes, common.wholeFreeBytes);
        findKeepersOfFree();
        return std::move(count_);
    }

private:
    struct Sums {
        ResidentSample parts;
        std::vector<std::uint64_t> heaps;
        std::uint64_t wholeFreeBytes = 0;
    };

    std::uint64_t& freeBytesOf(const AreaRole& role) {
        return freeBytes_[&role - layout_.roles.data()];
    }

    void findKeepersOfFree() {
        std::map<std::pair<AllocatorFamily, std::uint64_t>, std::uint64_t> byArena;
        std::map<AllocatorFamily, std::uint64_t> byFamily{{AllocatorFamily::Glibc, 0}};
        for (const AreaRole& role : layout_.roles) {
            byArena[{role.family, role.arena}] += freeBytesOf(role);
            byFamily[role.family] += freeBytesOf(role);
        }
        const auto [family, allBytes] =
            *std::ranges::max_element(byFamily, {}, [](const auto& one) { return one.second; });
        count_.keeperOfFree = family;
        std::vector<std::uint64_t> arenas;
        for (const auto& [arena, bytes] : byArena)
            if (arena.first == family) arenas.push_back(bytes);
        std::ranges::sort(arenas, std::greater());
        for (std::uint64_t bytes = 0; bytes < allBytes / 10 * 9;)
            bytes += arenas[count_.arenasWithFree++];
    }

    const MemoryLayout& layout_;
    std::array<Sums, 2> sums_;
    std::vector<std::uint64_t> freeBytes_ = std::vector<std::uint64_t>(layout_.roles.size());
    PageCount count_;
};

PageCensus::PageCensus(const MemoryLayout& layout, std::uint64_t anonymousBytes)
    : layout_(layout), anonymousBytes_(anonymousBytes) {
    std::size_t pages = 0;
    for (const AreaRole& role : layout.roles) {
        if (!role.mayHaveBlocks() || isTooSparseToRead(role, anonymousBytes_)) continue;
        heaps_.push_back({&role, pages});
        pages += role.span.bytes() / kPage;
    }
    pages_.resize(pages);
    isResident_.resize(pages);
}

const PageCensus::Heap* PageCensus::heapAt(std::uint64_t address) {
    if (lastHeap_ != nullptr && lastHeap_->role->span.contains(address)) return lastHeap_;
    const auto heap = std::ranges::upper_bound(heaps_, address, {},
                                               [](const Heap& one) { return one.role->span.end; });
    if (heap == heaps_.end() || !heap->role->span.contains(address)) return nullptr;
    return lastHeap_ = &*heap;
}

std::size_t PageCensus::pageAt(const Heap& heap, std::uint64_t address) const {
    return heap.firstPage + (address - heap.role->span.begin) / kPage;
}

// A block may reach into the next area, if the program has given the kernel advice on a part.
void PageCensus::addBytes(const Heap* heap, AddressSpan span, std::uint16_t PageUse::*counter) {
    std::uint64_t at = std::max(span.begin, heap->role->span.begin);
    while (heap != nullptr) {
        const std::uint64_t end = std::min(span.end, heap->role->span.end);
        for (std::size_t page = pageAt(*heap, at); at < end; ++page) {
            const std::uint64_t next = std::min(end, (at / kPage + 1) * kPage);
            std::uint16_t& bytes = pages_[page].*counter;
            bytes = static_cast<std::uint16_t>(std::min(kPage, bytes + next - at));
            at = next;
        }
        heap = at < span.end ? heapAt(at) : nullptr;
    }
}

void PageCensus::addBlock(std::uint64_t address, std::uint64_t size) {
    const Heap* const heap = heapAt(address);
    if (heap == nullptr) return;
    const std::uint64_t chunk = address - kGlibcHeaderBytes;
    addBytes(heap, {address, address + size}, &PageUse::live);
    addBytes(heap,
             heap->role->family == AllocatorFamily::Glibc
                 ? AddressSpan{chunk, chunk + glibcChunkOf(size)}
                 : AddressSpan{address, address + sizeClassOf(size)},
             &PageUse::used);
}

PageCount PageCensus::count(const ProcessMemory& memory, bool isForked) {
    const auto skippableBytes = [&](const AreaRole& role) {
        const bool needsPages = isForked || role.kind == ResidentKind::AllocatorFree ||
                                heapAt(role.span.begin) != nullptr;
        return needsPages ? 0 : role.span.bytes();
    };
    const auto largest = std::ranges::max_element(layout_.roles, {}, skippableBytes);
    const AreaRole* const skipped =
        largest != layout_.roles.end() && skippableBytes(*largest) >= kWorthSkippingBytes
            ? &*largest
            : nullptr;

    Tally tally(layout_);
    PageMapWindow window(memory);
    for (std::span rest(layout_.roles); !rest.empty(); rest = rest.subspan(1)) {
        const AreaRole& role = rest.front();
        const Heap* const heap = heapAt(role.span.begin);
        if (&role == skipped || isTooSparseToRead(role, anonymousBytes_)) continue;
        for (std::uint64_t address = role.span.begin; address < role.span.end;) {
            for (const std::uint64_t entry : window.entriesFrom(address, rest)) {
                const std::uint64_t pageAddress = std::exchange(address, address + kPage);
                if ((entry & ProcessMemory::kPagePresent) == 0) continue;
                if (role.isOwn) tally.addOwn(role, entry);
                if (role.isOwn || (entry & ProcessMemory::kPageOfFile) != 0) continue;
                const bool isExclusive = (entry & ProcessMemory::kPageExclusive) != 0;
                PageUse use;
                if (heap != nullptr) {
                    use = pages_[pageAt(*heap, pageAddress)];
                    isResident_[pageAt(*heap, pageAddress)] = true;
                }
                if (use.used == 0)
                    tally.add(role, isExclusive, kPage);
                else
                    tally.addWithBlocks(role, isExclusive, use);
            }
        }
    }
    if (skipped != nullptr && anonymousBytes_ > tally.anonymousBytes())
        tally.add(*skipped, true,
                  std::min(skipped->span.bytes(), anonymousBytes_ - tally.anonymousBytes()));
    return tally.finish(anonymousBytes_, isForked);
}

// Free memory is put down to the oldest block on its page, since the others are likely to go soon.
// glibc shrinks a heap only from its end, so there a block also pins the free pages below it.
std::vector<Pin> PageCensus::findPins(const client::MallocBlocks& blocks) {
    std::vector<const LiveEntry*> oldest(pages_.size());
    blocks.forEach([&](const LiveEntry& block) {
        for (const std::uint64_t address : {block.address, block.address + block.size}) {
            const Heap* const heap = heapAt(address);
            if (heap == nullptr) continue;
            const LiveEntry*& known = oldest[pageAt(*heap, address)];
            if (known == nullptr || block.id < known->id) known = &block;
        }
    });

    std::unordered_map<client::Index, Pin> bySite;
    const LiveEntry* lastPin = nullptr;
    for (const auto& [role, firstPage] : heaps_) {
        if (role->kind != ResidentKind::AllocatorFree) continue;
        std::uint64_t freeBytes = 0;
        for (std::size_t page = firstPage; page < firstPage + role->span.bytes() / kPage; ++page) {
            if (role->family != AllocatorFamily::Glibc) freeBytes = 0;
            if (isResident_[page]) freeBytes += kPage - pages_[page].used;
            const LiveEntry* const block = oldest[page];
            if (block == nullptr || freeBytes == 0) continue;
            Pin& pin = bySite[block->site];
            pin.site = block->site;
            pin.freeBytes += std::exchange(freeBytes, 0);
            if (std::exchange(lastPin, block) == block) continue;
            ++pin.count;
            pin.bytes += block->size;
        }
    }
    std::vector<Pin> pins;
    pins.reserve(bySite.size());
    for (const auto& [site, pin] : bySite) pins.push_back(pin);
    std::ranges::sort(pins, std::greater(),
                      [](const Pin& pin) { return std::pair(pin.freeBytes, pin.site); });
    return pins;
}

}  // namespace tidemark::server
