// Shapes of live bytes that are growth, and shapes that are not.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "finding_checks.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {
namespace {

// The number of 1 KiB blocks that a site holds in a step, which counts from 1.
using Shape = std::function<int(int step)>;

constexpr Time kStepTime = 10'000'000;

// It works in every step, whatever the site holds.
class ShapedApp {
public:
    explicit ShapedApp(bool marksSteps) : marksSteps_(marksSteps) {}

    void run(int steps, const Shape& shape) {
        for (const int last = step_ + steps; step_ < last;) {
            writer.now += kStepTime / 2;
            hold(shape(++step_));
            writer.release(writer.allocate(scratch_, 64, 64));
            writer.now += kStepTime / 2;
            if (marksSteps_) writer.timeline.steps.push_back({writer.now, 1, std::uint64_t(step_)});
        }
        writer.flush();
    }

    void hold(std::size_t blocks) {
        while (held_.size() < blocks)
            held_.push_back(writer.allocate(site_, 1024, (held_.size() + 1) << 12));
        for (; held_.size() > blocks; held_.pop_back()) writer.release(held_.back());
    }

    StreamWriter writer;

private:
    bool marksSteps_;
    int step_ = 0;
    std::size_t site_ = writer.site("site", 1);
    std::size_t scratch_ = writer.site("scratch", 1);
    std::vector<std::size_t> held_;
};

Findings findingsOf(bool marksSteps, int steps, const Shape& shape, FindingOptions options = {}) {
    ShapedApp app(marksSteps);
    app.run(steps, shape);
    app.writer.end();
    options.growthOnly = true;
    return findFindings(*captureOf(app.writer.chunks), options);
}

int rising(int step) { return 2 * step; }

TEST(Findings, OfABusyRunAreMadeWithoutReadingItsEventsAgain) {
    for (const bool marksSteps : {false, true}) {
        StreamWriter writer;
        const std::size_t leak = writer.site("leak", 1);
        const std::size_t scratch = writer.site("scratch", 1);
        for (std::uint64_t round = 1; round <= 20'000; ++round) {
            writer.now += 10'000;
            writer.release(writer.allocate(scratch, 64, 64));
            if (round % 10 == 0) writer.allocate(leak, 1024, round << 12);
            if (marksSteps && round % 777 == 0)
                writer.timeline.steps.push_back({writer.now + 1, 1, round / 777});
            if (round % 2000 == 0) writer.flush();
        }
        writer.end();
        Reader reader;
        reader.read(writer.chunks);
        const CapturePtr capture = reader.snapshot();
        std::size_t bytes = 0;
        for (const Bytes& chunk : writer.chunks) bytes += chunk.size();
        reader.overwrite(Bytes(bytes), 0);
        EXPECT_EQ(kindsAndLabelsOf(findFindings(*capture)), "growth leak\ntemporary scratch");
    }
}

// One site replaces each of its buffers by a larger one, and has none for `without` of each round.
std::string growthOfBuffers(std::size_t count, Time without) {
    constexpr Time kRound = 370'000;
    StreamWriter writer;
    const std::size_t site = writer.site("buffer", 1);
    const std::size_t scratch = writer.site("scratch", 1);
    std::vector<std::size_t> buffers;
    for (std::uint64_t round = 0; round < 4000; ++round) {
        const std::size_t turn = round % count;
        if (round >= count) writer.release(buffers[turn]);
        writer.now += round % 1000 == 900 ? 2 * kStepTime : without;
        buffers.resize(std::max(buffers.size(), turn + 1));
        buffers[turn] = writer.allocate(site, 1000 * (round + 1), (turn + 1) << 32);
        writer.now += (kRound - without) / 2;
        writer.release(writer.allocate(scratch, 64, 64));
        writer.now += (kRound - without) / 2;
    }
    writer.end();
    return kindsAndLabelsOf(findFindings(*captureOf(writer.chunks), {.growthOnly = true}));
}

TEST(Growth, IsFoundThoughReadingsComeInTheMiddleOfAResize) {
    EXPECT_EQ(growthOfBuffers(1, 100'000), "growth buffer");
    EXPECT_EQ(growthOfBuffers(3, 100'000), "growth buffer");
}

TEST(Growth, IsNotFoundInEverLargerTemporaries) { EXPECT_EQ(growthOfBuffers(1, 330'000), ""); }

TEST(Growth, IsNotJudgedInARunThatOnlyItsScansMakeLongEnough) {
    ShapedApp app(false);
    app.run(3, rising);
    for (const auto moment : {protocol::ScanMoment::BeforeTeardown, protocol::ScanMoment::AtExit}) {
        app.writer.scan({{.time = app.writer.now, .pause = kStepTime, .moment = moment}});
        app.writer.now += 10 * kStepTime;
    }
    app.writer.end();
    EXPECT_FALSE(findFindings(*captureOf(app.writer.chunks)).judgedGrowth);
}

TEST(Growth, EndsWithItsLastGainAndNotWithTheTeardownAfterARest) {
    ShapedApp app(false);
    app.run(200, rising);
    app.writer.now += 300 * kStepTime;
    app.hold(0);
    app.writer.end();
    const Findings findings = findFindings(*captureOf(app.writer.chunks), {.growthOnly = true});
    ASSERT_EQ(findings.list.size(), 1U);
    EXPECT_NEAR(findings.list[0].range.end, 200 * kStepTime, kStepTime);
    EXPECT_NE(findings.list[0].message.find("held and not lost"), std::string::npos);
}

TEST(Growth, IsFoundInEveryShapeThatKeepsRising) {
    const std::map<std::string, Shape> shapes{
        {"steady", rising},
        {"after a large warm-up", [](int step) { return std::min(step, 10) * 100 + step; }},
        {"now and then", [](int step) { return 4 * (step / 9); }},
        {"with a one-off jump", [](int step) { return step + (step > 60 ? 900 : 0); }},
        {"under a sawtooth", [](int step) { return step + step % 8 * 10; }},
        {"starting late", [](int step) { return std::max(step - 50, 0); }},
        {"starting very late", [](int step) { return std::max(step - 100, 0) * 300; }},
        {"long after its set-up", [](int step) { return 500 + std::max(step - 100, 0) * 300; }},
        {"in one step of twenty", [](int step) { return (step / 20 + (step + 3) / 20) * 40; }},
        {"faster and faster", [](int step) { return step * step / 20; }},
        {"by doubling", [](int step) { return int(std::bit_ceil(unsigned(step))) * 4; }},
        {"freed at exit", [](int step) { return step < 118 ? step : 0; }},
    };
    for (const auto& [name, shape] : shapes)
        for (const bool marksSteps : {true, false})
            EXPECT_EQ(kindsAndLabelsOf(findingsOf(marksSteps, 120, shape)), "growth site")
                << name << (marksSteps ? ", by steps" : ", over time");
}

TEST(Growth, IsNotFoundInShapesThatSettle) {
    const std::map<std::string, Shape> shapes{
        {"set-up", [](int) { return 500; }},
        {"warm-up", [](int step) { return std::min(step, 5) * 100; }},
        {"a cache that fills late", [](int step) { return std::min(step, 90) * 3; }},
        {"a cache that fills ever slower",
         [](int step) { return int(1000 * (1 - std::exp(-step / 25.0))); }},
        {"a cache that is freed at exit",
         [](int step) { return step < 118 ? std::min(step, 60) : 0; }},
        {"a cache that fills now and then", [](int step) { return std::min(step, 90) / 6 * 4; }},
        {"a cache, and a late jump",
         [](int step) { return std::min(step, 66) + (step > 105) * 9; }},
        {"one-off jumps",
         [](int step) { return (step > 20) * 50 + (step > 70) * 50 + (step > 115) * 50; }},
        {"a short sawtooth", [](int step) { return step % 7 * 10; }},
        {"a long sawtooth", [](int step) { return step % 50 * 10; }},
        {"one tooth and a half", [](int step) { return step % 80 * 10; }},
        {"a hill", [](int step) { return 60 - std::abs(step - 60); }},
        {"work at the very end", [](int step) { return std::max(step - 114, 0) * 20; }},
    };
    for (const auto& [name, shape] : shapes)
        for (const bool marksSteps : {true, false})
            EXPECT_EQ(kindsAndLabelsOf(findingsOf(marksSteps, 120, shape)), "")
                << name << (marksSteps ? ", by steps" : ", over time");
}

TEST(Growth, IsFoundInALeakThatStrikesAtRandom) {
    std::mt19937 random(1);
    int found = 0;
    for (int round = 0; round < 40; ++round) {
        int blocks = 0;
        const Shape leak = [&](int) { return blocks += random() % 50 == 0 ? 1 : 0; };
        found += findingsOf(true, 1000, leak).list.empty() ? 0 : 1;
    }
    // A few runs have too few rises, or stop early, by chance.
    EXPECT_GE(found, 35);
}

TEST(Growth, IsFoundOnceWhenTheRunOutlastsItsSteps) {
    const std::map<std::string, std::pair<Shape, std::string>> shapes{
        {"after them", {[](int step) { return std::max(step - 6, 0); }, "growth site"}},
        {"all along", {rising, "growth site"}},
        {"a cache", {[](int step) { return std::clamp(step - 6, 0, 50); }, ""}},
    };
    for (const auto& [name, shape] : shapes) {
        ShapedApp app(false);
        for (std::uint64_t step = 1; step <= 6; ++step) {
            app.run(1, shape.first);
            app.writer.timeline.steps.push_back({app.writer.now, 1, step});
        }
        app.run(200, shape.first);
        app.writer.end();
        EXPECT_EQ(kindsAndLabelsOf(findFindings(*captureOf(app.writer.chunks))), shape.second)
            << name;
    }
}

TEST(Growth, IsFoundInTheLastFewStepsIfItIsLarge) {
    const Shape late = [](int step) { return std::max(step - 114, 0) * 1024; };
    EXPECT_EQ(findingsOf(true, 120, late).list.at(0).bytes, 6U << 20);
}

TEST(Growth, IsNotMadeLargeByOneBlock) {
    const Shape crumbs = [](int step) { return 2000 + step / 20; };
    EXPECT_EQ(kindsAndLabelsOf(findingsOf(false, 120, crumbs)), "");
}

TEST(Growth, IsNotFoundInNoise) {
    std::mt19937 random(1);
    for (int round = 0; round < 60; ++round) {
        const Shape noise = [&](int) { return 20 + random() % 20; };
        EXPECT_EQ(kindsAndLabelsOf(findingsOf(round % 2 == 0, 12 + 3 * round, noise)), "") << round;
    }
}

TEST(Growth, HasAnExactRateAndSize) {
    for (const int steps : {4, 7, 48, 49, 1000}) {
        const Finding finding = findingsOf(true, steps, rising).list.at(0);
        EXPECT_EQ(evidenceOf(finding, "bytes_per_step"), 2048);
        EXPECT_EQ(evidenceOf(finding, "bytes_per_second"), 204'800);
        EXPECT_EQ(finding.bytes, (steps - 1) * 2048U);
        EXPECT_EQ(finding.range, (TimeRange{kStepTime, steps * kStepTime}));
    }
    const Finding timed = findingsOf(false, 1000, rising).list.at(0);
    EXPECT_NEAR(evidenceOf(timed, "bytes_per_second"), 204'800, 2000);
    EXPECT_TRUE(timed.certain);
    EXPECT_FALSE(findingsOf(false, 50, rising).list.at(0).certain);
}

TEST(Growth, SkipsTheWarmUpThatItIsGiven) {
    const Shape lateCache = [](int step) { return std::min(step, 96); };
    EXPECT_EQ(findingsOf(true, 100, lateCache).list.size(), 1U);
    const Findings skipped = findingsOf(true, 100, lateCache, {96});
    EXPECT_TRUE(skipped.judgedGrowth && skipped.list.empty());
    EXPECT_EQ(findingsOf(true, 100, rising, {96}).list.at(0).bytes, 4 * 2048U);
}

TEST(Growth, IsJudgedWithinARange) {
    const Shape cache = [](int step) { return 2 * std::clamp(step - 20, 0, 40); };
    for (const bool marksSteps : {true, false}) {
        const auto within = [&](int first, int last) {
            return findingsOf(marksSteps, 120, cache,
                              {.range = {(first - 1) * kStepTime + 1, last * kStepTime}});
        };
        EXPECT_EQ(kindsAndLabelsOf(within(1, 120)), "");
        EXPECT_EQ(within(1, 60).list.at(0).bytes, 40 * 2048U);
        EXPECT_EQ(within(31, 50).list.at(0).bytes, 20 * 2048U);
        EXPECT_TRUE(within(61, 120).judgedGrowth && within(61, 120).list.empty());
        EXPECT_FALSE(within(31, 32).judgedGrowth);
    }
}

TEST(Growth, SaysWhenItCannotTell) {
    for (const Findings& findings :
         {findingsOf(true, 100, rising, {99}), findingsOf(true, 3, rising)}) {
        EXPECT_FALSE(findings.judgedGrowth);
        EXPECT_TRUE(findings.list.empty());
        EXPECT_TRUE(findings.caveats.at(0).starts_with("Growth was not judged"));
    }
}

TEST(Growth, IsFoundInAProgramThatStillRunsAndWasJoinedLate) {
    for (const bool marksSteps : {true, false}) {
        ShapedApp app(marksSteps);
        app.run(200, rising);
        app.writer.checkpoint();
        app.run(30, rising);
        const Chunks& chunks = app.writer.chunks;
        const Chunks late = without(chunks, 1, placesOf(chunks, ChunkKind::CheckpointStart).at(0));
        const Finding finding = findFindings(*captureOf(late), {.growthOnly = true}).list.at(0);
        EXPECT_NEAR(evidenceOf(finding, "bytes_per_second"), 204'800, 10'000);
        EXPECT_GE(finding.range.begin, 200 * kStepTime);
    }
}

TEST(Growth, IsNotMadeUpByAGap) {
    ShapedApp app(false);
    app.run(5, [](int) { return 10; });
    const std::size_t gap = app.writer.chunks.size();
    app.run(100, rising);
    app.writer.checkpoint();
    app.run(20, [](int) { return 300; });
    const Chunks& chunks = app.writer.chunks;
    const CapturePtr capture =
        captureOf(without(chunks, gap, placesOf(chunks, ChunkKind::CheckpointStart).at(0)));
    const Findings findings = findFindings(*capture);
    EXPECT_EQ(kindsAndLabelsOf(findings), "");
    EXPECT_EQ(findings.caveats.size(), 1U);
    const Findings inGap = findFindings(*capture, {.range = {10 * kStepTime, 90 * kStepTime}});
    EXPECT_TRUE(inGap.caveats.at(0).starts_with(
        "Growth was not judged: what the capture has of the range is too short."));
}

TEST(Growth, IsDoubtedAfterLostEvents) {
    ShapedApp app(true);
    app.writer.timeline.losses.push_back({kStepTime, 5});
    app.run(20, rising);
    EXPECT_FALSE(findFindings(*captureOf(app.writer.chunks)).list.at(0).certain);
}

TEST(Growth, IsFoundWhenEachBlockHasItsOwnLabel) {
    StreamWriter writer;
    for (std::uint64_t step = 1; step <= 20; ++step) {
        writer.allocate(writer.site("request " + std::to_string(step), 1), 100, step << 12);
        writer.timeline.steps.push_back({writer.now += kStepTime, 1, step});
        writer.now += kStepTime;
    }
    writer.end();
    EXPECT_EQ(findFindings(*captureOf(writer.chunks)).list.at(0).sites.size(), 20U);
}

}  // namespace
}  // namespace tidemark::server::test
