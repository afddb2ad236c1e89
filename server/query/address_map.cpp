#include "server/query/address_map.hpp"

#include <bitset>

#include "server/query/columns.hpp"
#include "server/query/gap_caveat.hpp"
#include "server/query/live_blocks.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kLargestGuessedHole = 1 << 20;

// It does not wrap around.
AddressRange rangeOf(std::uint64_t address, std::uint64_t size, std::uint32_t weight) {
    return {address, std::min(sizeOfOne(size, weight), ~address)};
}

// The live blocks of a pool's parents, and which of them hold or have held its own.
class Parents {
public:
    Parents(const Catalog& catalog, PoolId pool) : containers_(catalog.sites.size()) {
        if (catalog.hasPool(pool)) pools_.set(catalog.pools[pool].parent);
        for (SiteIndex index = 1; index < containers_.size(); ++index) {
            const Site& site = catalog.sites[index];
            if (site.pool != pool || site.container == 0) continue;
            containers_[site.container] = true;
            pools_.set(catalog.sites[site.container].pool);
        }
    }

    void offer(PoolId pool, const MappedBlock& block) {
        if (pools_[pool]) blocks_.push_back({block});
    }
    void sort() {
        std::ranges::sort(blocks_, {},
                          [](const Parent& parent) { return parent.block.range.address; });
    }

    // Marks those that `child` overlaps, and that `together` says it was live with.
    template <class Predicate>
    void mark(const AddressRange& child, Predicate together) {
        auto parent = std::ranges::partition_point(
            blocks_, [&](const Parent& p) { return p.block.range.end() <= child.address; });
        for (; parent != blocks_.end(); ++parent) {
            const std::uint64_t address = parent->block.range.address;
            if (address > child.address && address >= child.end()) break;
            parent->holds = parent->holds || together(parent->block);
        }
    }

    // Drops those that cannot have held any: a child starts in a block of a container's site, and
    // may reach into adjacent ones. Returns when the oldest that is still in doubt was allocated.
    std::optional<Time> dropUnlikely() {
        std::vector<Parent> kept;
        std::optional<Time> oldest;
        for (const Parent& parent : blocks_) {
            const bool follows =
                !kept.empty() && kept.back().block.range.end() == parent.block.range.address;
            if (!parent.holds && !follows && !containers_[parent.block.site]) continue;
            kept.push_back(parent);
            if (!parent.holds)
                oldest = std::min(oldest.value_or(Block::kAlive), parent.block.start);
        }
        blocks_ = std::move(kept);
        return oldest;
    }

    std::vector<AddressRange> holders() const {
        std::vector<AddressRange> ranges;
        for (const Parent& parent : blocks_)
            if (parent.holds) ranges.push_back(parent.block.range);
        return ranges;
    }

private:
    struct Parent {
        MappedBlock block;
        bool holds = false;
    };

    std::bitset<protocol::kMaxPools> pools_;
    std::vector<bool> containers_;  // by site
    std::vector<Parent> blocks_;
};

void markPastHolders(const Capture& capture, PoolId pool, const TimeRange& past, Parents& parents,
                     const std::stop_token& stop) {
    const auto look = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& child : events) {
            if (capture.catalog.sites[child.site].pool != pool) continue;
            parents.mark(
                rangeOf(child.address, child.size, child.weight), [&](const MappedBlock& parent) {
                    return child.block > parent.id ||
                           (child.kind != BlockEvent::Kind::Present && child.time > parent.start);
                });
        }
    };
    scanBlocks(capture, past, look, stop);
}

struct AddressStretch {
    AddressRange range;
    bool guessed = false;  // no parent's block is part of it
};

// Joins those that touch, and guessed ones that lie within `reach` of each other.
std::vector<AddressStretch> joined(const std::vector<AddressStretch>& byAddress,
                                   std::uint64_t reach) {
    std::vector<AddressStretch> joined;
    for (const AddressStretch& next : byAddress) {
        AddressStretch* last = joined.empty() ? nullptr : &joined.back();
        if (last == nullptr ||
            (next.range.address > last->range.end() &&
             !(last->guessed && next.guessed && next.range.address - last->range.end() <= reach))) {
            joined.push_back(next);
            continue;
        }
        last->range.size = std::max(last->range.end(), next.range.end()) - last->range.address;
        last->guessed = last->guessed && next.guessed;
    }
    return joined;
}

std::vector<AddressStretch> stretchesOf(const std::vector<AddressRange>& parents,
                                        const std::vector<MappedBlock>& blocks) {
    std::vector<AddressStretch> all;
    all.reserve(parents.size() + blocks.size());
    for (const AddressRange& parent : parents) all.push_back({parent});
    for (const MappedBlock& block : blocks) all.push_back({block.range, true});
    std::ranges::inplace_merge(all, all.begin() + std::ssize(parents), {},
                               [](const AddressStretch& stretch) { return stretch.range.address; });
    return joined(joined(all, 0), kLargestGuessedHole);
}

// Takes its blocks from the front of `blocks`.
Segment segmentOf(const AddressRange& range, std::span<const MappedBlock>& blocks) {
    Segment segment{.range = range, .usedBytes = range.size};
    std::uint64_t reached = range.address;
    const auto holeUpTo = [&](std::uint64_t address) {
        if (address <= reached) return;
        segment.holes.push_back({reached, address - reached});
        segment.usedBytes -= address - reached;
    };
    for (; !blocks.empty() && blocks.front().range.address <= range.end();
         blocks = blocks.subspan(1)) {
        const MappedBlock& block = segment.blocks.emplace_back(blocks.front());
        holeUpTo(block.range.address);
        reached = std::max(reached, block.range.end());
    }
    holeUpTo(range.end());
    return segment;
}

AddressMap mapOf(const std::vector<AddressRange>& parents, const std::vector<MappedBlock>& blocks) {
    AddressMap map;
    std::span<const MappedBlock> left = blocks;
    for (const AddressStretch& stretch : stretchesOf(parents, blocks)) {
        const Segment& segment = map.segments.emplace_back(segmentOf(stretch.range, left));
        map.hasGuessedSegments = map.hasGuessedSegments || stretch.guessed;
        map.segmentBytes += segment.range.size;
        map.usedBytes += segment.usedBytes;
        for (const AddressRange& hole : segment.holes)
            if (hole.size > map.largestHole.size) map.largestHole = hole;
    }
    return map;
}

// The pool's curve tells which stages have its events. Those of leaps and outlines are no events.
std::optional<Time> adjacentTime(const Capture& capture, PoolId pool, Time time, bool later,
                                 const std::stop_token& stop) {
    const ScopeHistory* history = capture.memory.find({Scope::Kind::Pool, static_cast<int>(pool)});
    if (history == nullptr) return std::nullopt;
    const auto isBeyond = [&](Time other) { return later ? other > time : other < time; };
    const auto reaches = [&](const SampleRun& run) {
        return isBeyond(later ? run.end : run.begin);
    };
    std::vector<const SampleRun*> leaves = history->liveBytes.cut(reaches);
    if (!later) std::ranges::reverse(leaves);
    for (const SampleRun* leaf : leaves) {
        const Stage& stage = capture.memory.stages[leaf->chunk];
        if (!reaches(*leaf) || stage.isLeap() || leaf->begin > stage.end) continue;
        throwIfStopped(stop);
        Bounds<Time> beyond;
        const auto detail = capture.memoryDetail(leaf->chunk);
        for (const MemoryEvent& event : detail->batch.events)
            if (isBeyond(event.time) && capture.catalog.sites[event.site].pool == pool)
                beyond.add(event.time);
        if (beyond.low <= beyond.high) return later ? beyond.low : beyond.high;
    }
    return std::nullopt;
}

}  // namespace

std::optional<PoolEvent> adjacentEvent(const Capture& capture, PoolId pool, Time time, bool later,
                                       const std::stop_token& stop) {
    const std::optional<Time> when = adjacentTime(capture, pool, time, later, stop);
    std::optional<PoolEvent> found;
    if (!when) return found;
    const auto look = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events)
            if (event.time == *when && capture.catalog.sites[event.site].pool == pool &&
                (event.kind != BlockEvent::Kind::Present || event.start == *when) &&
                !(later && found))
                found = {event.time, event.block, event.address, event.size, !event.adds()};
    };
    scanBlocks(capture, {*when, *when}, look, stop);
    return found;
}

AddressMap addressMapOf(const Capture& capture, PoolId pool, Time time,
                        const std::stop_token& stop) {
    const BlockSet set{BlockSet::Kind::LiveAtTime, {time, time}};
    const LiveBlocks live(capture, set, stop);
    Parents parents(capture.catalog, pool);
    std::vector<MappedBlock> blocks;
    bool sampled = false;
    live.forEach([&](const Block& block) {
        const Site& site = capture.catalog.sites[block.site];
        const MappedBlock mapped{rangeOf(*block.address, block.size, site.weight), block.id,
                                 block.site, live.allocationTime(block)};
        if (site.pool != pool) return parents.offer(site.pool, mapped);
        blocks.push_back(mapped);
        sampled = sampled || site.weight != 1;
    });
    throwIfStopped(stop);
    std::ranges::sort(blocks, {}, [](const MappedBlock& block) {
        return std::pair(block.range.address, block.id);
    });
    parents.sort();
    for (const MappedBlock& block : blocks)
        parents.mark(block.range, [](const MappedBlock&) { return true; });
    const std::optional<Time> oldest = parents.dropUnlikely();
    if (oldest) markPastHolders(capture, pool, {*oldest, time}, parents, stop);

    AddressMap map = mapOf(parents.holders(), blocks);
    map.caveat = gapCaveatOf(capture, set, true);
    if (map.caveat.empty() && sampled)
        map.caveat = "Only sampled blocks are known, so the holes hold others.";
    if (map.caveat.empty() && oldest && isBlindIn(capture, {*oldest, time}))
        map.caveat = "Segments that held blocks only during a gap are missing.";
    return map;
}

}  // namespace tidemark::server
