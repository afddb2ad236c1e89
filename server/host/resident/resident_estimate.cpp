#include "server/host/resident/resident_estimate.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

using protocol::ResidentPart;
using protocol::ResidentSample;
using enum protocol::ResidentKind;

constexpr std::uint64_t kLeastFreeBytes = std::uint64_t{8} << 20;
constexpr std::uint64_t kLeastFreeShare = 8;  // one in this many resident bytes
// Until enough blocks have been counted to tell.
constexpr std::int64_t kUsualOverheadPerBlock = 16;
constexpr std::int64_t kFewestBlocksForOverhead = 1000;
// Blocks can take this share more than their sizes, by rounding.
constexpr std::int64_t kRoundingShare = 8;

std::int64_t signedBytes(std::uint64_t bytes) { return static_cast<std::int64_t>(bytes); }
std::int64_t riseFrom(std::uint64_t before, std::uint64_t after) {
    return signedBytes(after) - signedBytes(before);
}
std::uint64_t atLeastZero(std::int64_t bytes) { return std::max<std::int64_t>(bytes, 0); }

class Carrier {
public:
    Carrier(const ResidentCount& count, const ResidentReading& reading,
            std::uint64_t anonymousBytes)
        : counted_(count.pages.parts),
          before_(count.reading.live),
          now_(reading.live),
          parts_(counted_),
          rise_(riseFrom(counted_.total(), anonymousBytes)),
          blockRise_(riseFrom(before_.blockBytes, now_.blockBytes)) {}

    ResidentSample carry() {
        carryMappings();
        const std::int64_t heapRise = rise_;
        if (rise_ >= 0)
            growHeap();
        else
            takeFrom(parts_,
                     {AllocatorFree, LiveBlocks, AllocatorOverhead, OpaqueHeap, Mappings,
                      Unexplained, Stacks, Copied, Inherited, Globals},
                     -rise_);
        divideHeap(heapRise);
        return parts_;
    }

    std::uint64_t doubtBytes() const {
        return std::abs(rise_) + std::abs(blockRise_) + std::abs(mappedRise_);
    }

private:
    // Touched pages of mappings are noticed late, so their rise is kept to what the total allows.
    void carryMappings() {
        const std::int64_t rise = mappedRise_ =
            std::clamp(riseFrom(before_.mappedBytes, now_.mappedBytes),
                       std::min<std::int64_t>(0, rise_ - std::max<std::int64_t>(0, blockRise_)),
                       std::max<std::int64_t>(0, rise_ - std::min<std::int64_t>(0, blockRise_)));
        const auto [more, less] = parts_[OpaqueHeap] > parts_[Mappings]
                                      ? std::pair(OpaqueHeap, Mappings)
                                      : std::pair(Mappings, OpaqueHeap);
        if (rise >= 0) parts_[more] += rise;
        rise_ -= rise >= 0 ? rise : -signedBytes(takeFrom(parts_, {more, less}, -rise));
    }

    std::uint64_t overheadNow() const {
        const std::int64_t blocks = signedBytes(before_.blocks);
        const std::int64_t counted = signedBytes(counted_[AllocatorOverhead]);
        const std::int64_t more = riseFrom(before_.blocks, now_.blocks);
        if (more < 0 && blocks != 0) return atLeastZero(counted + counted / blocks * more);
        return counted + more * (blocks < kFewestBlocksForOverhead
                                     ? kUsualOverheadPerBlock
                                     : std::min(counted / blocks, 4 * kUsualOverheadPerBlock));
    }

    // A heap that has many holes already may have put every new block in new pages. A runtime's
    // heap grows with no event at all, so where it is most of the memory, it is given the rest.
    void growHeap() {
        const std::uint64_t unseen =
            std::max(atLeastZero(riseFrom(counted_[LiveBlocks], now_.mostBlockBytes)),
                     hasMuchFree(counted_)
                         ? atLeastZero(riseFrom(before_.allocatedBytes, now_.allocatedBytes))
                         : 0);
        const std::uint64_t room =
            unseen + unseen / kRoundingShare +
            atLeastZero(riseFrom(counted_[AllocatorOverhead], overheadNow()));
        const std::uint64_t grown = std::min<std::uint64_t>(rise_, room);
        parts_[AllocatorFree] += grown;
        parts_[2 * counted_[OpaqueHeap] > counted_.total() ? OpaqueHeap : Unexplained] +=
            rise_ - grown;
    }

    // Blocks that were untouched at the count may have been touched since.
    void divideHeap(std::int64_t heapRise) {
        std::uint64_t left = parts_[LiveBlocks] + parts_[AllocatorOverhead] + parts_[AllocatorFree];
        const std::uint64_t live =
            atLeastZero(signedBytes(counted_[LiveBlocks]) + std::max(blockRise_, heapRise));
        left -= parts_[LiveBlocks] = std::min({left, live, now_.blockBytes});
        left -= parts_[AllocatorOverhead] = std::min(left, overheadNow());
        parts_[AllocatorFree] = left;
    }

    const ResidentSample& counted_;
    const client::LiveFigures& before_;
    const client::LiveFigures& now_;
    ResidentSample parts_;
    std::int64_t rise_;  // of anonymous memory; once the mappings are carried, without theirs
    std::int64_t blockRise_;
    std::int64_t mappedRise_ = 0;
};

}  // namespace

bool hasMuchFree(const ResidentSample& parts) {
    return parts[AllocatorFree] >= std::max(kLeastFreeBytes, parts.total() / kLeastFreeShare);
}

std::uint64_t takeFrom(ResidentSample& parts, std::initializer_list<protocol::ResidentKind> kinds,
                       std::uint64_t bytes) {
    std::uint64_t taken = 0;
    for (const protocol::ResidentKind kind : kinds) {
        const std::uint64_t share = std::min(parts[kind], bytes - taken);
        parts[kind] -= share;
        taken += share;
    }
    return taken;
}

ResidentEstimate estimateResident(const ResidentCount& count, const ResidentReading& reading) {
    const client::procfs::Resident& kernel = reading.kernel;
    const OwnPages& own = count.pages.own;
    const std::uint64_t ownShared = atLeastZero(
        signedBytes(own.sharedBytes) + riseFrom(count.reading.ringBytes, reading.ringBytes));
    Carrier carrier(count, reading,
                    atLeastZero(riseFrom(own.anonymousBytes, kernel.anonymousBytes)));
    ResidentEstimate estimate{carrier.carry()};
    estimate.parts.time = reading.time;
    estimate.parts[Files] = atLeastZero(riseFrom(own.fileBytes, kernel.fileBytes));
    estimate.parts[Shared] = atLeastZero(riseFrom(ownShared, kernel.sharedBytes));
    estimate.ownBytes = kernel.total() - estimate.parts.total();

    const std::int64_t suspect = riseFrom(count.reading.copyFaultBytes, reading.copyFaultBytes);
    const auto copied = static_cast<std::uint64_t>(
        count.copyYield * static_cast<double>(likelyCopiesBetween(count.reading, reading)));
    const auto [from, to] =
        suspect >= 0 ? std::pair(Inherited, Copied) : std::pair(Copied, Inherited);
    estimate.parts[to] += takeFrom(estimate.parts, {from}, copied);
    // The parent's writes leave a page to this process only if no other child has it too.
    const std::uint64_t doubtedCopies =
        std::abs(suspect) +
        std::abs(riseFrom(count.reading.parentsCopyFaultBytes, reading.parentsCopyFaultBytes));
    estimate.doubtBytes =
        carrier.doubtBytes() + std::min(count.pages.parts[Inherited], doubtedCopies);
    return estimate;
}

std::uint64_t likelyCopiesBetween(const ResidentReading& one, const ResidentReading& other) {
    return atLeastZero(std::abs(riseFrom(one.copyFaultBytes, other.copyFaultBytes)) -
                       std::abs(riseFrom(one.live.freedBytes, other.live.freedBytes)));
}

ResidentCount countAtFork(const client::procfs::Resident& kernel, std::uint64_t faults) {
    ResidentCount count{{.kernel = kernel}};
    ResidentSample& parts = count.pages.parts;
    parts[Copied] = std::min(kernel.anonymousBytes, faults * ProcessMemory::kPageBytes);
    parts[Inherited] = kernel.anonymousBytes - parts[Copied];
    return count;
}

ResidentReading readingOfSpike(const ResidentReading& before, const ResidentReading& after) {
    ResidentReading spike = after;
    client::LiveFigures& live = spike.live;
    if (live.peakTime > before.time) spike.time = std::min(live.peakTime, after.time);
    const std::uint64_t riseBytes =
        atLeastZero(riseFrom(after.kernel.total(), after.kernel.peakBytes));
    const std::uint64_t shared = std::min(riseBytes, live.mostSharedBytes - live.sharedBytes);
    spike.kernel.sharedBytes += shared;
    spike.kernel.anonymousBytes += riseBytes - shared;
    // The new blocks are taken to be of the same mean size as those before.
    const std::uint64_t meanBytes = 1 + before.live.blockBytes / (1 + before.live.blocks);
    const std::uint64_t newBlocks =
        std::min(live.allocations - before.live.allocations,
                 atLeastZero(riseFrom(before.live.blockBytes, live.mostBlockBytes)) / meanBytes);
    live.blocks = std::max(live.blocks, before.live.blocks + newBlocks);
    live.blockBytes = live.mostBlockBytes;
    live.mappedBytes = live.mostMappedBytes;
    return spike;
}

ResidentSample shownParts(const ResidentEstimate& estimate, const ResidentReading& reading) {
    ResidentSample parts = estimate.parts;
    const std::uint64_t unused =
        atLeastZero(riseFrom(reading.live.mappedBytes, parts[Mappings] + parts[OpaqueHeap]));
    parts[AllocatorFree] +=
        takeFrom(parts, {Mappings}, std::min(unused, reading.live.lazilyFreedBytes));
    return parts;
}

std::vector<ResidentPart> namedParts(const ResidentSample& parts, std::vector<ResidentPart> heaps) {
    std::ranges::sort(heaps, {}, &ResidentPart::bytes);
    std::uint64_t left = parts[OpaqueHeap];
    for (ResidentPart& heap : heaps)
        left -= heap.bytes = &heap == &heaps.back() ? left : std::min(left, heap.bytes);
    for (std::size_t index = 0; index < protocol::kResidentKinds; ++index)
        if (const auto kind = static_cast<protocol::ResidentKind>(index); kind != OpaqueHeap)
            heaps.push_back({kind, "", parts[kind]});
    std::erase_if(heaps, [](const ResidentPart& part) { return part.bytes == 0; });
    return heaps;
}

}  // namespace tidemark::server
