#include "client/collector/plain_run.hpp"

#include "protocol/ledger_run.hpp"

namespace tidemark::client {

using namespace protocol;

// The time here goes by the number of instructions. So each stage is a short loop of its own, whose
// state fits in registers, and each starts fetches for what comes later. The stages hand
// events on in the window, where those must go anyway.
class PlainRun::Stages {
public:
    static constexpr std::size_t kMaxEvents = 128;

    Stages(BlocksByAddress& liveSet, AppThread& thread, Pool& pool)
        : liveSet_(liveSet),
          thread_(thread),
          pool_(pool),
          encoder_(liveSet.stream_.blocks()),
          events_(liveSet.window_.room().data()) {}

    // look() and pair() return how many events may go on to the next stage.
    std::size_t look(const RecordRun& run, BlockClock clock, Time latest, std::size_t most);

    std::size_t pair(const Record* records, std::size_t count);
    void account(std::size_t count, const Record* toPrefetch);
    void encode(std::size_t count);

    Time timeOf(std::size_t event) const { return steps_[event] * kBlockTimeStep; }

private:
    static constexpr std::size_t kFreesAhead = 20;  // whose entries are being fetched

    bool claim(const Record& allocation, Interval& claimed);
    Index siteOf(const Record& allocation);

    BlocksByAddress& liveSet_;
    AppThread& thread_;
    Pool& pool_;
    MemoryEncoder& encoder_;
    EventWindow::Event* events_;
    std::size_t freeCount_ = 0;
    std::array<std::uint8_t, kMaxEvents> frees_;  // which events those are
    std::array<std::int64_t, kMaxEvents> steps_;
    std::array<AddressHash, kMaxEvents> hashes_;
    std::array<BlockId, kMaxEvents> freedBlocks_;  // 0 for an allocation
};

[[gnu::noinline]] std::size_t PlainRun::Stages::look(const RecordRun& run, BlockClock clock,
                                                     Time latest, std::size_t most) {
    const Record* const records = run.next;
    const std::size_t room = std::min({static_cast<std::size_t>(run.end - records), most,
                                       encoder_.room(), liveSet_.window_.room().size()});
    const Slot slot = records->pool;
    const std::uint64_t lastTicks = run.lastTicks;
    const Time outlineDue = liveSet_.outline_.due();
    const std::int64_t dueStep = outlineDue / kBlockTimeStep + (outlineDue % kBlockTimeStep != 0);
    std::int64_t step = latest / kBlockTimeStep;
    std::size_t freeCount = 0;
    std::size_t at = 0;
    for (; at != room; ++at) {
        const Record& record = records[at];
        const RecordKind kind = record.kind;
        step = std::max(step, clock.stepOf(record.ticks));
        if (kind > RecordKind::Free || record.pool != slot || record.ticks > lastTicks ||
            step >= dueStep)
            break;
        const AddressHash hash(record.first);
        pool_.live.prefetchBucket(hash);
        steps_[at] = step;
        hashes_[at] = hash;
        frees_[freeCount] = static_cast<std::uint8_t>(at);
        static_assert(static_cast<int>(RecordKind::Free) == 1);
        freeCount += static_cast<std::size_t>(kind);
    }
    freeCount_ = freeCount;
    return at;
}

[[gnu::noinline]] bool PlainRun::Stages::claim(const Record& allocation, Interval& claimed) {
    if (!liveSet_.search_.claim(pool_, allocation.first, allocation.second)) return false;
    claimed = liveSet_.search_.claimedBy(pool_);
    return true;
}

inline Index PlainRun::Stages::siteOf(const Record& allocation) {
    const SiteKey key{pool_.definition.id, thread_.stack(allocation.stack),
                      thread_.text(allocation.text), thread_.owner(), thread_.zone()};
    const Index recent = liveSet_.dictionary_.recentSite(key);
    return recent != 0 ? recent : liveSet_.siteOf(SiteKey(key));
}

[[gnu::noinline]] std::size_t PlainRun::Stages::pair(const Record* records, std::size_t count) {
    AddressTable<LiveEntry>& live = pool_.live;
    const std::uint64_t sizeLimit =
        pool_.offersAllBlocks ? pool_.minContainerBytes : kMaxBlockBytes;
    Interval claimed = liveSet_.search_.claimedBy(pool_);
    const Index thread = thread_.index;
    BlockId nextBlock = encoder_.nextBlock();
    Index site = 0;
    std::uint64_t slotsOfSite = UINT64_MAX;
    EventWindow::Event* event = events_;
    const Record* record = records;
    const std::uint8_t* toPrefetch = frees_.data();
    const std::uint8_t* const freesEnd = toPrefetch + freeCount_;
    while (toPrefetch != frees_.data() + std::min(kFreesAhead, freeCount_))
        live.prefetchEntry(hashes_[*toPrefetch++]);
    for (std::size_t at = 0; at != count; ++at, ++event, ++record) {
        const std::uint64_t address = record->first;
        const Time time = timeOf(at);
        if (record->kind == RecordKind::Allocate) {
            const std::uint64_t size = record->second;
            if (size >= sizeLimit) return at;
            if (address < claimed.begin || address + size >= claimed.end) [[unlikely]] {
                if (!claim(*record, claimed)) return at;
            }
            const std::uint32_t slots = record->text | std::uint32_t{record->stack} << 16;
            if (std::exchange(slotsOfSite, slots) != slots) site = siteOf(*record);
            if (!live.tryInsert(hashes_[at], {address, nextBlock++, time, size, site, thread}))
                return at;
            freedBlocks_[at] = 0;
            event->blockStart = EventWindow::kIsAllocation;
            event->size = size;
            event->site = site;
        } else {
            if (toPrefetch != freesEnd) live.prefetchEntry(hashes_[*toPrefetch++]);
            const auto found = live.search(hashes_[at], address);
            if (found.entry == nullptr || record->text != 0 || !found.entry->isPlain()) return at;
            const LiveEntry& block = *found.entry;
            freedBlocks_[at] = block.id;
            event->blockStart = block.start;
            event->size = block.size;
            event->site = block.site;
            live.erase(found);
        }
        event->time = time;
        event->address = address;
        event->freeLabel = 0;
    }
    return count;
}

[[gnu::noinline]] void PlainRun::Stages::account(std::size_t count, const Record* toPrefetch) {
    while (freeCount_ != 0 && frees_[freeCount_ - 1] >= count) --freeCount_;
    Ledger::Run ledger(liveSet_.ledger_, pool_.definition.id);
    const EventWindow::Event* lastAllocation = nullptr;
    std::int64_t riseBeforeLast = 0;
    for (EventWindow::Event& event : std::span(events_, count)) {
        __builtin_prefetch(toPrefetch++);
        if (event.isFree()) {
            ledger.release(event.site, event.size, event.time - event.blockStart);
        } else {
            lastAllocation = &event;
            riseBeforeLast = ledger.highestNet();
            ledger.allocate(event.site, event.size, event.time);
        }
        event.poolBytesAfter = ledger.poolBytes();
        event.totalBytesAfter = ledger.totalBytes();
    }
    ledger.finish(count - freeCount_, freeCount_);
    if (lastAllocation != nullptr)
        thread_.countAllocations(ledger.allocatedBytes(), ledger.highestNet(),
                                 encoder_.nextBlock() + (count - freeCount_) - 1,
                                 lastAllocation->size, riseBeforeLast);
    thread_.countFree(ledger.freedBytes());
    liveSet_.outline_.before(timeOf(count - 1), liveSet_.ledger_);
    liveSet_.window_.fill(count);
    liveSet_.memoryEvents_ += count;
    pool_.peakSinceReset = std::max(pool_.peakSinceReset, ledger.mostPoolBytes());
    pool_.peakSinceReading = std::max(pool_.peakSinceReading, ledger.mostPoolBytes());
    liveSet_.peakSinceReset_ = std::max(liveSet_.peakSinceReset_, ledger.mostTotalBytes());
}

[[gnu::noinline]] void PlainRun::Stages::encode(std::size_t count) {
    const Dictionary& dictionary = liveSet_.dictionary_;
    encoder_.add(
        {thread_.id, {steps_.data(), count}, freedBlocks_.data(), {frees_.data(), freeCount_}},
        [&dictionary, events = events_](std::size_t at) {
            const EventWindow::Event& event = events[at];
            return MemoryEncoder::Block{dictionary.siteId(event.site), event.address, event.size};
        });
}

void PlainRun::take(AppThread& thread, Pool& pool, RecordRun& run, BlockClock clock, Time& latest) {
    // A shorter run is over before its own fetches are.
    constexpr std::size_t kLongRun = 32;
    if (!pool.mayClaim() || pool.isIndexed || pool.extents || pool.live.size() == 0 ||
        !liveSet_.held_.empty())
        return;
    Stages plain(liveSet_, thread, pool);
    const std::size_t seen = plain.look(run, clock, latest, eventsToTry_);

    const std::size_t count = plain.pair(run.next, seen);
    // Where special events are common, looking at many ahead would be wasted.
    eventsToTry_ = count < seen ? count + 1 : std::min(2 * eventsToTry_, Stages::kMaxEvents);
    if (count == 0) return;
    if (count < kLongRun)
        for (std::size_t at = 0; at != count; ++at) prefetch(thread, run, at);
    plain.account(count, run.pageAhead());
    plain.encode(count);
    latest = std::max(latest, plain.timeOf(count - 1));
    run.next += count;
}

// An event needs its record, then its bucket, and then its block's entry. Each fetch is started
// some events ahead of the next, so that none is waited for.
void PlainRun::prefetch(AppThread& thread, const RecordRun& run, std::size_t at) const {
    constexpr std::size_t kBucketLead = 24;
    constexpr std::size_t kEntryLead = 12;
    const auto poolOf = [&](const Record& record) {
        const Pool* const pool = liveSet_.findPool(thread.pool(record.pool));
        return pool != nullptr && pool->live.size() != 0 ? pool : nullptr;
    };
    asm volatile("");  // GCC drops a call that only prefetches
    __builtin_prefetch(run.pageAhead() + at);
    const Record& later = run.ahead(at + kBucketLead);
    if (const Pool* const pool = poolOf(later)) {
        pool->live.prefetchBucket(AddressHash(later.first));
        if (pool->isIndexed)
            liveSet_.search_.index().prefetchBuckets(Interval::ofBlock(later.first, later.second));
    }
    const Record& sooner = run.ahead(at + kEntryLead);
    if (const Pool* const pool = poolOf(sooner)) {
        pool->live.prefetchEntry(AddressHash(sooner.first));
        if (pool->isIndexed)
            liveSet_.search_.index().prefetchEntries(
                Interval::ofBlock(sooner.first, sooner.second));
    }
}

}  // namespace tidemark::client
