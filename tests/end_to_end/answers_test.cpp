// report, diff and check, on real programs.
#include <gmock/gmock.h>

#include <fstream>
#include <regex>

#include "reports.hpp"

namespace tidemark::testing {
namespace {

using Arguments = std::vector<std::string>;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::uint64_t bytesOf(const Json& groups) {
    std::uint64_t bytes = 0;
    for (const Json& group : groups) bytes += group["bytes"].get<std::uint64_t>();
    return bytes;
}

class Answering : public Reported {
protected:
    int tidemark(Arguments arguments, Variables chosen = {}) {
        arguments.insert(arguments.begin(), TIDEMARK_COMMAND);
        outcome = run(arguments, variables(std::move(chosen)));
        return outcome.status;
    }

    Json answer(Arguments arguments) {
        arguments.emplace_back("--json");
        EXPECT_LT(tidemark(arguments), 2) << outcome.err;
        return Json::parse(outcome.out);
    }

    std::string stepped(const std::string& kept, const char* program = TIDEMARK_STEPPER) {
        std::string capture = folder / (std::to_string(++captures) + ".tide");
        EXPECT_EQ(run({program, kept}, variables({{"TIDEMARK_OUTPUT", capture}})).status, 0);
        return capture;
    }

    std::string rules(const std::string& text) const {
        std::ofstream(folder / "rules.supp") << text;
        return folder / "rules.supp";
    }

    // A C library whose debug files cannot be found, since it has another build id.
    Variables namelessLibc() const {
        std::string libc = readFile("/lib/x86_64-linux-gnu/libc.so.6");
        const std::string note("\4\0\0\0\24\0\0\0\3\0\0\0GNU\0", 16);
        libc.replace(libc.find(note) + note.size(), 4, "bare");
        std::ofstream(folder / "libc.so.6", std::ios::binary) << libc;
        return {{"LD_LIBRARY_PATH", folder / ""}};
    }

    int captures = 0;
};

TEST_F(Answering, LeaksAreWhatValgrindFindsOnceTheRuntimesHaveCleanedUp) {
    if (kSanitized) GTEST_SKIP() << "a program with a sanitizer is not recorded";
    const std::string said = run({"/usr/bin/valgrind", TIDEMARK_RUNTIME_USER, "lose"}).err;
    const auto bytesThatAre = [&](const std::string& words) {
        std::smatch found;
        EXPECT_TRUE(std::regex_search(said, found, std::regex(words + ": ([0-9,]+)"))) << said;
        return std::stoull(std::regex_replace(found[1].str(), std::regex(","), ""));
    };
    const auto lost = bytesThatAre("definitely lost") + bytesThatAre("indirectly lost");
    const auto unfreed = bytesThatAre("in use at exit");

    for (const Variables& libc : {Variables{}, namelessLibc()}) {
        tidemark({"run", "-o", file, "--", TIDEMARK_RUNTIME_USER}, libc);
        EXPECT_THAT(outcome.err, HasSubstr("no leaks; the runtimes keep"));
        EXPECT_EQ(answer({"report", file})["leaks"], Json::array());

        tidemark({"run", "-o", file, "--", TIDEMARK_RUNTIME_USER, "lose"}, libc);
        const Json all = answer({"report", file});
        EXPECT_EQ(bytesOf(all["leaks"]), lost);
        EXPECT_EQ(unfreed + bytesOf(all["runtime_kept"]), all["total"]["live_bytes"]);
        const Json gate = answer({"check", file, "--max-unfreed", "0"});
        EXPECT_EQ(gate["unfreed"]["bytes"], unfreed);
        EXPECT_EQ(bytesOf(gate["unfreed"]["unfreed"]), unfreed);
    }
}

TEST_F(Answering, PythonsImportsAreKeptAndItsLinesAreJoined) {
    std::ofstream(folder / "keep.py") << "import ctypes, decimal\n"
                                         "take = ctypes.CDLL(None).malloc\n"
                                         "def lose(): take(3 << 20)\n"
                                         "lose()\n"
                                         "lose()\n";
    // A stale pointer in the interpreter can make a scan take such a large block for reachable.
    tidemark({"run", "--no-scan", "-o", file, "--", "/usr/bin/python3", folder / "keep.py"});
    tidemark({"report", file, "--metric", "leaked"});
    EXPECT_THAT(outcome.out, ::testing::ContainsRegex("6.00 MiB .* lose +keep.py:3"));
    EXPECT_THAT(answer({"report", file})["runtime_kept"].dump(), HasSubstr("start and imports"));
}

TEST_F(Answering, SuppressionsShowWhatTheyHid) {
    const Arguments command{"report", stepped("10"), "--suppressions",
                            rules("# known\r\nleak:fillCache\r\nleak:^nothing$\r\n")};
    const Json all = answer(command);
    EXPECT_EQ(bytesOf(all["leaks"]), 400U);
    EXPECT_EQ(bytesOf(all["suppressed"]), 4000U);
    EXPECT_EQ(all["suppressed"][0]["rule"]["line"], 2);
    EXPECT_EQ(all["suppressions"][0]["count"], 2);
    EXPECT_EQ(all["suppressions"][1]["count"], 0);
    tidemark(command);
    EXPECT_THAT(outcome.out, ::testing::ContainsRegex("hid nothing +leak:\\^nothing"));
}

TEST_F(Answering, QuestionsSelectByTimeMetricAndFilter) {
    const std::string capture = stepped("10");
    const std::vector<std::pair<Arguments, std::uint64_t>> cases{
        {{"--at", "peak"}, 54'000},
        {{"--at", "step:3"}, 4030},
        {{"--at", "mark:half"}, 4200},
        {{"--at", "end", "--filter", "REMEMBER"}, 400},
        {{"--at", "end", "--min-size", "2K"}, 3000},
        {{"--from", "step:2", "--to", "step:4"}, 30},
        {{"--from", "step:39", "--metric", "leaked"}, 20},
        {{"--at", "step:last", "--metric", "allocated"}, 20'010},
        {{"--to", "step:2", "--metric", "temporary"}, 70'000},
    };
    for (auto [arguments, bytes] : cases) {
        arguments.insert(arguments.begin(), {"report", capture, "--tree", "top-down"});
        const Json selection = answer(arguments)["selection"];
        EXPECT_EQ(bytesOf(selection["groups"]), bytes) << selection["description"];
        EXPECT_EQ(selection["tree"]["bytes"], bytes) << selection["description"];
    }
    const Json owners = answer({"report", capture, "--group-by", "owner"})["selection"]["groups"];
    EXPECT_EQ(owners[1]["name"], "cache/words");
    EXPECT_EQ(owners[1]["bytes"], 4000);
    EXPECT_EQ(answer({"report", capture, "--from", "step:31"})["zones"][0]["count"], 10);
}

TEST_F(Answering, DiffMatchesStacksAcrossAnEdit) {
    const Json diff = answer({"diff", stepped("10"), stepped("10", TIDEMARK_STEPPER_EDITED)});
    for (const char* list : {"leaks", "peak_holders", "allocated"}) {
        ASSERT_EQ(diff[list].size(), 1U) << diff[list];
        EXPECT_EQ(diff[list][0]["bytes_before"], 0);
        EXPECT_EQ(diff[list][0]["bytes_after"], 777);
        EXPECT_EQ(diff["summary"][list]["bytes_change"], 777);
    }
}

TEST_F(Answering, DiffComparesTwoSteps) {
    const Json changes =
        answer({"diff", stepped("10"), "--from", "step:5", "--to", "step:25"})["changes"];
    ASSERT_EQ(changes.size(), 1U);
    EXPECT_EQ(changes[0]["bytes_change"], 200);
    EXPECT_TRUE(passesThrough(changes[0]["stack"], "remember(kept)"));
}

TEST_F(Answering, CheckFailsOnlyPastALimit) {
    const std::string clean = stepped("0");
    const std::string growing = stepped("100000");
    const std::vector<std::pair<Arguments, int>> cases{
        {{clean}, 1},
        {{clean, "--max-leaked", "4000"}, 0},
        {{clean, "--max-leaked", "3999"}, 1},
        {{clean, "--warm-up", "1"}, 0},
        {{clean, "--max-peak", "54KB"}, 0},
        {{clean, "--max-peak", "53999"}, 1},
        {{clean, "--max-peak", "24000", "--warm-up", "1"}, 0},
        {{clean, "--max-peak", "23999", "--warm-up", "1"}, 1},
        {{clean, "--max-unfreed", "4000"}, 0},
        {{clean, "--max-unfreed", "3999"}, 1},
        {{clean, "--from", "step:2"}, 0},
        {{clean, "--to", "step:1"}, 1},
        {{clean, "--max-peak", "24000", "--from", "step:2", "--to", "step:9"}, 0},
        {{clean, "--max-peak", "23999", "--from", "step:2", "--to", "step:9"}, 1},
        {{growing, "--max-leaked", "200000", "--from", "step:3", "--to", "step:4"}, 0},
        {{growing, "--max-leaked", "199999", "--from", "step:3", "--to", "step:4"}, 1},
        {{clean, "--max-peak", "1G", "--pool", "gpu"}, 1},
        {{clean, "--max-peak", "1G", "--device", "3"}, 1},
        {{clean, "--max-peak", "1G", "--pool", "gpu", "--allow-incomplete"}, 0},
        {{clean, "--pool", "gpu", "--pool", "default", "--allow-incomplete"}, 1},
        {{clean, "--no-growth"}, 0},
        {{growing, "--no-growth", "--suppressions", rules("leak:remember")}, 0},
        {{growing, "--warm-up", "1"}, 1},
        {{clean, growing, "--no-growth"}, 1},
    };
    for (auto [arguments, status] : cases) {
        arguments.insert(arguments.begin(), "check");
        EXPECT_EQ(tidemark(arguments), status) << outcome.out << outcome.err;
    }
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("FAILED (growth)"), HasSubstr("remember"),
                                   Not(HasSubstr("fillCache"))));
    EXPECT_THAT(outcome.out,
                ::testing::EndsWith(": FAILED in 1 of 2 captures (" + growing + ")\n"));
    EXPECT_EQ(answer({"check", clean, "--max-peak", "1"})["peak"]["bytes"], 54'000);
}

TEST_F(Answering, FindingsKeepToARange) {
    const Json findings = answer({"report", stepped("1000"), "--findings", "--from", "step:11",
                                  "--to", "step:30"})["findings"];
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings[0]["bytes"], 20'000);
    EXPECT_EQ(findings[0]["evidence"]["steps"], 20);
}

TEST_F(Answering, CheckNeverPassesAnIncompleteCaptureSilently) {
    const std::string capture = stepped("0");
    std::filesystem::resize_file(capture, std::filesystem::file_size(capture) - 1);
    EXPECT_EQ(tidemark({"check", capture, "--max-peak", "1G"}), 1);
    EXPECT_EQ(tidemark({"check", capture, "--max-peak", "1G", "--allow-incomplete"}), 0);
    EXPECT_THAT(outcome.out, HasSubstr("passed, on an incomplete capture"));
}

TEST_F(Answering, WordsThatDoNotFitGetOneLineAndNoOutput) {
    const std::string capture = stepped("0");
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{"report", "--at", "3"}, "with its unit"},
        {{"report", "--at", "2h"}, "past the capture's end"},
        {{"report", "--at", "step:41"}, "from 1 to 40"},
        {{"report", "--from", "step:9", "--to", "step:2"}, "lies after"},
        {{"report", "--pool", "gpu"}, "it has default"},
        {{"report", "--metric", "size"}, "--metric"},
        {{"report", "--suppressions", rules("\nrace:f")}, "rules.supp:2"},
        {{"diff"}, "two captures"},
        {{"check", "--max-peak", ""}, "takes a size"},
        {{"check", "--warm-up", "40"}, "leaves nothing"},
        {{"check", "--warm-up", "9", "--to", "step:5"}, "leaves nothing"},
        {{"check", "--from", "2h"}, "past the capture's end"},
    };
    for (auto [arguments, cause] : cases) {
        arguments.insert(arguments.begin() + 1, capture);
        EXPECT_EQ(tidemark(arguments), 2) << cause;
        EXPECT_EQ(outcome.out, "");
        EXPECT_THAT(outcome.err, HasSubstr(cause));
        EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1);
    }
}

TEST_F(Answering, SeveralCapturesAreComparedAsAJob) {
    const Arguments command{"report", stepped("10"), stepped("5000"), stepped("10")};
    const Json reports = answer(command);
    const Json& job = reports[1]["job"];
    EXPECT_EQ(job["peak_bytes"], reports[1]["total"]["peak_bytes"]);
    EXPECT_EQ(job["sum_of_peaks_bytes"], job["peak_bytes"].get<int>() + 2 * 54'000);
    EXPECT_EQ(job["outlier"], job["name"]);
    EXPECT_TRUE(passesThrough(job["holds_more"][0]["stack"], "remember(kept)"));
    tidemark(command);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("Combined peak"), HasSubstr("at the same time")));
}

}  // namespace
}  // namespace tidemark::testing
