// Zones, GPU work, counters, steps, marks and anomalies.
#include <gtest/gtest.h>

#include <random>

#include "naive_answers.hpp"
#include "protocol/tables.hpp"
#include "server/query/overview.hpp"
#include "server/query/scan.hpp"
#include "server/query/spans.hpp"

namespace tidemark::server::test {
namespace {

struct ModelSpan {
    TimeRange range;
    int row = 0;
    std::string name;
    std::uint64_t bytes = 0;
};

class RandomTimeline : public testing::TestWithParam<unsigned> {
protected:
    RandomTimeline() {
        for (const char* name : {"a", "b", "c"}) names.emplace_back(writer.text(name), name);
        while (zones.size() < 4000) addZone(0);
        writer.end();
        capture = captureOf(writer.chunks);
    }

    Time below(Time limit) { return static_cast<Time>(random() % limit); }

    void addZone(int depth) {
        const Time start = writer.now += 1 + below(below(50) == 0 ? 100'000 : 100);
        for (Time inner = depth < 3 ? below(4) : 0; inner > 0; --inner) addZone(depth + 1);
        const Time now = writer.now += below(300);
        const auto& [id, name] = names[below(3)];
        const std::uint64_t bytes = below(1000);
        writer.timeline.zones.push_back(
            {start, now - start, 1, id, static_cast<std::uint32_t>(depth), bytes});
        zones.push_back({{start, now}, depth, name, bytes});

        const Time launch = now - below(20'000);
        kernels.push_back({{launch, launch + below(200)}, 0, name});
        writer.gpu.work.push_back(
            {.stream = 7, .name = id, .start = launch, .duration = kernels.back().range.length()});
        values.emplace_back(now, static_cast<double>(below(2000)));
        writer.timeline.counters.push_back({now, names[1].first, values.back().second});
        writer.timeline.reservations.push_back(
            {now, 1, static_cast<std::uint64_t>(values.back().second)});
        if (depth == 0) {
            steps.push_back(now);
            writer.timeline.steps.push_back({now, 1, steps.size()});
        }
        if (below(zones.size() < 1000 ? 20 : 1500) == 0) writer.flush();
    }

    Viewport anyView() {
        const Time begin = below(writer.now) - writer.now / 10;
        return {{begin, begin + 1 + (below(writer.now) >> below(14))},
                static_cast<int>(1 + below(400))};
    }

    static void expectCovered(const std::vector<Span>& spans, const std::vector<ModelSpan>& model,
                              const Viewport& view) {
        const auto placeOf = [](const Span& span) { return std::pair(span.row, span.range.begin); };
        ASSERT_TRUE(std::ranges::is_sorted(spans, {}, placeOf));
        const Time width = view.range.length() / view.columns + 1;
        std::pair<std::uint64_t, std::uint64_t> sum;
        for (const Span& span : spans) {
            sum = {sum.first + span.count, sum.second + span.bytes};
            ASSERT_TRUE(span.count == 1 || span.range.length() <= 2 * width);
        }
        for (const ModelSpan& truth : model) {
            if (truth.range.end < view.range.begin || truth.range.begin > view.range.end) continue;
            sum = {sum.first - 1, sum.second - truth.bytes};
            const auto covers = [&](const Span& span) {
                if (span.row != truth.row) return false;
                if (span.count == 1) return span.range == truth.range && span.name == truth.name;
                return span.range.begin <= truth.range.begin && span.range.end >= truth.range.end &&
                       (span.name.empty() || span.name == truth.name);
            };
            ASSERT_TRUE(std::ranges::any_of(spans, covers));
        }
        EXPECT_EQ(sum, decltype(sum)());
    }

    std::mt19937_64 random{GetParam()};
    StreamWriter writer;
    std::vector<std::pair<Id, std::string>> names;
    std::vector<ModelSpan> zones;
    std::vector<ModelSpan> kernels;
    Values values;
    std::vector<Time> steps;
    CapturePtr capture;
};

TEST_P(RandomTimeline, SpansMatch) {
    const std::vector<SpanTrack> tracks = spanTracks(*capture);
    ASSERT_EQ(tracks.size(), 2U);
    EXPECT_EQ(tracks[0].rows, 4);
    EXPECT_EQ(tracks[1].stream, 7U);
    for (int round = 0; round < 25; ++round) {
        const Viewport view = anyView();
        const auto spans = findSpans(*capture, {0, 1}, view);
        expectCovered(spans[0], zones, view);
        expectCovered(spans[1], kernels, view);
        EXPECT_LE(spans[0].size(), 4U * 2 * (view.columns + 1));
    }
}

TEST_P(RandomTimeline, CountersAndStepsMatch) {
    EXPECT_EQ(counterNames(*capture), std::vector<std::string>{"b"});
    for (int round = 0; round < 40; ++round) {
        const Viewport view = anyView();
        const Curve expected = curveOf(values, view, overviewOf(*capture).end);
        ASSERT_EQ(differences(counterCurve(*capture, 0, view), expected), "");
        ASSERT_EQ(differences(reservedCurve(*capture, 1, view), expected), "");

        auto next = std::ranges::lower_bound(steps, view.range.begin);
        const std::vector<Instant> instants = findSteps(*capture, view);
        EXPECT_LE(std::ssize(instants), view.columns);
        for (const Instant& instant : instants) {
            ASSERT_EQ(instant.time, *next);
            ASSERT_EQ(instant.stepNumber, next - steps.begin() + 1U);
            next += static_cast<std::ptrdiff_t>(instant.count);
        }
        EXPECT_EQ(next, std::ranges::upper_bound(steps, view.range.end));
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomTimeline, testing::Range(1U, 5U));

TEST(Timeline, OpenZonesRunToTheLatestTickAndWaitsComeLast) {
    StreamWriter writer;
    writer.now = 500;
    writer.timeline.openZones = {{.start = 100, .thread = 1, .name = writer.text("outer")}};
    writer.timeline.zones = {{200, 100, 1, writer.text("inner"), 1}};
    writer.timeline.waits = {{50, 20, 1}};
    writer.timeline.marks = {{400, 1, writer.text("note")}};
    writer.flush();
    writer.chunks.push_back(
        protocol::ChunkPacker().pack(ChunkKind::Tick, 0, protocol::encode(protocol::Tick{900})));
    const CapturePtr capture = captureOf(writer.chunks);

    const std::vector<Span> spans = findSpans(*capture, {0}, {{0, 1000}, 1000})[0];
    ASSERT_EQ(spans.size(), 3U);
    EXPECT_EQ(spans[0].kind, Span::Kind::OpenZone);
    EXPECT_EQ(spans[0].range, (TimeRange{100, 900}));
    EXPECT_EQ(spans[1].name, "inner");
    EXPECT_EQ(spans[2].kind, Span::Kind::Wait);
    EXPECT_EQ(findMarks(*capture, {{0, 1000}, 10}).at(0).text, "note");
}

TEST(Timeline, ALateJoinerHasTheSameZonesAnomaliesAndLosses) {
    StreamWriter writer;
    const Id name = writer.text("work");
    const Id stack = writer.stack({1, 2});
    for (const Time duration : {10, 20, 15}) {
        writer.timeline.zones = {{writer.now, duration, 1, name}};
        writer.timeline.anomalies = {{.time = writer.now, .pool = 1, .stack = stack, .count = 2}};
        if (duration == 10) writer.timeline.losses = {{5, 3}};
        writer.now += 100;
        writer.checkpoint();
    }
    const std::size_t second = placesOf(writer.chunks, ChunkKind::CheckpointStart)[1];
    for (const Chunks& stream : {writer.chunks, without(writer.chunks, 1, second)}) {
        const CapturePtr capture = captureOf(stream);
        const ZoneSummary zone = zoneSummaries(*capture).at(0);
        EXPECT_EQ(std::tie(zone.name, zone.totals.count, zone.totals.total, zone.totals.max),
                  std::tuple("work", 3U, 45, 20));
        const AnomalyGroup anomaly = anomalyGroups(*capture).at(0);
        EXPECT_EQ(std::tie(anomaly.count, anomaly.poolName), std::tuple(6U, "default"));
        EXPECT_EQ(framesOf(*capture, anomaly.stack).size(), 2U);
        EXPECT_EQ(overviewOf(*capture).anomalyCounts[0], 6U);
        EXPECT_EQ(overviewOf(*capture).gaps.back().kind, Gap::Kind::Lost);
    }
}

TEST(Timeline, ABadChunkAddsNothing) {
    const std::vector<protocol::Zone> badZones{
        {0, 10, 1, 77}, {0, 10, 77}, {0, -1, 1}, {Block::kAlive, 10, 1}};
    for (const protocol::Zone& bad : badZones) {
        StreamWriter writer;
        writer.timeline.zones = {{0, 10, 1, writer.text("good")}, bad};
        writer.end();
        const CapturePtr capture = captureOf(writer.chunks);
        EXPECT_EQ(overviewOf(*capture).gaps.at(0).kind, Gap::Kind::Damaged);
        EXPECT_TRUE(spanTracks(*capture).empty() && zoneSummaries(*capture).empty());
    }
}

TEST(Records, FailuresNoticesAndStepsOutlastAGap) {
    StreamWriter writer;
    writer.pool({2, "cuda:0", protocol::PoolKind::Device, 0});
    const auto stepAt = [&](Time time, std::uint64_t number) {
        writer.timeline.steps.push_back({writer.now = time, 1, number});
    };
    stepAt(100, 1);
    writer.flush();
    const std::size_t gap = writer.chunks.size();
    writer.timeline.failures.push_back({150, 1, 2, writer.stack({5}), 4096, 1, 2, 3, 4});
    writer.timeline.notices.push_back({160, "no driver"});
    stepAt(200, 2);
    writer.checkpoint();
    stepAt(300, 3);
    stepAt(400, 4);
    writer.end();
    const std::size_t resumed = placesOf(writer.chunks, ChunkKind::CheckpointStart)[0];
    for (const Chunks& chunks : {writer.chunks, without(writer.chunks, gap, resumed)}) {
        const CapturePtr capture = captureOf(chunks);
        const Overview& overview = overviewOf(*capture);
        const Failure& failure = overview.failures.at(0);
        EXPECT_EQ(std::tie(failure.pool.name, failure.bytes, failure.deviceTotalBytes),
                  std::tuple("cuda:0", 4096U, 4U));
        EXPECT_EQ(framesOf(*capture, failure.stack).at(0).offset, 5U);
        EXPECT_EQ(overview.notices.at(0).text, "no driver");
        const Instant instant = findFailures(*capture, {{0, 400}, 400}).at(0);
        EXPECT_EQ(std::tie(instant.time, instant.text, instant.bytes),
                  std::tuple(150, "cuda:0", 4096U));
        const std::vector<StepRange> steps = listSteps(*capture);
        EXPECT_EQ(steps.front().range, (TimeRange{0, 100}));
        EXPECT_EQ(steps.back().range, (TimeRange{301, 400}));
        EXPECT_EQ(steps[steps.size() - 2].whole, overview.complete());
    }
}

TEST(Records, ZonesMayStartEarlyOrNeverEnd) {
    StreamWriter writer;
    writer.timeline.zones.push_back({-500, 600, 1, writer.text("early")});
    writer.timeline.openZones.push_back({200, 0, 1, writer.text("open")});
    writer.timeline.counters.push_back({0, writer.text("Limit (MiB)"), 2.5});
    writer.now = 1000;
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);
    EXPECT_EQ(overviewOf(*capture).begin, -500);
    EXPECT_EQ(findSpans(*capture, {0}, {{-1000, 0}, 100})[0].at(0).range, (TimeRange{-500, 100}));
    std::vector<Time> durations;
    scanEvents(*capture, kAllTime, eventKinds<UnendedZone>(), [&](const Event& event) {
        durations.push_back(std::get<UnendedZone>(event).duration);
    });
    EXPECT_EQ(durations, std::vector<Time>{800});
    EXPECT_EQ(gaugesOf(*capture, {}), std::vector{Gauge::Limit});
    EXPECT_TRUE(gaugesOf(*capture, {Scope::Kind::Place, 0}).empty());
    EXPECT_EQ(gaugeCurve(*capture, Gauge::Limit, {{0, 1000}, 1})[0].last, 2.5 * (1 << 20));
}

TEST(Records, ThoseThatMakeNoSenseAreDamage) {
    constexpr Id kUndefined = 999;
    const auto continuing = [](StreamWriter& w, std::uint32_t weight = 1) {
        return w.add({.pool = 1, .counting = {weight, true}});
    };
    const std::vector<std::function<void(StreamWriter&)>> faults{
        [](auto& w) { w.add({.pool = 1, .counting = {.weight = 0}}); },
        [&](auto& w) { w.allocate(continuing(w), 8, 64); },
        [&](auto& w) {
            w.release(w.allocate(w.site("a", 1), 8, 64)), w.allocate(continuing(w, 2), 8, 64);
        },
        [](auto& w) {
            w.timeline.accesses.push_back({0, kUndefined, 1});
        },
        [](auto& w) {
            w.timeline.metrics.push_back({0, 1, kUndefined});
        },
        [](auto& w) {
            w.timeline.freeLabels.push_back({0, 1, kUndefined});
        },
        [](auto& w) {
            w.timeline.snapshots.push_back({0, -3});
        },
        [](auto& w) {
            w.timeline.failures.push_back({0, 1, 77});
        },
        [](auto& w) {
            w.timeline.failures.push_back({0, 1, 1, kUndefined});
        },
        [](auto& w) { w.timeline.notices.push_back({Block::kAlive}); },
        [](auto& w) { w.gpu.work.push_back({.launch = {.stack = kUndefined}}); },
    };
    for (std::size_t fault = 0; fault < faults.size(); ++fault) {
        StreamWriter writer;
        faults[fault](writer);
        writer.end();
        const CapturePtr capture = captureOf(writer.chunks);
        ASSERT_EQ(overviewOf(*capture).gaps.size(), 1U) << fault;
        EXPECT_EQ(overviewOf(*capture).gaps[0].kind, Gap::Kind::Damaged) << fault;
    }
}

}  // namespace
}  // namespace tidemark::server::test
