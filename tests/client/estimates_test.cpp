// What `tidemark run` does not count in full: sampled blocks, and mappings.
#include <random>

#include "client/recorder/sampler.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

// Whatever the pattern of sizes, each block must have the chance that its weight says.
TEST(Sampler, EstimatesOfEachBlockAreUnbiased) {
    constexpr std::array<std::uint64_t, 8> kSizes{0, 9, 9, 15, 40, 63, 64, 5000};
    constexpr int kRuns = 40'000;
    std::mt19937_64 seeds(1);
    std::array<double, kSizes.size()> weights{};
    for (int run = 0; run < kRuns; ++run) {
        client::Sampler sampler{};
        sampler.start(100, seeds());
        for (std::size_t block = 0; block < kSizes.size(); ++block)
            if (const std::optional<unsigned> logWeight = sampler.draw(kSizes[block]))
                weights[block] += 1U << *logWeight;
    }
    EXPECT_NEAR(weights[0] / kRuns, 1, 0.15);
    for (const double weight : std::span(weights).subspan(1)) EXPECT_NEAR(weight / kRuns, 1, 0.04);
    EXPECT_EQ(weights.back(), kRuns);
}

TEST(Sampler, BlocksOfOneSizeAreCountedToWithinOneWeight) {
    client::Sampler sampler{};
    sampler.start(4096, 7);
    double estimate = 0;
    for (int block = 1; block <= 100'000; ++block) {
        if (const std::optional<unsigned> logWeight = sampler.draw(100))
            estimate += 1U << *logWeight;
        ASSERT_NEAR(estimate, block, 32);
    }
}

#ifdef TIDEMARK_COMMAND
using Sampling = Recorded;

TEST_F(Sampling, ARunIsEstimatedWithEachByteOnceAndLargeBlocksExact) {
    std::vector<std::string> command = scenario("mallocsForSampling");
    command.insert(command.begin(), {TIDEMARK_COMMAND, "run", "--sample", "16K", "-o", file, "--"});
    outcome = run(command, variables());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Replay replay(readFile(file));
    EXPECT_EQ(replay.process.sampleBytes, 16384U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
    const auto expectNear = [&](std::uint64_t estimate, const char* truth) {
        const auto expected = static_cast<double>(told(truth));
        EXPECT_NEAR(static_cast<double>(estimate), expected, expected * 0.02) << truth;
    };
    expectNear(replay.allocations, "allocations");
    expectNear(replay.peakBytes, "peak");
    expectNear(replay.liveBytes, "left");
    EXPECT_EQ(replay.liveBytesByLabel().at("lent"), 20'000U * 100);
    EXPECT_EQ(std::ranges::count_if(replay.live,
                                    [](const auto& live) { return live.second.size == 1'000'003; }),
              1);
    EXPECT_LT(replay.freed.size(), 5000U);
}

class UnderRun : public Recorded {
protected:
    std::vector<std::string> underRun(std::vector<std::string> command) const {
        command.insert(command.begin(), {TIDEMARK_COMMAND, "run", "-o", file, "--"});
        return command;
    }
};

TEST_F(UnderRun, MappingsCountOnlyWhereTheyAreTouchedOrHandedOut) {
    for (const std::uint64_t unmaps : {0U, 1U}) {
        const std::vector<std::string> command = underRun(scenario("barelyTouchedMapping", unmaps));
        ASSERT_EQ(run(command, variables()).status, 0);
        const Replay replay(readFile(file));
        EXPECT_EQ(replay.peakBytes >> 20, 20U + 6);
        EXPECT_EQ(replay.liveBytes >> 20, unmaps == 1 ? 0U : 26U);
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
}

TEST_F(UnderRun, AnArenaThatIsCutOrResizedKeepsItsBlocks) {
    const std::vector<std::string> command = underRun(scenario("arenasThatChange"));
    ASSERT_EQ(run(command, variables()).status, 0);
    const Replay replay(readFile(file));
    BytesByLabel nested;
    for (const auto& [id, block] : replay.live)
        if (!block.label.empty()) nested[block.label] += block.nested ? block.size : 0;
    EXPECT_EQ(nested, (BytesByLabel{{"guarded", 100},
                                    {"split", 100},
                                    {"shrunk", 100},
                                    {"failed", 100},
                                    {"reallocated", 100}}));
    EXPECT_LT(replay.peakBytes, 1U << 20);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

// If each question waited anew, this would pass the test's time limit.
TEST_F(UnderRun, AStalledCollectorIsWaitedForOnlyOnce) {
    const std::vector<std::string> command = underRun(scenario("askAStoppedCollector"));
    outcome = run(command, variables());
    EXPECT_EQ(told("refused"), 1000U);
}
#endif

}  // namespace
}  // namespace tidemark::testing
