// The breakdown of resident memory on real processes, against the kernel and glibc's counters.
#include "../scan/scanning.hpp"

namespace tidemark::testing {
namespace {

constexpr double kMiB = 1 << 20;
// The kernel's counters lag by some pages for each CPU, and a huge page can round a part up.
constexpr double kSlack = 3 * kMiB;

class Resident : public Scanning {
protected:
    void record(const Words& command, const Words& options = {}) {
        Words words = profiled(command);
        words.insert(words.begin() + 2, options.begin(), options.end());
        outcome = run(words, variables());
        told = Json::parse(outcome.out);
        answers = reportOn(file);
        const Json& resident = answers["resident"];
        std::uint64_t sum = 0;
        for (const Json& part : resident["parts"]) sum += part["bytes"].get<std::uint64_t>();
        EXPECT_EQ(sum, resident["peak_bytes"]);
        // Tidemark's buffers may go on filling after the program's own peak.
        const double ownBytes = told["peak"].get<double>() - resident["peak_bytes"].get<double>();
        const double ownAtPeak = resident["own_bytes"];
        EXPECT_GE(ownBytes, ownAtPeak - kSlack);
        EXPECT_LE(ownBytes, std::max<double>(ownAtPeak, resident["end"]["own_bytes"]) + kSlack);
    }

    static double bytesIn(const Json& parts, const std::string& name) {
        for (const Json& part : parts)
            if (part["name"] == name) return part["bytes"];
        return 0;
    }
    double atPeak(const std::string& name) const {
        return bytesIn(answers["resident"]["parts"], name);
    }
    double atEnd(const std::string& name) const {
        return bytesIn(answers["resident"]["end"]["parts"], name);
    }

    Json fragmentation() const {
        for (const Json& finding : answers["findings"])
            if (finding["kind"] == "fragmentation") return finding;
        return {};
    }

    Json told;
    Json answers;
};

TEST_F(Resident, EachSortOfMemoryIsInItsPart) {
    for (const auto& [scenario, part, mebibytes] :
         std::vector<std::tuple<std::string, std::string, double>>{
             {"untouched", "live blocks", 8},
             {"stacks", "thread stacks", 16},
             {"globals", "global variables", 24},
             {"mapped", "anonymous mappings", 20},
             {"hidden", "unexplained", 20},
             {"spike", "live blocks", 48},
             {"orphaned", "live blocks", 40}}) {
        SCOPED_TRACE(scenario);
        record({TIDEMARK_RESIDENT, scenario});
        // With huge pages, each of four stacks can be rounded up.
        EXPECT_NEAR(atPeak(part), mebibytes * kMiB, scenario == "stacks" ? 3 * kSlack : kSlack);
        EXPECT_NEAR(atPeak(part) + atPeak("code and files"), answers["resident"]["peak_bytes"],
                    kSlack);
    }
}

TEST_F(Resident, BlocksAndTheirOverheadAreWhatGlibcHasInUse) {
    for (const Words& options : {Words{}, Words{"--no-scan"}}) {
        record({TIDEMARK_RESIDENT, "small"}, options);
        EXPECT_NEAR(atEnd("live blocks"), 400'000 * 9, 100'000);
        EXPECT_NEAR(atEnd("live blocks") + atEnd("allocator overhead"), told["in_use"], 200'000);
    }
}

TEST_F(Resident, PagesThatWereFreedLazilyAreFreeMemory) {
    record({TIDEMARK_RESIDENT, "lazy"});
    EXPECT_NEAR(atEnd("allocator free memory"), 16 * kMiB, kMiB);
    EXPECT_NEAR(atEnd("anonymous mappings"), 4 * kMiB, kMiB);
}

TEST_F(Resident, HolesAreAFindingThatNamesTheBlocksBetweenThem) {
    const Json trimmed = Json::parse(run({TIDEMARK_RESIDENT, "trim"}).out)["trimmed"];
    record({TIDEMARK_RESIDENT, "holes"});
    EXPECT_NEAR(atEnd("allocator free memory"), told["free"], kSlack / 4);
    const Json finding = fragmentation();
    ASSERT_FALSE(finding.is_null()) << answers["resident"];
    EXPECT_NEAR(finding["bytes"], told["free"], kSlack);
    EXPECT_NEAR(finding["evidence"]["releasable_bytes"], trimmed, kSlack);
    EXPECT_EQ(finding["stack"][0]["function"], "makePin");
    EXPECT_NEAR(finding["holders"][0]["pinned_bytes"], told["free"], kSlack);
    EXPECT_THAT(finding["message"], HasSubstr("held by pins"));
    EXPECT_NEAR(atPeak("live blocks"), told["free"], kSlack);
    EXPECT_THAT(finding["advice"], HasSubstr("malloc_trim"));
    EXPECT_EQ(finding["evidence"]["arenas"], 1);
}

TEST_F(Resident, FreeMemoryInManyArenasGetsAdviceOnThem) {
    record({TIDEMARK_RESIDENT, "arenas"});
    EXPECT_NEAR(atEnd("allocator free memory"), told["free"], kSlack);
    EXPECT_THAT(fragmentation()["advice"], HasSubstr("MALLOC_ARENA_MAX"));
}

TEST_F(Resident, FreeingAllOnTheWayOutIsNoFindingAndLeavesThePeakToTheBlocks) {
    record({TIDEMARK_RESIDENT, "teardown"});
    EXPECT_NEAR(atPeak("live blocks"), 400'000 * 120, kSlack);
    EXPECT_NEAR(atEnd("allocator free memory"), told["free"], kSlack);
    EXPECT_EQ(fragmentation(), Json());
}

TEST_F(Resident, SampledBlocksAreNotTakenForFreeMemory) {
    record({TIDEMARK_RESIDENT, "teardown"}, {"--sample", "16K"});
    EXPECT_NEAR(atPeak("live blocks"), 400'000 * 120, 2 * kSlack);
}

TEST_F(Resident, OtherAllocatorsAreExplainedToo) {
    for (const std::string allocator : std::span(kAllocators).subspan(1)) {
        SCOPED_TRACE(allocator);
        record(withAllocator(allocator, {TIDEMARK_RESIDENT, "steady"}));
        EXPECT_NEAR(atPeak("live blocks"), 40 * kMiB, kSlack);
        EXPECT_LT(atPeak("unexplained"), kMiB);
    }
}

TEST_F(Resident, AChildSharesItsParentsPagesUntilItWritesToThem) {
    record({TIDEMARK_RESIDENT, "forked"});
    EXPECT_NEAR(atPeak("live blocks"), 32 * kMiB, kSlack);
    answers = onlyChild();
    EXPECT_NEAR(atPeak("shared with the parent"), 24 * kMiB, kSlack);
    EXPECT_NEAR(atPeak("copied from the parent"), 8 * kMiB, kSlack);
    EXPECT_NEAR(atPeak("live blocks"), 4 * kMiB, kMiB);
}

TEST_F(Resident, AKilledProgramHasThePeakOfItsLastMoment) {
    record({TIDEMARK_RESIDENT, "killed"});
    EXPECT_NEAR(atPeak("live blocks"), 56 * kMiB, kSlack);
}

TEST_F(Resident, AStaticProgramHasABreakdownAndFailsALeakGate) {
    record({TIDEMARK_RESIDENT_STATIC, "steady"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("is linked statically"));
    EXPECT_NEAR(atPeak("heap of tidemark-resident-static"), told["in_use"], kSlack);
    EXPECT_EQ(run({TIDEMARK_COMMAND, "check", file, "--max-leaked", "0"}).status, 1);
}

}  // namespace
}  // namespace tidemark::testing
