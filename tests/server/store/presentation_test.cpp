// How answers read: grouping by source line, the choice of bars, and detail past the decode budget.
#include <gtest/gtest.h>

#include "naive_answers.hpp"
#include "server/query/overview.hpp"
#include "server/query/spans.hpp"

namespace tidemark::server::test {
namespace {

TEST(Grouping, MergesStacksOnOneLineWheneverTheSymbolsCome) {
    StreamWriter writer;
    writer.addSymbols({{{1, 0x10, "grow", "a.cpp", 5, true}, {1, 0x10, "main", "a.cpp", 9}}});
    writer.allocate(writer.site("x", 1, writer.stack({0x10})), 100, 0x100);
    writer.allocate(writer.site("y", 1, writer.stack({0x18})), 50, 0x200);
    writer.end();
    Reader reader;
    const auto groupsNow = [&] {
        reader.read(std::exchange(writer.chunks, {}));
        return findHolders(*reader.snapshot(), {}, Grouping::Stack).groups;
    };
    const std::vector<HolderGroup> before = groupsNow();
    const CapturePtr earlier = reader.snapshot();
    ASSERT_EQ(before.size(), 2U);

    writer.addSymbols({{{1, 0x18, "grow", "a.cpp", 5, true}, {1, 0x18, "main", "a.cpp", 9}},
                       {{1, "no debug info"}}});
    const std::vector<HolderGroup> merged = groupsNow();
    ASSERT_EQ(merged.size(), 1U);
    EXPECT_EQ(std::tie(merged[0].key, merged[0].bytes, merged[0].label),
              std::tuple(before[0].key, 150U, ""));
    EXPECT_EQ(framesOf(*reader.snapshot(), merged[0].stack).at(1).function, "main");
    EXPECT_EQ(overviewOf(*reader.snapshot()).symbolProblems.size(), 1U);
    EXPECT_EQ(framesOf(*earlier, before[1].stack).at(0).module, "/bin/app");
    EXPECT_EQ(framesOf(*earlier, before[1].stack).at(0).function, "");

    writer.addSymbols({{{1, 0x18, "other", "b.cpp", 1}}, {{1, ""}}});
    EXPECT_EQ(groupsNow().size(), 2U);
    EXPECT_TRUE(overviewOf(*reader.snapshot()).symbolProblems.empty());
}

TEST(Grouping, OrdersTiesByTextAlone) {
    const auto orderOf = [](const std::vector<std::uint64_t>& offsets) {
        StreamWriter writer;
        for (const std::uint64_t offset : offsets)
            writer.allocate(writer.site("", 1, writer.stack({offset})), 8, offset);
        writer.end();
        const CapturePtr capture = captureOf(writer.chunks);
        std::vector<std::uint64_t> order;
        for (const HolderGroup& group : findHolders(*capture, {}, Grouping::Stack).groups)
            order.push_back(framesOf(*capture, group.stack)[0].offset);
        return order;
    };
    EXPECT_EQ(orderOf({1, 2, 3, 4, 5}), orderOf({5, 3, 1, 4, 2}));
}

TEST(Bars, ALeakIsAStaircaseThatLeavesRoomForOthers) {
    StreamWriter writer;
    const std::size_t leak = writer.site("leak", 1);
    const std::size_t temporary = writer.site("temporary", 1);
    for (std::uint64_t step = 0; step < 500; ++step) {
        writer.allocate(leak, 4096, 0x1000 * (step + 1));
        const std::size_t block = writer.allocate(temporary, 16, 0x10);
        writer.now += 1000;
        writer.release(block);
        writer.now += 3000;
    }
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);

    std::map<int, Time> starts;
    std::size_t temporaries = 0;
    for (const auto& [block, lane] :
         findLifetimes(*capture, {{0, writer.now}, 2000}, 20, {}).bars) {
        if (block.end == Block::kAlive)
            starts[lane] = block.start;
        else
            ++temporaries;
    }
    EXPECT_GT(temporaries, 400U);
    ASSERT_GE(starts.size(), 15U);
    EXPECT_TRUE(std::ranges::is_sorted(starts, {}, &std::pair<const int, Time>::second));
    EXPECT_GT(starts.rbegin()->second - starts.begin()->second, writer.now / 2);
}

TEST(Bars, PreferredSitesComeFirst) {
    StreamWriter writer;
    writer.allocate(writer.site("large", 1), 1 << 20, 0x10);
    writer.allocate(writer.site("small", 1), 1, 0x20);
    writer.now = 1000;
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);
    const Viewport view{{0, 1000}, 10};
    EXPECT_EQ(findLifetimes(*capture, view, 1, {}).bars.at(0).block.id, 1U);
    EXPECT_EQ(findLifetimes(*capture, view, 1, sitesOf(*capture, {"small"})).bars.at(0).block.id,
              2U);
}

TEST(LargeCapture, ASpikeAndALongBlockShowAtEveryZoom) {
    constexpr std::uint64_t kSpike = std::uint64_t{1} << 30;
    StreamWriter writer;
    const std::size_t churn = writer.site("churn", 1);
    const std::size_t rare = writer.site("rare", 1);
    const std::size_t longBlock = writer.allocate(rare, 1 << 20, 0x10);
    Time spikeTime = 0;
    std::vector<std::size_t> ring(3000);
    for (std::size_t step = 0; step < 1'200'000; ++step) {
        writer.now += protocol::kBlockTimeStep;
        std::size_t& slot = ring[step % ring.size()];
        if (slot != 0) writer.release(slot);
        slot = writer.allocate(churn, 16 + step % 7, 0x1000 + step % ring.size() * 32);
        if (step != 654'321) continue;
        spikeTime = writer.now;
        writer.release(writer.allocate(rare, kSpike, 0x20));
    }
    writer.release(longBlock);
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);

    for (Time half = writer.now / 2; half > 0; half /= 5) {
        const Viewport view{{spikeTime - half, spikeTime + half}, 1999};
        const Curve curve = memoryCurve(*capture, {}, view);
        EXPECT_GT(curve[columnOf(view, spikeTime)].max, kSpike);
        EXPECT_LE(std::ranges::count_if(curve, [&](auto& column) { return column.max > kSpike; }),
                  2);
        const Lifetimes lifetimes = findLifetimes(*capture, view, 10, {});
        EXPECT_TRUE(
            std::ranges::any_of(lifetimes.bars, [](auto& bar) { return bar.block.id == 1; }));
        for (const LifetimeBar& bar : lifetimes.bars)
            ASSERT_EQ(differences(*capture, bar.block, writer.model), "");
    }
    const SiteCurve sampled =
        siteCurve(*capture, {sitesOf(*capture, {"rare"})}, {{0, writer.now}, 10});
    EXPECT_TRUE(sampled.sampled);
    EXPECT_EQ(sampled.curve[3].last, 1 << 20);
    EXPECT_EQ(sampled.curve[9].last, 0);
    const BlockSet then{BlockSet::Kind::LiveAtTime, {spikeTime}};
    EXPECT_EQ(tableOf(findHolders(*capture, then, Grouping::Label)), holdersOf(writer.model, then));
}

TEST(LargeCapture, EveryZoneIsCountedInFewSpans) {
    constexpr std::uint64_t kZones = 600'000;
    StreamWriter writer;
    const Id name = writer.text("tick");
    for (std::uint64_t zone = 1; zone <= kZones; ++zone) {
        writer.timeline.zones.push_back({writer.now, 60, 1, name});
        writer.now += 100;
        if (zone % 50'000 == 0) writer.flush();
    }
    const std::vector<Span> spans =
        findSpans(*captureOf(writer.chunks), {0}, {{0, writer.now}, 500})[0];
    EXPECT_LE(spans.size(), 500U);
    std::uint64_t count = 0;
    for (const Span& span : spans) count += span.count;
    EXPECT_EQ(count, kZones);
}

}  // namespace
}  // namespace tidemark::server::test
