#include "client/collector/mappings.hpp"

#include "client/collector/payload.hpp"

namespace tidemark::client {
namespace {

// A wild write into the rings must not make the collector count pages without end.
constexpr std::uint64_t kAddressSpaceBytes = std::uint64_t{1} << 47;

PageSpan pagesOf(const Record& record) {
    const std::uint64_t start = std::min(record.first, kAddressSpaceBytes);
    const std::uint64_t end = start + std::min(record.second, kAddressSpaceBytes - start);
    return {start - start % PageSet::kPageBytes, end - end % PageSet::kPageBytes};
}

}  // namespace

Mappings::Mappings(std::uint32_t pid, BlocksByAddress& liveSet, Dictionary& dictionary,
                   StreamWriter& stream, FindThread findThread)
    : liveSet_(liveSet),
      dictionary_(dictionary),
      stream_(stream),
      findThread_(std::move(findThread)),
      watcher_(pid, memory_) {}

void Mappings::read(AppThread& thread, const Record& record, protocol::Time time) {
    const Call call{time, thread, thread.stack(record.stack)};
    const PageSpan span = pagesOf(record);
    lastCallTime_ = time;
    if (record.kind == RecordKind::Touch) {
        // The blocks are told by the record that follows.
        memory_.forEachRangeIn(span, [this](MappedRange& range, PageSpan part) {
            memory_.lazilyFreed.forEachGap(part, [&](PageSpan used) { gain(range, used); });
        });
        return dropFindings(span);
    }
    updateBlocks(time, &thread);
    switch (record.kind) {
        case RecordKind::Map: {
            if (span.isEmpty()) break;
            MappedRange range = rangeFor(call, span, record.text, thread.text(record.pool));
            if (range.has(mapping::kShared)) shareObject(range, payloadOf<SharedPayload>(record));
            map(call, std::move(range), {&span, (record.text & mapping::kPopulated) != 0});
            break;
        }
        case RecordKind::Unmap: unmap(call, span); break;
        case RecordKind::Detach: detach(call, span.start); break;
        case RecordKind::Protect:
            protect(call, span, (record.text & mapping::kAccessible) != 0);
            break;
        case RecordKind::Release: release(call, span, static_cast<ReleaseKind>(record.text)); break;
        case RecordKind::RemapBegin: beginRemap(call, span); break;
        case RecordKind::RemapEnd: endRemap(call, span, record.text); break;
        default:
            lastForkTime_ = std::max<protocol::Time>(time, 1);
            memory_.lastBeforeFork = serial_;
            watcher_.suspectGains();
    }
    updateBlocks(time, &thread);
}

void Mappings::enterFindings(protocol::Time time) {
    const PageWatcher::Findings found = std::exchange(watcher_.findings(), {});
    found.lost.forEachRun(PageSet::kAll, [this](PageSpan run) {
        memory_.forEachRangeIn(run,
                               [this](MappedRange& range, PageSpan part) { lose(range, part); });
    });
    found.gained.forEachRun(PageSet::kAll, [this](PageSpan run) {
        memory_.forEachRangeIn(run,
                               [this](MappedRange& range, PageSpan part) { gain(range, part); });
    });
    updateBlocks(time, nullptr);
    if (watcher_.takeShortfall())
        stream_.timeline().notices.push_back(
            {time,
             "A mapping is over 128 GiB. Linux before 6.7 cannot search that for the pages in use, "
             "so some of them may not count."});
}

std::vector<ProgramMapping> Mappings::list(bool withShared) const {
    std::vector<ProgramMapping> mappings;
    std::uint64_t origin = 0;
    for (const auto& [end, range] : memory_.ranges) {
        if (!range.isUsable() || (range.has(mapping::kShared) && !withShared)) continue;
        if (std::exchange(origin, range.origin) != range.origin ||
            mappings.back().end != range.span.start)
            mappings.push_back({.begin = range.span.start, .stack = range.site.stack});
        mappings.back().end = end;
        mappings.back().isCarved |= range.isCarved;
    }
    return mappings;
}

void Mappings::markInUse() const {
    const auto mark = [this](const MappedRange& range) {
        dictionary_.markStack(range.site.stack);
        dictionary_.markText(range.site.label);
        dictionary_.markText(range.site.owner);
        dictionary_.markText(range.site.zone);
        dictionary_.markThread(range.thread);
    };
    for (const auto& [end, range] : memory_.ranges) mark(range);
    for (const auto& [thread, remap] : remaps_) mark(remap.first);
}

// ---- Calls ----

MappedRange Mappings::rangeFor(const Call& call, PageSpan span, MappingFlags flags, Index label) {
    return {.span = span,
            .flags = flags,
            .site = {.stack = call.stack,
                     .label = label,
                     .owner = call.thread.owner(),
                     .zone = call.thread.zone()},
            .thread = call.thread.index,
            .serial = ++serial_,
            .isCarved = (flags & mapping::kPlaced) != 0,
            .bornInPause = liveSet_.pause().isOn()};
}

void Mappings::shareObject(MappedRange& range, const SharedPayload& identity) {
    range.offset = identity.offset % (PageSet::kAll.end / 2) & ~(PageSet::kPageBytes - 1);
    const std::pair key(identity.device, identity.inode);
    if (const auto known = objects_.find(key); known != objects_.end())
        range.object = known->second.lock();
    if (range.object) return;
    range.object = {new SharedObject, [this, key](const SharedObject* object) {
                        objects_.erase(key);
                        delete object;
                    }};
    range.object->isSegment = identity.device == SharedPayload::kDeviceOfSegments;
    if (identity.device != 0) objects_[key] = range.object;
}

void Mappings::map(const Call& call, MappedRange range, std::span<const PageSpan> inUse) {
    if (range.isCarved) markCarved(range.span);
    unmap(call, range.span);
    MappedRange& mapped = remember(std::move(range));
    for (const PageSpan run : inUse) gain(mapped, run.within(mapped.span));
    beginCounting(call.time, mapped);
}

void Mappings::unmap(const Call& call, PageSpan span, std::uint64_t lastSerial) {
    for (MappedRange* const range : rangesIn(span)) {
        if (range->serial > lastSerial) continue;
        const PageSpan part = span.within(range->span);
        lose(*range, part);
        memory_.lazilyFreed.remove(part);
        dropFindings(part);
        std::array<MappedRange, 3> parts = split(*range, part);
        parts[1].span = {};
        replace(call, *range, parts);
    }
}

void Mappings::detach(const Call& call, std::uint64_t address) {
    const auto first = memory_.ranges.upper_bound(address);
    if (first == memory_.ranges.end() || first->second.span.start != address ||
        !first->second.object || !first->second.object->isSegment)
        return;
    PageSpan span = first->second.span;
    for (auto next = first; next != memory_.ranges.end(); ++next) {
        if (next->second.origin != first->second.origin) break;
        span.end = next->first;
    }
    unmap(call, span);
}

// Pages stay resident when they become inaccessible, so they go on counting.
void Mappings::protect(const Call& call, PageSpan span, bool isAccessible) {
    markCarved(span);
    for (MappedRange* const range : rangesIn(span)) {
        if (!range->isMemory() || range->has(mapping::kAccessible) == isAccessible) continue;
        const PageSpan part = span.within(range->span);
        if (!canSeePages()) lose(*range, part);
        std::array<MappedRange, 3> parts = split(*range, part);
        MappedRange& changed = parts[1];
        changed.flags ^= mapping::kAccessible;
        changed.wasAccessible = true;
        if (isAccessible && !range->hasBlock) {
            const MappedRange fresh = rangeFor(call, part, 0, range->site.label);
            changed.site = fresh.site;
            if (fresh.site.owner == 0) changed.site.owner = range->site.owner;
            changed.thread = fresh.thread;
            changed.bornInPause = fresh.bornInPause;
        }
        replace(call, *range, parts);
        if (!isAccessible) continue;
        beginCounting(call.time, memory_.ranges.at(part.end));
        watcher_.suspectGains();
    }
}

void Mappings::release(const Call& call, PageSpan span, ReleaseKind kind) {
    // Nothing would tell that they are in use again.
    if (!canSeePages()) return;
    dropFindings(span);
    memory_.forEachRangeIn(span, [&](MappedRange& range, PageSpan part) {
        if (kind == ReleaseKind::Lazily)
            memory_.inUse.forEachRun(part, [this](PageSpan run) { memory_.lazilyFreed.add(run); });
        else
            memory_.lazilyFreed.remove(part);
        lose(range, part);
        if (kind == ReleaseKind::FromAllViews && range.object)
            forEachView(range, part, [this](MappedRange& view, PageSpan same) {
                lose(view, same);
                dropFindings(same);
            });
        if (!range.hasBlock) return;
        liveSet_.forgetHandedOut(eventFor(call.time, range, &call.thread));
        changed_.push_back(part.start);
        watcher_.expectUse(part);
    });
}

void Mappings::beginRemap(const Call& call, PageSpan span) {
    remaps_.erase(call.thread.id);
    const auto first = memory_.ranges.upper_bound(span.start);
    if (first == memory_.ranges.end() || first->second.span.start > span.start) return;
    Remap& remap = remaps_[call.thread.id] = {span, first->second, {}, serial_};
    memory_.inUse.forEachRun(span, [&](PageSpan run) { remap.inUse.push_back(run); });
}

// A mapping that moves is freed and allocated, as realloc's block is. One that stays continues.
void Mappings::endRemap(const Call& call, PageSpan span, MappingFlags flags) {
    auto begun = remaps_.extract(call.thread.id);
    if (span.isEmpty()) return;
    if (!begun) return unmap(call, span);
    Remap& remap = begun.mapped();
    const PageSpan old = remap.span;
    if (span.start == old.start) {
        if (span.end <= old.end) return unmap(call, {span.end, old.end}, remap.lastSerial);
        unmap(call, {old.end, span.end});
        const auto last = memory_.ranges.find(old.end);
        if (last == memory_.ranges.end()) return;
        MappedRange grown = last->second;
        grown.span.end = span.end;
        replace(call, last->second, {&grown, 1});
        if (!canSeePages() && grown.isUsable()) gain(memory_.ranges.at(span.end), span);
        return watcher_.expectUse({old.end, span.end});
    }
    if ((flags & mapping::kKeepsSource) == 0)
        unmap(call, old, remap.lastSerial);
    else
        release(call, old, ReleaseKind::AtOnce);
    updateBlocks(call.time, &call.thread);
    const MappedRange& source = remap.first;
    MappedRange range =
        rangeFor(call, span, (source.flags & ~mapping::kPlaced) | (flags & mapping::kPlaced),
                 source.site.label);
    range.wasAccessible = source.wasAccessible;
    range.object = source.object;
    range.offset = source.offset + (old.start - source.span.start);
    for (PageSpan& run : remap.inUse) run = run.moved(old.start, span.start);
    map(call, std::move(range), remap.inUse);
    watcher_.suspectGains();
}

// ---- Ranges ----

std::vector<MappedRange*> Mappings::rangesIn(PageSpan span) {
    std::vector<MappedRange*> found;
    if (!span.isEmpty())
        memory_.forEachRangeIn(
            span, [&](MappedRange& range, PageSpan /*part*/) { found.push_back(&range); });
    return found;
}

MappedRange& Mappings::remember(MappedRange range) {
    (range.has(mapping::kFile) ? fileBytes_ : anonymousBytes_) += range.span.bytes();
    watchedRanges_ += range.isMemory() ? 1 : 0;
    if (range.object) range.object->views.insert(range.span.end);
    const std::uint64_t end = range.span.end;
    return memory_.ranges.emplace(end, std::move(range)).first->second;
}

MappedRange Mappings::forget(const MappedRange& range) {
    (range.has(mapping::kFile) ? fileBytes_ : anonymousBytes_) -= range.span.bytes();
    watchedRanges_ -= range.isMemory() ? 1 : 0;
    if (range.object) range.object->views.erase(range.span.end);
    return std::move(memory_.ranges.extract(range.span.end).mapped());
}

std::array<MappedRange, 3> Mappings::split(const MappedRange& range, PageSpan span) const {
    std::array parts{range, range, range};
    parts[0].span.end = span.start;
    parts[1].span = span;
    parts[2].span.start = span.end;
    // Counting the pages of the largest part would make it slow to take a mapping apart in pieces.
    MappedRange& largest = *std::ranges::max_element(
        parts, {}, [](const MappedRange& part) { return part.span.bytes(); });
    for (MappedRange& part : parts) {
        part.offset += part.span.start - range.span.start;
        if (&part == &largest) continue;
        part.usedBytes = memory_.inUse.bytesIn(part.span) - doubles_.bytesIn(part.span);
        largest.usedBytes -= part.usedBytes;
    }
    return parts;
}

// The first part that needs a block continues the range's. Any other counts as a new allocation.
void Mappings::replace(const Call& call, const MappedRange& range, std::span<MappedRange> parts) {
    const MappedRange old = forget(range);
    const BlockEvent whole = eventFor(call.time, old, &call.thread);
    std::uint64_t zoneBytes = old.zoneBytes;
    std::vector<const MappedRange*> blocks;
    for (MappedRange& part : parts) {
        if (part.span.isEmpty()) continue;
        part.hasBlock = old.hasBlock && part.needsBlock();
        part.shownBytes = part.hasBlock ? part.usedBytes : 0;
        zoneBytes -= part.zoneBytes = std::min(zoneBytes, part.shownBytes);
        if (const MappedRange& kept = remember(part); kept.hasBlock) blocks.push_back(&kept);
    }
    call.thread.countFree(zoneBytes);
    if (!old.hasBlock) return;
    if (blocks.empty()) return liveSet_.releaseIfLive(whole);
    if (blocks[0]->span.bytes() == old.span.bytes())
        return liveSet_.resizeMapping(whole, blocks[0]->usedBytes);

    liveSet_.reshapeMapping(whole, {blocks[0]->span.start, blocks[0]->span.end},
                            blocks[0]->usedBytes);
    for (const MappedRange* const part : std::span(blocks).subspan(1))
        liveSet_.place(eventFor(call.time, *part, &call.thread), part->usedBytes, part->site);
    liveSet_.placeHeldChildren(whole);
}

void Mappings::markCarved(PageSpan span) {
    memory_.forEachRangeIn(span,
                           [](MappedRange& range, PageSpan /*part*/) { range.isCarved = true; });
}

// For a range that the program has just mapped, or has made accessible.
void Mappings::beginCounting(protocol::Time time, MappedRange& range) {
    if (!range.isUsable()) return;
    if (range.bornInPause) liveSet_.pause().skipAllocation();
    changed_.push_back(range.span.start);
    if (canSeePages()) return watcher_.expectUse(range.span);
    gain(range, range.span);
    if (!std::exchange(hasToldOfBlindness_, true))
        stream_.timeline().notices.push_back(
            {time,
             "Tidemark may not read the program's /proc/PID/pagemap, so each accessible mapping "
             "counts in full, and not by its resident pages."});
}

// ---- Pages ----

void Mappings::changeUsedBytes(MappedRange& range, std::uint64_t change) {
    if (change == 0) return;
    range.usedBytes += change;
    if (!range.has(mapping::kFile)) usedAnonymousBytes_ += change;
    if (changed_.empty() || changed_.back() != range.span.start)
        changed_.push_back(range.span.start);
}

void Mappings::gain(MappedRange& range, PageSpan span) {
    if (!range.isMemory()) return;
    if (!range.object) return changeUsedBytes(range, memory_.inUse.add(span));
    SharedObject& object = *range.object;
    memory_.inUse.forEachGap(span, [&](PageSpan added) {
        memory_.inUse.add(added);
        const PageSpan inObject = added.moved(range.span.start, range.offset);
        object.pages.forEachRun(inObject, [&](PageSpan counted) {
            doubles_.add(counted.moved(range.offset, range.span.start));
            object.hasHadDoubles = true;
        });
        changeUsedBytes(range, object.pages.add(inObject));
    });
}

// Calls visit(view, span in it) for each range that maps some of the same shared memory.
template <class Visit>
void Mappings::forEachView(const MappedRange& range, PageSpan span, Visit visit) {
    const PageSpan inObject = span.moved(range.span.start, range.offset);
    for (const std::uint64_t end : range.object->views) {
        MappedRange& view = memory_.ranges.at(end);
        if (const PageSpan both = inObject.within(view.span.moved(view.span.start, view.offset));
            !both.isEmpty())
            visit(view, both.moved(view.offset, view.span.start));
    }
}

void Mappings::lose(MappedRange& range, PageSpan span) {
    if (!range.object) return changeUsedBytes(range, 0 - memory_.inUse.remove(span));
    std::uint64_t lostBytes = 0;
    memory_.inUse.forEachRun(span, [&](PageSpan run) {
        doubles_.forEachGap(run, [&](PageSpan own) {
            lostBytes += range.object->pages.remove(own.moved(range.span.start, range.offset));
        });
    });
    memory_.inUse.remove(span);
    doubles_.remove(span);
    changeUsedBytes(range, 0 - lostBytes);
    if (lostBytes == 0 || !range.object->hasHadDoubles) return;
    // Another view that has those pages takes them over.
    forEachView(range, span, [this](MappedRange& view, PageSpan same) {
        doubles_.forEachRun(same, [&](PageSpan run) {
            doubles_.remove(run);
            memory_.inUse.remove(run);
            gain(view, run);
        });
    });
}

void Mappings::dropFindings(PageSpan span) {
    PageWatcher::Findings& found = watcher_.findings();
    // They may be from before the call or from after it, so the pages are read again.
    if (found.gained.remove(span) != 0) watcher_.suspectGains();
    if (found.lost.remove(span) != 0) watcher_.suspectLosses();
}

// ---- Blocks ----

BlockEvent Mappings::eventFor(protocol::Time time, const MappedRange& range,
                              const AppThread* caller) {
    standIn_.index = caller != nullptr ? caller->index : range.thread;
    standIn_.id = dictionary_.threadId(standIn_.index);
    return {time,
            standIn_,
            liveSet_.systemPool(range.has(mapping::kShared) ? kSharedPool : "mmap"),
            range.span.start,
            range.site.stack,
            range.span.bytes()};
}

// Blocks shrink before others grow, or the total would pass through a peak that never was.
void Mappings::updateBlocks(protocol::Time time, AppThread* caller) {
    std::vector<MappedRange*> growing;
    for (const std::uint64_t address : changed_) {
        const auto found = memory_.ranges.upper_bound(address);
        if (found == memory_.ranges.end() || found->second.span.start > address) continue;
        if (MappedRange& range = found->second; range.usedBytes > range.shownBytes)
            growing.push_back(&range);
        else
            updateBlock(time, range, caller);
    }
    for (MappedRange* const range : growing) updateBlock(time, *range, caller);
    changed_.clear();
}

void Mappings::updateBlock(protocol::Time time, MappedRange& range, AppThread* caller) {
    if (!range.hasBlock && !range.needsBlock()) return;
    const BlockEvent event = eventFor(time, range, caller);
    const bool hadBlock = std::exchange(range.hasBlock, range.needsBlock());
    if (!hadBlock)
        liveSet_.place(event, range.usedBytes, range.site);
    else if (range.hasBlock)
        liveSet_.resizeMapping(event, range.usedBytes);
    else
        liveSet_.releaseIfLive(event);

    // Nothing tells which thread has touched a page. The zone that has made the mapping is taken to
    // have done so, for as long as its thread is in it.
    const std::uint64_t before = std::exchange(range.shownBytes, range.usedBytes);
    if (range.usedBytes > before && range.site.zone != 0) {
        AppThread* const mapper = findThread_(range.thread);
        if (mapper == nullptr || mapper->zone() != range.site.zone) return;
        mapper->countAllocation(0, range.usedBytes - before);
        range.zoneBytes += range.usedBytes - before;
    } else if (range.zoneBytes > range.usedBytes) {
        AppThread* const thread = caller != nullptr ? caller : findThread_(range.thread);
        if (thread != nullptr) thread->countFree(range.zoneBytes - range.usedBytes);
        range.zoneBytes = range.usedBytes;
    }
}

}  // namespace tidemark::client
