#include "client/collector/collector.hpp"

#include <sys/prctl.h>
#include <unordered_set>

#include "client/answers/answers.hpp"
#include "client/collector/hindrances.hpp"
#include "client/collector/record_reader.hpp"
#include "client/collector/region_source.hpp"
#include "client/stream/checkpoint.hpp"
#include "client/system/cpus.hpp"
#include "client/system/futex.hpp"

namespace tidemark::client {

using namespace protocol;

namespace {

constexpr Time kMillisecond = 1'000'000;
constexpr Time kWatchedInterval = 15 * kMillisecond;
constexpr Time kUnwatchedInterval = 100 * kMillisecond;
constexpr Time kLongestSleep = 10'000 * kMillisecond;
constexpr Time kPollingInterval = kMillisecond;
constexpr Time kQuietMappingsTime = 50 * kMillisecond;
constexpr Time kNameInterval = 1000 * kMillisecond;

// A checkpoint takes about 8 bytes an item, so these keep it under a tenth of the stream.
constexpr std::uint64_t kRecordsPerItem = 64;
constexpr std::uint64_t kBytesPerItem = 128;
constexpr std::uint64_t kMinRecords = std::uint64_t{1} << 20;
constexpr std::uint64_t kMinBytes = std::uint64_t{4} << 20;
// A reader's first picture starts at the last checkpoint, so a long stretch after that gets one.
constexpr std::uint64_t kRecordsPerItemAtEnd = 16;
constexpr std::uint64_t kMinRecordsAtEnd = std::uint64_t{1} << 17;
// Checkpoints that viewers ask for take at most a tenth of the collector's time.
constexpr Time kRestPerCheckpointTime = 10;
// Restating the ending is worth its cost if most of a large dictionary is of no use for it.
constexpr std::uint64_t kFewestItemsSpared = 100'000;
constexpr std::uint64_t kItemsPerLiveBlock = 8;

}  // namespace

class Collector::Pipeline {
public:
    Pipeline(Region& region, const Process& process, std::vector<Sink*> sinks)
        : region_(region),
          mayDoze_(process.origin == Origin::Linked),
          mayChangeCpu_(process.origin != Origin::Linked || prctl(PR_GET_SECCOMP) == 0),
          clock_(region.clock, region.start),
          merger_(region),
          hindrances_(region, static_cast<pid_t>(process.pid)),
          stream_(process, std::move(sinks)),
          dictionary_(stream_),
          source_(region, process.forkedFrom != 0 || process.wasAttached),
          liveSet_(source_, stream_, dictionary_),
          reader_(region, process, clock_, stream_, dictionary_, liveSet_,
                  [this](const Record& request, std::string_view text) {
                      answers_.answer(request, text);
                  }),
          answers_(region, process.pid, stream_, liveSet_,
                   {liveSet_, stream_, dictionary_, reader_.counters()},
                   {.now = [this] { return reader_.settle(); },
                    .flush = [this] { flush(); },
                    .checkpoint = [this] { restate(); },
                    .lookAtPages =
                        [this](std::uint64_t span) {
                            lookAtPages(Urgency::Awaited, {startOfSpan(span), endOfSpan(span)});
                        }}) {}

    void runUntil(const std::atomic<bool>& stop,
                  const std::function<std::chrono::nanoseconds()>& afterEachRead) try {
        // The doorbell is read first, so that a ring during the drain cuts the sleep short.
        for (std::uint32_t doorbell = region_.doorbell.load(); !stop.load();
             doorbell = region_.doorbell.load()) {
            drain();
            sleep(doorbell, afterEachRead().count());
        }
    } catch (const std::bad_alloc&) {
        stream_.abandon({reader_.settle(),
                         "Recording stopped early, because Tidemark itself ran out of memory or "
                         "address space; see ulimit -v. The program went on unrecorded.",
                         NoticeKind::Missed});
        throw;
    }

    const Totals& total() const { return liveSet_.total(); }
    Totals host() { return liveSet_.ledger().place(kHost); }
    const Tally& tally() const { return stream_.tally(); }

    void plot(std::string_view counter, double value) {
        stream_.timeline().counters.push_back(
            {now(), dictionary_.textId(dictionary_.text(counter)), value});
    }

    void notice(std::string text, NoticeKind kind) {
        stream_.timeline().notices.push_back({now(), std::move(text), kind});
    }

    const Mappings& mappings() { return reader_.mappings(); }

    std::vector<ProgramMapping> listMappings() {
        std::vector<ProgramMapping> all = reader_.mappings().list();
        std::unordered_map<Index, std::string_view> makers;
        for (ProgramMapping& mapping : all) {
            const auto [maker, isNew] = makers.try_emplace(mapping.stack);
            if (isNew) maker->second = dictionary_.binaryOf(mapping.stack);
            mapping.maker = maker->second;
        }
        return all;
    }

    std::vector<MappedBlock> mappedBlocks() {
        std::vector<MappedBlock> blocks;
        for (Pool& pool : liveSet_.pools()) {
            if (pool.definition.name != "mmap") continue;
            for (const auto& [address, mapping] : pool.containers)
                if (const LiveEntry* const block = pool.live.find(address))
                    blocks.push_back({address, address + mapping.size, block->size,
                                      pool.firstBlockOf(*block).start, block->site});
        }
        return blocks;
    }

    LiveFigures takeLiveFigures() {
        LiveFigures figures{.lazilyFreedBytes = reader_.mappings().lazilyFreedBytes(),
                            .lastForkTime = reader_.mappings().lastForkTime()};
        for (Pool& pool : liveSet_.pools()) {
            const Totals totals = liveSet_.ledger().pool(pool.definition.id);
            const auto take = [&](std::uint64_t& bytes, std::uint64_t& mostBytes) {
                bytes = totals.liveBytes();
                figures.freedBytes += totals.freedBytes;
                mostBytes = std::max(bytes, std::exchange(pool.peakSinceReading, bytes));
            };
            if (pool.isMalloc) {
                take(figures.blockBytes, figures.mostBlockBytes);
                figures.peakTime = totals.peakTime;
                figures.allocatedBytes = totals.allocatedBytes;
                figures.allocations = totals.allocations;
                figures.blocks = totals.liveCount();
            } else if (pool.definition.name == "mmap") {
                take(figures.mappedBytes, figures.mostMappedBytes);
                figures.mappings = totals.liveCount();
            } else if (pool.isSystem) {
                take(figures.sharedBytes, figures.mostSharedBytes);
            }
        }
        return figures;
    }

    std::uint64_t bytesInOwnPools() {
        std::uint64_t bytes = 0;
        for (const Pool& pool : liveSet_.pools())
            if (!pool.isMalloc && !pool.isSystem)
                bytes += liveSet_.ledger().pool(pool.definition.id).liveBytes();
        return bytes;
    }

    std::uint32_t weightOf(Index site) const {
        return dictionary_.traitsAt(dictionary_.siteAt(site).traits).counting.weight;
    }

    std::shared_ptr<const LiveSites> keepSites(std::span<const Index> wanted) {
        auto sites = std::make_shared<LiveSites>();
        if (!wanted.empty()) sites->resize(std::ranges::max(wanted) + 1);
        for (const Index site : wanted) (*sites)[site] = {dictionary_.siteId(site), weightOf(site)};
        std::erase_if(scannedSites_, [](const auto& earlier) { return earlier.expired(); });
        scannedSites_.push_back(sites);
        return sites;
    }

    void write(const ResidentSample& sample) { stream_.timeline().resident.push_back(sample); }

    void write(ResidentBreakdown breakdown, std::shared_ptr<const LiveSites> sites) {
        const ResidentMoment moment = breakdown.info.moment;
        breakdowns_[moment] = {std::move(breakdown), std::move(sites)};
    }

    void finish(bool ended) {
        read();
        reader_.refreshThreadNames();
        reader_.listAllOpenZones();
        now();
        flush();
        if (stream_.needsCheckpoint(true) || isCheckpointDueAtEnd()) checkpoint();
        for (const HeapScan& scan : lastScans_) stream_.write(scan);
        if (ended) stream_.end(reader_.settle());
    }

    Bytes restateEnding() {
        if (dictionary_.size() < std::max(kFewestItemsSpared, liveSet_.size() * kItemsPerLiveBlock))
            return {};
        std::erase_if(lastScans_,
                      [](const HeapScan& scan) { return scan.info.moment != ScanMoment::AtExit; });
        std::unordered_set<Id> scannedSites;
        for (const HeapScan& scan : lastScans_) {
            for (const Holder& holder : scan.holders) scannedSites.insert(holder.site);
            for (const HeldShare& share : scan.shares) scannedSites.insert(share.site);
        }
        for (const Index site : dictionary_.sitesOldestFirst())
            if (liveSet_.ledger().live(site).count != 0 ||
                scannedSites.contains(dictionary_.siteId(site)))
                dictionary_.markSite(site);
        for (const Pool& pool : liveSet_.pools())
            pool.live.forEach(
                [&](const LiveEntry& block) { dictionary_.markThread(block.thread()); });
        reader_.markInUse();
        breakdowns_.clear();
        dictionary_.sweep();

        stream_.divertTo(ending_);
        restate();
        for (const HeapScan& scan : lastScans_) stream_.write(scan);
        stream_.end(reader_.settle());
        return std::move(ending_.chunks);
    }

    void catchUp() { read(); }

    void lookAtAllPages() {
        read();
        now();
        lookAtPages(Urgency::Last);
    }

    HeapState heapState() {
        read();
        const Time time = now();
        lookAtPages(Urgency::Last);
        return {.time = time,
                .nextBlock = stream_.blocks().nextBlock(),
                .mappings = reader_.mappings().listWithShared(),
                .sites = describeLiveSites(),
                .blocks = mallocBlocks(),
                .mappedBlocks = blocksOf("mmap"),
                .sharedBlocks = blocksOf(kSharedPool),
                .tensors = blocksOf("torch:cpu")};
    }

    MallocBlocks mallocBlocks() {
        flush();
        const EventCounts& counts = tally().counts();
        return {blocksOf("malloc"), counts.lostEvents != 0,
                counts.pausedAllocations > counts.pausedFrees};
    }
    Time now() { return reader_.settle(isClockStopped_ ? 0 : clock_.now()); }

    void stopClock() {
        read();
        now();
        isClockStopped_ = true;
    }

    void stopReading() {
        hasStoppedReading_ = true;
        stopClock();
        region_.close();
    }

    void write(const HeapScan& scan) {
        flush();
        stream_.write(scan);
    }

    void writeAtEnd(HeapScan scan) { lastScans_.push_back(std::move(scan)); }

private:
    struct KeptChunks : Sink {
        void write(Part /*part*/, ByteView bytes) override {
            chunks.insert(chunks.end(), bytes.begin(), bytes.end());
        }

        Bytes chunks;
    };

    struct CurrentBreakdown {
        ResidentBreakdown breakdown;
        std::shared_ptr<const LiveSites> sites;
        bool isWritten = false;
    };

    void writeBreakdowns(bool again) {
        for (auto& [moment, current] : breakdowns_)
            if (!std::exchange(current.isWritten, true) || again) stream_.write(current.breakdown);
    }

    Time timeNow() const { return readClock(CLOCK_MONOTONIC) - region_.start.ns; }
    Time interval() {
        if (stream_.isWatched()) return kWatchedInterval;
        if (!mayDoze_ || stream_.isSaving()) return kUnwatchedInterval;
        // Nothing is lost by sleeping: a viewer, a request, filling rings and the exit all wake it.
        return std::clamp(flushedAt_ - lastBusyAt_, kUnwatchedInterval, kLongestSleep);
    }

    void drain() {
        read();
        if (PageWatcher* const watcher = reader_.mappings().watcher();
            watcher && watcher->isDue()) {
            watcher->look(Urgency::Routine);
            // What the program has given up during the look must not count with what it has found.
            if (!watcher->findings().isEmpty()) read();
            if (!watcher->findings().isEmpty()) now();
            reader_.mappings().enterFindings(reader_.settle());
        }
        if (clock_.now() >= namesRefreshedAt_ + kNameInterval) {
            namesRefreshedAt_ = clock_.now();
            reader_.refreshThreadNames();
        }
        if (clock_.now() >= flushedAt_ + interval()) flushOrTick();
        if (isCheckpointWanted()) checkpoint();
    }

    void sleep(std::uint32_t doorbell, Time longest) {
        const PageWatcher* const watcher = reader_.mappings().watcher();
        if (watcher != nullptr) longest = std::min(longest, watcher->restNs());
        // The first mapping after a while ends a doze, so that its pages are found soon.
        const bool awaitsMapping =
            timeNow() >= reader_.mappings().lastCallTime() + kQuietMappingsTime;
        region_.dozing.store(mayDoze_ ? interval() > kUnwatchedInterval : awaitsMapping);
        // Seccomp may keep the app's threads from waking the collector.
        if ((region_.forbidden.load() & need::kWake) != 0)
            longest = std::min(longest, kPollingInterval);
        const Time left = std::min(flushedAt_ + interval() - timeNow(), longest);
        if (left > 0) futexWait(region_.doorbell, doorbell, std::chrono::nanoseconds(left));
        // Linux tends to wake a thread on its waker's core, where it takes turns with the app while
        // another core idles.
        if (mayChangeCpu_ && region_.pagesSinceDrain.load() >= kWakeAfterPages)
            stepAsideFrom(region_.busyCpu.load());
    }

    void read() {
        if (hasStoppedReading_) return;
        // Reported first, so that a request in this read hears of them.
        reportLosses();
        region_.pagesSinceDrain.store(0);
        merger_.drain(
            clock_.advance(), [this](RecordRun& run) { reader_.consume(run); },
            [this](std::uint32_t ring, const Record& last) { reader_.endThread(ring, last); },
            [this] { keepWithinBounds(); });
        reportLosses();
        const bool hasFailed =
            tally().counts().failures != 0 || !stream_.timeline().failures.empty();
        for (Notice& found : hindrances_.look(hasFailed)) notice(std::move(found.text), found.kind);
        liveSet_.pause().countAllocations();
        keepWithinBounds();
        region_.reportProgress();
    }

    void lookAtPages(Urgency urgency, PageSpan leaving = {}) {
        PageWatcher* const watcher = reader_.mappings().watcher();
        if (watcher == nullptr) return;
        const LongWork work(region_);
        watcher->look(urgency, leaving);
        reader_.mappings().enterFindings(reader_.settle());
    }

    void reportLosses() {
        const std::uint64_t lost = region_.lostEvents.exchange(0);
        if (lost == 0) return;
        stream_.timeline().losses.push_back({now(), lost});
        if (region_.ringIndexes.everUsed() == kMaxRings - 1)
            stream_.timeline().notices.push_back(
                {now(),
                 "The program reached the limit of 8,191 threads that record at one time. "
                 "The events of any more threads were lost."});
    }

    void keepWithinBounds() {
        // Waking a waiting writer for each page would cost more than reading it.
        if (++pagesRead_ % 256 == 0)
            region_.reportProgress();
        else if (pagesRead_ % 16 == 0)
            region_.reportProgressQuietly();
        if (stream_.shouldFlush()) flush();
        if (dictionary_.shouldSweep()) sweep();
        if (isCheckpointDue() || (pagesRead_ % 64 == 0 && isCheckpointWanted())) checkpoint();
    }

    bool isCheckpointWanted() const {
        return stream_.needsCheckpoint(false) && timeNow() >= restUntil_;
    }

    bool isCheckpointDue() const {
        const std::uint64_t records = reader_.recordsRead() - recordsAtCheckpoint_;
        const std::uint64_t bytes = stream_.bytesSinceCheckpoint();
        if (records < kMinRecords && bytes < kMinBytes) return false;
        const std::uint64_t items = liveSet_.size() + dictionary_.size();
        return records >= std::max(kMinRecords, items * kRecordsPerItem) ||
               bytes >= std::max(kMinBytes, items * kBytesPerItem);
    }

    bool isCheckpointDueAtEnd() const {
        const std::uint64_t items = liveSet_.size() + dictionary_.size();
        return reader_.recordsRead() - recordsAtCheckpoint_ >=
               std::max(kMinRecordsAtEnd, items * kRecordsPerItemAtEnd);
    }

    void flushOrTick() {
        flushedAt_ = clock_.now();
        const Time now = reader_.settle(clock_.now());
        if (reader_.recordsRead() != recordsAtFlush_ || stream_.hasPending())
            flush();
        else if (stream_.isWatched())
            stream_.tick(now);
    }

    void flush() {
        if (std::exchange(recordsAtFlush_, reader_.recordsRead()) != reader_.recordsRead())
            lastBusyAt_ = clock_.now();
        const Time end = reader_.settle();
        stream_.flush(end, reader_.openZones());
        writeBreakdowns(false);
    }

    const AddressTable<LiveEntry>* blocksOf(std::string_view poolName) {
        for (const Pool& pool : liveSet_.pools())
            if (pool.definition.name == poolName) return &pool.live;
        return nullptr;
    }

    std::shared_ptr<const LiveSites> describeLiveSites() {
        std::vector<Index> live = dictionary_.sitesOldestFirst();
        std::erase_if(live, [this](Index site) { return liveSet_.ledger().live(site).count == 0; });
        return keepSites(live);
    }

    void markScannedSites() {
        for (const auto& held : scannedSites_)
            if (const auto sites = held.lock())
                for (Index site = 0; site < sites->size(); ++site)
                    if ((*sites)[site].id != 0) dictionary_.markSite(site);
    }

    void sweep() {
        flush();
        const LongWork work(region_);
        reader_.markInUse();
        liveSet_.markInUse();
        markScannedSites();
        dictionary_.markWhatItNames(stream_.recentTally());
        dictionary_.sweep();
    }

    void checkpoint() {
        const Time began = timeNow();
        flush();
        restate();
        restUntil_ = began + (timeNow() - began) * kRestPerCheckpointTime;
    }

    void restate() {
        writeCheckpoint(liveSet_, dictionary_, stream_, reader_.settle(), reader_.openZones());
        recordsAtCheckpoint_ = reader_.recordsRead();
        writeBreakdowns(true);
    }

    Region& region_;
    bool mayDoze_;
    bool mayChangeCpu_;  // a service's filter, which its collector inherits, often forbids that
    bool isClockStopped_ = false;
    bool hasStoppedReading_ = false;
    TickConverter clock_;
    RingMerger merger_;
    Hindrances hindrances_;
    StreamWriter stream_;
    Dictionary dictionary_;
    RegionSource source_;
    BlocksByAddress liveSet_;
    RecordReader reader_;
    Answers answers_;
    std::vector<std::weak_ptr<const LiveSites>> scannedSites_;
    std::vector<HeapScan> lastScans_;
    std::map<ResidentMoment, CurrentBreakdown> breakdowns_;
    KeptChunks ending_;
    std::uint64_t pagesRead_ = 0;
    std::uint64_t recordsAtFlush_ = 0;
    std::uint64_t recordsAtCheckpoint_ = 0;
    Time flushedAt_ = 0;
    Time lastBusyAt_ = 0;
    Time namesRefreshedAt_ = 0;
    Time restUntil_ = 0;
};

Collector::Collector(Region& region, const Process& process, std::vector<Sink*> sinks)
    : pipeline_(std::make_unique<Pipeline>(region, process, std::move(sinks))) {}

Collector::~Collector() = default;

void Collector::runUntil(const std::atomic<bool>& stop,
                         const std::function<std::chrono::nanoseconds()>& afterEachRead) {
    pipeline_->runUntil(stop, afterEachRead);
}
const Totals& Collector::total() const { return pipeline_->total(); }
std::uint64_t Collector::bytesInOwnPools() { return pipeline_->bytesInOwnPools(); }
std::uint64_t Collector::hostPeakBytes() const { return pipeline_->host().peakBytes; }
std::uint64_t Collector::lostEvents() const { return tally().counts().lostEvents; }
const Tally& Collector::tally() const { return pipeline_->tally(); }
void Collector::plot(std::string_view counter, double value) { pipeline_->plot(counter, value); }
void Collector::notice(std::string text, NoticeKind kind) {
    pipeline_->notice(std::move(text), kind);
}
std::uint64_t Collector::mappedFileBytes() const { return pipeline_->mappings().fileBytes(); }
std::uint64_t Collector::reservedBytes() const { return pipeline_->mappings().reservedBytes(); }
void Collector::lookAtAllPages() { pipeline_->lookAtAllPages(); }
void Collector::catchUp() { pipeline_->catchUp(); }
MallocBlocks Collector::mallocBlocks() { return pipeline_->mallocBlocks(); }
std::vector<ProgramMapping> Collector::mappings() { return pipeline_->listMappings(); }
std::vector<MappedBlock> Collector::mappedBlocks() { return pipeline_->mappedBlocks(); }
LiveFigures Collector::takeLiveFigures() { return pipeline_->takeLiveFigures(); }
std::uint32_t Collector::weightOf(Index site) const { return pipeline_->weightOf(site); }
std::shared_ptr<const LiveSites> Collector::keepSites(std::span<const Index> sites) {
    return pipeline_->keepSites(sites);
}
void Collector::write(const ResidentSample& sample) { pipeline_->write(sample); }
void Collector::write(ResidentBreakdown breakdown, std::shared_ptr<const LiveSites> sites) {
    pipeline_->write(std::move(breakdown), std::move(sites));
}
HeapState Collector::heapState() { return pipeline_->heapState(); }
void Collector::stopClock() { pipeline_->stopClock(); }
void Collector::stopReading() { pipeline_->stopReading(); }
Time Collector::now() { return pipeline_->now(); }
void Collector::write(const HeapScan& scan) { pipeline_->write(scan); }
void Collector::writeAtEnd(HeapScan scan) { pipeline_->writeAtEnd(std::move(scan)); }
Bytes Collector::restateEnding() { return pipeline_->restateEnding(); }
void Collector::finish(bool ended) { pipeline_->finish(ended); }

}  // namespace tidemark::client
