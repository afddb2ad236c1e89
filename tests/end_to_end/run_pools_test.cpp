// Pools beside malloc and mmap under `tidemark run`, and the memory that a GPU's driver keeps.
#include <fstream>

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

TEST_F(RunPools, PinnedMemoryCountsOnceWhateverTheSizesOfItsBlocks) {
    for (const Words& sizes : {Words{"256"}, {"96", "4"}, {"4", "130"}, {"95", "97", "1"}}) {
        Words arguments{"pin"};
        std::uint64_t pinned = 0;
        for (const std::string& size : sizes) {
            arguments.push_back(size);
            pinned += std::stoul(size) * kMiB;
        }
        const Json answers = profileDriverUser(arguments);
        EXPECT_NEAR(answers["total"]["peak_bytes"].get<double>(), kDriverBytes + pinned,
                    kRuntimeSlack);
        EXPECT_EQ(bytesBy("pool", answers["peak_holders"])["cuda:pinned"], pinned);
        EXPECT_EQ(answers["leaks"], Json::array());
    }
}

TEST_F(RunPools, OnePoolHasBlocksInEachKindOfMemoryInAnyOrder) {
    for (const char* first : {"0", "1", "2", "3", "4"}) {
        const Json answers = profileDriverUser({"register", first});
        EXPECT_NEAR(answers["total"]["peak_bytes"].get<double>(),
                    kDriverBytes + (1 + 4 + 8 + 2 + 16) * kMiB, kRuntimeSlack);
        EXPECT_EQ(bytesBy("pool", answers["leaks"]),
                  (BytesByLabel{{"arena", kMiB}, {"cuda:registered", 5 * kMiB}}));
        EXPECT_EQ(bytesBy("pool", answers["reachable"]),
                  (BytesByLabel{{"malloc", (3 + 14) * kMiB}, {"mmap", (7 + 1) * kMiB}}));
    }
}

TEST_F(RunPools, ABlockOutlivesTheRegistrationOfThePagesAroundIt) {
    const Json answers = profileDriverUser({"pages"}, false);
    EXPECT_NEAR(answers["total"]["peak_bytes"].get<double>(), kDriverBytes + 32 * kMiB + 4096,
                kRuntimeSlack);
    EXPECT_EQ(bytesBy("pool", answers["leaks"]), (BytesByLabel{{"malloc", 32 * kMiB}}));
}

TEST_F(RunPools, TheReportAndExportsOfRandomlyNestedPoolsCountEachByteOnce) {
    record("randomNesting", 7);
    const std::uint64_t peak = told("peak_bytes");
    const std::uint64_t live = told("live_bytes");
    const std::string copy = folder / "copy.jsonl";
    ASSERT_EQ(run({TIDEMARK_COMMAND, "export", file, "--format", "jsonl", "-o", copy}).status, 0);
    for (const std::string& capture : {file, copy}) {
        const Json answers = reportOn(capture);
        EXPECT_EQ(answers["total"]["peak_bytes"], peak);
        EXPECT_EQ(answers["total"]["live_bytes"], live);
        expectEachByteOnce(answers);
    }
}

TEST_F(RunPools, JsonlThatWasWrittenByHandNestsByAddress) {
    const std::string input = folder / "input.jsonl";
    std::ofstream(input) << R"({"type":"pool","name":"pinned","kind":"pinned"}
{"type":"pool","name":"gpu","device":0}
{"type":"alloc","pool":"pinned","address":"0x900000","size":10}
{"type":"alloc","pool":"heap","address":"0x100000","size":1000}
{"type":"alloc","pool":"pinned","address":"0x100010","size":100}
{"type":"alloc","pool":"gpu","address":"0x100000","size":500}
{"type":"alloc","pool":"heap","address":"0x200010","size":3000,"id":1}
{"type":"alloc","pool":"pinned","address":"0x200000","size":4096}
{"type":"free","pool":"pinned","address":"0x200000"}
{"type":"free","id":1}
{"type":"end"})";
    const Json answers = reportOn(input);
    EXPECT_EQ(answers["total"]["peak_bytes"], 10 + 1000 + 500 + 4096);
    EXPECT_EQ(bytesBy("pool", answers["leaks"]),
              (BytesByLabel{{"gpu", 500}, {"heap", 900}, {"pinned", 110}}));
    EXPECT_EQ(answers["anomaly_groups"].size(), 0U);
}

}  // namespace
}  // namespace tidemark::testing
