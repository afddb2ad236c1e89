#include "client/collector/mappings.hpp"

#include "client/collector/procfs.hpp"

namespace tidemark::client {
namespace {

// Looking takes about 4 ms for each GiB, and at most a tenth of the collector's time.
constexpr std::uint64_t kLargestLookedAt = std::uint64_t{128} << 30;
constexpr std::int64_t kRestPerLookTime = 10;
constexpr std::int64_t kMinRestNs = 5'000'000;
constexpr std::int64_t kMaxBorrowedRestNs = 250'000'000;

}  // namespace

std::vector<Mappings::Range> Mappings::overlapping(std::uint64_t start, std::uint64_t end) const {
    std::vector<Range> found;
    for (auto next = ranges_.upper_bound(start); next != ranges_.end() && next->second.start < end;
         ++next)
        found.push_back(next->second);
    return found;
}

void Mappings::remember(const Range& range) {
    ranges_.emplace(range.end, range);
    bytes_[static_cast<std::size_t>(range.use)] += range.end - range.start;
}

Mappings::Range Mappings::rangeOf(const BlockEvent& event, std::uint64_t start, std::uint64_t end,
                                  MappingUse use) {
    if (use == MappingUse::Large)
        use = pages_.isReadable() ? MappingUse::Sparse : MappingUse::Anonymous;
    if (use == MappingUse::Anonymous && liveSet_.pause().isOn()) liveSet_.pause().skipAllocation();
    if (use == MappingUse::Sparse) residentAtLastLook_ = 0;
    return {start,
            end,
            use,
            {.stack = event.stack, .owner = event.thread.owner(), .zone = event.thread.zone()},
            event.thread.index,
            ++mapped_,
            liveSet_.pause().isOn()};
}

void Mappings::add(const BlockEvent& event, const Range& range) {
    remember(range);
    if (range.isBlock())
        liveSet_.place({event.time, event.thread, event.pool, range.start, range.site.stack},
                       range.end - range.start, range.site);
}

void Mappings::cut(const BlockEvent& event, const Range& range, std::uint64_t start,
                   std::uint64_t end) {
    ranges_.erase(range.end);
    bytes_[static_cast<std::size_t>(range.use)] -= range.end - range.start;
    std::vector<Range> left;
    for (const auto& [from, to] : {std::pair(range.start, start), std::pair(end, range.end)}) {
        if (from >= to) continue;
        Range& part = left.emplace_back(range);
        part.start = from;
        part.end = to;
        remember(part);
    }
    if (!range.isBlock()) return;

    mapper_.index = event.thread.index;
    mapper_.id = event.thread.id;
    const auto at = [&](const Range& part) {
        return BlockEvent{event.time, range.wasSparse ? mapper_ : event.thread, event.pool,
                          part.start, part.site.stack};
    };
    if (left.empty()) return liveSet_.release(at(range));
    liveSet_.holdChildren(at(range));
    liveSet_.shorten(at(range), left[0].start, left[0].end - left[0].start);
    if (left.size() == 2) liveSet_.place(at(left[1]), left[1].end - left[1].start, range.site);
    liveSet_.placeHeldChildren(at(range));
}

void Mappings::map(const BlockEvent& event, std::uint64_t bytes, MappingUse use, bool isPlaced) {
    std::optional<MappingUse> known = use;
    if (use >= MappingUse::AsRemapped) {
        known = event.thread.remapped;
        if (known == MappingUse::Anonymous && bytes >= kLargeMappingBytes)
            known = MappingUse::Large;
    }
    if (isPlaced) markCarved(event.address, event.address + bytes);
    unmap(event, bytes, false);
    if (!known) return;
    Range range = rangeOf(event, event.address, event.address + bytes, *known);
    range.isCarved = isPlaced;
    if (const auto grown = ranges_.find(range.start);
        isPlaced && use >= MappingUse::AsRemapped && grown != ranges_.end()) {
        range.origin = grown->second.origin;
        range.isCarved = grown->second.isCarved;
    }
    add(event, range);
}

void Mappings::markCarved(std::uint64_t start, std::uint64_t end) {
    for (auto next = ranges_.upper_bound(start); next != ranges_.end() && next->second.start < end;
         ++next)
        next->second.isCarved = true;
}

std::vector<ProgramMapping> Mappings::list() const {
    std::vector<ProgramMapping> mappings;
    std::uint64_t origin = 0;
    for (const auto& [end, range] : ranges_) {
        if (range.use != MappingUse::Anonymous && range.use != MappingUse::Sparse) continue;
        if (std::exchange(origin, range.origin) != range.origin ||
            mappings.back().end != range.start)
            mappings.push_back({.begin = range.start, .stack = range.site.stack});
        mappings.back().end = end;
        mappings.back().isCarved |= range.isCarved;
    }
    return mappings;
}

void Mappings::beginRemap(const BlockEvent& event, std::uint64_t bytes) {
    std::optional<MappingUse>& use = event.thread.remapped;
    use.reset();
    for (const Range& range : overlapping(event.address, event.address + bytes))
        if (use != MappingUse::Sparse) use = range.use;
    event.thread.mappingsBeforeRemap = mapped_;
}

void Mappings::unmap(const BlockEvent& event, std::uint64_t bytes, bool afterRemap) {
    const std::uint64_t end = event.address + bytes;
    for (const Range& range : overlapping(event.address, end))
        if (!afterRemap || range.serial <= event.thread.mappingsBeforeRemap)
            cut(event, range, event.address, end);
}

void Mappings::protect(const BlockEvent& event, std::uint64_t bytes, MappingUse use) {
    const bool opens = use != MappingUse::Inaccessible;
    const std::uint64_t end = event.address + bytes;
    markCarved(event.address, end);
    for (const Range& range : overlapping(event.address, end)) {
        if (range.use != (opens ? MappingUse::Inaccessible : MappingUse::Anonymous)) continue;
        cut(event, range, event.address, end);
        Range changed = rangeOf(event, std::max(range.start, event.address),
                                std::min(range.end, end), std::min(use, MappingUse::Large));
        changed.origin = range.origin;
        changed.isCarved = true;
        add(event, changed);
    }
}

void Mappings::lookForTouched(protocol::Time time) {
    if (!hasSparse()) return;
    const std::int64_t began = std::max(nextLookNs_, readClock(CLOCK_MONOTONIC));
    const std::int64_t cpuBefore = readClock(CLOCK_THREAD_CPUTIME_ID);
    const procfs::Resident resident = procfs::resident(pid_);
    const std::uint64_t bytes = resident.anonymousBytes + resident.fileBytes + resident.sharedBytes;
    if (std::exchange(residentAtLastLook_, bytes) != bytes)
        lookForTouched(time, {0, ~std::uint64_t{0}});
    const std::int64_t cpu = readClock(CLOCK_THREAD_CPUTIME_ID) - cpuBefore;
    nextLookNs_ = began + std::max(kMinRestNs, cpu * kRestPerLookTime);
}

void Mappings::lookBeforeUnmapping(protocol::Time time, PageMap::Span span) {
    // A peak may end here, and the rest of the mappings are part of it.
    if (readClock(CLOCK_MONOTONIC) + kMaxBorrowedRestNs >= nextLookNs_) lookForTouched(time);
    lookForTouched(time, span);
}

void Mappings::lookForTouched(protocol::Time time, PageMap::Span span) {
    for (const Range& range : overlapping(span.start, span.end)) {
        const PageMap::Span part{std::max(range.start, span.start), std::min(range.end, span.end)};
        if (range.use != MappingUse::Sparse) continue;
        if (part.end - part.start > kLargestLookedAt) {
            if (!std::exchange(metTooLarge_, true))
                stream_.timeline().notices.push_back(
                    {time,
                     "a mapping of over 128 GiB counts as reserved, even where it is touched"});
            continue;
        }
        for (const PageMap::Span touched : pages_.touchedIn(part)) markTouched(time, touched);
    }
}

void Mappings::takeAsTouched(protocol::Time time, std::uint64_t address, std::uint64_t bytes) {
    constexpr std::uint64_t kMask = PageMap::kGranuleBytes - 1;
    const auto around = ranges_.upper_bound(address);
    if (around == ranges_.end() || around->second.start > address) return;
    if (around->second.use == MappingUse::Sparse ||
        (around->second.isBlock() && bytes > around->second.end - address))
        markTouched(time, {address & ~kMask, (address + bytes + kMask) & ~kMask});
}

void Mappings::markTouched(protocol::Time time, PageMap::Span span) {
    for (const Range& range : overlapping(span.start, span.end)) {
        if (range.use != MappingUse::Sparse) continue;
        mapper_.index = range.thread;
        mapper_.id = dictionary_.threadId(range.thread);
        const BlockEvent event{time, mapper_, liveSet_.systemPool("mmap"), 0, 0};
        cut(event, range, span.start, span.end);
        add(event, {std::max(range.start, span.start), std::min(range.end, span.end),
                    MappingUse::Anonymous, range.site, range.thread, range.serial,
                    range.bornInPause, true, range.origin, range.isCarved});
    }
}

void Mappings::markInUse() const {
    for (const auto& [end, range] : ranges_) {
        dictionary_.markStack(range.site.stack);
        dictionary_.markText(range.site.owner);
        dictionary_.markText(range.site.zone);
        dictionary_.markThread(range.thread);
    }
}

}  // namespace tidemark::client
