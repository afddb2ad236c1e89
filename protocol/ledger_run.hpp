// Enters many plain blocks of one pool in a Ledger, with the sums kept in registers until the end.
// The result is that of Ledger::allocate and Ledger::release, to the bit.
#pragma once

#include <algorithm>

#include "protocol/ledger.hpp"

namespace tidemark::protocol {

// The pool has had a plain block. Nothing else may use the ledger until finish().
class Ledger::Run {
public:
    [[gnu::always_inline]] Run(Ledger& ledger, PoolId pool)
        : ledger_(ledger),
          scopes_{&ledger.scopes_[kTotalScope], &ledger.scopes_[ledger.pools_[pool].place],
                  &ledger.scopes_[ledger.pools_[pool].scope]},
          totalAtStart_(ledger.total().liveBytes()),
          poolAtStart_(scopes_[PoolLevel]->totals.liveBytes()),
          netAtNextPeak_(roomBelowPeaks(scopes_)),
          lifetimeSums_{scopes_[0]->totals.lifetimeSumNs, scopes_[1]->totals.lifetimeSumNs,
                        scopes_[2]->totals.lifetimeSumNs} {}

    [[gnu::always_inline]] void allocate(SiteIndex index, std::uint64_t size, Time time) {
        Site& site = aboutToChange(index);
        ++site.allocations;
        site.allocatedBytes += size;
        ++site.liveCount;
        site.liveBytes += size;
        allocatedBytes_ += size;
        net_ += static_cast<std::int64_t>(size);
        highestNet_ = std::max(highestNet_, net_);
        if (net_ >= netAtNextPeak_) [[unlikely]]
            netAtNextPeak_ = ledger_.notePeaks(scopes_, net_, time);
    }

    [[gnu::always_inline]] void release(SiteIndex index, std::uint64_t size, Time lifetime) {
        Site& site = aboutToChange(index);
        --site.liveCount;
        site.liveBytes -= size;
        net_ -= static_cast<std::int64_t>(size);
        lowestNet_ = std::min(lowestNet_, net_);
#pragma GCC unroll 3
        for (double& sum : lifetimeSums_) sum += static_cast<double>(lifetime);
    }

    std::uint64_t allocatedBytes() const { return allocatedBytes_; }
    std::uint64_t freedBytes() const { return allocatedBytes_ - net_; }
    std::int64_t highestNet() const { return highestNet_; }
    std::uint64_t totalBytes() const { return totalAtStart_ + net_; }
    std::uint64_t poolBytes() const { return poolAtStart_ + net_; }
    std::uint64_t mostTotalBytes() const { return totalAtStart_ + highestNet_; }
    std::uint64_t mostPoolBytes() const { return poolAtStart_ + highestNet_; }

    [[gnu::always_inline]] void finish(std::uint64_t allocations, std::uint64_t frees) {
#pragma GCC unroll 3
        for (int level = 0; level < Levels; ++level) {
            Scope* const scope = scopes_[level];
            Totals& totals = scope->totals;
            scope->low = std::min(scope->low, totals.liveBytes() + lowestNet_);
            scope->high = std::max(scope->high, totals.liveBytes() + highestNet_);
            totals.allocations += allocations;
            totals.frees += frees;
            totals.lifetimeSumNs = lifetimeSums_[level];
            totals.allocatedBytes += allocatedBytes_;
            totals.freedBytes += freedBytes();
        }
    }

private:
    [[gnu::always_inline]] Site& aboutToChange(SiteIndex index) {
        Site& site = ledger_.sites_[index];
        if (site.peaksAtLastChange != ledger_.peaks_) [[unlikely]]
            ledger_.saveHoldings(site);
        return site;
    }

    Ledger& ledger_;
    std::array<Scope*, Levels> scopes_;
    std::uint64_t totalAtStart_;
    std::uint64_t poolAtStart_;
    std::int64_t netAtNextPeak_;
    std::array<double, Levels> lifetimeSums_;
    std::uint64_t allocatedBytes_ = 0;
    std::int64_t net_ = 0;  // allocated less freed bytes
    std::int64_t lowestNet_ = 0;
    std::int64_t highestNet_ = 0;
};

}  // namespace tidemark::protocol
