// The finding on copied pages, against the rise in the memory that the kernel counts for the job.
#include "../scan/scanning.hpp"

namespace tidemark::testing {
namespace {

class Copies : public Scanning {
protected:
    static constexpr double kTolerance = 3 << 20;

    // Returns the findings of that kind.
    std::vector<Json> record(const Words& command, const Words& options = {}) {
        Words words = profiled(command);
        words.insert(words.begin() + 2, options.begin(), options.end());
        outcome = run(words, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        rise = Json::parse(outcome.out)["rise"];
        return findingsIn(file);
    }

    static std::vector<Json> findingsIn(const std::string& capture) {
        std::vector<Json> found;
        const Json answers = reportOn(capture);
        for (const Json& finding : answers["findings"])
            if (finding["kind"] == "copy_on_write") found.push_back(finding);
        return found;
    }

    double rise = 0;
};

TEST_F(Copies, NameTheLineWhoseBlocksWereWrittenTo) {
    for (const auto& [scenario, function, copiesOfEach] :
         std::vector<std::tuple<std::string, std::string, int>>{{"children", "makeRecord", 2},
                                                                {"parent", "makeRecord", 1},
                                                                {"mapping", "makeMapping", 2}}) {
        SCOPED_TRACE(scenario);
        const std::vector<Json> found = record({TIDEMARK_COPIES, scenario});
        ASSERT_EQ(found.size(), 1U);
        const Json& finding = found[0];
        EXPECT_EQ(finding["stack"][0]["function"], function);
        EXPECT_NEAR(finding["bytes"], rise, kTolerance);
        EXPECT_NEAR(finding["evidence"]["copied_bytes"], rise, kTolerance);
        EXPECT_NEAR(finding["evidence"]["block_bytes"], rise / copiesOfEach, kTolerance);
        EXPECT_EQ(finding["evidence"]["children"], copiesOfEach);
        EXPECT_THAT(finding["advice"], ::testing::Not(HasSubstr("Python")));
    }
}

TEST_F(Copies, AreNotThePagesThatEachProcessHasTakenSinceTheFork) {
    EXPECT_EQ(record({TIDEMARK_COPIES, "new"}).size(), 0U);
    EXPECT_GT(rise, 180 << 20);
}

TEST_F(Copies, AreEstimatedFromSampledBlocks) {
    const std::vector<Json> found =
        record({TIDEMARK_COPIES, "children"}, {"--sample", "16K", "--no-scan"});
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(found[0]["stack"][0]["function"], "makeRecord");
    EXPECT_NEAR(found[0]["bytes"], rise, rise / 6);
    EXPECT_EQ(found[0]["certain"], false);
}

TEST_F(Copies, OfPythonObjectsGetAdviceOnReferenceCountsAndSurviveJsonl) {
    const std::vector<Json> found = record({kPython, "-c", R"py(
import os, time
def private_bytes() -> int:
    return int(open("/proc/self/smaps_rollup").read().split("Private_Dirty:")[1].split()[0]) << 10
paths = [str(number).zfill(300) for number in range(100_000)]
if os.fork() == 0:
    sum(map(len, paths))
    print('{"rise":%d}' % private_bytes(), flush=True)
    time.sleep(0.5)
    os._exit(0)
os.wait()
)py"});
    ASSERT_EQ(found.size(), 1U);
    EXPECT_NEAR(found[0]["bytes"], rise, 2 * kTolerance);
    EXPECT_THAT(found[0]["stack"].dump(), HasSubstr(R"("line":5)"));
    EXPECT_THAT(found[0]["advice"], HasSubstr("gc.freeze()"));

    const std::string exported = folder / "copies.jsonl";
    run({TIDEMARK_COMMAND, "export", file, "--format", "jsonl", "-o", exported});
    EXPECT_EQ(findingsIn(exported), found);
}

}  // namespace
}  // namespace tidemark::testing
