#include <gtest/gtest.h>

#include "server/base/error.hpp"
#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/base/table.hpp"
#include "server/base/terminal.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/function_name.hpp"

namespace tidemark::server {
namespace {

using Lines = std::vector<std::string>;

TEST(Text, FiguresKeepThreeDigitsAcrossUnits) {
    EXPECT_EQ(formatBytes(1023), "1023 B");
    EXPECT_EQ(formatBytes(3 << 19), "1.50 MiB");
    EXPECT_EQ(formatBytes((10 << 20) - 1), "10.0 MiB");
    EXPECT_EQ(formatBytes((1 << 20) - 1), "1.00 MiB");
    EXPECT_EQ(formatBytes(~std::uint64_t{0}), "16.0 EiB");
    EXPECT_EQ(formatCount(999), "999");
    EXPECT_EQ(formatCount(1234567, "block"), "1,234,567 blocks");
    EXPECT_EQ(formatDuration(850), "850 ns");
    EXPECT_EQ(formatDuration(-12'400'000), "-12.4 ms");
    EXPECT_EQ(formatDuration(999'999'999), "1.00 s");
    EXPECT_EQ(formatDuration(59'999'000'000), "1 min 0 s");
    EXPECT_EQ(formatDuration(7'199'900'000'000), "2 h 0 min");
}

TEST(Text, FunctionNamesLoseAllButTheName) {
    const std::vector<std::pair<std::string, std::string>> names{
        {"main", "main"},
        {"unsigned long app::Cache<std::pair<int, long> >::grow<(1>2)>(long) const &&",
         "app::Cache::grow"},
        {"app::(anonymous namespace)::load[abi:cxx11](char const*) [clone .cold]", "app::load"},
        {"run(int) const::{lambda(auto:1&)#2}::operator()<int>(int&) const", "run::{lambda}"},
        {"Grid::operator()(int) const", "Grid::operator()"},
        {"std::ostream& operator<< <int>(std::ostream&, Box<int>)", "operator<<"},
        {"Box<int>::operator->() const", "Box::operator->"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"Box::operator unsigned int() const", "Box::operator unsigned int"},
        {"decltype (f(x)) cooperators<int>(int)", "cooperators"},
        {"<module>", "<module>"},
        {"broken<(", "broken"}};
    for (const auto& [full, bare] : names) EXPECT_EQ(bareFunctionName(full), bare);
}

TEST(Text, AStackIsToldFromItsHeadlineWithoutPlumbing) {
    const std::vector<SourceFrame> frames{
        {.function = "xmalloc"},
        {.function = "void std::vector<int>::_M_realloc_insert<int>(int&&)"},
        {.function = "grow(std::vector<int>&)", .file = "/src/cache.cpp", .line = 42},
        {.module = "/lib/libz.so.1", .offset = 0x20},
        {.function = "inflate", .module = "/lib/libz.so.1", .offset = 0x30},
        {.function = "walk", .module = "/bin/app", .offset = 0x40},
        {.function = "walk", .module = "/bin/app", .offset = 0x40},
        {.module = "/bin/app", .offset = 0x50},
        {.function = "start_thread", .module = "/lib/libc.so.6"}};
    EXPECT_EQ(headlineFrame(frames), 2U);
    Lines told;
    for (const SourceFrame& frame : tellingFrames(frames)) {
        told.push_back(shortFunction(frame) + " " + shortLocation(frame));
    }
    EXPECT_EQ(told, (Lines{"grow cache.cpp:42", "inflate libz.so.1", "walk app", "app+0x50 app"}));
    EXPECT_EQ(headlineFrame({frames[0], frames[1]}), 0U);
}

TEST(Text, OnlyHarmlessCharactersReachTheTerminal) {
    EXPECT_EQ(printable("é 日本 <b>"), "é 日本 <b>");
    EXPECT_EQ(printable("a\n\x1b[2J\x7f\u009b\u202e\u202c"), R"(a\n\x1b[2J\x7f\x9b\u202e\u202c)");
    EXPECT_EQ(printable("\xff \xc0\x9b \xed\xa0\x80 \xe6\x97"),
              R"(\xff \xc0\x9b \xed\xa0\x80 \xe6\x97)");
}

TEST(Text, TablesAlignWideCharactersAndClipToFit) {
    using enum Table::Style;
    Table table({{Elastic, "name"}, {Left, "unused"}, {Right, "size"}});
    table.add({"日本", "", "1"});
    table.add({"a rather long name", "", "12345"});
    EXPECT_EQ(table.lines(17),
              (Lines{"name         size", "日本            1", "a rather …  12345"}));
}

TEST(Quantities, AreReadAsPeopleTypeThem) {
    for (const auto& [text, bytes] : {std::pair{"0", 0U},
                                      {"12 B", 12},
                                      {"2k", 2048},
                                      {"2KB", 2000},
                                      {"1.50 MiB", 1'572'864},
                                      {"1Gi", 1U << 30}})
        EXPECT_EQ(parseSize(text, "--size"), bytes) << text;
    for (const char* text : {"", "-1", "1,5M", "M", "1 x", "inf", "nan", "1e30"})
        EXPECT_THROW(parseSize(text, "--size"), Error) << text;
    for (const Time time : {Time{850}, Time{12'400}, Time{1'500'000}, Time{3'020'000'000}})
        EXPECT_EQ(parseDuration(formatDuration(time)), time);
    EXPECT_EQ(parseDuration("3"), std::nullopt);
}

}  // namespace
}  // namespace tidemark::server
