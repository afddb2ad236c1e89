// Pools beside malloc and mmap under `tidemark run`, and the memory that a GPU's driver keeps.
#include "running.hpp"

namespace tidemark::testing {
namespace {

class RunPools : public Running {
protected:
    static constexpr std::uint64_t kMiB = 1 << 20;
    static constexpr std::uint64_t kDriverBytes = 3 * kMiB + kMiB / 4;
    static constexpr double kRuntimeSlack = 8192;  // such as a thread's TLS

    static BytesByLabel bytesBy(const char* field, const Json& groups) {
        BytesByLabel bytes;
        for (const Json& group : groups) bytes[group[field]] += group["bytes"].get<std::uint64_t>();
        return bytes;
    }

    static std::uint64_t sumOf(const Json& groups) {
        std::uint64_t bytes = 0;
        for (const Json& group : groups) bytes += group["bytes"].get<std::uint64_t>();
        return bytes;
    }

    static void expectEachByteOnce(const Json& answers) {
        EXPECT_EQ(sumOf(answers["peak_holders"]), answers["total"]["peak_bytes"]);
        EXPECT_EQ(
            sumOf(answers["leaks"]) + sumOf(answers["reachable"]) + sumOf(answers["runtime_kept"]),
            answers["total"]["live_bytes"]);
    }

    Json profileDriverUser(const Words& arguments, bool scans = true) {
        Words command{TIDEMARK_COMMAND, "run", "-o", file, "--", TIDEMARK_DRIVER_USER};
        if (!scans) command.insert(command.begin() + 2, "--no-scan");
        command.insert(command.end(), arguments.begin(), arguments.end());
        outcome = run(command, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        Json answers = reportOn(file);
        EXPECT_EQ(answers["scan"]["done"], scans);
        EXPECT_EQ(answers["anomaly_groups"].size(), 0U);
        expectEachByteOnce(answers);
        return answers;
    }

    int checkStatus() const {
        return run({TIDEMARK_COMMAND, "check", file, "--max-leaked", "0", "--max-unfreed", "0",
                    "--no-growth"})
            .status;
    }
};

TEST_F(RunPools, TheDriversOwnMemoryCountsButIsNeitherALeakNorGrowth) {
    for (const bool scans : {true, false}) {
        const Json answers = profileDriverUser({"steps"}, scans);
        const std::uint64_t kept = kDriverBytes + 50 * kMiB / 8;
        EXPECT_EQ(bytesBy("purpose", answers["runtime_kept"])["NVIDIA's driver"] / 4096,
                  kept / 4096);
        EXPECT_NEAR(answers["total"]["peak_bytes"].get<double>(), kept, kRuntimeSlack);
        EXPECT_EQ(answers["leaks"], Json::array());
        EXPECT_EQ(checkStatus(), 0);
    }
}

TEST_F(RunPools, WhatTheProgramAsksOfTheDriverOrAllocatesInACallbackIsItsOwnLeak) {
    for (const bool scans : {true, false}) {
        const Json answers = profileDriverUser({"leak"}, scans);
        BytesByLabel leaked = bytesBy("pool", answers["leaks"]);
        // A stale pointer may hide one of the callback's blocks from the scan.
        leaked["malloc"] += sumOf(answers["reachable"]);
        EXPECT_EQ(leaked, (BytesByLabel{
                              {"cuda:0", 10 * kMiB}, {"cuda:pinned", 6 * kMiB}, {"malloc", 7770}}));
        EXPECT_EQ(checkStatus(), 1);
    }
}

}  // namespace
}  // namespace tidemark::testing
