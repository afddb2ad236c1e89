#include "server/query/histograms.hpp"

#include "server/query/block_filter.hpp"
#include "server/query/columns.hpp"
#include "server/query/gap_caveat.hpp"
#include "server/query/live_blocks.hpp"
#include "server/query/scan.hpp"
#include "server/query/shares.hpp"

namespace tidemark::server {
namespace {

using Happening = BlockEvent::Kind;

struct Counts {
    Spread spread;
    Amount unfreed;
};

std::vector<Bin> binsOf(const Spread::Bins& amounts) {
    std::vector<Bin> bins;
    for (std::size_t bits = 0; bits < amounts.size(); ++bits) {
        const std::uint64_t low = bits == 0 ? 0 : std::uint64_t{1} << (bits - 1);
        if (!bins.empty() || amounts[bits].count != 0)
            bins.push_back(
                {low, bits == 0 ? 0 : 2 * low - 1, amounts[bits].count, amounts[bits].bytes});
    }
    while (!bins.empty() && bins.back().count == 0) bins.pop_back();
    return bins;
}

void addBins(Spread::Bins& sum, const Spread::Bins& more) {
    for (std::size_t bin = 0; bin < sum.size(); ++bin) {
        sum[bin].count += more[bin].count;
        sum[bin].bytes += more[bin].bytes;
    }
}

// The store counts as it indexes, but only by pool, and nothing in a gap.
bool isIndexed(const Capture& capture, const BlockSet& set) {
    return set.kind == BlockSet::Kind::Allocated && set.scope.kind != Scope::Kind::Place &&
           set.filter == Filter{.pools = set.filter.pools} && capture.blindSpots.empty();
}

Counts fromIndex(const Capture& capture, const BlockSet& set) {
    const std::vector<PoolId>& wanted = set.filter.pools;
    Counts counts;
    for (const PoolInfo& pool : capture.overview.pools) {
        const Scope scope{Scope::Kind::Pool, pool.totals.key};
        if (set.scope.kind == Scope::Kind::Pool && set.scope != scope) continue;
        if (!wanted.empty() && std::ranges::count(wanted, pool.definition.id) == 0) continue;
        const Spread& spread = *capture.memory.find(scope)->spread;
        addBins(counts.spread.sizes, spread.sizes);
        addBins(counts.spread.lifetimes, spread.lifetimes);
        counts.unfreed.count += pool.totals.liveCount();
        counts.unfreed.bytes += pool.totals.liveBytes();
    }
    return counts;
}

BlockEvent eventOf(const Capture& capture, const Block& block) {
    return {.size = block.size, .weight = capture.catalog.sites[block.site].weight};
}

Counts ofTemporaries(const Capture& capture, const BlockSet& set, const BlockFilter& filter,
                     const std::stop_token& stop) {
    Counts counts;
    const auto add = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events) {
            if (!event.temporary || !filter.passes(event)) continue;
            counts.spread.sizeBin(event).add(event);
            counts.spread.lifetimeBin(event).add(event);
        }
    };
    scanBlocks(capture, summedRangeOf(set), add, stop);
    return counts;
}

Counts ofAllocated(const Capture& capture, const BlockSet& set, const BlockFilter& filter,
                   const std::stop_token& stop) {
    const TimeRange range = summedRangeOf(set);
    Counts counts;
    const auto add = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events) {
            if (!range.contains(event.start) || !filter.passes(event)) continue;
            if (event.kind == Happening::Free) counts.spread.lifetimeBin(event).add(event);
            if (event.kind == Happening::Vanish) counts.unfreed.add(event);
            if (isBirthIn(range, event, capture.catalog)) counts.spread.sizeBin(event).add(event);
        }
    };
    scanBlocks(capture, {range.begin, kAllTime.end}, add, stop);
    LiveBlocks(capture, {BlockSet::Kind::LeakedInRange, range}, stop)
        .forEach([&](const Block& block) {
            if (filter.passes(block)) counts.unfreed.add(eventOf(capture, block));
        });
    return counts;
}

Counts ofLive(const Capture& capture, const BlockSet& set, const BlockFilter& filter,
              const std::stop_token& stop) {
    Counts counts;
    const LiveBlocks live(capture, set, stop);
    const bool someMayEnd = live.nextStage() < capture.memory.stages.size();
    std::unordered_map<BlockId, std::uint64_t> open;  // their sizes at the set's instant
    live.forEach([&](const Block& block) {
        if (!filter.passes(block)) return;
        const BlockEvent event = eventOf(capture, block);
        counts.spread.sizeBin(event).add(event);
        counts.unfreed.add(event);
        if (someMayEnd) open.emplace(block.id, block.size);
    });
    if (open.empty()) return counts;

    const auto follow = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events) {
            if (event.kind != Happening::Free && event.kind != Happening::Cut) continue;
            const auto ended = open.extract(event.block);
            if (!ended) continue;
            if (event.kind == Happening::Cut) {
                open.emplace((&event + 1)->block, ended.mapped());
            } else {
                const BlockEvent then{.size = ended.mapped(), .weight = event.weight};
                counts.spread.lifetimeBin(event).add(then);
                counts.unfreed.remove(then);
            }
        }
    };
    scanBlocks(capture, {instantOf(capture, set), kAllTime.end}, follow, stop);
    return counts;
}

Counts countsOf(const Capture& capture, const BlockSet& set, const std::stop_token& stop) {
    if (isIndexed(capture, set)) return fromIndex(capture, set);
    const BlockFilter filter(capture, set.filter, set.scope);
    if (set.isLive()) return ofLive(capture, set, filter, stop);
    return (isOfTemporaries(set) ? ofTemporaries : ofAllocated)(capture, set, filter, stop);
}

}  // namespace

Histograms findHistograms(const Capture& capture, const BlockSet& set,
                          const std::stop_token& stop) {
    throwIfStopped(stop);
    if (capture.overview.process.unknown.lifetimes)
        return {.caveat =
                    "Histograms need the size and lifetime of each block, which the file does not "
                    "tell."};
    const auto [spread, unfreed] = countsOf(capture, set, stop);
    return {binsOf(spread.sizes), binsOf(spread.lifetimes), unfreed.count, unfreed.bytes,
            gapCaveatOf(capture, set, true)};
}

}  // namespace tidemark::server
