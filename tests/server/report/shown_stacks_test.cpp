// How deep, recursive, cut and unfinished stacks read in reports, trees and exports.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "server/analysis/leaks/leaks.hpp"
#include "server/output/export/export.hpp"
#include "server/output/report/report.hpp"
#include "server/output/report/stack_lines.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/tree.hpp"
#include "stream_writer.hpp"
#include "support/child_process.hpp"

namespace tidemark::server::test {
namespace {

using Offsets = std::vector<std::uint64_t>;

// Each letter is a function, with a line of its own. "|" and "?" are the two marks.
class ShownStacks : public ::testing::Test {
protected:
    // `calls` starts with the outermost.
    void allocateIn(const std::string& calls, std::uint64_t size) {
        Offsets offsets;
        for (auto call = calls.rbegin(); call != calls.rend(); ++call)
            offsets.push_back(*call == '|'   ? protocol::kCutStackMark
                              : *call == '?' ? protocol::kUnfinishedStackMark
                                             : static_cast<std::uint64_t>(*call));
        writer.now += 1000;
        writer.allocate(writer.site("", 1, writer.stack(offsets)), size, writer.now << 20);
        writer.flush();
    }

    const Capture& finish() {
        protocol::Symbols symbols;
        for (char letter = 'a'; letter <= 'z'; ++letter)
            symbols.symbols.push_back({1,
                                       static_cast<std::uint64_t>(letter),
                                       {letter},
                                       "/app.c",
                                       static_cast<std::uint32_t>(letter - 'a' + 1)});
        writer.addSymbols(symbols);
        writer.end();
        capture = captureOf(writer.chunks);
        return *capture;
    }

    StackIndex stackOfSite(SiteIndex site) const { return describeSite(*capture, site).stack; }

    std::string linesOf(SiteIndex site) const {
        std::string text;
        for (const StackLine& line : stackLines({*capture, stackOfSite(site)}, kShortStack))
            text += line.function + ";";
        return text;
    }

    // "path bytes" for each node that has bytes of its own.
    std::vector<std::string> endsOfTree(const TreeOptions& options) const {
        const Tree tree = buildTree(*capture, {BlockSet::Kind::LiveAtEnd}, options);
        std::vector<std::string> paths(tree.nodes.size());
        std::vector<std::string> ends;
        for (std::size_t index = 1; index < tree.nodes.size(); ++index) {
            const TreeNode& node = tree.nodes[index];
            paths[index] = paths[node.parent] + shortFunction(tree.frames[node.frame]) +
                           repeatsInWords(node) + ";";
            if (node.selfBytes != 0) ends.push_back(paths[index] + std::to_string(node.selfBytes));
        }
        return ends;
    }

    std::string exported(ExportFormat format) const {
        const testing::ScratchFolder folder;
        exportCapture(*capture, {format}, folder / "out");
        return testing::readFile(folder / "out");
    }

    static std::string times(int count, const std::string& calls) {
        std::string all;
        while (count-- > 0) all += calls;
        return all;
    }

    StreamWriter writer;
    CapturePtr capture;
};

TEST_F(ShownStacks, FoldRecursionAndStillTellWhatLedIntoIt) {
    allocateIn("mc" + times(16'000, "r"), 1);
    allocateIn("mh" + times(40, "ab") + "g", 2);
    allocateIn("mh" + times(40, "ab"), 3);
    finish();
    EXPECT_EQ(linesOf(1), "r ×16,000;c;m;");
    EXPECT_EQ(linesOf(2), "g;b ×40;a ×40;h;m;");
    EXPECT_EQ(stackSummary({*capture, stackOfSite(1)}).caller, "from c");
    EXPECT_EQ(stackSummary({*capture, stackOfSite(2)}).caller, "from b ×40");
    EXPECT_EQ(stackSummary({*capture, stackOfSite(3)}).function, "b ×40");
    EXPECT_EQ(stackSummary({*capture, stackOfSite(3)}).caller, "from h");
    EXPECT_EQ(framesOf(*capture, stackOfSite(1)).size(), 16'002U);
}

TEST_F(ShownStacks, FoldingLosesNoFrameAndKeepsTheInnermost) {
    std::mt19937 random(1);
    std::vector<std::string> all(200);
    for (std::string& calls : all) {
        for (auto left = 1 + random() % 60; left > 0; --left)
            calls += static_cast<char>('a' + random() % 3);
        allocateIn(calls, 1);
    }
    finish();
    for (SiteIndex site = 1; site <= all.size(); ++site) {
        std::string folded;
        std::string unfolded;
        for (const SourceFrame& frame : foldedFramesOf(*capture, stackOfSite(site))) {
            folded += frame.function;
            unfolded.append(frame.repeats, frame.function[0]);
        }
        ASSERT_TRUE(std::ranges::is_permutation(unfolded, all[site - 1]));
        ASSERT_EQ(folded.front(), all[site - 1].back());
        ASSERT_EQ(folded.back(), all[site - 1].front());
        ASSERT_THAT(folded, ::testing::Not(::testing::ContainsRegex("aa|bb|cc|abab|abcabc")));
    }
}

TEST_F(ShownStacks, TreesJoinTheDepthsOfARecursion) {
    allocateIn("m" + times(3, "ab") + "g", 1);
    allocateIn("m" + times(8000, "ab") + "g", 2);
    allocateIn("|" + times(5, "r"), 10);
    finish();
    EXPECT_THAT(endsOfTree({}), ::testing::UnorderedElementsAre(
                                    "m;a up to ×8,000;b up to ×8,000;g;3", "[stack cut];r ×5;10"));
    EXPECT_THAT(endsOfTree({.bottomUp = true, .hides = isPlumbing}),
                ::testing::UnorderedElementsAre("g;b up to ×8,000;a up to ×8,000;m;3",
                                                "r ×5;[stack cut];10"));
}

TEST_F(ShownStacks, AMarkShowsInEveryOutputAndIsNoFrame) {
    allocateIn("|abcdefg", 300);
    allocateIn("?", 200);
    allocateIn("mg", 100);
    finish();
    EXPECT_EQ(linesOf(1), "g;f;e;[stack cut];");
    EXPECT_EQ(linesOf(2), "(no stack);[stack unfinished];");
    EXPECT_EQ(stackSummary({*capture, stackOfSite(1)}).inWords(), "g (app.c:7 [stack cut])");

    std::ostringstream out;
    writeJsonReport(out, *capture);
    const nlohmann::json leaks = nlohmann::json::parse(out.str())["leaks"];
    std::vector<std::pair<std::size_t, std::string>> ends;
    for (const nlohmann::json& leak : leaks)
        ends.emplace_back(leak["stack"].size(), leak["stack_end"]);
    EXPECT_EQ(ends, (decltype(ends){{7, "cut"}, {0, "unfinished"}, {2, "whole"}}));

    EXPECT_EQ(exported(ExportFormat::Folded),
              "[stack cut];a;b;c;d;e;f;g 300\n[stack unfinished] 200\nm;g 100\n");
    EXPECT_THAT(exported(ExportFormat::EventsCsv),
                ::testing::HasSubstr(";a (/app.c:1);[stack cut]"));
}

TEST_F(ShownStacks, JsonFoldsOnlyStacksOfMoreThan256Frames) {
    allocateIn("|m" + times(4000, "ab") + "g", 3);
    allocateIn("m" + times(256, "r"), 2);
    allocateIn("m" + times(255, "r"), 1);
    finish();
    std::ostringstream out;
    writeJsonReport(out, *capture);
    const nlohmann::json leaks = nlohmann::json::parse(out.str())["leaks"];
    std::vector<std::string> stacks;
    for (const nlohmann::json& leak : leaks) {
        std::string& text = stacks.emplace_back(leak["stack_end"].get<std::string>() + " ");
        for (const nlohmann::json& frame : leak["stack"])
            text += frame["function"].get<std::string>() +
                    (frame.contains("repeats") ? frame["repeats"].dump() : "");
    }
    EXPECT_THAT(stacks, ::testing::ElementsAre("cut gb4000a4000m", "whole r256m",
                                               "whole " + times(255, "r") + "m"));
}

TEST_F(ShownStacks, AMarkMatchesNoSuppressionOrFilter) {
    allocateIn("|g", 300);
    allocateIn("?g", 200);
    finish();
    EXPECT_EQ(findLeaks(*capture, parseSuppressions("leak:stack", "rules")).leaked.bytes, 500U);
    const auto bytesWith = [&](const std::string& text) {
        const BlockSet set{.kind = BlockSet::Kind::LiveAtEnd, .filter = {.text = text}};
        return findHolders(*capture, set, Grouping::Stack).bytes;
    };
    EXPECT_EQ(bytesWith("stack"), 0U);
    EXPECT_EQ(bytesWith("app.c"), 500U);
}

TEST_F(ShownStacks, JsonlListsOnlyTheStacksInUseAndEachBeforeItsUse) {
    allocateIn("|" + times(5000, "r"), 8);
    writer.timeline.failures.push_back({writer.now, 1, 1, writer.stack({'g', 'm'}), 64});
    writer.flush();
    finish();
    std::istringstream lines(exported(ExportFormat::Jsonl));
    std::vector<std::string> seen;
    for (std::string text; std::getline(lines, text);) {
        nlohmann::json line = nlohmann::json::parse(text);
        if (line["type"] == "stack")
            seen.push_back(line["id"].dump() + ": " + std::to_string(line["frames"].size()) + " " +
                           line.value("stack_end", "whole"));
        else if (line.contains("stack"))
            seen.push_back(line["type"].get<std::string>() + " " + line["stack"].dump());
    }
    EXPECT_THAT(seen,
                ::testing::ElementsAre("1: 5000 cut", "site 1", "2: 2 whole", "out_of_memory 2"));
}

}  // namespace
}  // namespace tidemark::server::test
