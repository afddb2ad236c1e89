#include "server/store/checkpoint.hpp"

#include "server/store/checks.hpp"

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

}  // namespace

CheckpointLoader::CheckpointLoader(const Catalog& catalog, const protocol::CheckpointStart& start)
    : catalog_(catalog), start_(start) {
    checkpoint_.time = checkedTime(start.time);
}

void CheckpointLoader::addLiveBlocks(protocol::ByteView payload, const ChunkRef& chunk) {
    decodeLiveBlocks(payload, catalog_, blocks_);
    require(blocks_.size() <= start_.liveBlocks, "a checkpoint has too many blocks");
    checkpoint_.liveBlockChunks.push_back(chunk);
}

// Several of the writer's sites may be one site here.
void CheckpointLoader::add(const protocol::SiteStates& states, const ChunkRef& chunk) {
    checkpoint_.resumption.siteStates.push_back(chunk);
    for (const protocol::SiteState& state : states.sites) {
        require(state.site != 0, "a checkpoint has the state of no site");
        protocol::SiteState& sum = checkpoint_.sites[catalog_.siteIds.at(state.site)];
        sum.allocations += state.allocations;
        sum.allocatedBytes += state.allocatedBytes;
        sum.live += state.live;
        sum.atTotalPeak += state.atTotalPeak;
        sum.atPlacePeak += state.atPlacePeak;
        sum.atPoolPeak += state.atPoolPeak;
    }
}

Checkpoint CheckpointLoader::finish(protocol::CheckpointEnd end, const ChunkRef& chunk) {
    require(blocks_.size() == start_.liveBlocks, "a checkpoint lacks some of its blocks");
    checkpoint_.end = std::move(end);
    checkpoint_.resumption.start = start_;
    checkpoint_.resumption.end = chunk;
    checkSites();
    checkTotals();
    checkpoint_.live = LiveSet(std::move(blocks_), start_.nextBlock);
    return std::move(checkpoint_);
}

void CheckpointLoader::checkSites() const {
    std::unordered_map<SiteIndex, Holding> held;
    for (const Block& block : blocks_) {
        require(block.start <= checkpoint_.time, "a checkpoint has a block from after it");
        const Site& site = catalog_.sites[block.site];
        held[block.site] += {site.weight, block.size};
        if (site.container != 0) held[site.container].lentBytes += block.size;
    }
    for (const auto& [site, state] : checkpoint_.sites) {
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

}  // namespace tidemark::server
