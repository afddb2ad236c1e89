// What allocations and frees add up to: totals, peaks, and who held each peak. The collector and
// the store both keep one, so a checkpoint of the first continues exactly in the second.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "protocol/paged_vector.hpp"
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

    // What a continuing block of this size would add to the one freed before it.
    std::uint64_t growthTo(std::uint64_t size) const { return size - std::min(size, lastFreed_); }
    // For a free that a Run has entered.
    void noteLastFree(std::uint64_t size) { lastFreed_ = size; }

    const Totals& total() const { return scopes_[kTotalScope].totals; }
    const Totals& pool(PoolId pool) const { return scopes_[pools_[pool].scope].totals; }
    std::vector<Totals> pools() const;   // by id
    std::vector<Totals> places() const;  // those that have had a block, host first
    Totals place(std::int32_t device) const;
    // A plain site lies in no container, and counts each block as one allocation.
    bool isPlain(SiteIndex site) const { return kinds_[sites_[site].kind].isPlain; }
    Holding live(SiteIndex site) const { return liveOf(sites_[site]); }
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
    using LevelSet = std::uint32_t;  // a bit for each level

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
    // What many sites have in common.
    struct Kind {
        std::array<ScopeIndex, Levels> scopes{};
        Counting counting;
        bool isNested = false;
        bool isPlain = false;

        // The total's is known without a load, which the stores to it would otherwise wait for.
        ScopeIndex scopeAt(int level) const {
            return level == TotalLevel ? kTotalScope : scopes[level];
        }

        using Key = std::tuple<ScopeIndex, ScopeIndex, std::uint32_t, bool, bool, bool>;
        Key key() const {
            return {scopes[PlaceLevel], scopes[PoolLevel], counting.weight,
                    counting.continues, counting.earlier,  isNested};
        }
    };
    // Copying every site at each new peak would be quadratic. A site instead saves what it held
    // just before its first change after a peak. There may be millions of sites, so that is kept
    // aside, in the smaller of the two forms below that can hold it.
    struct Site {
        std::uint64_t peaksAtLastChange = 0;
        std::uint64_t allocations = 0;
        std::uint64_t allocatedBytes = 0;
        std::uint64_t liveCount = 0;
        std::uint64_t liveBytes = 0;
        std::uint32_t kind = 0;
        // 0 while it has saved only zeros. Else an index into `brief_`, or kFull plus one into
        // `full_`.
        std::uint32_t aside = 0;
    };
    static constexpr std::uint32_t kFull = 1U << 31;
    // For a site that held the same at some peaks, and nothing at the others.
    struct Brief {
        std::uint64_t bytes = 0;
        std::uint32_t count = 0;
        LevelSet levels = 0;
    };
    // For any other site, and for each that lies in a container or is one.
    struct Full {
        std::array<Holding, Levels> saved;
        std::uint64_t lentBytes = 0;
        SiteIndex container = 0;
    };
    // Records numbered from 1, whose numbers are used again.
    template <class Record>
    struct Records {
        PagedVector<Record> items;
        std::vector<std::uint32_t> unused;

        std::uint32_t add(const Record& record);
    };

    ScopeIndex placeScope(std::int32_t device);
    std::uint32_t indexOf(const Kind& kind);
    Holding liveOf(const Site& site) const {
        return {site.liveCount, site.liveBytes,
                site.aside >= kFull ? full_.items[site.aside - kFull].lentBytes : 0};
    }
    Holding savedOf(const Site& site, Level level) const;
    Full& fullOf(Site& site);
    void save(Site& site, LevelSet levels, const Holding& held);
    Site& aboutToChange(SiteIndex index);
    void saveHoldings(Site& site);
    std::uint64_t& lentBytesAround(Site& nested);
    // allocate() and release(). Each is compiled once more for plain sites, without their branches.
    template <bool IsPlain>
    void enter(Site& changed, const Kind& kind, std::uint64_t size, Time time);
    template <bool IsPlain>
    void leave(Site& changed, const Kind& kind, std::uint64_t size, Time lifetime);
    void notePeak(Scope& scope, std::uint64_t live, Time time);
    // The least growth that may give one of them a new peak.
    static std::int64_t roomBelowPeaks(std::array<Scope*, Levels> scopes);
    // As if each scope held `net` more bytes. Returns roomBelowPeaks() afterwards.
    std::int64_t notePeaks(std::array<Scope*, Levels> scopes, std::int64_t net, Time time);

    std::vector<Scope> scopes_;
    std::vector<ScopeIndex> places_;
    std::vector<Pool> pools_;
    std::vector<Kind> kinds_;
    std::map<Kind::Key, std::uint32_t> kindIndexes_;
    PagedVector<Site> sites_;
    Records<Brief> brief_;
    Records<Full> full_;
    std::uint64_t peaks_ = 0;  // counts the new peaks of all scopes
    std::uint64_t lastFreed_ = UINT64_MAX;
};

}  // namespace tidemark::protocol
