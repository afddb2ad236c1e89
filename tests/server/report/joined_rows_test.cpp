// What a row says when it stands for several call stacks: in a list, a tree and a diff.
#include <gmock/gmock.h>

#include <random>
#include <regex>
#include <sstream>

#include "exported_program.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/analysis/findings/site_groups.hpp"
#include "server/output/report/check.hpp"
#include "server/output/report/diff_report.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server::test {
namespace {

using ::testing::ElementsAre;

class JoinedRows : public ::testing::Test {
protected:
    // "main:1 walk:7*3 leaf:2", from the outermost. A function that starts with "lib" is a
    // package's.
    ExportedProgram::Frames framesIn(const std::string& calls) const {
        ExportedProgram::Frames frames = nlohmann::json::array();
        std::istringstream words(calls);
        for (std::string word; words >> word;) {
            const std::string function = word.substr(0, word.find(':'));
            const int line = std::stoi(word.substr(function.size() + 1));
            const std::size_t star = word.find('*');
            const char* file = function.starts_with("lib") ? "/site-packages/lib.py" : "/app.py";
            frames.insert(
                frames.begin(), star == std::string::npos ? 1 : std::stoul(word.substr(star + 1)),
                isPython ? pythonFrame(file, line, function) : nativeFrame(function, line));
        }
        return frames;
    }

    using Blocks = std::vector<std::pair<std::string, std::uint64_t>>;

    CapturePtr captureWith(const Blocks& blocks, std::size_t stackLimit = protocol::kMaxFrames) {
        ExportedProgram program;
        program.stackLimit = stackLimit;
        for (const auto& [calls, size] : blocks) program.allocate(framesIn(calls), size);
        return program.open(sandbox, std::to_string(++captures));
    }

    // The one row of these blocks, in one line and then in several.
    std::vector<std::string> rowOf(const Blocks& blocks,
                                   std::size_t stackLimit = protocol::kMaxFrames) {
        const CapturePtr capture = captureWith(blocks, stackLimit);
        const Holders holders =
            findHolders(*capture, {}, Grouping::StackAndLabel, {}, textLimit(9));
        EXPECT_EQ(holders.groups.size(), 1U);
        const RowStacks row{*capture, holders.groups.at(0).stack, holders.groups.at(0).sites};
        std::string lines;
        for (const StackLine& line : stackLines(row, kLongStack))
            lines += (lines.empty() ? "" : "; ") + line.inWords();
        return {stackSummary(row).inWords() + " " + stackSummary(row).caller, lines};
    }

    // The lines that follow `heading`, with single spaces.
    static std::vector<std::string> linesAfter(const std::string& heading,
                                               const std::ostringstream& out) {
        std::istringstream text(out.str().substr(out.str().find(heading)));
        std::vector<std::string> lines;
        std::string line;
        for (std::getline(text, line); std::getline(text, line) && !line.empty();)
            lines.push_back(std::regex_replace(line, std::regex(" +"), " ").substr(1));
        return lines;
    }

    static std::vector<std::string> diffOf(const CapturePtr& before, const CapturePtr& after) {
        std::ostringstream out;
        writeTextDiff(out, {.capture = before}, {.capture = after});
        return linesAfter("Peak:", out);
    }

    static std::vector<std::string> treeOf(const CapturePtr& capture, std::size_t top) {
        std::ostringstream out;
        writeTextReport(out, *capture,
                        {.top = top, .question = Question{.tree = TreeOrder::TopDown}});
        return linesAfter("Blocks:", out);
    }

    bool isPython = true;
    int captures = 0;
    tidemark::test::Sandbox sandbox;
};

TEST_F(JoinedRows, NameOnlyTheCallersThatAllTheirBlocksHave) {
    EXPECT_THAT(rowOf({{"main:1 a:2 inner:9", 11}, {"main:1 b:3 inner:9", 10}}),
                ElementsAre("inner (app.py:9) from a or b", "inner (app.py:9); a or b (app.py)"));
    EXPECT_THAT(rowOf({{"a:2 inner:9", 1}, {"b:3 inner:9", 5}, {"c:4 inner:9", 1}}),
                ElementsAre("inner (app.py:9) from b or 2 others",
                            "inner (app.py:9); b or 2 others (app.py)"));
    EXPECT_THAT(
        rowOf({{"main:1 a:2 inner:9", 11}, {"main:1 a:3 inner:9", 10}}),
        ElementsAre("inner (app.py:9) from a", "inner (app.py:9); a (app.py); main (app.py:1)"));
    EXPECT_THAT(
        rowOf({{"a:2 inner:9", 11}, {"inner:9", 10}}),
        ElementsAre("inner (app.py:9) from a or elsewhere", "inner (app.py:9); a or elsewhere"));
}

TEST_F(JoinedRows, KeepTheirCallersWhateverTheLineCalled) {
    EXPECT_THAT(rowOf({{"main:1 load:5 libx:1", 3},
                       {"main:1 load:5 liby:2", 2},
                       {"main:1 load:5 load.<locals>.<listcomp>:5", 9}}),
                ElementsAre("load (app.py:5) from main", "load (app.py:5); main (app.py:1)"));
}

TEST_F(JoinedRows, GiveTheDeepestRecursionAsABound) {
    EXPECT_THAT(
        rowOf(
            {{"main:1 walk:6", 1}, {"main:1 walk:7*4 walk:6", 9}, {"main:1 walk:7*80 walk:6", 1}}),
        ElementsAre("walk up to ×81 (app.py:6) from main",
                    "walk up to ×81 (app.py:6); main (app.py:1)"));
    EXPECT_EQ(rowOf({{"a:1 walk:7*4 walk:6", 2}, {"b:2 walk:7*4 walk:6", 1}})[0],
              "walk ×5 (app.py:6) from a or b");
    EXPECT_EQ(rowOf({{"main:1 forward:2 forward:3 forward:4", 1}})[0],
              "forward (app.py:4) from forward");
}

TEST_F(JoinedRows, CountAllTheFramesThatHaveTheNameShown) {
    isPython = false;
    EXPECT_EQ(rowOf({{"main:1 walk<0>:7*4 walk<1>:8*3 walk<0>:6", 1}})[0],
              "walk ×8 (app.cpp:6) from main");
}

TEST_F(JoinedRows, GatherTheLevelsOfADeepNativeRecursion) {
    isPython = false;
    Blocks blocks;
    std::string calls = "main:1";
    for (int level = 0; level < 50; ++level) {
        calls += " copy:2 visit:3";
        blocks.emplace_back(calls + " make:4", 10);
    }
    EXPECT_THAT(rowOf(blocks),
                ElementsAre("make (app.cpp:4) from visit up to ×50",
                            "make (app.cpp:4); visit up to ×50 (app.cpp:3); main (app.cpp:1)"));
    const CapturePtr twoCallers =
        captureWith({{"main:1 load:2 walk:7*80", 1}, {"main:1 serve:3 walk:7*80", 1}});
    EXPECT_EQ(findHolders(*twoCallers, {}, Grouping::Stack, {}, textLimit(9)).groups.size(), 2U);
}

TEST_F(JoinedRows, GatherTheTurnsOfAParser) {
    isPython = false;
    const auto parse = [](unsigned seed, std::uint64_t size) {
        std::mt19937 random(seed);
        Blocks blocks;
        for (int input = 0; input < 10; ++input) {
            std::string calls = "main:1";
            for (int level = 0; level < 30; ++level) {
                calls += std::array{" sum:2", " sum:3"}[random() % 2];
                calls += std::array{" product:4", " product:5"}[random() % 2];
                blocks.emplace_back(calls + " atom:6", size);
                calls += " atom:7";
            }
        }
        return blocks;
    };
    EXPECT_EQ(rowOf(parse(1, 1))[0], "atom up to ×30 (app.cpp:6) from main");
    const CapturePtr capture = captureWith(parse(1, 1));
    const SiteGroups groups(*capture);
    EXPECT_EQ(groups.figuresOf(groups.of(1).group).allocations, 300U) << "for one finding";
    EXPECT_THAT(diffOf(captureWith(parse(1, 1)), captureWith(parse(2, 1))), ElementsAre());
    EXPECT_THAT(diffOf(captureWith(parse(1, 1)), captureWith(parse(2, 3))),
                ElementsAre("+600 B 0 blocks to 900 B atom up to ×30 app.cpp:6 from main"));
}

TEST_F(JoinedRows, KeepApartWhatOnlyPassesThroughOneDispatcher) {
    isPython = false;
    const CapturePtr capture =
        captureWith({{"main:1 walk:7*70 emit:2 load:3 emit:2 make:5", 1},
                     {"main:1 walk:7*90 emit:2 load:3 emit:2 make:5", 2},
                     {"main:1 walk:7*70 emit:2 save:4 emit:2 make:5", 4},
                     {"main:1 walk:7*70 walk:8 emit:2 save:4 emit:2 make:5", 8}});
    std::vector<std::uint64_t> bytes;
    for (const HolderGroup& row :
         findHolders(*capture, {}, Grouping::StackAndLabel, {}, textLimit(9)).groups)
        bytes.push_back(row.bytes);
    EXPECT_THAT(bytes, ElementsAre(8, 4, 3));
}

TEST_F(JoinedRows, SayIfOnlySomeOfTheirStacksAreCut) {
    EXPECT_EQ(rowOf({{"a:2 inner:9", 11}, {"main:1 b:3 a:2 inner:9", 1}}, 3)[0],
              "inner (app.py:9 [some stacks cut]) from a");
}

TEST_F(JoinedRows, ClaimOnlyFramesThatEachStackHas) {
    std::mt19937 random(1);
    Blocks blocks;
    for (int site = 0; site < 300; ++site) {
        // Rows are told apart by their last line, and have two or three stacks each.
        std::string calls = "main:1";
        for (auto left = random() % 7; left > 0; --left)
            calls += std::array{" a:2", " a:3", " b:4", " b:4*3", " c:5"}[random() % 5];
        blocks.emplace_back(calls + " a:" + std::to_string(10 + site * 2 / 5), 1 + random() % 9);
    }
    const CapturePtr capture = captureWith(blocks);
    const Holders rows = findHolders(*capture, {}, Grouping::StackAndLabel, {}, textLimit(999));
    ASSERT_EQ(rows.groups.size(), 120U);
    for (const HolderGroup& group : rows.groups) {
        const SharedFrames shared =
            sharedFramesOf({*capture, group.stack, group.sites}, RecursionShown::ByFunction, 99);
        for (const SiteIndex site : group.sites) {
            const std::vector<SourceFrame> frames =
                framesOf(*capture, describeSite(*capture, site).stack);
            auto next = frames.begin();
            for (const auto& [claim, repeatsVary, alternatives] : shared.frames) {
                if (!alternatives.empty()) break;
                next = std::find_if(next, frames.end(), [&wanted = claim](const SourceFrame& one) {
                    return one.function == wanted.function &&
                           (wanted.line == 0 || one.line == wanted.line);
                });
                ASSERT_NE(next, frames.end()) << blocks[site - 1].first;
                const auto calls = std::ranges::count(next++, frames.end(), claim.function,
                                                      &SourceFrame::function);
                if (claim.repeats == 1) continue;
                EXPECT_TRUE(repeatsVary ? calls <= claim.repeats : calls == claim.repeats)
                    << blocks[site - 1].first;
            }
        }
    }
}

TEST_F(JoinedRows, ThatTieHaveOneOrderWhicheverWasAllocatedFirst) {
    Blocks blocks;
    for (int line = 10; line < 30; ++line)
        for (const std::string caller : {"a:1", "b:2"})
            blocks.emplace_back(caller + " inner:" + std::to_string(line), 8);
    // Of a report, and of a diff between two moments.
    const auto rowsOf = [&](std::size_t top) {
        const CapturePtr capture = captureWith(blocks);
        const ReportOptions atEnd{.top = top, .question = Question{}};
        const ReportOptions atStart{.question = Question{.set = {BlockSet::Kind::LiveAtTime}}};
        std::ostringstream report;
        writeTextReport(report, *capture, atEnd);
        std::ostringstream diff;
        writeTextDiff(diff, {capture, "", atStart}, {capture, "", atEnd});
        std::array rows{linesAfter("Blocks:", report), linesAfter("Change:", diff)};
        EXPECT_GT(rows[0].size(), 5U);
        EXPECT_GT(rows[1].size(), 5U);
        for (std::vector<std::string>& some : rows) some.resize(5);
        return rows;
    };
    const auto first = rowsOf(5);
    std::ranges::reverse(blocks);
    EXPECT_EQ(rowsOf(9), first);
}

TEST_F(JoinedRows, OfGrowthAreHiddenOnlyIfEachCallerIsSuppressed) {
    ExportedProgram program;
    program.timePerBlock = 50'000'000;
    for (int turn = 0; turn < 200; ++turn) {
        program.allocate(framesIn("main:1 known:2 inner:9"), 120'000);
        program.allocate(framesIn("main:1 fresh:3 inner:9"), 100'000);
    }
    const CapturePtr capture = program.open(sandbox, "growing");
    const auto findingsWith = [&](const std::string& rules) {
        return runCheck(*capture, {.noGrowth = true},
                        {.suppressions = parseSuppressions(rules, "")})
            .growth->findings.list.size();
    };
    EXPECT_EQ(findingsWith("leak:known"), 1U);
    EXPECT_EQ(findingsWith("leak:known\nleak:fresh"), 0U);
}

TEST_F(JoinedRows, OfADiffCountTheRecursionOfBothSides) {
    isPython = false;
    const CapturePtr shallow = captureWith({{"main:1 walk:7*9", 100}});
    EXPECT_THAT(diffOf(shallow, captureWith({{"main:1 walk:7*9", 150}})),
                ElementsAre("+50 B 0 blocks to 150 B walk ×9 app.cpp:7 from main"));
    EXPECT_THAT(diffOf(captureWith({{"main:1 walk:7*40", 10}}), shallow),
                ElementsAre("+90 B 0 blocks to 100 B walk up to ×40 app.cpp:7 from main"));
    EXPECT_THAT(diffOf(shallow, captureWith({{"main:1 walk:7*9", 100}, {"main:1 walk:7*20", 1}})),
                ElementsAre("+1 B +1 block to 101 B walk up to ×20 app.cpp:7 from main"));
}

TEST_F(JoinedRows, OfADiffPairACutStackWithThoseThatEndInItsFrames) {
    isPython = false;
    const auto program = [](int shift, std::uint64_t size) {
        const std::string walk = " walk:" + std::to_string(7 + shift);
        return Blocks{{"main:1 load:2" + walk + "*80", 100},
                      {"main:1 serve:3" + walk + "*80", size},
                      {"main:1 probe:4" + walk + "*3", 5}};
    };
    const CapturePtr cut = captureWith(program(0, 500), 64);
    for (const int shift : {0, 20}) {
        EXPECT_THAT(diffOf(cut, captureWith(program(shift, 500))), ElementsAre());
        EXPECT_THAT(diffOf(captureWith(program(shift, 500), 70), cut), ElementsAre());
        EXPECT_THAT(diffOf(cut, captureWith(program(shift, 550))),
                    ElementsAre("+50 B 0 blocks to 650 B walk up to ×80 app.cpp:" +
                                std::to_string(7 + shift) + " from serve or load"));
    }
}

TEST_F(JoinedRows, OfADiffPairStacksWhoseOwnPythonLiesBeyondTheCut) {
    const Blocks blocks{{"main:1 libimport:3*70 libx:1", 100}, {"main:2 libimport:3*70 liby:1", 7}};
    const CapturePtr whole = captureWith({blocks[0], {blocks[1].first, 9}});
    EXPECT_THAT(diffOf(captureWith(blocks, 64), whole),
                ElementsAre("+2 B 0 blocks to 9 B main app.py:2"));
}

TEST_F(JoinedRows, OfADiffPairACutStackThatStillHasTheInterpretersFrames) {
    const auto captureOfStack = [&](const ExportedProgram::Frames& frames, std::size_t limit) {
        ExportedProgram program;
        program.stackLimit = limit;
        program.allocate(frames, 100);
        return program.open(sandbox, std::to_string(limit));
    };
    const nlohmann::json scan = libraryFrame("scan", "/lib/_json.so", 2);
    const nlohmann::json inInterpreter = libraryFrame("PyList_New", "/bin/python3.11", 1);
    EXPECT_THAT(diffOf(captureOfStack({inInterpreter, scan, scan, scan}, 3),
                       captureOfStack({scan, scan, scan, pythonFrame("/app.py", 1)}, 9)),
                ElementsAre());
}

TEST_F(JoinedRows, OfADiffShowNoChangeWhereverRandomStacksAreCut) {
    isPython = false;
    std::mt19937 random(2);
    Blocks blocks;
    for (int site = 0; site < 200; ++site) {
        std::string calls = "main:1";
        for (auto left = random() % 12; left > 0; --left)
            calls += std::array{" a:2", " a:3", " b:4", " c:5*2", " xmalloc:6"}[random() % 5];
        blocks.emplace_back(calls, 1 + random() % 99);
    }
    const CapturePtr whole = captureWith(blocks);
    for (const std::size_t limit : {1, 3, 6, 10}) {
        const CapturePtr cut = captureWith(blocks, limit);
        EXPECT_THAT(diffOf(cut, whole), ElementsAre()) << limit;
        EXPECT_THAT(diffOf(captureWith(blocks, 8), cut), ElementsAre()) << limit;
    }
}

TEST_F(JoinedRows, OfADiffIgnoreOnlyTheEndingsOfClonedFunctions) {
    isPython = false;
    EXPECT_THAT(diffOf(captureWith({{"load:2", 9}, {"Cache.get:5", 1}}),
                       captureWith({{"load.isra.0.cold:3", 9}, {"Cache.put:5", 2}})),
                ElementsAre("+2 B +1 block new Cache.put app.cpp:5",
                            "-1 B -1 block gone Cache.get app.cpp:5"));
}

TEST_F(JoinedRows, OfATreeHaveTheirOwnFiguresIfAFewBlocksNeverPassedThem) {
    EXPECT_THAT(treeOf(captureWith({{"main:1 walk:6", 1}, {"main:1 walk:7*80 walk:6", 999}}), 10),
                ElementsAre("1000 B 100% 2 blocks main app.py:1",
                            "999 B 99% 1 block walk ×80 app.py:7", "walk app.py:6"));
}

TEST_F(JoinedRows, OfATreeShowTheirParentAtAnyDepth) {
    Blocks blocks;
    std::string calls;
    for (int depth = 1; depth <= 23; ++depth) {
        calls += " f" + std::to_string(depth) + ":1";
        blocks.emplace_back(calls + " side:2", 10);
    }
    blocks.emplace_back(calls + " last:3", 20);
    const std::vector<std::string> lines = treeOf(captureWith(blocks), 30);
    EXPECT_THAT(std::vector(lines.begin() + 22, lines.begin() + 27),
                ElementsAre(::testing::EndsWith("[22] ├ f23 app.py:1"),
                            ::testing::EndsWith("[23] ├ last app.py:3"),
                            ::testing::EndsWith("[23] └ side app.py:2"),
                            ::testing::EndsWith("[22] └ side app.py:2"),
                            ::testing::EndsWith("[21] └ side app.py:2")));
}

TEST_F(JoinedRows, StartAtTheLineThatAllocatedWhenARecursionIsInlined) {
    ExportedProgram program;
    nlohmann::json inner = nativeFrame("walk", 6, true);
    inner["offset"] = nativeFrame("walk", 7)["offset"];
    program.allocate({inner, nativeFrame("walk", 7), nativeFrame("main", 1)}, 8);
    const CapturePtr capture = program.open(sandbox, "inlined");
    EXPECT_EQ(stackSummary({*capture, describeSite(*capture, 1).stack}).location, "app.cpp:6");
}

}  // namespace
}  // namespace tidemark::server::test
