#include "server/index/memory_indexer.hpp"

#include "protocol/ledger_run.hpp"
#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint32_t kTotalScope = 0;
constexpr std::uint64_t kTileCost = 65536;
// Samples of the holdings come to little over a byte per event at most, and take little time to
// make.
constexpr std::uint64_t kLeastSampleCost = 8192;
constexpr std::uint64_t kSampleCostPerHolder = 24;
constexpr std::uint64_t kSampleCostPerSite = 4;
// Stretches that take more are hardly quicker to read than their events.
constexpr std::size_t kMostStretchBytesPerEvent = 3;
constexpr std::size_t kLeastEventsForTwoThreads = 16384;

Scope scopeOfRun(const protocol::OutlineRun& run) {
    if (run.scope == protocol::ScopeKind::Total) return {};
    return {run.scope == protocol::ScopeKind::Pool ? Scope::Kind::Pool : Scope::Kind::Place,
            run.key};
}

// Enters events in a Ledger, or in a run of one. Each allocation is shown to `admit` first, and
// `draw` gets the change in live bytes that each event makes.
template <class Ledger, class Admit, class Draw>
[[gnu::always_inline]] inline void enterEach(std::span<const MemoryEvent> events,
                                             std::span<const Time> olderStarts, Ledger& ledger,
                                             Admit admit, Draw draw) {
    constexpr std::size_t kPrefetchDistance = 24;
    const Time* older = olderStarts.data();
    for (std::size_t index = 0; index < events.size(); ++index) {
        const std::size_t soon = std::min(index + kPrefetchDistance, events.size() - 1);
        __builtin_prefetch(&events[std::min<std::size_t>(events[soon].sameAddressAs, soon)]);
        const MemoryEvent& event = events[index];
        auto change = static_cast<double>(static_cast<std::int64_t>(event.size));
        if (event.isFree) {
            const bool isOlder = event.sameAddressAs == MemoryEvent::kNoEvent;
            const Time* start = &events[std::min<std::size_t>(event.sameAddressAs, index)].time;
            start = isOlder ? older : start;
            older += isOlder ? 1 : 0;
            ledger.release(event.site, event.size, event.time - *start);
            change = -change;
        } else {
            admit(event);
            ledger.allocate(event.site, event.size, event.time);
        }
        draw(event, change);
    }
}

// The blocks of a checkpoint that are older than its gap were live before that, and the same.
void checkSurvivors(const LiveView& before, const LiveView& after) {
    const auto olderBlocksOf = [&](const LiveView& view) {
        std::vector<std::tuple<BlockId, SiteIndex, std::uint64_t>> blocks;
        view.forEach(
            [&](const Block& block) { blocks.emplace_back(block.id, block.site, block.size); }, 0,
            before.nextBlock);
        std::ranges::sort(blocks);
        return blocks;
    };
    require(std::ranges::includes(olderBlocksOf(before), olderBlocksOf(after)),
            "a checkpoint has a block that was freed, or was another");
}

}  // namespace

MemoryIndexer::MemoryIndexer(Capture& capture)
    : overview_(capture.overview), catalog_(capture.catalog), index_(capture.memory) {
    temporaries_.growTo(1);
    sites_.growTo(1);
    scopeOf({});
    index_.checkpoints.push({});
    index_.holdings.push({});
    index_.shortLives.push({});
}

MemoryIndexer::ScopeIndex MemoryIndexer::scopeOf(const Scope& scope) {
    const auto [entry, isNew] = scopeIndexes_.try_emplace({scope.kind, scope.key});
    if (isNew) {
        entry->second = index_.scopes.push({scope});
        OpenScope& added = scopes_.emplace_back();
        if (scope.kind == Scope::Kind::Pool) added.spread = std::make_unique<Spread>();
    }
    return entry->second;
}

void MemoryIndexer::learnDefinitions() {
    contexts_.resize(catalog_.sites.contexts.size());
    for (auto index = static_cast<SiteIndex>(sites_.size()); index < catalog_.sites.size();
         ++index) {
        const Site& site = catalog_.sites[index];
        const std::uint32_t context = catalog_.sites.keys[index].context;
        if (contexts_[context].pool == kTotalScope) {
            ledger_.definePool(site.pool, catalog_.pools[site.pool].device);
            const ScopeIndex pool =
                scopeOf({Scope::Kind::Pool, static_cast<std::int32_t>(site.pool)});
            contexts_[context] = {pool, scopeOf({Scope::Kind::Place, site.place}),
                                  site.container != 0, site.counting(), scopes_[pool].spread.get()};
        }
        ledger_.defineSite(index, site.pool, site.container, site.counting());
        sites_.growTo(index + 1);
        sites_[index].context = context;
    }
    index_.sites.growTo(sites_.size());
    changedSites_.resize(sites_.size() / SiteRecords::kPageSites + 1);
    tracker_.learn(catalog_);
}

protocol::Totals MemoryIndexer::totalsOf(ScopeIndex scope) const {
    const auto [kind, key] = index_.scopes[scope].scope;
    if (kind == Scope::Kind::Total) return ledger_.total();
    if (kind == Scope::Kind::Pool) return ledger_.pool(static_cast<PoolId>(key));
    const std::vector<protocol::Totals> places = ledger_.places();
    const auto place = std::ranges::find(places, key, &protocol::Totals::key);
    return place != places.end() ? *place : protocol::Totals{};
}

void MemoryIndexer::markChanged(SiteIndex site) {
    if (site == 0) return;
    const std::size_t page = site / SiteRecords::kPageSites;
    if (changedSites_[page] == 0) changedPages_.push_back(page);
    changedSites_[page] |= std::uint64_t{1} << site % SiteRecords::kPageSites;
}

void MemoryIndexer::open(ScopeIndex scope) {
    if (scopes_[scope].open) return;
    OpenScope& opened = scopes_[scope];
    opened.before = totalsOf(scope);
    opened.writer = SeriesWriter(index_.scopes.edit(scope).liveBytes, index_.stages.size(),
                                 static_cast<double>(opened.before.liveBytes()));
    opened.open = opened.changed = true;
    openScopes_.push_back(scope);
}

std::size_t MemoryIndexer::add(ReadAhead& decoded, ChunkRef chunk) {
    decoded.take(detail_.batch);
    detail_.sites = resolve(detail_.batch, catalog_);
    const std::vector<MemoryEvent>& events = detail_.batch.events;
    if (events.empty()) return 0;
    require(events.front().time >= lastEventTime_, "time goes back");
    checkedTime(events.back().time);
    require(live_.view().count <= mostKeptAfter(chunk.offset),
            "its live blocks are past the limit of 16 million, plus 64 for each byte read");
    learnDefinitions();
    tracker_.check(detail_, catalog_);
    live_.admit(detail_.batch.firstBlock, events);

    open(kTotalScope);
    for (const SiteIndex site : detail_.sites) {
        markChanged(site);
        const SiteScopes& scopes = scopesOf(site);
        if (scopes.nested) markChanged(catalog_.sites[site].container);
        open(scopes.place);
        open(scopes.pool);
        originsChanged_ = originsChanged_ || catalog_.sites[site].continues != 0;
    }
    chunk.events = static_cast<std::uint32_t>(events.size());
    Stage stage{chunk, events.front().time, events.back().time};
    // The two halves of the work change nothing that the other uses.
    const std::launch policy = events.size() < kLeastEventsForTwoThreads
                                   ? std::launch::deferred
                                   : std::launch::async | std::launch::deferred;
    std::future<std::uint64_t> sums =
        std::async(policy, [this, chunk, starts = live_.olderStarts()] {
            enterEvents(starts);
            sumChanges(chunk);
            return std::exchange(SpillArea::bytesSpilledByThisThread(), 0);
        });
    stage.oldestFreed = followBlocks();
    const std::uint64_t spilled = sums.get();
    SpillArea::bytesSpilledByThisThread() += spilled;
    stage.tickEnd = summer_.tickEnd();
    lastEventTime_ = stage.end;
    finishStage(stage);
    return events.size();
}

[[gnu::always_inline]] inline void MemoryIndexer::addTemporary(const BlockEvent& free) {
    std::uint32_t& place = sites_[free.site].temporaries;
    if (place == 0) [[unlikely]] {
        place = index_.shortLives.push({free.site});
        temporaries_.growTo(place + 1);
    }
    temporaries_[place].add(free);
    ShortLives& lives = index_.shortLives.edit(place);
    if (tracker_.mayBeCut(free)) beforeLastTemporary_ = lives;
    if (ShortLives::has(free)) lives.add(free);
}

void MemoryIndexer::takeBackLastFree() {
    const BlockEvent& cut = tracker_.lastFree();
    scopesOf(cut.site).spread->lifetimeBin(cut).remove(cut);
    if (cut.temporary) {
        temporaries_[sites_[cut.site].temporaries].remove(cut);
        index_.shortLives.edit(sites_[cut.site].temporaries) = beforeLastTemporary_;
    }
    markChanged(cut.site);
}

BlockId MemoryIndexer::followBlocks() {
    BlockId oldestFreed = ~BlockId{0};
    const auto take = [&](const BlockEvent& event, const Block& block)
        __attribute__((always_inline)) {
        Spread& spread = *scopesOf(event.site).spread;
        if (event.kind == BlockEvent::Kind::Allocate) spread.sizeBin(event).add(event);
        if (event.kind == BlockEvent::Kind::Continue) takeBackLastFree();
        if (event.adds()) return;
        spread.lifetimeBin(event).add(event);
        if (event.temporary) addTemporary(event);
        tile_.offerEnded(block);
        oldestFreed = std::min(oldestFreed, block.id);
    };
    tracker_.play(live_, detail_.batch.events, take);
    return oldestFreed;
}

// Most chunks have only plain blocks of one pool, and those take less work.
void MemoryIndexer::enterEvents(std::span<const Time> olderStarts) {
    const std::span<const MemoryEvent> events = detail_.batch.events;
    const SiteScopes first = scopesOf(detail_.sites.front());
    const PoolId pool = catalog_.sites[detail_.sites.front()].pool;
    const bool isPlain = std::ranges::all_of(detail_.sites, [&](SiteIndex site) {
        return scopesOf(site).pool == first.pool && ledger_.isPlain(site);
    });
    BlockSums sums = sums_;
    if (isPlain && ledger_.pool(pool).hasHadBlock()) {
        SeriesWriter& curve = scopes_[first.pool].writer;
        for (const ScopeIndex outer : {first.place, kTotalScope}) curve.lead(scopes_[outer].writer);
        protocol::Ledger::Run run(ledger_, pool);
        std::uint64_t allocations = 0;
        enterEach(
            events, olderStarts, run,
            [&](const MemoryEvent& allocation) {
                sums.add(1, allocation.size);
                ++allocations;
            },
            [&](const MemoryEvent& event, double change) { curve.change(event.time, change); });
        run.finish(allocations, events.size() - allocations);
        ledger_.noteLastFree(events.back().size);
    } else {
        enterEach(
            events, olderStarts, ledger_,
            [&](const MemoryEvent& allocation) {
                const protocol::Counting counting = scopesOf(allocation.site).counting;
                if (counting.continues)
                    sums.add(0, ledger_.growthTo(allocation.size));
                else
                    sums.add(counting.weight, allocation.size);
            },
            [this](const MemoryEvent& event, double change) {
                const SiteScopes& scopes = scopesOf(event.site);
                scopes_[scopes.pool].writer.change(event.time, change);
                if (scopes.nested) return;
                scopes_[scopes.place].writer.change(event.time, change);
                scopes_[kTotalScope].writer.change(event.time, change);
            });
    }
    sums_ = sums;
}

void MemoryIndexer::sumChanges(const ChunkRef& chunk) {
    summer_.start(index_.after(index_.stages.size()).tickEnd);
    summer_.add(detail_.batch.events);
    if (summer_.stretches().size_bytes() + summer_.changes().size_bytes() <=
        kMostStretchBytesPerEvent * chunk.cost())
        keepStretches();
}

void MemoryIndexer::keepStretches() {
    for (Stretch stretch : summer_.stretches()) {
        stretch.changesEnd += index_.siteChanges.size();
        index_.stretches.push(stretch);
    }
    for (const SiteChange& change : summer_.changes()) index_.siteChanges.push(change);
}

void MemoryIndexer::finishStage(Stage stage) {
    const Stage previous = index_.after(index_.stages.size());
    stage.begin = std::max(stage.begin, previous.end);
    stage.end = std::max(stage.end, stage.begin);
    stage.nextBlock = live_.view().nextBlock;
    stage.stretches = index_.stretches.size();
    stage.liveBlocks = live_.view().count;
    stage.costSoFar = previous.costSoFar + stage.chunk.cost();
    for (const protocol::Totals& pool : ledger_.pools()) {
        stage.allocations += pool.allocations + pool.earlierBlocks;
        stage.frees += pool.frees;
    }
    index_.stages.push(stage);

    for (const ScopeIndex index : std::exchange(openScopes_, {})) {
        OpenScope& scope = scopes_[index];
        scope.open = false;
        scope.writer.finish();
        const protocol::Totals after = totalsOf(index);
        if (after.peakBytes == scope.before.peakBytes &&
            after.nestedBytesAtPeak == scope.before.nestedBytesAtPeak)
            continue;
        index_.scopes.edit(index).stagesToPeak = index_.stages.size();
        index_.scopes.edit(index).beforePeakStage = scope.before;
    }
    if (stage.isLeap() || stage.costSoFar >= nextSampleCost_) sampleHoldings();
    if (stage.costSoFar >= nextTileCost_) {
        if (const BlockTile tile(tile_.best()); tile.size != 0) index_.tiles.push(tile);
        tile_.clear();
        nextTileCost_ = stage.costSoFar + kTileCost;
    }
    index_.openTile = nullptr;
}

void MemoryIndexer::sampleHoldings() {
    const std::size_t first = index_.siteHoldings.size();
    for (SiteIndex site = 1; site < sites_.size(); ++site)
        if (const protocol::Holding& held = ledger_.live(site); held != protocol::Holding{})
            index_.siteHoldings.push({site, held});
    const std::size_t last = index_.siteHoldings.size();
    nextSampleCost_ = index_.stages.back().costSoFar +
                      std::max({kLeastSampleCost, kSampleCostPerHolder * (last - first),
                                kSampleCostPerSite * sites_.size()});
    index_.holdings.push({index_.stages.size(), first, last});
}

// Of a run that began before the gap, it is not known when the extremes were. Only its end is
// taken.
Time MemoryIndexer::drawOutline(const Checkpoint& checkpoint) {
    if (checkpoint.end.outline.empty()) return checkpoint.time;
    const Time gapBegin = checkpoint.resumption.gapBegin;
    Time from = gapBegin;
    for (const protocol::OutlineRun& run : checkpoint.end.outline) {
        if (run.end + protocol::kBlockTimeStep <= gapBegin && !index_.stages.empty()) continue;
        Series& series = index_.scopes.edit(scopeOf(scopeOfRun(run))).liveBytes;
        const auto last = static_cast<double>(run.last);
        if (run.begin > gapBegin || index_.stages.empty()) {
            series.push({run.begin, run.end, static_cast<double>(run.min),
                         static_cast<double>(run.max), last});
        } else {
            addLoneSample(series, {run.end, last});
            from = std::max(from, run.end);
        }
    }
    return from;
}

// The blocks that were freed in the gap go at its start, and the new ones come at its end.
void MemoryIndexer::sumChangesInGap(Checkpoint& checkpoint, Time time) {
    const Time gapBegin = checkpoint.resumption.gapBegin;
    summer_.start(index_.after(index_.stages.size()).tickEnd);
    live_.forEachMissingFrom(checkpoint.live, gapBegin, [this](const Block& block) {
        tile_.offerEnded(block);
        summer_.change(block.site, 0 - block.size);
    });
    summer_.endStretchAt(std::min(gapBegin, time));
    checkpoint.live.view().forEach(
        [this](const Block& block) { summer_.change(block.site, block.size); },
        live_.view().nextBlock);
    summer_.endStretchAt(time);
    keepStretches();
}

Time MemoryIndexer::restore(Checkpoint& checkpoint) {
    require(checkpoint.live.view().nextBlock >= live_.view().nextBlock &&
                checkpoint.time >= lastEventTime_,
            "a checkpoint is older than what came before it");
    checkSurvivors(live_.view(), checkpoint.live.view());
    learnDefinitions();
    for (PoolId pool = 1; pool < catalog_.pools.size(); ++pool)
        if (catalog_.hasPool(pool)) ledger_.definePool(pool, catalog_.pools[pool].device);
    protocol::Ledger restored = ledger_;
    restored.restoreTotals(checkpoint.end);
    for (const auto& [site, state] : checkpoint.sites) restored.restoreSite(site, state);

    const Time outlinedFrom = drawOutline(checkpoint);
    for (ScopeIndex scope = 0; scope < scopes_.size(); ++scope) open(scope);
    allocationsInGaps_.resize(sites_.size());
    for (SiteIndex site = 1; site < sites_.size(); ++site)
        allocationsInGaps_[site] +=
            restored.siteState(site).allocations - ledger_.siteState(site).allocations;
    ledger_ = std::move(restored);
    sums_ = BlockSums(checkpoint.end);
    const Time time = checkpoint.time - checkpoint.time % protocol::kBlockTimeStep;
    for (ScopeIndex scope = 0; scope < scopes_.size(); ++scope)
        scopes_[scope].writer.set(time, static_cast<double>(totalsOf(scope).liveBytes()));
    for (SiteIndex site = 1; site < sites_.size(); ++site) markChanged(site);

    const Time gapEnd = std::max(time, end());
    sumChangesInGap(checkpoint, gapEnd);
    live_ = std::move(checkpoint.live);
    tracker_.leapTo(live_);
    originsChanged_ = true;
    live_.view().forEach(
        [this](const Block& block) { lastEventTime_ = std::max(lastEventTime_, block.start); });
    finishStage({.begin = time, .end = time, .tickEnd = gapEnd});
    index_.checkpoints.push({index_.stages.size(), std::move(checkpoint.liveBlockChunks),
                             tracker_.state(), std::move(checkpoint.resumption)});
    return outlinedFrom;
}

void MemoryIndexer::noteCheckpoint(std::vector<ChunkRef> liveBlocks) {
    if (index_.checkpoints.back().stages == index_.stages.size()) return;
    index_.checkpoints.push({index_.stages.size(), std::move(liveBlocks), tracker_.state()});
}

void MemoryIndexer::publish() {
    learnDefinitions();
    for (const std::size_t page : std::exchange(changedPages_, {}))
        index_.sites.update(page, std::exchange(changedSites_[page], 0), [this](SiteIndex site) {
            return SiteRecord{ledger_.siteState(site), index_.stages.size(),
                              temporaries_[sites_[site].temporaries],
                              site < allocationsInGaps_.size() ? allocationsInGaps_[site] : 0};
        });
    for (ScopeIndex scope = 0; scope < scopes_.size(); ++scope)
        if (std::exchange(scopes_[scope].changed, false) && scopes_[scope].spread)
            index_.scopes.edit(scope).spread = std::make_shared<Spread>(*scopes_[scope].spread);
    index_.live = live_.view();
    if (std::exchange(originsChanged_, false))
        index_.origins = std::make_shared<Origins>(tracker_.origins());
    if (!index_.openTile) index_.openTile = std::make_shared<const BlockTile>(tile_.best());

    overview_.total = ledger_.total();
    overview_.places = ledger_.places();
    overview_.pools.clear();
    for (const protocol::Totals& totals : ledger_.pools())
        if (totals.hasHadBlock()) overview_.pools.push_back({catalog_.pools[totals.key], totals});
}

}  // namespace tidemark::server
