#include "protocol/ledger.hpp"

#include <algorithm>

namespace tidemark::protocol {

template <class Record>
std::uint32_t Ledger::Records<Record>::add(const Record& record) {
    auto number = static_cast<std::uint32_t>(std::max<std::size_t>(items.size(), 1));
    if (unused.empty()) {
        items.growTo(number + 1);
    } else {
        number = unused.back();
        unused.pop_back();
    }
    items[number] = record;
    return number;
}

Ledger::Ledger() : scopes_(1), pools_(1), kinds_(1) { sites_.growTo(1); }

void Ledger::definePool(PoolId pool, std::int32_t device) {
    if (pool >= pools_.size()) pools_.resize(pool + 1);
    if (pools_[pool].scope == kTotalScope) {
        pools_[pool].scope = static_cast<ScopeIndex>(scopes_.size());
        scopes_.push_back({.totals = {.key = static_cast<std::int32_t>(pool)}});
    }
    if (!this->pool(pool).hasHadBlock()) pools_[pool].device = device;
}

Ledger::ScopeIndex Ledger::placeScope(std::int32_t device) {
    const auto keyOf = [this](ScopeIndex scope) { return scopes_[scope].totals.key; };
    const auto place = std::ranges::lower_bound(places_, device, {}, keyOf);
    if (place != places_.end() && keyOf(*place) == device) return *place;
    scopes_.push_back({.totals = {.key = device}});
    return *places_.insert(place, static_cast<ScopeIndex>(scopes_.size() - 1));
}

std::uint32_t Ledger::indexOf(const Kind& kind) {
    const auto [known, isNew] = kindIndexes_.try_emplace(kind.key(), kinds_.size());
    if (isNew) kinds_.push_back(kind);
    return known->second;
}

void Ledger::defineSite(SiteIndex site, PoolId pool, SiteIndex container, Counting counting) {
    sites_.growTo(std::size_t{site} + 1);
    const ScopeIndex place = container != 0 ? kinds_[sites_[container].kind].scopes[PlaceLevel]
                                            : placeScope(pools_[pool].device);
    if (container == 0) pools_[pool].place = place;
    Site& defined = sites_[site];
    if (defined.aside >= kFull)
        full_.unused.push_back(defined.aside - kFull);
    else if (defined.aside != 0)
        brief_.unused.push_back(defined.aside);
    defined = {.kind = indexOf({.scopes = {kTotalScope, place, pools_[pool].scope},
                                .counting = counting,
                                .isNested = container != 0,
                                .isPlain = container == 0 && counting == Counting{}})};
    if (container != 0) fullOf(defined).container = container;
}

Holding Ledger::savedOf(const Site& site, Level level) const {
    if (site.aside == 0) return {};
    if (site.aside >= kFull) return full_.items[site.aside - kFull].saved[level];
    const Brief& brief = brief_.items[site.aside];
    return (brief.levels >> level & 1) != 0 ? Holding{brief.count, brief.bytes} : Holding{};
}

Ledger::Full& Ledger::fullOf(Site& site) {
    if (site.aside < kFull) [[unlikely]] {
        const std::uint32_t number = full_.add(
            {{savedOf(site, TotalLevel), savedOf(site, PlaceLevel), savedOf(site, PoolLevel)}});
        if (site.aside != 0) brief_.unused.push_back(site.aside);
        site.aside = kFull + number;
    }
    return full_.items[site.aside - kFull];
}

void Ledger::save(Site& site, LevelSet levels, const Holding& held) {
    if (site.aside < kFull && held == Holding{}) {
        if (site.aside != 0) brief_.items[site.aside].levels &= ~levels;
        return;
    }
    if (site.aside < kFull && held.count <= UINT32_MAX && held.lentBytes == 0) {
        if (site.aside == 0) site.aside = brief_.add({});
        Brief& brief = brief_.items[site.aside];
        if ((brief.levels & ~levels) == 0 ||
            (brief.count == held.count && brief.bytes == held.bytes)) {
            brief = {held.bytes, static_cast<std::uint32_t>(held.count), brief.levels | levels};
            return;
        }
    }
    Full& full = fullOf(site);
#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level)
        if ((levels >> level & 1) != 0) full.saved[level] = held;
}

void Ledger::saveHoldings(Site& site) {
    const Kind& kind = kinds_[site.kind];
    LevelSet peaked = 0;
#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level)
        if (scopes_[kind.scopeAt(level)].peaksAtItsPeak > site.peaksAtLastChange)
            peaked |= 1U << level;
    site.peaksAtLastChange = peaks_;
    // While memory grows, each event comes here, and mostly replaces all that its site has saved.
    if (peaked == (1U << Levels) - 1 && site.aside != 0 && site.aside < kFull &&
        site.liveCount <= UINT32_MAX)
        brief_.items[site.aside] = {site.liveBytes, static_cast<std::uint32_t>(site.liveCount),
                                    peaked};
    else if (peaked != 0)
        save(site, peaked, liveOf(site));
}

inline Ledger::Site& Ledger::aboutToChange(SiteIndex index) {
    Site& site = sites_[index];
    if (site.peaksAtLastChange != peaks_) saveHoldings(site);
    return site;
}

std::uint64_t& Ledger::lentBytesAround(Site& nested) {
    return fullOf(aboutToChange(fullOf(nested).container)).lentBytes;
}

inline void Ledger::notePeak(Scope& scope, std::uint64_t live, Time time) {
    Totals& totals = scope.totals;
    if (live < totals.peakBytes) return;
    if (live == totals.peakBytes && totals.nestedBytes <= totals.nestedBytesAtPeak) return;
    totals.peakBytes = live;
    totals.nestedBytesAtPeak = totals.nestedBytes;
    totals.peakTime = time;
    scope.peaksAtItsPeak = ++peaks_;
}

std::int64_t Ledger::roomBelowPeaks(std::array<Scope*, Levels> scopes) {
    std::uint64_t room = INT64_MAX;
    for (const Scope* const scope : scopes)
        room = std::min(room, scope->totals.peakBytes - scope->totals.liveBytes());
    return static_cast<std::int64_t>(room);
}

std::int64_t Ledger::notePeaks(std::array<Scope*, Levels> scopes, std::int64_t net, Time time) {
    for (Scope* const scope : scopes) notePeak(*scope, scope->totals.liveBytes() + net, time);
    return roomBelowPeaks(scopes);
}

template <bool IsPlain>
void Ledger::enter(Site& changed, const Kind& kind, std::uint64_t size, Time time) {
    const auto [weight, continues, earlier] = IsPlain ? Counting{} : kind.counting;
    if (!continues && !earlier) [[likely]] {
        changed.allocations += weight;
        changed.allocatedBytes += size;
    }
    const std::uint64_t growth = continues ? growthTo(size) : 0;
    changed.allocatedBytes += growth;
    changed.liveCount += weight;
    changed.liveBytes += size;
    const bool nested = !IsPlain && kind.isNested;
    if (nested) lentBytesAround(changed) += size;

#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level) {
        Scope& scope = scopes_[kind.scopeAt(level)];
        Totals& totals = scope.totals;
        if (nested && level != PoolLevel) {
            totals.nestedBytes += size;
        } else if (continues) [[unlikely]] {
            totals.frees -= weight;
            totals.freedBytes -= size - growth;
            totals.allocatedBytes += growth;
        } else if (earlier) [[unlikely]] {
            totals.earlierBlocks += weight;
            totals.earlierBytes += size;
        } else {
            totals.allocations += weight;
            totals.allocatedBytes += size;
        }
        const std::uint64_t live = totals.liveBytes();
        if (live < scope.high) continue;
        scope.high = live;
        notePeak(scope, live, time);
    }
}

template <bool IsPlain>
void Ledger::leave(Site& changed, const Kind& kind, std::uint64_t size, Time lifetime) {
    const std::uint32_t weight = IsPlain ? 1 : kind.counting.weight;
    lastFreed_ = size;
    changed.liveCount -= weight;
    changed.liveBytes -= size;
    const bool nested = !IsPlain && kind.isNested;
    if (nested) lentBytesAround(changed) -= size;

#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level) {
        Scope& scope = scopes_[kind.scopeAt(level)];
        Totals& totals = scope.totals;
        if (nested && level != PoolLevel) {
            totals.nestedBytes -= size;
        } else {
            totals.frees += weight;
            totals.freedBytes += size;
            totals.lifetimeSumNs += static_cast<double>(lifetime) * weight;
            scope.low = std::min(scope.low, totals.liveBytes());
        }
    }
}

void Ledger::allocate(SiteIndex site, std::uint64_t size, Time time) {
    Site& changed = aboutToChange(site);
    const Kind& kind = kinds_[changed.kind];
    if (kind.isPlain) return enter<true>(changed, kind, size, time);
    enter<false>(changed, kind, size, time);
}

void Ledger::release(SiteIndex site, std::uint64_t size, Time lifetime) {
    Site& changed = aboutToChange(site);
    const Kind& kind = kinds_[changed.kind];
    if (kind.isPlain) return leave<true>(changed, kind, size, lifetime);
    leave<false>(changed, kind, size, lifetime);
}

std::vector<Totals> Ledger::pools() const {
    std::vector<Totals> pools;
    for (const Pool& pool : pools_)
        if (pool.scope != kTotalScope) pools.push_back(scopes_[pool.scope].totals);
    return pools;
}

std::vector<Totals> Ledger::places() const {
    std::vector<Totals> places;
    for (const ScopeIndex place : places_)
        if (scopes_[place].totals.hasHadBlock()) places.push_back(scopes_[place].totals);
    return places;
}

Totals Ledger::place(std::int32_t device) const {
    for (const ScopeIndex place : places_)
        if (scopes_[place].totals.key == device) return scopes_[place].totals;
    return {.key = device};
}

SiteState Ledger::siteState(SiteIndex site) const {
    const Site& asked = sites_[site];
    const auto atPeak = [&](Level level) {
        const bool isUnchanged =
            scopes_[kinds_[asked.kind].scopes[level]].peaksAtItsPeak > asked.peaksAtLastChange;
        return isUnchanged ? liveOf(asked) : savedOf(asked, level);
    };
    return {.allocations = asked.allocations,
            .allocatedBytes = asked.allocatedBytes,
            .live = liveOf(asked),
            .atTotalPeak = atPeak(TotalLevel),
            .atPlacePeak = atPeak(PlaceLevel),
            .atPoolPeak = atPeak(PoolLevel)};
}

std::vector<OutlineRun> Ledger::takeExtremes() {
    std::vector<OutlineRun> runs;
    const auto take = [&](ScopeKind kind, ScopeIndex index) {
        Scope& scope = scopes_[index];
        if (scope.low == scope.high) return;
        const std::uint64_t live = scope.totals.liveBytes();
        runs.push_back({kind, scope.totals.key, 0, 0, scope.low, scope.high, live});
        scope.low = scope.high = live;
    };
    take(ScopeKind::Total, kTotalScope);
    for (const ScopeIndex place : places_) take(ScopeKind::Place, place);
    for (const Pool& pool : pools_)
        if (pool.scope != kTotalScope) take(ScopeKind::Pool, pool.scope);
    return runs;
}

void Ledger::restoreTotals(const CheckpointEnd& checkpoint) {
    for (const Totals& totals : checkpoint.pools) {
        const auto pool = static_cast<PoolId>(totals.key);
        if (pool >= pools_.size() || pools_[pool].scope == kTotalScope)
            throw FormatError("a checkpoint has totals of an undefined pool");
    }
    if (checkpoint.places.size() > kMaxPools) throw FormatError("a checkpoint has too many places");
    for (Scope& scope : scopes_) scope = {.totals = {.key = scope.totals.key}};
    brief_ = {};
    lastFreed_ = UINT64_MAX;
    for (SiteIndex index = 0; index < sites_.size(); ++index) {
        Site& site = sites_[index];
        site = {.kind = site.kind, .aside = site.aside >= kFull ? site.aside : 0};
        if (site.aside != 0) fullOf(site) = {.container = fullOf(site).container};
    }
    scopes_[kTotalScope].totals = checkpoint.total;
    for (const Totals& totals : checkpoint.pools) scopes_[pools_[totals.key].scope].totals = totals;
    for (const Totals& totals : checkpoint.places) {
        const ScopeIndex place = placeScope(totals.key);
        scopes_[place].totals = totals;
    }
}

void Ledger::restoreSite(SiteIndex site, const SiteState& state) {
    Site& restored = aboutToChange(site);
    restored.allocations = state.allocations;
    restored.allocatedBytes = state.allocatedBytes;
    restored.liveCount = state.live.count;
    restored.liveBytes = state.live.bytes;
    if (state.live.lentBytes != liveOf(restored).lentBytes)
        fullOf(restored).lentBytes = state.live.lentBytes;
    save(restored, 1U << TotalLevel, state.atTotalPeak);
    save(restored, 1U << PlaceLevel, state.atPlacePeak);
    save(restored, 1U << PoolLevel, state.atPoolPeak);
}

}  // namespace tidemark::protocol
