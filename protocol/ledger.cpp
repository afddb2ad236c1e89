#include "protocol/ledger.hpp"

#include <algorithm>

namespace tidemark::protocol {

Ledger::Ledger() : scopes_(1), pools_(1), sites_(1) {}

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

void Ledger::defineSite(SiteIndex site, PoolId pool, SiteIndex container, Counting counting) {
    if (site >= sites_.size()) sites_.resize(site + 1);
    const ScopeIndex place =
        container != 0 ? sites_[container].scopes[PlaceLevel] : placeScope(pools_[pool].device);
    if (container == 0) pools_[pool].place = place;
    sites_[site] = {.scopes = {kTotalScope, place, pools_[pool].scope},
                    .container = container,
                    .counting = counting,
                    .isPlain = container == 0 && counting == Counting{}};
}

void Ledger::saveHoldings(Site& site) {
#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level)
        if (scopes_[site.scopes[level]].peaksAtItsPeak > site.peaksAtLastChange)
            site.saved[level] = site.live;
    site.peaksAtLastChange = peaks_;
}

inline Ledger::Site& Ledger::aboutToChange(SiteIndex index) {
    Site& site = sites_[index];
    if (site.peaksAtLastChange != peaks_) saveHoldings(site);
    return site;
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

void Ledger::allocate(SiteIndex site, std::uint64_t size, Time time) {
    Site& changed = aboutToChange(site);
    const auto [weight, continues, earlier] = changed.counting;
    if (!continues && !earlier) [[likely]] {
        changed.allocations += weight;
        changed.allocatedBytes += size;
    }
    changed.live.count += weight;
    changed.live.bytes += size;
    const bool nested = changed.container != 0;
    if (nested) aboutToChange(changed.container).live.lentBytes += size;

#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level) {
        Scope& scope = scopes_[changed.scopes[level]];
        Totals& totals = scope.totals;
        if (nested && level != PoolLevel) {
            totals.nestedBytes += size;
        } else if (continues) [[unlikely]] {
            totals.frees -= weight;
            totals.freedBytes -= size;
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

void Ledger::release(SiteIndex site, std::uint64_t size, Time lifetime) {
    Site& changed = aboutToChange(site);
    const std::uint32_t weight = changed.counting.weight;
    changed.live.count -= weight;
    changed.live.bytes -= size;
    const bool nested = changed.container != 0;
    if (nested) aboutToChange(changed.container).live.lentBytes -= size;

#pragma GCC unroll 3
    for (int level = 0; level < Levels; ++level) {
        Scope& scope = scopes_[changed.scopes[level]];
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
            scopes_[asked.scopes[level]].peaksAtItsPeak > asked.peaksAtLastChange;
        return isUnchanged ? asked.live : asked.saved[level];
    };
    return {.allocations = asked.allocations,
            .allocatedBytes = asked.allocatedBytes,
            .live = asked.live,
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
    for (Site& site : sites_)
        site = {.scopes = site.scopes,
                .container = site.container,
                .counting = site.counting,
                .isPlain = site.isPlain};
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
    restored.live = state.live;
    restored.saved[TotalLevel] = state.atTotalPeak;
    restored.saved[PlaceLevel] = state.atPlacePeak;
    restored.saved[PoolLevel] = state.atPoolPeak;
}

}  // namespace tidemark::protocol
