// Real programs, each with a fault and without.
#include <gtest/gtest.h>

#include "finding_checks.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "support/child_process.hpp"

namespace tidemark::server::test {
namespace {

class Planted : public ::testing::TestWithParam<std::string> {
protected:
    CapturePtr record(std::vector<std::string> arguments, const std::string& stacks = "64") {
        const std::string file = folder_ / (std::to_string(++runs_) + ".tide");
        arguments.insert(arguments.begin(), TIDEMARK_PLANTED);
        const testing::Variables variables{{"TIDEMARK_OUTPUT", file},
                                           {"TIDEMARK_LISTEN", "off"},
                                           {"TIDEMARK_STACKS", stacks},
                                           {"TIDEMARK_RUNTIME_DIR", folder_ / "apps"}};
        EXPECT_EQ(testing::run(arguments, variables).status, 0);
        const std::unique_ptr<Session> session = Session::open(file);
        session->wait();
        return session->capture();
    }

private:
    testing::ScratchFolder folder_;
    int runs_ = 0;
};

std::string sourceLineOf(const Capture& capture, StackIndex stack) {
    const SourceFrame frame = framesOf(capture, stack).at(0);
    std::istringstream source(testing::readFile(frame.file));
    std::string line;
    for (std::uint32_t number = 0; number < frame.line; ++number) std::getline(source, line);
    return line;
}

TEST_P(Planted, IsFoundAtItsLine) {
    const CapturePtr capture = record({GetParam()});
    const Findings findings = findFindings(*capture);
    ASSERT_EQ(findings.list.size(), 1U) << kindsAndLabelsOf(findings);
    const Finding& finding = findings.list[0];
    EXPECT_EQ(nameOf(finding.kind), GetParam());
    const std::string line = sourceLineOf(*capture, finding.stack);
    EXPECT_TRUE(line.ends_with("// planted: " + GetParam())) << line;
    EXPECT_TRUE(finding.certain);
    EXPECT_FALSE(finding.advice.empty() || finding.evidence.empty() || finding.sites.empty());
    EXPECT_GE(finding.range.length(), 0);
}

TEST_P(Planted, IsNotFoundInTheCleanTwin) {
    EXPECT_EQ(kindsAndLabelsOf(findFindings(*record({GetParam(), "fixed"}))), "");
}

INSTANTIATE_TEST_SUITE_P(EachKind, Planted,
                         ::testing::Values("growth", "early_allocation", "late_free", "idle",
                                           "never_used", "temporary", "fragmentation",
                                           "out_of_memory"),
                         [](const auto& test) { return test.param; });

TEST_F(Planted, PredictsThePeakOfTheFixedProgram) {
    for (const char* kind : {"late_free", "early_allocation", "idle", "never_used"}) {
        // With no stacks, several events fall into one step of the blocks' clock.
        for (const char* stacks : {"64", "0"}) {
            SCOPED_TRACE(std::string(kind) + " with stacks " + stacks);
            const CapturePtr faulty = record({kind}, stacks);
            const Findings findings = findFindings(*faulty);
            const std::uint64_t fixedPeak = overviewOf(*record({kind, "fixed"})).total.peakBytes;
            ASSERT_EQ(kindsAndLabelsOf(findings), kind);
            const Saving& total = findings.list[0].savings.at(0);
            EXPECT_EQ(total.peakBefore, overviewOf(*faulty).total.peakBytes);
            EXPECT_LT(total.peakAfter, total.peakBefore);
            EXPECT_EQ(total.peakAfter, fixedPeak);
            EXPECT_EQ(findings.together.at(0).peakAfter, fixedPeak);
        }
    }
}

TEST_F(Planted, GivesTheRateOfGrowth) {
    const Finding finding = findFindings(*record({"growth"})).list.at(0);
    EXPECT_EQ(evidenceOf(finding, "bytes_per_step"), 4096);
}

TEST_F(Planted, NamesTheBlocksThatPinSegments) {
    const Finding finding = findFindings(*record({"fragmentation"})).list.at(0);
    EXPECT_EQ(evidenceOf(finding, "reserved_bytes"), 32 << 20);
    EXPECT_EQ(evidenceOf(finding, "allocated_bytes"), 16 << 10);
    EXPECT_EQ(evidenceOf(finding, "largest_hole_bytes"), (2 << 20) - 1024);
    ASSERT_EQ(finding.holders.size(), 1U);
    EXPECT_EQ(finding.holders[0].label, "small");
    EXPECT_EQ(finding.holders[0].count, 16U);
}

TEST_F(Planted, TellsFullFromFragmented) {
    const Finding full = findFindings(*record({"out_of_memory"}, "0")).list.at(0);
    EXPECT_EQ(full.bytes, 8U << 20);
    EXPECT_EQ(evidenceOf(full, "fragmented"), 0);
    EXPECT_EQ(full.holders.at(0).label, "hog");

    const Findings findings = findFindings(*record({"out_of_room"}));
    ASSERT_EQ(kindsAndLabelsOf(findings), "fragmentation small\nout_of_memory");
    EXPECT_EQ(evidenceOf(findings.list[1], "fragmented"), 1);
    EXPECT_EQ(evidenceOf(findings.list[1], "largest_hole_bytes"), (2 << 20) - 1024);
}

}  // namespace
}  // namespace tidemark::server::test
