// Groupings, filters, trees, stacked graphs, histograms and address maps, against the naive model.
#include <gtest/gtest.h>

#include <set>

#include "naive_answers.hpp"
#include "random_app.hpp"
#include "server/query/address_map.hpp"
#include "server/query/histograms.hpp"
#include "server/query/stacked.hpp"
#include "server/query/tree.hpp"

namespace tidemark::server::test {
namespace {

using SetKind = BlockSet::Kind;

constexpr std::array kSetKinds{
    SetKind::LiveAtEnd,        SetKind::LiveAtPeak,  SetKind::LiveAtTime,
    SetKind::LeakedInRange,    SetKind::KeptInRange, SetKind::Allocated,
    SetKind::AllocatedInRange, SetKind::Temporary,   SetKind::TemporaryInRange};

// The model numbers its sites and its two threads as the capture does.
class RandomViews : public testing::TestWithParam<unsigned> {
protected:
    RandomViews() {
        app.runWhole(1500);
        protocol::Symbols symbols;
        for (std::uint64_t offset = 0; offset < 4; ++offset)
            symbols.symbols.push_back({1, offset, functionAt(offset), "app.c", 7});
        app.writer.addSymbols(symbols);
        capture = captureOf(app.writer.chunks);
    }

    Filter anyFilter() {
        Filter filter;
        if (app.below(3) == 0)
            filter.text = std::array{"LAYER", "function2", "ward", "cache", "site 1"}[app.below(5)];
        if (app.below(5) == 0) filter.pools = {1, PoolId(2 + app.below(4))};
        if (app.below(4) == 0) filter.thread = ThreadIndex(1 + app.below(2));
        if (app.below(4) == 0) filter.minSize = 64 * app.below(4);
        if (app.below(6) == 0) filter.maxSize = 256;
        if (app.below(8) == 0) filter.sites = {{1, 7, 8, 15, 17}};
        return filter;
    }

    BlockSet anySet(SetKind kind) {
        const std::vector<Scope> scopes = randomAppScopes();
        BlockSet set{kind, app.anyView().range,
                     app.below(2) == 0 ? Scope{} : scopes[app.below(scopes.size())], anyFilter()};
        // There, a site lends to the set's blocks even if they lie in an older block of its own.
        if (kind == SetKind::LeakedInRange || kind == SetKind::KeptInRange)
            set.scope = {Scope::Kind::Pool, int(1 + app.below(5))};
        return set;
    }

    std::string nameOf(const ModelBlock& block, Grouping grouping) const {
        const ModelSite& site = model.sites[block.site];
        if (grouping == Grouping::Thread) return block.thread == 1 ? "main (100)" : "worker (101)";
        if (grouping == Grouping::Pool) return model.poolNames.at(site.pool);
        return grouping == Grouping::Owner ? site.owner : site.zone;
    }

    // The set's blocks, each with what the blocks inside it leave unused as its size.
    std::vector<ModelBlock> ownPartsOf(const BlockSet& set) const {
        const std::vector<ModelBlock> all = blocksOf(model, {set.kind, set.range, set.scope});
        const Table listed = holdersOf(model, {set.kind, set.range, set.scope});
        std::vector<ModelBlock> parts;
        for (const ModelBlock& block : all) {
            if (!passes(model, block, set.filter) ||
                !listed.contains(model.sites[block.site].label))
                continue;
            parts.push_back(block);
            if (!set.leavesOutLentBytes()) continue;
            for (const ModelBlock& inner : all)
                if (model.sites[inner.site].container == block.site &&
                    inner.address - block.address < block.size)
                    parts.back().size -= inner.size;
        }
        return parts;
    }

    template <class Names>
    Table sumsOf(const BlockSet& set, Names namesOf) const {
        Table table;
        for (const ModelBlock& block : ownPartsOf(set)) {
            for (const std::string& name : namesOf(block)) {
                table[name].first += model.sites[block.site].counting.weight;
                table[name].second += block.size;
            }
        }
        return table;
    }
    Table sumsBy(const BlockSet& set, Grouping grouping) const {
        return sumsOf(set,
                      [&](const ModelBlock& block) { return std::array{nameOf(block, grouping)}; });
    }

    RandomApp app{GetParam()};
    const Model& model = app.writer.model;
    CapturePtr capture;
};

constexpr std::array kNamedGroupings{Grouping::Owner, Grouping::Zone, Grouping::Thread,
                                     Grouping::Pool};

TEST_P(RandomViews, GroupsMatch) {
    for (const SetKind kind : kSetKinds) {
        for (const Grouping grouping : kNamedGroupings) {
            const BlockSet set = anySet(kind);
            Table groups;
            for (const HolderGroup& group : findHolders(*capture, set, grouping).groups)
                groups[group.name] = {group.count, group.bytes};
            ASSERT_EQ(groups, sumsBy(set, grouping)) << int(kind) << ' ' << int(grouping);
        }
    }
}

TEST_P(RandomViews, BlockListsMatch) {
    for (const SetKind kind : kSetKinds) {
        const BlockSet set = anySet(kind);
        std::vector<ModelBlock> expected = blocksOf(model, set);
        std::ranges::stable_sort(expected, std::greater(), &ModelBlock::size);
        const std::vector<Block> blocks = listBlocks(*capture, set, sitesOf(*capture), 9999);
        ASSERT_TRUE(std::ranges::equal(blocks, expected, {}, &Block::id, &ModelBlock::id))
            << int(kind);
        for (const Block& block : blocks) ASSERT_EQ(block.end, model.blocks[block.id - 1].end);
    }
}

// Each node under its path.
Table pathsOf(const Tree& tree, bool byCount) {
    Table table;
    std::vector<std::string> paths(tree.nodes.size());
    for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
        const TreeNode& node = tree.nodes[index];
        if (index != 0) paths[index] = paths[node.parent] + '/' + tree.frames[node.frame].function;
        if (node.count != 0) table[paths[index]] = {node.count, node.bytes};
        std::uint64_t bytes = node.selfBytes;
        for (const TreeNode& child : tree.childrenOf(node)) bytes += child.bytes;
        EXPECT_EQ(bytes, node.bytes);
        EXPECT_TRUE(std::ranges::is_sorted(tree.childrenOf(node), std::greater(),
                                           byCount ? &TreeNode::count : &TreeNode::bytes));
    }
    return table;
}

std::vector<std::string> prefixesOf(std::vector<std::string> levels, bool reversed) {
    if (reversed) std::ranges::reverse(levels);
    std::vector<std::string> paths{""};
    for (const std::string& level : levels) paths.push_back(paths.back() + '/' + level);
    return paths;
}

TEST_P(RandomViews, TreesMatch) {
    for (const SetKind kind : kSetKinds) {
        const BlockSet set = anySet(kind);
        const bool bottomUp = app.below(2) == 0;
        const bool byCount = app.below(2) == 0;
        const auto byStack = [&](const ModelBlock& block) {
            std::vector<std::string> frames;
            for (const std::uint64_t offset : model.stacks.at(model.sites[block.site].stack))
                frames.push_back(functionAt(offset));
            if (frames != std::vector(2, functionAt(0))) std::erase(frames, functionAt(0));
            frames.erase(std::unique(frames.begin(), frames.end()), frames.end());  // recursion
            return prefixesOf(frames, !bottomUp);
        };
        const auto hides = [](const SourceFrame& frame) { return frame.offset == 0; };
        const Tree stacks =
            buildTree(*capture, set, {Grouping::Stack, bottomUp, byCount, false, hides});
        ASSERT_EQ(pathsOf(stacks, byCount), sumsOf(set, byStack)) << int(kind);
        for (const TreeNode& node : stacks.childrenOf(stacks.nodes[0])) {
            BlockSet narrowed = set;
            narrowed.filter.sites = stacks.sitesOf(node);
            ASSERT_EQ(findHolders(*capture, narrowed, Grouping::Pool).bytes, node.bytes);
        }

        const auto byOwner = [&](const ModelBlock& block) {
            const std::string& owner = model.sites[block.site].owner;
            const std::size_t slash = owner.find('/');
            if (slash == std::string::npos)
                return prefixesOf({owner.empty() ? "(no owner)" : owner}, false);
            return prefixesOf({owner.substr(0, slash), owner.substr(slash + 1)}, bottomUp);
        };
        ASSERT_EQ(pathsOf(buildTree(*capture, set, {Grouping::Owner, bottomUp}), false),
                  sumsOf(set, byOwner));
    }
}

using BinCounts = std::map<std::uint64_t, std::uint64_t>;

BinCounts countsOf(const std::vector<Bin>& bins) {
    BinCounts counts;
    for (const Bin& bin : bins)
        if (bin.count != 0) counts[bin.low] = bin.count;
    return counts;
}

TEST_P(RandomViews, HistogramsMatch) {
    std::vector<BlockSet> sets{{SetKind::Allocated},
                               {.kind = SetKind::Allocated, .filter = {.pools = {1}}}};
    for (const SetKind kind : kSetKinds) sets.push_back(anySet(kind));
    const std::vector<BlockEvent> events = eventsOf(model);
    for (const BlockSet& set : sets) {
        BinCounts sizes;
        BinCounts lifetimes;
        std::set<BlockId> members;
        for (const ModelBlock& block : blocksOf(model, set)) {
            const std::uint32_t weight = model.sites[block.site].counting.weight;
            sizes[std::bit_floor(block.size / weight)] += weight;
            members.insert(block.id);
        }
        const bool ofAllocations =
            set.kind == SetKind::Allocated || set.kind == SetKind::AllocatedInRange;
        const TimeRange born = set.kind == SetKind::Allocated ? kAllTime : set.range;
        for (const BlockEvent& event : events) {
            const ModelBlock& block = model.blocks[event.block - 1];
            const bool counts = !ofAllocations ? members.contains(event.block)
                                               : born.contains(event.start) &&
                                                     isIn(model.sites[block.site], set.scope) &&
                                                     passes(model, block, set.filter);
            if (counts && event.kind == BlockEvent::Kind::Cut) members.insert((&event + 1)->block);
            if (counts && event.kind == BlockEvent::Kind::Free)
                lifetimes[std::bit_floor(std::uint64_t(event.time - event.start))] += event.weight;
        }
        const Histograms found = findHistograms(*capture, set);
        ASSERT_EQ(countsOf(found.sizes), sizes) << int(set.kind);
        ASSERT_EQ(countsOf(found.lifetimes), lifetimes) << int(set.kind);
    }
    const Holders leaks = findHolders(*capture, {.scope = {Scope::Kind::Pool, 1}}, Grouping::Pool);
    EXPECT_EQ(findHistograms(*capture, sets[1]).unfreedCount, leaks.count);
    sets[1].filter.maxSize = 1 << 30;
    EXPECT_EQ(findHistograms(*capture, sets[1]).unfreedBytes, leaks.bytes);
}

// A band with several owners has all those whose paths start with its name.
std::uint64_t bytesOfBand(const Capture& capture, const HolderGroup& band, Grouping grouping,
                          const Table& byName) {
    const bool joined =
        grouping == Grouping::Owner && std::ranges::any_of(band.sites, [&](SiteIndex site) {
            return describeSite(capture, site).owner != band.name;
        });
    std::uint64_t bytes = 0;
    for (const auto& [name, sums] : byName)
        if (name == band.name || (joined && name.starts_with(band.name + '/')))
            bytes += sums.second;
    return bytes;
}

// In a column with no events, what is highest is what was live all along.
TEST_P(RandomViews, BandsAreTheHoldersAndAddUp) {
    for (const Grouping grouping : kNamedGroupings) {
        BlockSet set = anySet(SetKind::LiveAtTime);
        const Time step = model.blocks[app.below(model.blocks.size())].start;
        set.range.begin = step;
        const Stacking stacking{set.scope, set.filter, grouping, 2};
        const StackedCurves curves =
            stackedCurves(*capture, stacking, {{step - 19'950, step + 50}, 2000});
        const Table expected = sumsBy(set, grouping);
        double total = 0;
        for (const auto& [name, sums] : expected) total += double(sums.second);
        ASSERT_EQ(curves.total.back().max, total);
        ASSERT_LE(curves.bands.size(), 2U);
        for (const Band& band : curves.bands)
            ASSERT_EQ(band.bytes.back(), bytesOfBand(*capture, band.group, grouping, expected));

        const Viewport view = app.anyView();
        const StackedCurves all =
            stackedCurves(*capture, {.grouping = grouping, .bands = 99}, view);
        const Curve whole = memoryCurve(*capture, {}, view);
        for (std::size_t column = 0; column < whole.size(); ++column) {
            double sum = 0;
            for (const Band& band : all.bands) sum += band.bytes[column];
            ASSERT_EQ(std::pair(sum, all.rest[column]), std::pair(whole[column].max, 0.0));
        }
    }
}

TEST_P(RandomViews, BandsByThreadSurviveGaps) {
    const CapturePtr gapped = captureOf(withTwoGaps(app.writer.chunks));
    const Viewport view{{0, app.writer.now}, 300};
    const Curve whole = memoryCurve(*gapped, {}, view);
    const StackedCurves curves = stackedCurves(*gapped, {.grouping = Grouping::Thread}, view);
    for (std::size_t column = 0; column < whole.size(); ++column)
        ASSERT_EQ(std::tie(curves.total[column].known, curves.total[column].max,
                           curves.total[column].last),
                  std::tie(whole[column].known, whole[column].max, whole[column].last))
            << column;
    EXPECT_NE(findHolders(*gapped, {SetKind::Temporary}, Grouping::Pool).caveat, "");
    EXPECT_NE(findHolders(*gapped, {SetKind::LeakedInRange, view.range}, Grouping::Pool).caveat,
              "");
    EXPECT_NE(findHistograms(*gapped, {SetKind::Allocated}).caveat, "");
}

TEST_P(RandomViews, BarsPassTheFilterOrArePinned) {
    for (int round = 0; round < 10; ++round) {
        const Filter filter = anyFilter();
        const Viewport view = app.anyView();
        const Lifetimes lifetimes = findLifetimes(*capture, view, 20, {}, filter, {});
        EXPECT_TRUE(lifetimes.blocksInViewExact);
        EXPECT_EQ(lifetimes.blocksInView, countInView(model, view.range, filter));
        for (const auto& [block, lane] : lifetimes.bars) {
            ASSERT_EQ(differences(*capture, block, model), "");
            ASSERT_TRUE(passes(model, model.blocks[block.id - 1], filter));
        }
        const Block pinned = findBlock(*capture, 1 + app.below(model.blocks.size())).value();
        const Lifetimes one =
            findLifetimes(*capture, {{0, app.writer.now}, 50}, 1, {}, filter, {pinned});
        EXPECT_EQ(
            std::ranges::count(one.bars, pinned.id, [](const auto& bar) { return bar.block.id; }),
            1);
    }
}

TEST_P(RandomViews, AddressMapsMatch) {
    const std::vector<ModelBlock> children =
        blocksOf(model, {SetKind::Allocated, {}, {Scope::Kind::Pool, 4}});
    for (int round = 0; round < 10; ++round) {
        const Time time = children[app.below(children.size())].start;
        std::map<std::uint64_t, std::uint64_t> segments;
        for (const ModelBlock& parent :
             blocksOf(model, {SetKind::LiveAtTime, {time}, {Scope::Kind::Pool, 2}}))
            for (const ModelBlock& child : children)
                if (child.id > parent.id && child.start <= time &&
                    child.address - parent.address < parent.size)
                    segments[parent.address] = parent.size;
        const AddressMap map = addressMapOf(*capture, 4, time);
        decltype(segments) found;
        for (const Segment& segment : map.segments) {
            found[segment.range.address] = segment.range.size;
            std::uint64_t size = 0;
            for (const MappedBlock& block : segment.blocks) size += block.range.size;
            for (const AddressRange& hole : segment.holes) size += hole.size;
            ASSERT_EQ(size, segment.range.size);
        }
        ASSERT_EQ(found, segments);
        const BlockSet live{SetKind::LiveAtTime, {time}, {Scope::Kind::Pool, 4}};
        ASSERT_EQ(map.usedBytes, findHolders(*capture, live, Grouping::Pool).bytes);
    }
}

TEST_P(RandomViews, AdjacentEventsMatch) {
    std::vector<BlockEvent> events = eventsOf(model);
    std::erase_if(events,
                  [&](const BlockEvent& event) { return model.sites[event.site].pool != 3; });
    for (int round = 0; round < 10; ++round) {
        const Time time = events[app.below(events.size())].time;
        const auto first = std::ranges::lower_bound(events, time, {}, &BlockEvent::time);
        const auto last = std::ranges::upper_bound(events, time, {}, &BlockEvent::time);
        const PoolEvent next = adjacentEvent(*capture, 3, time, true).value_or(PoolEvent{});
        const PoolEvent previous = adjacentEvent(*capture, 3, time, false).value_or(PoolEvent{});
        EXPECT_EQ(next.block, last == events.end() ? 0 : last->block);
        EXPECT_EQ(previous.address, first == events.begin() ? 0 : (first - 1)->address);
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomViews, testing::Range(1U, 9U));

// Three adjacent pages from two sites, and a tensor that spans two and a half of them.
class VirtualMemory : public testing::Test {
protected:
    VirtualMemory() {
        writer.pool({2, "driver", protocol::PoolKind::Device, 0});
        writer.pool({3, "cache", protocol::PoolKind::Device, 0, 2});
        writer.allocate(writer.site("workspace", 2), 5000, 0x90000);
        const std::size_t first = writer.add({.label = "first", .pool = 2, .kind = "virtual"});
        const std::size_t later = writer.add({.label = "later", .pool = 2, .kind = "virtual"});
        for (const std::size_t page : {0, 1, 2})
            writer.allocate(page == 0 ? first : later, 1000, 1000 * (page + 1));
        writer.now = 100;
        const std::size_t tensor = writer.allocate(writer.site("tensor", 3, 0, first), 2500, 1100);
        writer.now = 200;
        writer.release(tensor);
        writer.end();
        capture = captureOf(writer.chunks);
    }

    StreamWriter writer;
    CapturePtr capture;
};

TEST_F(VirtualMemory, HoldersStillAddUp) {
    const Table expected{{"workspace", {1, 5000}}, {"later", {2, 500}}, {"tensor", {1, 2500}}};
    for (BlockSet set : {BlockSet{SetKind::LiveAtPeak}, {SetKind::LiveAtTime, {100}}}) {
        EXPECT_EQ(tableOf(findHolders(*capture, set, Grouping::Label)), expected);
        set.filter.thread = 1;
        EXPECT_EQ(tableOf(findHolders(*capture, set, Grouping::Label)), expected);
    }
    EXPECT_EQ(describeSite(*capture, 2).kind, "virtual");
    EXPECT_EQ(describeSite(*capture, 4).container, 2U);
}

TEST_F(VirtualMemory, BandsAreTheHolders) {
    Table bands;
    for (const Band& band :
         stackedCurves(*capture, {.grouping = Grouping::Label}, {{110, 150}, 1}).bands)
        if (band.bytes[0] != 0) bands[band.group.label].second = std::uint64_t(band.bytes[0]);
    EXPECT_EQ(bands, (Table{{"workspace", {0, 5000}}, {"later", {0, 500}}, {"tensor", {0, 2500}}}));
}

TEST_F(VirtualMemory, PagesJoinIntoOneSegment) {
    EXPECT_TRUE(addressMapOf(*capture, 3, 0).segments.empty());
    const AddressMap map = addressMapOf(*capture, 3, 100);
    ASSERT_EQ(map.segments.size(), 1U);
    EXPECT_EQ(map.segments[0].holes, (std::vector<AddressRange>{{1000, 100}, {3600, 400}}));
    EXPECT_EQ(map.largestHole, (AddressRange{3600, 400}));
    EXPECT_FALSE(map.hasGuessedSegments);
    EXPECT_EQ(addressMapOf(*capture, 3, 200).largestHole, (AddressRange{1000, 3000}));
}

TEST_F(VirtualMemory, APoolWithNoParentGetsGuessedSegments) {
    const AddressMap map = addressMapOf(*capture, 2, 100);
    EXPECT_TRUE(map.hasGuessedSegments);
    EXPECT_EQ(map.usedBytes, 8000U);
    EXPECT_EQ(map.largestHole, (AddressRange{4000, 0x90000 - 4000}));
}

}  // namespace
}  // namespace tidemark::server::test
