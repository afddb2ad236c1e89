// Every memory query against the naive model, on random streams.
#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "naive_answers.hpp"
#include "random_app.hpp"
#include "server/query/overview.hpp"
#include "server/query/stacked.hpp"

namespace tidemark::server::test {
namespace {

using Kind = BlockSet::Kind;

class RandomStream : public testing::TestWithParam<unsigned> {
protected:
    RandomStream() { app.runWhole(); }

    // Takes snapshots on the way, as a live session does.
    CapturePtr read(const Chunks& stream) {
        Reader reader;
        for (const Bytes& chunk : stream) {
            reader.read({&chunk, 1});
            if (app.below(5) == 0) reader.snapshot();
        }
        return reader.snapshot();
    }

    std::vector<BlockSet> anySets() {
        std::vector<BlockSet> sets;
        for (const Scope& scope : randomAppScopes()) {
            for (const Kind kind : {Kind::LiveAtEnd, Kind::LiveAtPeak, Kind::LiveAtTime,
                                    Kind::LeakedInRange, Kind::Allocated})
                sets.push_back({kind, app.anyView().range, scope});
            const Time atEvent = model.blocks[app.below(model.blocks.size())].start;
            sets.push_back({Kind::LiveAtTime, {atEvent}, scope});
        }
        return sets;
    }

    // A gap hides when the blocks were allocated that were continued in it.
    std::vector<BlockSet> setsAcrossGaps() {
        std::vector<BlockSet> sets = anySets();
        for (BlockSet& set : sets) {
            if (set.kind != Kind::LeakedInRange) continue;
            set.filter.sites.emplace();
            for (SiteIndex site = 1; site < model.sites.size(); ++site)
                if (!model.sites[site].counting.continues) set.filter.sites->push_back(site);
        }
        return sets;
    }

    void expectBlocks(const Capture& capture, const BlockSet& set) {
        std::vector<ModelBlock> expected = blocksOf(model, set);
        std::ranges::stable_sort(expected, std::greater(), &ModelBlock::size);
        expected.resize(std::min<std::size_t>(expected.size(), 40));
        const std::vector<Block> blocks = listBlocks(capture, set, sitesOf(capture), 40);
        ASSERT_EQ(blocks.size(), expected.size()) << static_cast<int>(set.kind);
        for (std::size_t index = 0; index < blocks.size(); ++index) {
            ASSERT_EQ(blocks[index].id, expected[index].id) << static_cast<int>(set.kind);
            ASSERT_EQ(differences(capture, blocks[index], model), "");
            ASSERT_TRUE(blocks[index].address && blocks[index].startKnown);
            ASSERT_TRUE(blocks[index].endKnown || !overviewOf(capture).complete());
        }
    }

    void expectSoundBars(const Capture& capture, const Viewport& view, const Lifetimes& lifetimes) {
        std::set<BlockId> ids;
        std::map<std::pair<int, Time>, Time> ends;
        for (const auto& [block, lane] : lifetimes.bars) {
            ASSERT_EQ(differences(capture, block, model), "");
            ASSERT_TRUE(block.start <= view.range.end && block.end >= view.range.begin);
            ASSERT_TRUE(ids.insert(block.id).second);
            ASSERT_TRUE(ends.emplace(std::pair(lane, block.start), block.end).second);
        }
        std::pair<int, Time> last{-1, 0};
        for (const auto& [start, end] : ends) {
            ASSERT_LT(last, start);
            last = {start.first, end};
        }
        const std::uint64_t inView = countInView(model, view.range);
        if (view.range.begin > app.writer.now) return;
        ASSERT_GE(lifetimes.blocksInView, inView);
        ASSERT_TRUE(lifetimes.blocksInView == inView || !lifetimes.blocksInViewExact);
    }

    RandomApp app{GetParam()};
    const Model& model = app.writer.model;
    const Chunks& chunks = app.writer.chunks;
};

bool isInGap(const Capture& capture, Time time) {
    return std::ranges::any_of(overviewOf(capture).gaps, [time](const Gap& gap) {
        return gap.range.begin <= time && time < gap.range.end;
    });
}

TEST_P(RandomStream, HoldersMatch) {
    const CapturePtr capture = read(chunks);
    ASSERT_TRUE(overviewOf(*capture).complete());
    EXPECT_EQ(overviewOf(*capture).events, model.events.size());
    for (const BlockSet& set : anySets()) {
        const Holders holders = findHolders(*capture, set, Grouping::StackAndLabel);
        ASSERT_EQ(tableOf(holders), holdersOf(model, set)) << static_cast<int>(set.kind);
        EXPECT_EQ(holders.caveat, "");
        EXPECT_TRUE(std::ranges::is_sorted(holders.groups, std::greater(), &HolderGroup::bytes));
        EXPECT_EQ(findHolders(*capture, set, Grouping::Stack).bytes, holders.bytes);
    }
    const protocol::Totals& total = overviewOf(*capture).total;
    EXPECT_EQ(findHolders(*capture, {}, Grouping::Label).bytes, total.liveBytes());
    EXPECT_EQ(findHolders(*capture, {Kind::LiveAtPeak}, Grouping::Label).bytes, total.peakBytes);
}

// Two threads share the work on a large chunk, and one pool's plain blocks take a shorter way.
TEST(LargeChunks, GiveTheTotalsAndCurvesOfTheirEvents) {
    std::minstd_rand random(1);
    StreamWriter writer;
    writer.pool({2, "other"});
    const std::array sites{writer.site("a", 1), writer.site("b", 1), writer.site("c", 2)};
    std::vector<std::size_t> live;
    double lifetimes = 0;
    for (const std::size_t usedSites : {3, 2, 2, 3}) {
        for (int event = 0; event < 20'000; ++event) {
            writer.now += protocol::kBlockTimeStep * static_cast<Time>(random() % 3);
            const std::size_t place = live.empty() ? 0 : random() % live.size();
            if (live.empty() || random() % 100 < 52) {
                live.push_back(writer.allocate(sites[random() % usedSites], random() % 999,
                                               (writer.model.blocks.size() + 1) << 10));
            } else if (const ModelBlock& block = writer.model.blocks[live[place]];
                       block.site != sites[2] || usedSites == 3) {
                lifetimes += static_cast<double>(writer.now - block.start);
                writer.release(std::exchange(live[place], live.back()));
                live.pop_back();
            }
        }
        writer.flush();
    }
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);
    EXPECT_EQ(overviewOf(*capture).total.lifetimeSumNs, lifetimes);
    for (const Scope& scope : {Scope{}, Scope{Scope::Kind::Pool, 1}, Scope{Scope::Kind::Pool, 2}}) {
        for (const Kind kind : {Kind::LiveAtEnd, Kind::LiveAtPeak, Kind::Allocated})
            EXPECT_EQ(tableOf(findHolders(*capture, {kind, {}, scope}, Grouping::Label)),
                      holdersOf(writer.model, {kind, {}, scope}));
        const Viewport view{{0, writer.now}, 100};
        EXPECT_EQ(differences(memoryCurve(*capture, scope, view),
                              curveOf(liveBytesOf(writer.model, scope), view, writer.now)),
                  "");
    }
}

TEST_P(RandomStream, HoldersSurviveGaps) {
    const CapturePtr capture = read(withTwoGaps(chunks));
    const Overview& overview = overviewOf(*capture);
    ASSERT_EQ(overview.gaps.size(), 2U);
    EXPECT_EQ(overview.gaps[0].kind, Gap::Kind::JoinedLate);
    EXPECT_EQ(overview.gaps[1].kind, Gap::Kind::Skipped);
    const CapturePtr whole = captureOf(chunks);
    EXPECT_EQ(overview.total, overviewOf(*whole).total);
    EXPECT_EQ(overview.places, overviewOf(*whole).places);
    for (const BlockSet& set : setsAcrossGaps()) {
        const Holders holders = findHolders(*capture, set, Grouping::Label);
        if (set.kind == Kind::LiveAtTime && !holders.caveat.empty())
            EXPECT_TRUE(isInGap(*capture, set.range.begin) && holders.groups.empty());
        else
            ASSERT_EQ(tableOf(holders), holdersOf(model, set)) << static_cast<int>(set.kind);
    }
}

TEST_P(RandomStream, CurvesMatch) {
    const CapturePtr capture = read(chunks);
    for (const Scope& scope : randomAppScopes()) {
        const Values values = liveBytesOf(model, scope);
        for (const Viewport& view : {app.anyView(), app.anyView(), {{0, app.writer.now}, 2000}})
            ASSERT_EQ(differences(memoryCurve(*capture, scope, view),
                                  curveOf(values, view, app.writer.now)),
                      "");
    }
    Values values = liveBytesOf(model, [](const ModelSite& site) {
        return site.label == "site 2" || site.label == "site 8";
    });
    values.insert(values.begin(), {model.blocks[0].start, 0});
    for (int round = 0; round < 20; ++round) {
        const Viewport view = app.anyView();
        const SiteCurve sites =
            siteCurve(*capture, {sitesOf(*capture, {"site 2", "site 8"})}, view);
        EXPECT_FALSE(sites.sampled);
        ASSERT_EQ(differences(sites.curve, curveOf(values, view, app.writer.now)), "");
    }
}

TEST_P(RandomStream, ARowsCurveEndsAtTheRowsBytes) {
    const CapturePtr capture = read(chunks);
    for (const std::string label : {"site 1", "site 7", "site 8", "site 11"}) {
        for (int round = 0; round < 20; ++round) {
            const Time time = model.blocks[app.below(model.blocks.size())].start;
            const SiteCurve share =
                siteCurve(*capture, {sitesOf(*capture, {label}), true}, {{time - 5000, time}, 7});
            Table rows = holdersOf(model, {Kind::LiveAtTime, {time}});
            ASSERT_EQ(share.curve.back().last, rows[label].second) << label;
            ASSERT_EQ(share.unusedRest, label == "site 7" || label == "site 11") << label;
        }
    }
}

TEST_P(RandomStream, CurvesAreBlankInGapsAndExactOutside) {
    const CapturePtr capture = read(withTwoGaps(chunks));
    const Viewport view{{0, app.writer.now}, 500};
    const Scope host{Scope::Kind::Pool, 1};
    const auto sites = sitesOf(*capture, {"site 1", "site 2", "site 3", "site 4", "site 15",
                                          "site 16", "site 17", "site 18"});
    for (const Curve& curve :
         {memoryCurve(*capture, host, view), siteCurve(*capture, {sites}, view).curve}) {
        Curve expected = curveOf(liveBytesOf(model, host), view, app.writer.now);
        for (const Gap& gap : overviewOf(*capture).gaps) {
            const int first = columnOf(view, gap.range.begin);
            const int last = columnOf(view, gap.range.end);
            for (int column = first; column <= last; ++column)
                expected[column] =
                    column == first || column == last ? curve[column] : CurveColumn{};
        }
        EXPECT_EQ(differences(curve, expected), "");
    }
}

// Each column must hold the true extremes, and may add those of a run's width around it. The
// run in which a gap begins tells nothing.
void expectOutline(const Curve& curve, const Curve& truth, std::size_t gapBegin) {
    for (std::size_t column = 1; column + 1 < curve.size(); ++column) {
        if (!curve[column].known || !truth[column].known || column - gapBegin < 2) continue;
        const auto around = std::span(truth).subspan(column - 1, 3);
        ASSERT_GE(curve[column].max, truth[column].max) << column;
        ASSERT_LE(curve[column].min, truth[column].min) << column;
        ASSERT_LE(curve[column].max, std::ranges::max(around, {}, &CurveColumn::max).max) << column;
    }
}

TEST_P(RandomStream, TheOutlineFillsGaps) {
    RandomApp outlined(GetParam());
    outlined.writer.outlines = true;
    outlined.runWhole(6000);
    const CapturePtr capture = read(withTwoGaps(outlined.writer.chunks));
    const std::vector<Gap>& gaps = overviewOf(*capture).gaps;
    ASSERT_EQ(gaps.size(), 2U);
    const Viewport view{{0, outlined.writer.now}, 200};
    const std::size_t secondGap = columnOf(view, gaps[1].range.begin);
    for (const Scope& scope : randomAppScopes()) {
        const Curve truth =
            curveOf(liveBytesOf(outlined.writer.model, scope), view, view.range.end);
        const Curve curve = memoryCurve(*capture, scope, view);
        expectOutline(curve, truth, secondGap);
        expectOutline(stackedCurves(*capture, {scope}, view).total, truth, secondGap);
        EXPECT_EQ(std::ranges::count(curve, true, &CurveColumn::known),
                  std::ranges::count(truth, true, &CurveColumn::known));
    }
    const int inGap = columnOf(view, gaps[0].range.end / 2);
    EXPECT_TRUE(stackedCurves(*capture, {}, view).total[inGap].known);
    EXPECT_FALSE(detailedMemoryCurve(*capture, {}, view)[inGap].known);
}

TEST_P(RandomStream, ALimitKeepsEachPoolsFirstGroupAndSumsTheRest) {
    const CapturePtr capture = read(chunks);
    const Holders all = findHolders(*capture, {Kind::Allocated}, Grouping::Label);
    const Holders few = findHolders(*capture, {Kind::Allocated}, Grouping::Label, {}, {1});
    ASSERT_FALSE(few.unlisted.empty());
    std::map<PoolId, std::pair<std::size_t, std::uint64_t>> expected;
    for (const HolderGroup& group : all.groups) {
        auto& [groups, bytes] = expected[group.pool];
        if (groups++ == 0) {
            EXPECT_EQ(std::ranges::find(few.groups, group.pool, &HolderGroup::pool)->key,
                      group.key);
        }
        bytes += group.bytes;
    }
    decltype(expected) actual;
    for (const UnlistedGroups& rest : few.unlisted) actual[rest.pool] = {rest.groups, rest.bytes};
    for (const HolderGroup& group : few.groups) {
        ++actual[group.pool].first;
        actual[group.pool].second += group.bytes;
    }
    EXPECT_EQ(actual, expected);
    EXPECT_EQ(few.bytes, all.bytes);
}

TEST_P(RandomStream, BlocksMatch) {
    const CapturePtr capture = read(chunks);
    for (const BlockSet& set : anySets()) expectBlocks(*capture, set);
    for (int round = 0; round < 50; ++round) {
        const Block block = findBlock(*capture, 1 + app.below(model.blocks.size())).value();
        ASSERT_EQ(differences(*capture, block, model), "");
        ASSERT_TRUE(block.address && block.thread != 0 && block.startKnown && block.endKnown);
    }
    EXPECT_FALSE(findBlock(*capture, model.blocks.size() + 1));
}

TEST_P(RandomStream, BlocksSurviveGaps) {
    const CapturePtr capture = read(withTwoGaps(chunks));
    for (const BlockSet& set : setsAcrossGaps()) {
        const bool partial = set.kind == Kind::Allocated || set.kind == Kind::LiveAtPeak ||
                             (set.kind == Kind::LiveAtTime && isInGap(*capture, set.range.begin));
        if (!partial) expectBlocks(*capture, set);
        for (const Block& block : listBlocks(*capture, set, sitesOf(*capture), 40))
            ASSERT_EQ(differences(*capture, block, model), "");
    }
    for (int round = 0; round < 100; ++round) {
        const ModelBlock& truth = model.blocks[app.below(model.blocks.size())];
        if (const std::optional<Block> block = findBlock(*capture, truth.id))
            ASSERT_EQ(differences(*capture, *block, model), "");
        else
            ASSERT_TRUE(isInGap(*capture, truth.start) && isInGap(*capture, truth.end));
    }
}

TEST_P(RandomStream, BarsAreTrueAndTheRestAddsUp) {
    const CapturePtr capture = read(chunks);
    const CapturePtr gapped = read(withTwoGaps(chunks));
    const Values total = liveBytesOf(model, Scope{});
    for (int round = 0; round < 15; ++round) {
        const Viewport view = app.anyView();
        const int lanes = static_cast<int>(1 + app.below(40));
        expectSoundBars(*gapped, view, findLifetimes(*gapped, view, lanes, {}));
        const Lifetimes lifetimes = findLifetimes(*capture, view, lanes, {2});
        expectSoundBars(*capture, view, lifetimes);
        EXPECT_TRUE(lifetimes.blocksInViewExact);

        const Curve curve = curveOf(total, view, app.writer.now);
        const int column = static_cast<int>(app.below(view.columns));
        std::uint64_t bytes = lifetimes.restBytes.at(column);
        for (const LifetimeBar& bar : lifetimes.bars) {
            const ModelBlock& block = model.blocks[bar.block.id - 1];
            EXPECT_LT(bar.lane, lanes);
            if (curve[column].known && model.sites[block.site].container == 0 &&
                columnOf(view, block.start) <= column && columnOf(view, block.end) > column)
                bytes += block.size;
        }
        EXPECT_EQ(static_cast<double>(bytes), curve[column].last);
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomStream, testing::Range(1U, 9U));

TEST(Snapshots, StayTrueWhileAppendingGoesOn) {
    struct Moment {
        std::size_t chunks = 0;
        Table leaks;
        Table peak;
        CapturePtr capture;
    };
    RandomApp app(99);
    std::vector<Moment> moments(30);
    for (Moment& moment : moments) {
        app.run(500);
        moment = {app.writer.chunks.size(), holdersOf(app.writer.model, {}),
                  holdersOf(app.writer.model, {Kind::LiveAtPeak})};
    }
    const auto check = [](const Moment& moment) {
        const Capture& capture = *moment.capture;
        const Viewport all{{0, overviewOf(capture).end}, 100};
        const BlockSet leaked{Kind::LeakedInRange, all.range};
        EXPECT_EQ(tableOf(findHolders(capture, leaked, Grouping::Label)), moment.leaks);
        EXPECT_EQ(tableOf(findHolders(capture, {Kind::LiveAtPeak}, Grouping::Label)), moment.peak);
        EXPECT_EQ(memoryCurve(capture, {}, all).back().last, overviewOf(capture).total.liveBytes());
        EXPECT_FALSE(findLifetimes(capture, all, 8, {}).bars.empty());
    };

    Reader reader;
    std::vector<std::jthread> queries;
    std::size_t done = 0;
    for (Moment& moment : moments) {
        reader.read(std::span(app.writer.chunks).subspan(done, moment.chunks - done));
        done = moment.chunks;
        moment.capture = reader.snapshot();
        queries.emplace_back(check, std::cref(moment));
    }
    queries.clear();
    std::ranges::for_each(moments, check);
}

}  // namespace
}  // namespace tidemark::server::test
