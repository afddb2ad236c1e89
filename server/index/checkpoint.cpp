#include "server/index/checkpoint.hpp"

#include "server/model/checks.hpp"
#include "server/model/sum_limit.hpp"

namespace tidemark::server {
namespace {

using protocol::Holding;

void operator+=(Holding& sum, const Holding& more) {
    sum.count += more.count;
    sum.bytes += more.bytes;
    sum.lentBytes += more.lentBytes;
}

using HoldingsByKey = std::map<std::int32_t, Holding>;

void checkAgree(HoldingsByKey held, std::span<const protocol::Totals> scopes) {
    for (const protocol::Totals& totals : scopes) {
        checkedTime(totals.peakTime);
        require(held[totals.key] == Holding{totals.liveCount(), totals.liveBytes()},
                "a checkpoint's totals are not those of its blocks");
        held.erase(totals.key);
    }
    require(held.empty(), "a checkpoint lacks the totals of some of its blocks");
}

const protocol::Totals& totalsFor(const protocol::OutlineRun& run,
                                  const protocol::CheckpointEnd& end) {
    using Scopes = std::span<const protocol::Totals>;
    const Scopes scopes = run.scope == protocol::ScopeKind::Total   ? Scopes(&end.total, 1)
                          : run.scope == protocol::ScopeKind::Place ? Scopes(end.places)
                                                                    : Scopes(end.pools);
    const auto totals = std::ranges::lower_bound(scopes, run.key, {}, &protocol::Totals::key);
    require(totals != scopes.end() && totals->key == run.key,
            "a checkpoint has the outline of an unknown pool or place");
    return *totals;
}

// `runs` are of one scope.
void checkRuns(std::span<const protocol::OutlineRun> runs, const protocol::Totals& totals,
               Time until) {
    protocol::OutlineRun before;
    std::uint64_t highest = 0;
    for (const protocol::OutlineRun& run : runs) {
        require(before.end <= run.begin && run.begin <= run.end && run.end <= until &&
                    run.min <= std::min(before.last, run.last) &&
                    run.max >= std::max(before.last, run.last),
                "a checkpoint's outline is not a curve");
        highest = std::max(highest, run.max);
        before = run;
    }
    require(highest == totals.peakBytes && before.last == totals.liveBytes(),
            "a checkpoint's outline is not that of its totals");
}

}  // namespace

CheckpointLoader::CheckpointLoader(const Catalog& catalog, const protocol::CheckpointStart& start)
    : catalog_(catalog), start_(start) {
    checkpoint_.time = checkedTime(start.time);
}

void CheckpointLoader::addLiveBlocks(protocol::ByteView payload, const ChunkRef& chunk) {
    decodeLiveBlocks(payload, catalog_, blocks_);
    require(blocks_.size() <= start_.liveBlocks, "a checkpoint has more blocks than it says");
    checkpoint_.liveBlockChunks.push_back(chunk);
}

// Several of the writer's sites may be one site here.
void CheckpointLoader::add(const protocol::SiteStates& states, const ChunkRef& chunk) {
    checkpoint_.resumption.siteStates.push_back(chunk);
    for (const protocol::SiteState& state : states.sites) {
        require(state.site != 0, "a checkpoint has the state of no site");
        addWithinLimit(checkpoint_.sites[catalog_.siteIds.at(state.site)], state);
    }
}

Checkpoint CheckpointLoader::finish(protocol::CheckpointEnd end, const ChunkRef& chunk) {
    require(blocks_.size() == start_.liveBlocks, "a checkpoint lacks some of its blocks");
    checkpoint_.end = std::move(end);
    checkpoint_.resumption.start = start_;
    checkpoint_.resumption.end = chunk;
    checkSites();
    checkTotals();
    checkOutline();
    checkpoint_.live = BlocksById(std::move(blocks_), start_.nextBlock);
    return std::move(checkpoint_);
}

void CheckpointLoader::checkSites() const {
    std::unordered_map<SiteIndex, Holding> held;
    BlockSums live;
    for (const Block& block : blocks_) {
        live.add(1, block.size);
        require(block.start <= checkpoint_.time, "a checkpoint has a block from after it");
        const Site& site = catalog_.sites[block.site];
        held[block.site] += {site.weight, block.size};
        if (site.container != 0) held[site.container].lentBytes += block.size;
    }
    protocol::SiteState allSites;
    for (const auto& [site, state] : checkpoint_.sites) {
        addWithinLimit(allSites,
                       {0, state.allocations, state.allocatedBytes, {}, state.atTotalPeak});
        require(held[site] == state.live, "a checkpoint's sites do not hold its blocks");
        held.erase(site);
    }
    for (const auto& [site, holding] : held)
        require(holding == Holding{}, "a checkpoint lacks the site of some of its blocks");
}

void CheckpointLoader::checkTotals() const {
    HoldingsByKey total;
    HoldingsByKey places;
    HoldingsByKey pools;
    for (const auto& [index, state] : checkpoint_.sites) {
        if (state.live.count == 0) continue;
        const Site& site = catalog_.sites[index];
        const Holding held{state.live.count, state.live.bytes};
        pools[static_cast<std::int32_t>(site.pool)] += held;
        if (site.container != 0) continue;
        places[site.place] += held;
        total[0] += held;
    }
    checkAgree(std::move(total), {&checkpoint_.end.total, 1});
    checkAgree(std::move(places), checkpoint_.end.places);
    checkAgree(std::move(pools), checkpoint_.end.pools);
}

void CheckpointLoader::checkOutline() const {
    const auto scopeOf = [](const protocol::OutlineRun& run) {
        return std::pair(run.scope, run.key);
    };
    const std::vector<protocol::OutlineRun>& runs = checkpoint_.end.outline;
    require(std::ranges::is_sorted(runs, {}, scopeOf), "a checkpoint's outline is out of order");
    for (auto first = runs.begin(); first != runs.end();) {
        const auto last = std::ranges::upper_bound(runs, scopeOf(*first), {}, scopeOf);
        checkRuns({first, last}, totalsFor(*first, checkpoint_.end), checkpoint_.time);
        first = last;
    }
}

}  // namespace tidemark::server
