// The gate: it keeps to its range, and never passes what it did not see.
#include "server/output/report/check.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "sandbox.hpp"
#include "script.hpp"
#include "server/analysis/caveats.hpp"
#include "server/source/session/session.hpp"
#include "stream_writer.hpp"

namespace tidemark::test {
namespace {

using protocol::NoticeKind;
using protocol::Origin;
using ::testing::HasSubstr;

constexpr std::uint64_t kGateMiB = 1 << 20;
const server::Limits kNoLeak{.maxLeaked = 0};
const server::Limits kLowPeak{.maxPeak = 100 * kGateMiB};
const server::Limits kNoGrowth{.noGrowth = true};

struct GatedRun {
    Origin origin = Origin::Run;
    std::uint64_t sampleBytes = 0;
    std::string pool = "malloc";
    int blocks = 40;  // of 1 MiB, one after another; each takes 2 ms
    protocol::Timeline timeline;
    bool ends = true;
};

class Gate : public ::testing::Test {
protected:
    void record(const GatedRun& run) {
        protocol::Process process = localProcess();
        process.origin = run.origin;
        process.sampleBytes = run.sampleBytes;
        Script script(process);
        const protocol::Id site = script.site({.pool = script.pool({0, run.pool})});
        for (int block = 0; block < run.blocks; ++block)
            script.release(script.allocate(site, kGateMiB));
        script.timeline() = run.timeline;
        open(run.ends ? script.end() : script.flush());
    }

    void open(const protocol::Bytes& stream) {
        const auto session =
            server::Session::open(sandbox.write(std::to_string(++files) + ".tide", stream));
        session->wait();
        capture = session->capture();
    }

    // The kind of the first doubt, or "passed". Checks that --allow-incomplete lets a doubt
    // through, and that the text and the JSON name it either way.
    std::string outcome(const GatedRun& run, server::Limits limits) {
        record(run);
        const server::CheckResult strict = server::runCheck(*capture, limits, {});
        if (strict.doubts.empty()) return strict.passed() ? "passed" : "broken";
        const server::Doubt& doubt = strict.doubts.front();
        for (const bool allowed : {false, true}) {
            limits.allowIncomplete = allowed;
            const server::CheckResult result = server::runCheck(*capture, limits, {});
            std::ostringstream text;
            std::ostringstream json;
            server::writeTextCheck(text, *capture, result, {});
            server::writeJsonCheck(json, *capture, result, {});
            const std::string verdict = text.str().substr(text.str().rfind("Check: "));
            EXPECT_THAT(verdict, HasSubstr(allowed ? "Check: passed, " : "Check: FAILED"));
            EXPECT_THAT(verdict, HasSubstr(doubt.cause));
            const nlohmann::json fields = nlohmann::json::parse(json.str());
            EXPECT_EQ(fields.at("passed"), allowed);
            EXPECT_EQ(fields.at("doubts").at(0).at("message"), doubt.message);
        }
        return std::string(doubt.kind);
    }

    static GatedRun withNotice(Origin origin, const std::string& text, NoticeKind kind) {
        return {.origin = origin, .timeline = {.notices = {{1000, text, kind}}}};
    }

    Sandbox sandbox;
    int files = 0;
    server::CapturePtr capture;
};

TEST_F(Gate, FailsOnAnIncompleteCapture) {
    EXPECT_EQ(outcome({}, kNoLeak), "passed");
    EXPECT_EQ(outcome({.ends = false}, kNoLeak), "cut_short");
    EXPECT_EQ(outcome({.timeline = {.losses = {{1000, 7}}}}, kNoLeak), "lost_events");
    EXPECT_EQ(outcome(withNotice(Origin::Run, "A child is missing.", NoticeKind::Missed), kNoLeak),
              "missed");
    EXPECT_EQ(outcome({.timeline = {.info = {.droppedGpuRecords = 5}}}, kNoLeak), "passed");
}

TEST_F(Gate, FailsOnACrashButNotOnAnOrdinarySignal) {
    const std::string ended = "app was ended by a signal: ";
    EXPECT_EQ(outcome(withNotice(Origin::Run, ended + "Killed.", NoticeKind::Killed), kLowPeak),
              "killed");
    for (const auto& [signal, expected] : {std::pair{"Segmentation fault.", "killed"},
                                           {"Killed.", "killed"},
                                           {"Terminated.", "passed"},
                                           {"Interrupt.", "passed"}})
        EXPECT_EQ(
            outcome(withNotice(Origin::Unknown, ended + signal, NoticeKind::Remark), kLowPeak),
            expected);
}

TEST_F(Gate, BelievesOnlyARunThatNothingWasAllocated) {
    EXPECT_EQ(outcome({.blocks = 0}, kNoLeak), "passed");
    for (const Origin origin : {Origin::Unknown, Origin::Linked, Origin::Import})
        EXPECT_EQ(outcome({.origin = origin, .blocks = 0}, kNoLeak), "nothing_recorded");
}

TEST_F(Gate, FailsOnALimitThatItCannotJudge) {
    EXPECT_EQ(outcome({}, kNoGrowth), "passed");
    EXPECT_EQ(outcome({.blocks = 5}, kNoGrowth), "too_short");
    EXPECT_EQ(outcome({.origin = Origin::ImportedWindow}, kNoLeak), "window");
    EXPECT_EQ(outcome({.origin = Origin::ImportedWindow}, kLowPeak), "passed");
    EXPECT_EQ(outcome({.origin = Origin::ImportedWindow}, {.maxUnfreed = 0}), "passed");
}

TEST_F(Gate, TrustsSamplesOnlyFarFromALimit) {
    const GatedRun sampled{.sampleBytes = kGateMiB / 2};
    EXPECT_EQ(outcome(sampled, kLowPeak), "passed");
    EXPECT_EQ(outcome(sampled, {.maxLeaked = 20 * kGateMiB}), "passed");
    EXPECT_EQ(outcome(sampled, {.maxPeak = 2 * kGateMiB}), "sampled");
    EXPECT_EQ(outcome(sampled, {.maxPeak = 1}), "broken");
    EXPECT_EQ(outcome(sampled, kNoLeak), "sampled");
    EXPECT_EQ(outcome(sampled, {.maxUnfreed = 0}), "sampled");
    EXPECT_EQ(outcome(sampled, kNoGrowth), "sampled");

    record({.sampleBytes = kGateMiB, .pool = "exact"});
    server::ReportOptions options;
    options.filter.pools = {1};
    EXPECT_TRUE(server::runCheck(*capture, kNoLeak, options).passed());
}

TEST_F(Gate, BlamesNoCacheWhoseLaterWorkTheSamplesMiss) {
    for (const std::uint64_t sampleBytes : {0, 4096}) {
        protocol::Process process = localProcess();
        process.sampleBytes = sampleBytes;
        Script script(process);
        const protocol::Id site = script.site({.pool = script.pool({0, "malloc"})});
        for (int block = 0; block < 200; ++block) script.allocate(site, kGateMiB);
        const protocol::Bytes filling = script.flush();
        const protocol::Bytes rest = script.tick(1'000'000'000);
        open(filling + rest + script.end());
        EXPECT_EQ(server::runCheck(*capture, kNoGrowth, {}).isBroken(server::CheckPart::Growth),
                  sampleBytes == 0);
    }
}

TEST_F(Gate, FailsOnAPauseThatCouldChangeTheVerdict) {
    const GatedRun kept{.timeline = {.info = {.pausedAllocations = 3, .pausedFrees = 2}}};
    const GatedRun freed{.timeline = {.info = {.pausedAllocations = 3, .pausedFrees = 3}}};
    for (const server::Limits& limits : {kNoLeak, kNoGrowth}) {
        EXPECT_EQ(outcome(kept, limits), "paused");
        EXPECT_EQ(outcome(freed, limits), "passed");
    }
    EXPECT_EQ(outcome(freed, kLowPeak), "paused");
}

TEST_F(Gate, SaysThatAnAppWithMacrosOnlyHasNoMalloc) {
    for (const auto& [run, says] :
         {std::pair{GatedRun{.origin = Origin::Linked, .pool = "default"}, 1},
          {{.origin = Origin::Unknown, .pool = "default"}, 1},
          {{.origin = Origin::Unknown}, 0},
          {{.origin = Origin::Run, .pool = "default"}, 0},
          {{.origin = Origin::Import, .pool = "default"}, 0}}) {
        EXPECT_EQ(outcome(run, kNoLeak), "passed");
        EXPECT_EQ(
            std::ranges::count(server::caveatsOf(*capture), "no_malloc", &server::Caveat::kind),
            says);
    }
}

TEST(GateInARange, HasThePeakAndTheUnfreedBytesOfANaiveModel) {
    std::mt19937 random(1);
    server::test::StreamWriter writer;
    const std::size_t site = writer.site("site", 1);
    std::vector<std::size_t> live;
    for (std::uint64_t event = 1; event <= 2000; ++event) {
        writer.now += protocol::kBlockTimeStep * (1 + random() % 500);
        if (live.empty() || random() % 100 < 52) {
            live.push_back(writer.allocate(site, 1 + random() % 1000, event << 12));
            continue;
        }
        std::swap(live[random() % live.size()], live.back());
        writer.release(live.back());
        live.pop_back();
    }
    writer.end();
    const server::CapturePtr capture = server::test::captureOf(writer.chunks);
    const auto liveAt = [&](protocol::Time time) {
        std::uint64_t bytes = 0;
        for (const auto& block : writer.model.blocks)
            bytes += block.start <= time && time < block.end ? block.size : 0;
        return bytes;
    };
    for (int round = 0; round < 50; ++round) {
        const auto [begin, end] = std::minmax<protocol::Time>(
            {protocol::Time(random() % writer.now), protocol::Time(random() % writer.now)});
        std::uint64_t peak = liveAt(begin);
        std::uint64_t unfreed = 0;
        for (const auto& block : writer.model.blocks) {
            if (block.start < begin || block.start > end) continue;
            peak = std::max(peak, liveAt(block.start));
            unfreed += block.end == server::Block::kAlive ? block.size : 0;
        }
        const server::CheckResult result =
            server::runCheck(*capture, {.maxPeak = 0, .maxUnfreed = 0, .range = {begin, end}}, {});
        EXPECT_EQ(result.peak->bytes, peak) << round;
        EXPECT_EQ(result.peak->holders.bytes, peak) << round;
        EXPECT_EQ(result.unfreed->bytes, unfreed) << round;
    }
}

}  // namespace
}  // namespace tidemark::test
