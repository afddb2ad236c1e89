// Mappings and shared memory under `tidemark run`, which count by their resident pages.
#include <sstream>

#include "running.hpp"

namespace tidemark::testing {
namespace {

class RunMappings : public Running {
protected:
    static constexpr std::uint64_t kPage = 4096;
    static constexpr std::uint64_t kMebibyte = 1 << 20;

    Json profileMapper(Words arguments, bool scans = false) {
        arguments.insert(arguments.begin(), TIDEMARK_MAPPER);
        Words command = profiled(arguments);
        if (!scans) command.insert(command.begin() + 2, "--no-scan");
        outcome = run(command, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        Json answers = reportOn(file);
        EXPECT_EQ(answers["anomaly_groups"].size(), 0U);
        return answers;
    }

    static Json poolIn(const Json& answers, const std::string& name) {
        for (const Json& pool : answers["pools"])
            if (pool["name"] == name) return pool;
        return Json::object();
    }

    std::map<std::string, std::uint64_t> printed() const {
        std::map<std::string, std::uint64_t> figures;
        std::istringstream lines(outcome.out);
        for (std::string name; lines >> name;) lines >> figures[name];
        return figures;
    }

    int checkStatus(const Words& limits) const {
        Words command{TIDEMARK_COMMAND, "check", file};
        command.insert(command.end(), limits.begin(), limits.end());
        return run(command).status;
    }
};

TEST_F(RunMappings, AgreeWithTheKernelAndAModelThroughRandomCalls) {
    for (const char* const seed : {"1", "2"}) {
        const Json pool = poolIn(profileMapper({"random", seed}), "mmap");
        EXPECT_EQ(
            pool["allocated_bytes"].get<std::uint64_t>(),
            pool["freed_bytes"].get<std::uint64_t>() + pool["live_bytes"].get<std::uint64_t>());
    }
}

TEST_F(RunMappings, ABriefMappingCountsWithWhatWasTouched) {
    for (const char* const ending : {"munmap", "madvise", "syscall", "lazily", "fixed", "mremap"}) {
        const Json pool = poolIn(profileMapper({"small", ending}), "mmap");
        EXPECT_EQ(pool["peak_bytes"], kMebibyte) << ending;
        EXPECT_EQ(pool["live_bytes"], 0) << ending;
    }
}

TEST_F(RunMappings, APeakThatLastsToTheEndIsWhole) {
    for (const char* const ending : {"return", "_exit"}) {
        const Json pool = poolIn(profileMapper({"small", ending}), "mmap");
        EXPECT_EQ(pool["peak_bytes"], kMebibyte) << ending;
        EXPECT_EQ(pool["allocations"], 1) << ending;
        EXPECT_EQ(pool["allocated_bytes"], kMebibyte) << ending;
    }
    profileMapper({"large", "exec"});
    EXPECT_EQ(poolIn(othersByName()["tidemark-mapper"], "mmap")["peak_bytes"], 9 * kMebibyte);
}

TEST_F(RunMappings, APeakHasTheMappingsThatStayToo) {
    const Json pool = poolIn(profileMapper({"two"}), "mmap");
    EXPECT_EQ(pool["peak_bytes"], 18 * kMebibyte);
    EXPECT_NEAR(pool["peak_bytes"].get<double>(), static_cast<double>(printed()["kernel"]),
                4.0 * kMebibyte);
}

TEST_F(RunMappings, AQuickPeakHasAllNewMappings) {
    EXPECT_EQ(poolIn(profileMapper({"quick", "munmap"}), "mmap")["peak_bytes"], 64 * kPage);
    EXPECT_GE(profileMapper({"quick", "free"})["total"]["peak_bytes"], 4 * kMebibyte + 64 * kPage);
}

TEST_F(RunMappings, SparseUseIsOneBlockOfItsPages) {
    const Json pool = poolIn(profileMapper({"sparse"}), "mmap");
    EXPECT_EQ(pool["peak_bytes"], 300 * kPage);
    EXPECT_EQ(pool["live_count"], 1);
}

TEST_F(RunMappings, LazilyFreedPagesCountOnceTheyAreWrittenAgain) {
    profileMapper({"lazy"});
    EXPECT_EQ(printed()["freed"], 0U);
    EXPECT_NEAR(static_cast<double>(printed()["reused"]), 2.0 * kMebibyte, kMebibyte / 4.0);
    EXPECT_EQ(printed()["dropped"], 0U);
}

TEST_F(RunMappings, PagesThatAChildSharesCount) {
    profileMapper({"fork"});
    EXPECT_EQ(printed()["live"], kMebibyte);
}

TEST_F(RunMappings, EachKindOfSharedMemoryHasAHolderAndIsNoLeak) {
    const Json answers = profileMapper({"shared"}, true);
    EXPECT_EQ(poolIn(answers, "shared")["peak_bytes"], 10 * kMebibyte);
    EXPECT_EQ(poolIn(answers, "shared")["live_bytes"], 9 * kMebibyte);
    std::map<std::uint64_t, std::string> labels;
    for (const Json& holder : answers["peak_holders"])
        if (holder["pool"] == "shared") labels[holder["bytes"]] = holder.value("label", "");
    EXPECT_EQ(labels.size(), 4U);
    EXPECT_THAT(labels[2 * kMebibyte], ::testing::StartsWith("/dev/shm/tidemark-test-"));
    EXPECT_EQ(labels[3 * kMebibyte], "memfd:a \"table\"");
    EXPECT_EQ(checkStatus({"--max-leaked", "0", "--max-peak", "11M"}), 0);
    EXPECT_EQ(checkStatus({"--max-peak", "9M"}), 1);
}

TEST_F(RunMappings, PagesThatAreMappedTwiceCountOnce) {
    EXPECT_EQ(poolIn(profileMapper({"twice"}), "shared")["peak_bytes"], 4 * kMebibyte);
    EXPECT_EQ(printed(),
              (std::map<std::string, std::uint64_t>{
                  {"both", 4 * kMebibyte}, {"removed", 3 * kMebibyte}, {"second", 2 * kMebibyte}}));
}

TEST_F(RunMappings, TheProgramsOwnPoolCalledSharedLiesInTheMapping) {
    const Json answers = profileMapper({"ownPool"});
    EXPECT_EQ(poolIn(answers, "shared (the program's)")["live_bytes"], 100);
    EXPECT_EQ(poolIn(answers, "shared")["live_bytes"], kPage);
}

TEST_F(RunMappings, AMappingHasItsZoneAndOwner) {
    const Json answers = profileMapper({"zone"});
    EXPECT_EQ(answers["zones"][0]["allocated_bytes"], kMebibyte);
    EXPECT_EQ(answers["zones"][0]["freed_bytes"], kMebibyte);
    EXPECT_THAT(run({TIDEMARK_COMMAND, "export", file, "--format", "jsonl", "-o", "-"}).out,
                HasSubstr(R"("owner":"cache")"));
}

TEST_F(RunMappings, ALostMappingIsALeakOfItsResidentPages) {
    const Json answers = profileMapper({"lose", "1"}, true);
    EXPECT_EQ(answers["leaked_bytes"], 3 * kPage);
    EXPECT_EQ(checkStatus({}), 1);
}

TEST_F(RunMappings, UntouchedMappingsFailTheGateIfMoreThanOneIsLost) {
    EXPECT_EQ(profileMapper({"loseUntouched", "1"}, true)["leaks"][0]["count"], 1);
    EXPECT_EQ(checkStatus({}), 0);
    EXPECT_EQ(profileMapper({"loseUntouched", "20"}, true)["leaked_bytes"], 0);
    EXPECT_EQ(checkStatus({}), 1);
}

TEST_F(RunMappings, OnlyPagesThatAreKeptAreGrowth) {
    profileMapper({"steps", "keep"});
    EXPECT_EQ(checkStatus({"--no-growth"}), 1);
    profileMapper({"mapEachStep"});
    EXPECT_EQ(checkStatus({"--no-growth"}), 1);
    profileMapper({"steps", "release"});
    EXPECT_EQ(checkStatus({"--no-growth"}), 0);
}

TEST_F(RunMappings, AMappingThatGrowsSurvivesAnExport) {
    const Json original = profileMapper({"steps", "keep"});
    const std::string copy = folder / "copy.jsonl";
    ASSERT_EQ(run({TIDEMARK_COMMAND, "export", file, "--format", "jsonl", "-o", copy}).status, 0);
    EXPECT_EQ(poolIn(original, "mmap")["allocated_bytes"], 30 * kMebibyte / 4);
    EXPECT_EQ(poolIn(reportOn(copy), "mmap"), poolIn(original, "mmap"));
}

// The filter is the program's own, that of the program that starts it, or Tidemark's too.
TEST_F(RunMappings, AFilterThatForbidsMincoreKillsNothing) {
    for (const Words& command :
         {profiled({TIDEMARK_MAPPER, "confined"}),
          profiled({TIDEMARK_MAPPER, "confined", TIDEMARK_MAPPER, "small", "munmap"}),
          Words{TIDEMARK_MAPPER, "confined", TIDEMARK_COMMAND, "run", "-o", file, "--",
                TIDEMARK_MAPPER, "small", "munmap"}}) {
        outcome = run(command, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(poolIn(reportOn(file), "mmap")["peak_bytes"], kMebibyte);
    }
}

}  // namespace
}  // namespace tidemark::testing
