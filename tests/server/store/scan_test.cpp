// The forward scans, and the queries about events other than blocks, against what was written.
#include "server/query/scan.hpp"

#include <gtest/gtest.h>

#include <set>

#include "naive_answers.hpp"
#include "random_app.hpp"
#include "server/model/capture.hpp"
#include "server/query/devices.hpp"
#include "server/query/gpu_work.hpp"
#include "server/query/scan_changes.hpp"
#include "server/query/sites.hpp"
#include "server/query/spans.hpp"
#include "server/query/stacked.hpp"
#include "server/query/tables.hpp"

namespace tidemark::server::test {
namespace {

using protocol::Access;
using protocol::GpuWork;
using Happening = BlockEvent::Kind;

auto fieldsOf(const BlockEvent& e) {
    return std::tuple(e.block, static_cast<int>(e.kind), e.start, e.size, e.address, e.site,
                      e.weight);
}

std::vector<BlockEvent> scanned(const Capture& capture, const TimeRange& range = kAllTime) {
    std::vector<BlockEvent> events;
    scanBlocks(capture, range, [&](std::span<const BlockEvent> batch) {
        EXPECT_NE(batch.front().kind, Happening::Continue);
        events.insert(events.end(), batch.begin(), batch.end());
    });
    return events;
}

// Adds zones, metrics, steps, snapshots, and late GPU work that uses the device's blocks.
class RandomJob : public testing::TestWithParam<unsigned> {
protected:
    CapturePtr run() {
        app.afterEachEvent = [this] {
            if (app.below(4) == 0) addLaunch();
            if (app.below(6) == 0) addZone();
            if (app.below(40) == 0) addSnapshot();
            if (app.below(200) == 0) writer.timeline.steps.push_back({exactTime(), 1, ++steps});
            for (; reported < work.size() && app.below(3) == 0; ++reported)
                writer.gpu.work.push_back(work[reported]);
        };
        app.runWhole(2000);
        work.resize(reported);
        return captureOf(writer.chunks);
    }

    Time exactTime() { return lastTime = std::max(lastTime, writer.now + Time(app.below(100))); }
    std::size_t nameIndex(Id name) const { return name == names[0] ? 0 : 1; }

    void addLaunch() {
        const Time time = exactTime();
        const std::uint64_t correlation = work.size() + 1;
        for (int tries = 0; tries < 8 && !model.blocks.empty(); ++tries) {
            const std::size_t back = app.below(std::min<std::size_t>(model.blocks.size(), 20));
            const ModelBlock& block = model.blocks[model.blocks.size() - 1 - back];
            const ModelSite& site = model.sites[block.site];
            if (block.end != Block::kAlive || site.place != 0) continue;
            Access access{time,        1,
                          site.pool,   block.address + block.size / 2,
                          block.id,    protocol::AccessKind::Possible,
                          correlation, model.events.size()};
            accesses.push_back(access);
            writer.timeline.accesses.push_back(access);
        }
        work.push_back({.stream = app.below(2),
                        .name = names[app.below(2)],
                        .start = time + 1 + Time(work.size()),
                        .duration = Time(app.below(3000)),
                        .correlation = correlation,
                        .grid = {std::uint32_t(correlation), 1, 1},
                        .launch = {time, 1, 0, names[0]}});
    }

    void addZone() {
        const Time end = exactTime();
        const Time duration = Time(app.below(20'000));
        const Id name = names[app.below(2)];
        zones.push_back(
            {end - duration, duration, 1, name, 0, app.below(99), app.below(99), app.below(99)});
        writer.timeline.zones.push_back(zones.back());
        writer.timeline.metrics.push_back({end, 1, name, metric, double(duration)});
    }

    void addSnapshot() {
        snapshots.push_back({exactTime(), 0, app.below(1000), 1 << 24, 0, 8192, app.below(8192)});
        writer.timeline.snapshots.push_back(snapshots.back());
    }

    RandomApp app{GetParam()};
    StreamWriter& writer = app.writer;
    const Model& model = writer.model;
    const std::array<Id, 2> names{writer.text("gemm"), writer.text("relu")};
    const Id metric = writer.text("rows");
    std::vector<Access> accesses;
    std::vector<GpuWork> work;
    std::vector<protocol::Zone> zones;
    std::vector<protocol::DeviceSnapshot> snapshots;
    std::size_t reported = 0;
    std::uint64_t steps = 0;
    Time lastTime = 0;
};

TEST_P(RandomJob, BlocksOfAnyRangeMatch) {
    const CapturePtr capture = run();
    const std::vector<BlockEvent> all = eventsOf(model);
    for (int round = 0; round < 20; ++round) {
        TimeRange range = round == 0 ? kAllTime : app.anyView().range;
        if (round % 2 == 1) range.begin = std::min(range.end, all[app.below(all.size())].time);
        std::map<BlockId, BlockEvent> present;
        std::vector<BlockEvent> expected;
        for (const BlockEvent& event : all) {
            if (range.contains(event.time)) expected.push_back(event);
            if (event.time >= range.begin) continue;
            (present[event.block] = event).kind = Happening::Present;
            if (!event.adds()) present.erase(event.block);
        }
        const std::vector<BlockEvent> events = scanned(*capture, range);
        ASSERT_EQ(events.size(), present.size() + expected.size());
        auto event = events.begin();
        for (const auto& [id, block] : present) ASSERT_EQ(fieldsOf(*event++), fieldsOf(block));
        for (const BlockEvent& e : expected) {
            ASSERT_EQ(fieldsOf(*event), fieldsOf(e));
            ASSERT_EQ(std::tie(event->time, event->temporary, event->position),
                      std::tie(e.time, e.temporary, e.position));
            ASSERT_EQ(describeThread(*capture, event->thread).systemId, 99 + e.thread);
            ASSERT_EQ(describeThread(*capture, event++->allocatingThread).systemId,
                      99 + e.allocatingThread);
        }
    }
}

TEST_P(RandomJob, BlocksAppearAndVanishInGaps) {
    run();
    const CapturePtr capture = captureOf(withTwoGaps(writer.chunks));
    const TimeRange skipped = overviewOf(*capture).gaps.at(1).range;
    for (const Time begin : {kAllTime.begin, skipped.begin + 1, app.anyView().range.begin}) {
        std::set<BlockId> live;
        Time time = kAllTime.begin;
        for (const BlockEvent& event : scanned(*capture, {begin, kAllTime.end})) {
            const ModelBlock& block = model.blocks.at(event.block - 1);
            ASSERT_GE(event.time, std::exchange(time, event.time));
            ASSERT_EQ(std::tie(event.size, event.address), std::tie(block.size, block.address));
            ASSERT_TRUE(event.adds() ? live.insert(event.block).second
                                     : live.erase(event.block) == 1);
            const bool vanishes = event.kind == Happening::Vanish;
            ASSERT_TRUE(event.adds() ||
                        (vanishes ? skipped.contains(block.end) : block.end == event.time));
        }
        std::set<BlockId> leaks;
        for (const ModelBlock& block : blocksOf(model, {})) leaks.insert(block.id);
        EXPECT_EQ(live, leaks);
    }
}

// What happened between two cuts.
struct Turnover {
    std::map<SiteIndex, std::int64_t> gains;
    std::int64_t allocations = 0;
    std::int64_t frees = 0;

    void gain(SiteIndex site, std::int64_t bytes) {
        if ((gains[site] += bytes) == 0) gains.erase(site);
    }
    bool operator==(const Turnover&) const = default;
};

TEST_P(RandomJob, ChangesAddUpAsTheEventsDoBetweenAnyCuts) {
    const CapturePtr whole = run();
    std::vector<Time> cuts{app.anyView().range.begin, app.anyView().range.end, kAllTime.end};
    for (const StepRange& step : listSteps(*whole)) cuts.push_back(step.range.end);
    std::ranges::sort(cuts);
    const auto placeOf = [&](Time time) {
        return std::ranges::lower_bound(cuts, time) - cuts.begin();
    };
    for (const CapturePtr& capture : {whole, captureOf(withTwoGaps(writer.chunks))}) {
        std::vector<Turnover> expected(cuts.size());
        for (const BlockEvent& event : scanned(*capture)) {
            Turnover& sum = expected[placeOf(event.time)];
            const auto size = static_cast<std::int64_t>(event.size);
            sum.gain(event.site, event.adds() ? size : -size);
            sum.allocations += event.kind == Happening::Allocate ? 1 : 0;
            sum.frees += event.kind == Happening::Free ? 1 : 0;
        }
        std::vector<Turnover> actual(cuts.size());
        scanChanges(*capture, cuts, [&](const Stretch& part, std::span<const SiteChange> changes) {
            EXPECT_EQ(placeOf(part.events.begin), placeOf(part.events.end));
            EXPECT_TRUE(part.tickEnd - kTick < part.events.begin &&
                        part.events.end <= part.tickEnd);
            Turnover& sum = actual[placeOf(part.events.end)];
            for (const SiteChange& change : changes) sum.gain(change.site, change.bytes);
            sum.allocations += part.allocations;
            sum.frees += part.frees;
        });
        for (std::size_t place = 0; place < cuts.size(); ++place) {
            // A gap can part a block's cut from its rest, and then only the bytes are known.
            EXPECT_EQ(actual[place].gains, expected[place].gains);
            EXPECT_TRUE(capture != whole || actual[place] == expected[place]) << place;
        }
    }
}

TEST_P(RandomJob, TheIndexSumsUpTheTemporariesThatAreFreedAtOnce) {
    const CapturePtr whole = run();
    for (const CapturePtr& capture : {whole, captureOf(withTwoGaps(writer.chunks))}) {
        using Sums = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, Time>;
        std::map<SiteIndex, Sums> expected;
        std::map<SiteIndex, std::uint64_t> allocations;
        for (const BlockEvent& event : scanned(*capture)) {
            if (event.kind == Happening::Allocate) allocations[event.site] += event.weight;
            if (!ShortLives::has(event)) continue;
            auto& [count, bytes, largest, last] = expected[event.site];
            count += event.weight;
            bytes += event.size;
            largest = std::max(largest, event.size / event.weight);
            last = event.time;
        }
        std::map<SiteIndex, Sums> actual;
        for (std::size_t row = 0; row < capture->memory.shortLives.size(); ++row)
            if (const ShortLives& lives = capture->memory.shortLives[row]; lives.count != 0)
                actual[lives.site] = {lives.count, lives.bytes, lives.largest, lives.range.end};
        EXPECT_EQ(actual, expected);
        for (const auto& [site, count] : allocations) {
            const SiteFigures figures = figuresOfSite(*capture, site);
            EXPECT_EQ(figures.allocations - figures.allocationsInGaps, count);
        }
    }
}

TEST_P(RandomJob, EventsComeByTimeWithTheirTexts) {
    const CapturePtr capture = run();
    for (const TimeRange& range : {kAllTime, app.anyView().range, app.anyView().range}) {
        std::multiset<std::pair<Time, std::string>> expected;
        for (const protocol::Zone& zone : zones)
            if (range.contains(zone.start + zone.duration))
                expected.emplace(zone.start + zone.duration,
                                 zone.name == names[0] ? "gemm" : "relu");
        for (const GpuWork& one : work)
            if (range.contains(one.start)) expected.emplace(one.start, "gemm");
        decltype(expected) found;
        Time time = kAllTime.begin;
        scanEvents(*capture, range, eventKinds<protocol::Zone, GpuWork>(), [&](const Event& event) {
            ASSERT_GE(timeOf(event), std::exchange(time, timeOf(event)));
            const auto* zone = std::get_if<protocol::Zone>(&event);
            found.emplace(
                time, textOf(*capture, zone ? zone->name : std::get<GpuWork>(event).launch.zone));
        });
        EXPECT_EQ(found, expected);
    }
}

TEST_P(RandomJob, AnAccessStandsAtItsPosition) {
    const CapturePtr capture = run();
    std::uint64_t position = 0;
    std::size_t seen = 0;
    const auto check = [&](const Event& event) {
        if (const auto* access = std::get_if<Access>(&event)) {
            ASSERT_EQ(position, accesses.at(seen++).position);
            ASSERT_EQ(access->position, position);
        }
    };
    scanAll(
        *capture, kAllTime, kAllEvents, [&](auto batch) { position += batch.size(); }, check);
    EXPECT_EQ(seen, accesses.size());
    EXPECT_EQ(position, model.events.size());
}

TEST_P(RandomJob, WorkAndBlocksFindEachOther) {
    const CapturePtr capture = run();
    const std::vector<TrackGroup> groups = trackGroups(*capture);
    ASSERT_EQ(groups.size(), 3U);
    ASSERT_EQ(groups[1].tracks.size(), 2U);
    for (int round = 0; round < 30; ++round) {
        const GpuWork& one = work[app.below(work.size())];
        const TimeRange span{one.start, one.start + one.duration};
        const GpuWorkInfo info = findGpuWork(*capture, groups[1].tracks[one.stream], span).value();
        ASSERT_EQ(std::tie(info.correlation, info.grid.x, info.launchTime, info.launchZone),
                  std::tuple(one.correlation, one.grid.x, one.launch.time, "gemm"));
        std::set<BlockId> expected;
        for (const Access& access : accesses)
            if (access.correlation == one.correlation) expected.insert(access.block);
        const std::vector<TouchedBlock> touched = blocksTouchedBy(*capture, info);
        ASSERT_EQ(touched.size(), expected.size());
        for (const auto& [block, kind] : touched) {
            ASSERT_EQ(differences(*capture, block, model), "");
            ASSERT_TRUE(expected.contains(block.id) && block.endKnown);
            const BlockUses uses = usesOf(*capture, block, 1000);
            ASSERT_EQ(uses.accessCount, std::ranges::count(accesses, block.id, &Access::block));
            ASSERT_EQ(uses.lastAccess, uses.accesses.back().time);
            ASSERT_EQ(std::ranges::count(uses.work, one.correlation, &GpuWorkInfo::correlation), 1);
            ASSERT_EQ(usesOf(*capture, block, 1).accesses.size(), 1U);
        }
    }
}

TEST_P(RandomJob, SnapshotsMakeCurvesAndAddUp) {
    const CapturePtr capture = run();
    const Time end = overviewOf(*capture).end;
    Values used;
    Values rates;
    for (const protocol::DeviceSnapshot& snapshot : snapshots) {
        used.emplace_back(snapshot.time, snapshot.totalBytes - snapshot.freeBytes);
        rates.emplace_back(snapshot.time, double(snapshot.allocatedBytes) / 8192);
    }
    const Viewport view = app.anyView();
    EXPECT_EQ(
        differences(deviceCurve(*capture, 0, DeviceFigure::Used, view), curveOf(used, view, end)),
        "");
    EXPECT_EQ(differences(deviceCurve(*capture, 0, DeviceFigure::ReservedUse, view),
                          curveOf(rates, view, end)),
              "");
    EXPECT_FALSE(breakdownAt(*capture, 0, snapshots[0].time - 1));
    EXPECT_FALSE(breakdownAt(*capture, 1, end));
    for (const auto& [time, bytes] : used) {
        const DeviceBreakdown breakdown = breakdownAt(*capture, 0, time).value();
        std::int64_t remainder = std::int64_t(breakdown.usedBytes);
        for (const ModelBlock& block :
             blocksOf(model, {BlockSet::Kind::LiveAtTime, {time}, {Scope::Kind::Pool, 2}}))
            remainder -= std::int64_t(block.size);
        std::int64_t sum = 0;
        for (const DevicePart& part : breakdown.parts) sum += part.bytes;
        ASSERT_EQ(std::tie(breakdown.snapshot.time, breakdown.parts.back().bytes),
                  std::tie(time, remainder));
        ASSERT_EQ(sum, breakdown.snapshot.totalBytes - breakdown.snapshot.freeBytes);
    }
}

auto figuresOf(const protocol::ZoneTotals& t) {
    return std::tuple(t.count, t.total, t.min, t.max, t.allocatedBytes, t.freedBytes, t.peakBytes);
}

void count(protocol::ZoneTotals& sum, const protocol::Zone& zone) {
    sum = {0,
           sum.count + 1,
           sum.total + zone.duration,
           sum.count == 0 ? zone.duration : std::min(sum.min, zone.duration),
           std::max(sum.max, zone.duration),
           sum.allocatedBytes + zone.allocatedBytes,
           sum.freedBytes + zone.freedBytes,
           std::max(sum.peakBytes, zone.peakBytes)};
}

TEST_P(RandomJob, ZoneTablesMatch) {
    const CapturePtr capture = run();
    for (const TimeRange& range : {kAllTime, TimeRange{writer.now / 3, writer.now / 2}}) {
        protocol::ZoneTotals relu;
        for (const protocol::Zone& zone : zones)
            if (zone.name == names[1] && range.contains(zone.start + zone.duration))
                count(relu, zone);
        const std::vector<ZoneSummary> table = zoneTable(*capture, range, {.text = "ELU"});
        ASSERT_EQ(table.size(), 1U);
        EXPECT_EQ(figuresOf(table[0].totals), figuresOf(relu));
        const MetricSummary& rows = table[0].metrics.at(0);
        EXPECT_EQ(std::tie(rows.name, rows.count, rows.sum, rows.max),
                  std::tuple("rows", relu.count, double(relu.total), double(relu.max)));
    }
    EXPECT_TRUE(zoneTable(*capture, kAllTime, {.thread = 2}).empty());
    const CapturePtr gapped = captureOf(withTwoGaps(writer.chunks));
    EXPECT_EQ(overviewOf(*gapped).metrics.at(1).sum, overviewOf(*capture).metrics.at(1).sum);
    EXPECT_EQ(overviewOf(*gapped).snapshots.at(0).time, snapshots.back().time);
}

TEST_P(RandomJob, KernelTablesMatch) {
    const CapturePtr capture = run();
    const TimeRange range{writer.now / 4, writer.now};
    std::vector<BlockEvent> innermost = eventsOf(model);
    std::erase_if(innermost, [&](const BlockEvent& event) {
        return model.sites[event.site].place != 0 ||
               std::ranges::count(model.sites, event.site, &ModelSite::container) != 0;
    });
    std::array<protocol::ZoneTotals, 2> expected;
    for (const GpuWork& one : work) {
        protocol::Zone ran{.duration = one.duration};
        for (const BlockEvent& event : innermost) {
            if (event.time <= one.start || event.time > one.start + one.duration) continue;
            (event.adds() ? ran.allocatedBytes : ran.freedBytes) += event.size;
            if (ran.allocatedBytes > ran.freedBytes)
                ran.peakBytes = std::max(ran.peakBytes, ran.allocatedBytes - ran.freedBytes);
        }
        if (range.contains(one.start)) count(expected[nameIndex(one.name)], ran);
    }
    const std::vector<KernelSummary> table = kernelTable(*capture, range, {});
    ASSERT_EQ(table.size(), 2U);
    EXPECT_GE(table[0].totals.total, table[1].totals.total);
    for (const KernelSummary& row : table)
        EXPECT_EQ(figuresOf(row.totals), figuresOf(expected[row.name == "gemm" ? 0 : 1]));
    EXPECT_EQ(kernelTable(*capture, range, {.text = "relu"}).size(), 1U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomJob, testing::Range(1U, 5U));

TEST(Stacking, StaysExactWhereManySitesMakeSamplesRare) {
    StreamWriter writer;
    while (writer.model.sites.size() < 40'000)
        writer.add({.pool = 1, .stream = writer.model.sites.size()});
    for (std::uint64_t block = 0; block < 1'050'000; ++block) {
        writer.now += protocol::kBlockTimeStep;
        writer.release(writer.allocate(1 + block % 64, block == 777'777 ? 4096 : 8, 64));
    }
    writer.end();
    const StackedCurves curves =
        stackedCurves(*captureOf(writer.chunks), {}, {{0, writer.now}, 100});
    EXPECT_FALSE(curves.sampled);
    EXPECT_EQ(curves.bands.at(0).group.bytes, 4096U);
}

TEST(Scan, ALongOneIsWholeAndStopsWhenAsked) {
    StreamWriter writer;
    const std::size_t site = writer.site("churn", 1);
    std::mt19937 random(1);
    constexpr std::uint64_t kBlocks = 1'150'000;
    for (std::uint64_t block = 0; block < kBlocks; ++block) {
        writer.now += protocol::kBlockTimeStep;
        writer.release(writer.allocate(site, random() % 64, 64));
    }
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);
    std::uint64_t position = 0;
    scanBlocks(*capture, kAllTime, [&](std::span<const BlockEvent> batch) {
        ASSERT_EQ(batch.front().position, std::exchange(position, position + batch.size()));
    });
    EXPECT_EQ(position, 2 * kBlocks);
    EXPECT_EQ(findHolders(*capture, {BlockSet::Kind::Temporary}, Grouping::Pool).count, kBlocks);

    std::stop_source stop;
    EXPECT_THROW(scanBlocks(
                     *capture, kAllTime, [&](auto) { stop.request_stop(); }, stop.get_token()),
                 Cancelled);
}

}  // namespace
}  // namespace tidemark::server::test
