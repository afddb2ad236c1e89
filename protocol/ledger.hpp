// What allocations and frees add up to: totals, peaks, and who held each peak. The collector and
// the store both keep one, so a checkpoint of the first continues exactly in the second.
#pragma once

#include <array>

#include "protocol/records.hpp"

namespace tidemark::protocol {

class Ledger {
public:
    // The caller's own dense numbering of sites, from 1.
    using SiteIndex = std::uint32_t;

    class Run;  // see ledger_run.hpp

    Ledger();

    // Has no effect on a pool that has had a block.
    void definePool(PoolId pool, std::int32_t device);
    // Starts `site` from nothing. Its pool, and its container unless 0, are defined.
    void defineSite(SiteIndex site, PoolId pool, SiteIndex container, Counting counting = {});

    void allocate(SiteIndex site, std::uint64_t size, Time time);
    void release(SiteIndex site, std::uint64_t size, Time lifetime);

    const Totals& total() const { return scopes_[kTotalScope].totals; }
    const Totals& pool(PoolId pool) const { return scopes_[pools_[pool].scope].totals; }
    std::vector<Totals> pools() const;   // by id
    std::vector<Totals> places() const;  // those that have had a block, host first
    Totals place(std::int32_t device) const;
    // A plain site lies in no container, and counts each block as one allocation.
    bool isPlain(SiteIndex site) const { return sites_[site].isPlain; }
    const Holding& live(SiteIndex site) const { return sites_[site].live; }
    SiteState siteState(SiteIndex site) const;  // with `site` left 0
    // For each scope whose live bytes have changed since the last call; with no times.
    std::vector<OutlineRun> takeExtremes();

    // To continue from a checkpoint: define its pools and sites, restore the totals, which leaves
    // every site holding nothing, then restore each site that it lists. Totals of an undefined
    // pool throw FormatError.
    void restoreTotals(const CheckpointEnd& checkpoint);
    void restoreSite(SiteIndex site, const SiteState& state);

private:
    using ScopeIndex = std::uint32_t;
    static constexpr ScopeIndex kTotalScope = 0;
    enum Level { TotalLevel, PlaceLevel, PoolLevel, Levels };

    struct Scope {
        Totals totals;
        std::uint64_t peaksAtItsPeak = 0;
        // Of its live bytes, since takeExtremes().
        std::uint64_t low = 0;
        std::uint64_t high = 0;
    };
    struct Pool {
        ScopeIndex scope = kTotalScope;  // kTotalScope while undefined
        ScopeIndex place = kTotalScope;  // of its sites that have no container
        std::int32_t device = kHost;
    };
    // Copying every site at each new peak would be quadratic. A site instead saves what it held
    // just before its first change after a peak.
    struct Site {
        std::array<ScopeIndex, Levels> scopes{};
        SiteIndex container = 0;
        Counting counting;
        bool isPlain = false;
        std::uint64_t peaksAtLastChange = 0;
        std::uint64_t allocations = 0;
        std::uint64_t allocatedBytes = 0;
        Holding live;
        std::array<Holding, Levels> saved;
    };

    ScopeIndex placeScope(std::int32_t device);
    Site& aboutToChange(SiteIndex index);
    void saveHoldings(Site& site);
    void notePeak(Scope& scope, std::uint64_t live, Time time);
    // The least growth that may give one of them a new peak.
    static std::int64_t roomBelowPeaks(std::array<Scope*, Levels> scopes);
    // As if each scope held `net` more bytes. Returns roomBelowPeaks() afterwards.
    std::int64_t notePeaks(std::array<Scope*, Levels> scopes, std::int64_t net, Time time);

    std::vector<Scope> scopes_;
    std::vector<ScopeIndex> places_;
    std::vector<Pool> pools_;
    std::vector<Site> sites_;
    std::uint64_t peaks_ = 0;  // counts the new peaks of all scopes
};

}  // namespace tidemark::protocol
