// Gathers the candidates for lifetime bars: living blocks, the top blocks of the tiles, and, when
// few events are in view, every block that one of them touches.
#include "server/base/hash.hpp"
#include "server/query/block_filter.hpp"
#include "server/query/lane_packer.hpp"
#include "server/query/live_blocks.hpp"
#include "server/query/stacked.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kDecodeBudget = 200'000;
// Tiles know no filter, and may have none of the blocks that pass one. So it is worth a replay.
constexpr std::uint64_t kFilteredBudget = 12'000'000;
constexpr std::size_t kCandidates = 2048;

class Candidates {
public:
    // `filter` may be null.
    Candidates(const TimeRange& view, std::vector<bool> preferredSites, const BlockFilter* filter)
        : view_(view), preferredSites_(std::move(preferredSites)), filter_(filter) {}

    // False if it is out of view, or does not pass.
    bool offer(const Block& block) {
        if (!isInView(block)) return false;
        if (filter_ != nullptr && !filter_->passes(block)) return false;
        (preferredSites_[block.site] ? preferred_ : others_).offer(block, weightInView(block));
        return true;
    }

    void pin(const Block& block) {
        if (isInView(block) && !isPinned(block)) pinned_.push_back(block);
    }

    const std::vector<Block>& pinned() const { return pinned_; }
    std::vector<Block> preferred() { return unpinned(preferred_.best()); }
    std::vector<Block> others() { return unpinned(others_.best()); }

private:
    bool isInView(const Block& block) const {
        return block.start <= view_.end && block.end >= view_.begin;
    }
    bool isPinned(const Block& block) const {
        return std::ranges::find(pinned_, block.id, &Block::id) != pinned_.end();
    }
    std::vector<Block> unpinned(std::vector<Block> blocks) const {
        std::erase_if(blocks, [this](const Block& block) { return isPinned(block); });
        return blocks;
    }

    // Living blocks are not done yet. All but the newest count as filling the view, and draw lots,
    // so the bars of a leak are spread over its whole course.
    double weightInView(const Block& block) const {
        const Time inView = std::min(block.end, view_.end) - std::max(block.start, view_.begin);
        if (block.end != Block::kAlive) return weightOf(block.size, inView);
        const Time counted = inView > view_.length() / 8 ? view_.length() : inView * 8;
        const double lot = static_cast<double>(mixHash(0, block.id) >> 32) * 0x1p-32;
        return weightOf(block.size, counted) * (1 + lot / 8);
    }

    TimeRange view_;
    std::vector<bool> preferredSites_;
    const BlockFilter* filter_;
    std::vector<Block> pinned_;
    TopBlocks preferred_{kCandidates};
    TopBlocks others_{kCandidates};
};

// Tiles in view are a small part of it; later ones, for blocks that outlast it, ever coarser.
template <class Visit>
void visitTiles(const MemoryIndex& memory, const TimeRange& view, Visit visit) {
    const auto matters = [&](const BlockTile& tile) {
        return tile.ends.end >= view.begin && tile.firstStart <= view.end;
    };
    std::vector<const BlockTile*> tiles = memory.tiles.cut([&](const BlockTile& tile) {
        const Time longest = std::max(view.length() / 8, (tile.ends.begin - view.end) / 2);
        return matters(tile) && tile.ends.length() > longest;
    });
    tiles.push_back(memory.openTile.get());
    for (const BlockTile* tile : tiles)
        if (matters(*tile))
            for (const Block& block : tile->blocks()) visit(block);
}

// The blocks that some stages in a row allocate or free. Their other ends may lie outside.
class DecodedBlocks {
public:
    DecodedBlocks(const Capture& capture, const StageRange& stages, const std::stop_token& stop) {
        const MemoryIndex& memory = capture.memory;
        const Stage before = memory.after(stages.first);
        firstId_ = before.nextBlock;
        born_.reserve(memory.after(stages.last).nextBlock - firstId_);
        const bool goesOn =
            stages.last < memory.stages.size() && !memory.stages[stages.last].isLeap();
        const Time seenUntil =
            goesOn ? memory.stages[stages.last].begin : memory.after(stages.last).end;
        visitStages(capture, stages, stop, [&](std::size_t, std::span<const MemoryEvent> events) {
            for (const MemoryEvent& event : events) add(event, before.end, seenUntil);
        });
    }

    // Takes a fuller account of a block that these stages allocate. False if it is another.
    bool refine(const Block& block) {
        if (block.id - firstId_ >= born_.size()) return false;
        born_[block.id - firstId_] = block;
        return true;
    }

    template <class Visit>
    void forEach(Visit visit) const {
        for (const Block& block : born_) visit(block);
        for (const Block& block : older_) visit(block);
    }

private:
    void add(const MemoryEvent& event, Time seenFrom, Time seenUntil) {
        if (!event.isFree) {
            born_.push_back({event.block, event.site, event.thread, event.size, std::nullopt,
                             event.time, seenUntil, true, false});
        } else if (event.block >= firstId_) {
            born_[event.block - firstId_].end = event.time;
            born_[event.block - firstId_].endKnown = true;
        } else {
            older_.push_back({event.block, event.site, 0, event.size, std::nullopt,
                              std::min(seenFrom, event.time), event.time, false});
        }
    }

    BlockId firstId_ = 0;
    std::vector<Block> born_;
    std::vector<Block> older_;
};

// The stages to decode: those in view, since its last leap.
StageRange stagesToDecode(const Capture& capture, const TimeRange& view) {
    StageRange stages = stagesIn(capture, view);
    if (costOf(capture, stages) > kDecodeBudget) return {};
    const auto isLeap = [&](std::size_t stage) { return capture.memory.stages[stage].isLeap(); };
    while (stages.last > stages.first && isLeap(stages.last - 1)) --stages.last;
    std::size_t first = stages.last;
    while (first > stages.first && !isLeap(first - 1)) --first;
    return {first, stages.last};
}

void gather(const Capture& capture, const TimeRange& view, Candidates& candidates,
            const std::stop_token& stop) {
    const StageRange stages = stagesToDecode(capture, view);
    DecodedBlocks decoded(capture, stages, stop);
    // One stage more, for a view that ends in a gap.
    const std::size_t started =
        std::min(stagesIn(capture, view).last + 1, capture.memory.stages.size());
    capture.memory.live.forEach(
        [&](const Block& block) {
            if (!decoded.refine(block)) candidates.offer(block);
        },
        0, capture.memory.after(started).nextBlock);
    throwIfStopped(stop);

    std::vector<BlockId> fromTiles;
    visitTiles(capture.memory, view, [&](const Block& block) {
        if (decoded.refine(block)) return;
        candidates.offer(block);
        if (stages.first != stages.last) fromTiles.push_back(block.id);
    });
    std::ranges::sort(fromTiles);
    decoded.forEach([&](const Block& block) {
        if (block.startKnown || !std::ranges::binary_search(fromTiles, block.id))
            candidates.offer(block);
    });
}

// Offers every block in view, and counts those that pass. Those that outlast the stages have no
// end.
std::uint64_t gatherAll(const Capture& capture, const TimeRange& view, Candidates& candidates,
                        const std::stop_token& stop) {
    std::uint64_t count = 0;
    const auto offer = [&](const Block& block) {
        if (!candidates.offer(block)) return;
        const Site& site = capture.catalog.sites[block.site];
        if (site.continues == 0 || block.start < view.begin) count += site.weight;
    };
    const StageRange stages = stagesIn(capture, view);
    Replay replay(capture, stages.first, stop);
    replay.runTo(stages.last, offer);
    replay.live().forEach(offer);
    return count;
}

struct EventsSoFar {
    std::uint64_t allocations = 0;
    std::uint64_t frees = 0;
};

// In a gap, the most allocations and the fewest frees that there can have been.
EventsSoFar countUpTo(const Capture& capture, Time time) {
    const MemoryIndex& memory = capture.memory;
    const std::size_t over = stagesUpTo(capture, time);
    const Stage before = memory.after(over);
    EventsSoFar events{before.allocations, before.frees};
    if (over == memory.stages.size()) return events;
    const Stage& stage = memory.stages[over];
    if (stage.isLeap()) {
        if (time >= before.end) events.allocations = stage.allocations;
    } else if (stage.begin <= time) {
        const auto detail = capture.memoryDetail(over);
        for (const MemoryEvent& event : eventsUpTo(detail->batch.events, time)) {
            const Site& site = capture.catalog.sites[event.site];
            const bool continues = site.continues != 0;
            const std::uint64_t weight = site.weight;
            events.frees += event.isFree ? weight : continues ? -weight : 0;
            events.allocations += event.isFree || continues ? 0 : weight;
        }
    }
    return events;
}

bool fallsBeforeLeap(const Capture& capture, Time time) {
    const std::size_t over = stagesUpTo(capture, time);
    return over < capture.memory.stages.size() && capture.memory.stages[over].isLeap();
}

// `total` has the bytes of the blocks that pass `filter`, which may be null.
std::vector<std::uint64_t> restOf(const Capture& capture, const Columns& columns,
                                  const Curve& total, const std::vector<LifetimeBar>& bars,
                                  const BlockFilter* filter) {
    std::vector<std::uint64_t> changes(columns.count() + 1);
    for (const auto& [block, lane] : bars) {
        if (filter != nullptr && !filter->passes(block)) continue;
        const SiteIndex container = capture.catalog.sites[block.site].container;
        if (container != 0 && (filter == nullptr || filter->passesSite(container))) continue;
        changes[std::max(columns.of(block.start), 0)] += block.size;
        changes[columns.of(block.end)] -= block.size;
    }
    std::vector<std::uint64_t> rest(total.size());
    std::uint64_t shown = 0;
    for (std::size_t column = 0; column < rest.size(); ++column) {
        shown += changes[column];
        const auto live = static_cast<std::uint64_t>(std::clamp(total[column].last, 0.0, 0x1p63));
        rest[column] = live - std::min(live, shown);
    }
    return rest;
}

Lifetimes fromTiles(const Capture& capture, const Columns& columns, int lanes,
                    Candidates& candidates, const std::stop_token& stop) {
    const TimeRange& range = columns.range();
    gather(capture, range, candidates, stop);
    return {
        packLanes(candidates.pinned(), candidates.preferred(), candidates.others(), columns, lanes),
        countUpTo(capture, range.end).allocations - countUpTo(capture, range.begin - 1).frees,
        !fallsBeforeLeap(capture, range.end) &&
            !(range.begin > 0 && fallsBeforeLeap(capture, range.begin - 1))};
}

Lifetimes fromReplay(const Capture& capture, const Columns& columns, int lanes,
                     Candidates& candidates, const std::stop_token& stop) {
    const std::uint64_t count = gatherAll(capture, columns.range(), candidates, stop);
    std::vector<Block> blocks = candidates.preferred();
    const std::size_t preferred = blocks.size();
    for (const Block& block : candidates.others()) blocks.push_back(block);
    const std::size_t next = stagesIn(capture, columns.range()).last;
    const Time seen = std::min(columns.range().end, capture.horizon());
    findEnds(capture, blocks, next, seen, kDecodeBudget, stop);
    const auto others = blocks.begin() + static_cast<std::ptrdiff_t>(preferred);
    return {packLanes(candidates.pinned(), {blocks.begin(), others}, {others, blocks.end()},
                      columns, lanes),
            count};
}

}  // namespace

Lifetimes findLifetimes(const Capture& capture, const Viewport& view, int lanes,
                        const std::vector<SiteIndex>& preferred, const std::stop_token& stop) {
    return findLifetimes(capture, view, lanes, preferred, {}, {}, stop);
}

Lifetimes findLifetimes(const Capture& capture, const Viewport& view, int lanes,
                        const std::vector<SiteIndex>& preferred, const Filter& filter,
                        const std::vector<Block>& pinned, const std::stop_token& stop) {
    throwIfStopped(stop);
    const Columns columns(view);
    const TimeRange& range = columns.range();
    if (columns.empty() || range.begin > capture.overview.end)
        return {.restBytes = std::vector<std::uint64_t>(columns.count())};

    const auto narrowing =
        filter.empty() ? nullptr : std::make_unique<BlockFilter>(capture, filter);
    Candidates candidates(range, maskOf(capture, preferred), narrowing.get());
    for (const Block& block : pinned)
        if (block.site < capture.catalog.sites.size()) candidates.pin(block);
    const bool replays = narrowing && !isBlindIn(capture, range) &&
                         costOf(capture, stagesIn(capture, range)) <= kFilteredBudget;
    Lifetimes lifetimes =
        (replays ? fromReplay : fromTiles)(capture, columns, lanes, candidates, stop);
    if (narrowing && !replays) lifetimes.blocksInViewExact = false;
    const Curve total =
        narrowing ? stackedCurves(capture, {.filter = filter, .bands = 0}, view, stop).total
                  : memoryCurve(capture, {}, view, stop);
    lifetimes.restBytes = restOf(capture, columns, total, lifetimes.bars, narrowing.get());
    return lifetimes;
}

}  // namespace tidemark::server
