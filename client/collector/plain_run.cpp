#include "client/collector/plain_run.hpp"

#include "protocol/ledger_run.hpp"

namespace tidemark::client {

using namespace protocol;

// Each stage is a short loop of its own, so that the processor overlaps the cache misses of several
// events. They hand events on in the window, where those must go anyway.
class PlainRun::Stages {
public:
    static constexpr std::size_t kMaxEvents = 128;

    Stages(BlocksByAddress& liveSet, AppThread& thread, Pool& pool)
        : liveSet_(liveSet),
          thread_(thread),
          pool_(pool),
          encoder_(liveSet.stream_.blocks()),
          events_(liveSet.window_.room().data()) {}

    // These two return how many events may go on to the next stage.
    std::size_t time(RecordRun run, BlockClock clock, Time latest, std::size_t most);
    std::size_t pair(RecordRun run, std::size_t count);
    void account(std::size_t count);
    void encode(std::size_t count);

    Time timeOf(std::size_t event) const { return times_[event]; }

private:
    static constexpr std::size_t kWindowLead = 8;

    BlocksByAddress& liveSet_;
    AppThread& thread_;
    Pool& pool_;
    MemoryEncoder& encoder_;
    EventWindow::Event* events_;
    std::array<Time, kMaxEvents> times_;
    std::array<BlockId, kMaxEvents> freedBlocks_;
};

std::size_t PlainRun::Stages::time(RecordRun run, BlockClock clock, Time latest, std::size_t most) {
    const std::size_t room = std::min({static_cast<std::size_t>(run.end - run.next), most,
                                       encoder_.room(), liveSet_.window_.room().size()});
    const Slot slot = run.next->pool;
    const Time outlineDue = liveSet_.outline_.due();
    std::int64_t step = latest / kBlockTimeStep;
    for (std::size_t at = 0; at != room; ++at) {
        const Record& record = run.next[at];
        step = std::max(step, clock.stepOf(record.ticks));
        if (record.kind > RecordKind::Free || record.pool != slot || record.ticks > run.lastTicks ||
            step * kBlockTimeStep >= outlineDue)
            return at;
        times_[at] = step * kBlockTimeStep;
    }
    return room;
}

[[gnu::noinline]] std::size_t PlainRun::Stages::pair(RecordRun run, std::size_t count) {
    Pool& pool = pool_;
    AppThread& thread = thread_;
    const std::uint64_t sizeLimit = pool.offersAllBlocks ? pool.minContainerBytes : kMaxBlockBytes;
    Interval claimed = liveSet_.search_.claimedBy(pool);
    SiteKey key{.pool = pool.definition.id, .owner = thread.owner(), .zone = thread.zone()};
    BlockId nextBlock = encoder_.nextBlock();
    EventWindow::Event* event = events_;
    for (std::size_t at = 0; at != count; ++at, ++event) {
        const Record& record = run.next[at];
        prefetchAhead(run, &record, pool);
        __builtin_prefetch(event + kWindowLead);
        const std::uint64_t address = record.first;
        const Time time = times_[at];
        if (record.kind == RecordKind::Allocate) {
            const std::uint64_t size = record.second;
            if (size >= sizeLimit) return at;
            if (address < claimed.begin || address + size >= claimed.end) [[unlikely]] {
                if (!liveSet_.search_.claim(pool, address, size)) return at;
                claimed = liveSet_.search_.claimedBy(pool);
            }
            key.stack = thread.stack(record.stack);
            key.label = thread.text(record.text);
            Index site = liveSet_.dictionary_.recentSite(key);
            if (site == 0) [[unlikely]]
                site = liveSet_.siteOf(SiteKey(key));
            if (!pool.live.tryInsert({address, nextBlock++, time, size, site, thread.index}))
                return at;
            event->blockStart = EventWindow::kIsAllocation;
            event->size = size;
            event->site = site;
        } else {
            const auto found = pool.live.search(address);
            if (found.entry == nullptr || record.text != 0) return at;
            const LiveEntry& block = *found.entry;
            if (block.mayBeContainer() || !liveSet_.ledger_.isPlain(block.site)) return at;
            freedBlocks_[at] = block.id;
            event->blockStart = block.start;
            event->size = block.size;
            event->site = block.site;
            pool.live.erase(found);
        }
        event->time = time;
        event->address = address;
        event->freeLabel = 0;
    }
    return count;
}

[[gnu::noinline]] void PlainRun::Stages::account(std::size_t count) {
    Ledger::Run ledger(liveSet_.ledger_, pool_.definition.id);
    AppThread& thread = thread_;
    BlockId nextBlock = encoder_.nextBlock();
    for (EventWindow::Event& event : std::span(events_, count)) {
        if (event.isFree()) {
            ledger.release(event.site, event.size, event.time - event.blockStart);
            thread.countFree(event.size);
        } else {
            ledger.allocate(event.site, event.size, event.time);
            thread.countAllocation(nextBlock++, event.size);
        }
        event.poolBytesAfter = ledger.poolBytes();
        event.totalBytesAfter = ledger.totalBytes();
    }
    ledger.finish(count);
    liveSet_.outline_.before(timeOf(count - 1), liveSet_.ledger_);
    liveSet_.window_.fill(count);
    liveSet_.memoryEvents_ += count;
    pool_.peakSinceReset = std::max(pool_.peakSinceReset, ledger.mostPoolBytes());
    liveSet_.peakSinceReset_ = std::max(liveSet_.peakSinceReset_, ledger.mostTotalBytes());
}

[[gnu::noinline]] void PlainRun::Stages::encode(std::size_t count) {
    MemoryEncoder& encoder = encoder_;
    const Dictionary& dictionary = liveSet_.dictionary_;
    const Id thread = thread_.id;
    const BlockId* freed = freedBlocks_.data();
    for (const EventWindow::Event& event : std::span(events_, count)) {
        const Id site = dictionary.siteId(event.site);
        if (event.isFree())
            encoder.release(event.time, thread, site, event.address, event.size, *freed);
        else
            encoder.allocate(event.time, thread, site, event.address, event.size);
        ++freed;
    }
}

void PlainRun::take(AppThread& thread, Pool& pool, RecordRun& run, BlockClock clock, Time& latest) {
    if (!pool.mayClaim() || pool.isIndexed || pool.extents || pool.live.size() == 0 ||
        !liveSet_.held_.empty())
        return;
    Stages plain(liveSet_, thread, pool);
    const std::size_t timed = plain.time(run, clock, latest, eventsToTry_);
    const std::size_t count = plain.pair(run, timed);
    // Where special events are common, timing many ahead would be wasted.
    eventsToTry_ = count < timed ? count + 1 : std::min(2 * eventsToTry_, Stages::kMaxEvents);
    if (count == 0) return;
    plain.account(count);
    plain.encode(count);
    latest = std::max(latest, plain.timeOf(count - 1));
    run.next += count;
}

}  // namespace tidemark::client
