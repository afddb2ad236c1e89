#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "sandbox.hpp"
#include "script.hpp"
#include "server/analysis/compare/outlier.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {
namespace {

struct Step {
    Time time = 0;  // the job's
    std::int64_t change = 0;
};

// Members use ticks of their own, so that the order of all events is beyond doubt.
JobMember randomMember(std::mt19937_64& random, Time index, Time members,
                       std::vector<Step>& steps) {
    const Time unit = protocol::kBlockTimeStep * members * 2;
    const Time offset = unit * static_cast<Time>(random() % 100'000) + 2 * index * 100;
    StreamWriter writer;
    writer.pool({1, "heap"});
    const std::size_t site = writer.site("", 1);
    std::vector<std::size_t> live;
    std::int64_t held = 0;
    for (std::uint64_t event = 1; event <= 3000; ++event) {
        writer.now += unit * static_cast<Time>(1 + random() % (random() % 50 == 0 ? 5000 : 4));
        std::int64_t change = 1 + static_cast<std::int64_t>(random() % 1000);
        if (random() % 16 >= live.size()) {
            live.push_back(writer.allocate(site, change, event << 12));
        } else {
            change = -static_cast<std::int64_t>(writer.model.blocks[live.back()].size);
            writer.release(live.back());
            live.pop_back();
        }
        held += change;
        steps.push_back({writer.now + offset, change});
        if (event % 500 == 0) writer.flush();
    }
    writer.end();
    steps.push_back({writer.now + offset + 1, -held});
    return {.capture = captureOf(writer.chunks), .offset = offset};
}

TEST(CombinedPeak, IsTheHighestSumOfAllEventsInOrder) {
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
        std::mt19937_64 random(seed);
        const auto members = static_cast<Time>(1 + seed % 4);
        Job job;
        std::vector<Step> steps;
        for (Time index = 0; index < members; ++index)
            job.members.push_back(randomMember(random, index, members, steps));
        std::ranges::sort(steps, {}, &Step::time);
        job.end = steps.back().time;
        std::int64_t sum = 0;
        std::int64_t highest = 0;
        for (const Step& step : steps) highest = std::max(highest, sum += step.change);

        const CombinedPeak peak = findCombinedPeak(job);
        EXPECT_EQ(peak.bytes, static_cast<std::uint64_t>(highest)) << seed;
        EXPECT_EQ(peak.upperBound, peak.bytes);
        EXPECT_EQ(std::reduce(peak.shares.begin(), peak.shares.end()), peak.bytes);
        const Curve curve = combinedCurve(job, JobMemory::Total, {{0, job.end}, 64});
        EXPECT_GE(std::ranges::max(curve, {}, &CurveColumn::max).max, highest);
    }
}

TEST(CombinedPeak, StatesABoundWhereAGapHidesAMember) {
    const auto member = [](Time spike, bool joinedLate) {
        StreamWriter writer;
        writer.pool({1, "heap"});
        writer.now = spike;
        const std::size_t block = writer.allocate(writer.site("", 1), 1000, 0x1000);
        writer.now += 1000;
        writer.release(block);
        writer.now = 1'000'000;
        writer.flush();
        const std::size_t missed = joinedLate ? writer.chunks.size() : 1;
        writer.checkpoint();
        writer.end();
        return captureOf(without(writer.chunks, 1, missed));
    };
    const CombinedPeak peak =
        findCombinedPeak(alignCaptures({member(1000, false), member(500'000, true)}));
    EXPECT_EQ(peak.bytes, 1000U);
    EXPECT_EQ(peak.upperBound, 2000U);
}

class Ranks : public ::testing::Test {
protected:
    // Each rank has a device of its own, and starts a millisecond after the one before.
    CapturePtr rank(std::int32_t number, std::uint64_t keptBytes) {
        protocol::Process process = tidemark::test::localProcess(number + 1);
        process.rank = number;
        process.startUnixNs = 1'000'000 * (number + 1);
        tidemark::test::Script script(process);
        const PoolId pool =
            script.pool({0, "cuda:" + std::to_string(number), protocol::PoolKind::Device, number});
        for (const auto& [function, bytes] : {std::pair{"model", 10'000UL}, {"keep", keptBytes}})
            script.allocate(
                script.site({.pool = pool, .stack = script.namedStack({{.function = function}})}),
                bytes);
        const auto session = Session::open(sandbox.write(std::to_string(number), script.end()));
        session->wait();
        return session->capture();
    }

    tidemark::test::Sandbox sandbox;
};

TEST_F(Ranks, TheOutlierIsNamedWithWhatItHoldsMoreOf) {
    const Job job = alignCaptures({rank(2, 100), rank(0, 100), rank(1, 5100)});
    EXPECT_EQ(job.members[2].name, "rank 2");
    EXPECT_EQ(job.members[2].given, 0U);
    EXPECT_EQ(job.members[2].offset, 2'000'000);
    EXPECT_THAT(job.caveats, ::testing::IsEmpty());
    EXPECT_EQ(findCombinedPeak(job, JobMemory::Devices).bytes, 25'100U);
    EXPECT_EQ(findCombinedPeak(job, JobMemory::Host).bytes, 0U);

    const std::optional<Outlier> outlier = findOutlier(job);
    ASSERT_TRUE(outlier);
    EXPECT_EQ(outlier->member, 1U);
    ASSERT_EQ(outlier->holders.changes.size(), 1U);
    const Change& change = outlier->holders.changes.front();
    EXPECT_EQ(change.bytes(), 5000);
    EXPECT_EQ(framesOf(*job.members[1].capture, change.after.stack).front().function, "keep");
}

TEST_F(Ranks, ThatAreAlikeHaveNoOutlier) {
    EXPECT_FALSE(findOutlier(alignCaptures({rank(0, 100), rank(1, 600)})));
}

}  // namespace
}  // namespace tidemark::server::test
