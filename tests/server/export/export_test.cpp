// What a real program does not readily give. read_exports.py has the rest.
#include "server/output/export/export.hpp"

#include <gtest/gtest.h>

#include <random>

#include "client/text/csv.hpp"
#include "client/text/utf8.hpp"
#include "random_app.hpp"
#include "server/query/overview.hpp"
#include "support/child_process.hpp"

namespace tidemark::server::test {
namespace {

TEST(CsvText, ComesBackUnchanged) {
    const std::array<std::string, 14> parts{"'",  "=",    "\\",   "x",    "5C",   "FF",
                                            "00", {'\0'}, "\xff", "\xc3", "\xa9", "\xed\xa0\x80",
                                            "-",  " "};
    std::mt19937 random(1);
    for (int round = 0; round < 20'000; ++round) {
        std::string text;
        while (random() % 6 != 0) text += parts[random() % parts.size()];
        std::string cell;
        csv::appendText(cell, text);
        if (cell.starts_with('"')) cell = cell.substr(1, cell.size() - 2);
        ASSERT_EQ(csv::textOf(cell), text);
        ASSERT_TRUE(cell.empty() || (cell[0] != '=' && cell[0] != '-'));
    }
    EXPECT_EQ(escapeBytes("C:\\x64 \xf0\x9f\x8c\x8a \xc0\x80"),
              "C:\\x64 \xf0\x9f\x8c\x8a \\xC0\\x80");
}

TEST(CsvText, KeepsEveryDigitOfATime) {
    std::string rows;
    for (const Time time : {0, 100, 1'050'000, -2'000'001})
        csv::appendTimelineRow(rows, time, false, 1, "a");
    EXPECT_EQ(rows, "0,alloc,1,a\n0.0001,alloc,1,a\n1.05,alloc,1,a\n-2.000001,alloc,1,a\n");
}

class GappedExport : public ::testing::Test {
protected:
    GappedExport() {
        RandomApp app(1);
        app.runWhole();
        const Chunks& chunks = app.writer.chunks;
        const std::vector<std::size_t> starts = placesOf(chunks, ChunkKind::CheckpointStart);
        capture = captureOf(without(without(chunks, starts[2] - 9, starts[2]), 1, starts[0]));
    }

    testing::ScratchFolder folder;
    CapturePtr capture;
};

TEST_F(GappedExport, EndsOnTheLiveBytesAndWarns) {
    const Exported exported = exportCapture(*capture, {ExportFormat::TimelineCsv}, folder / "out");
    EXPECT_FALSE(exported.warnings.empty());
    std::istringstream rows(testing::readFile(folder / "out").substr(csv::kTimelineHeader.size()));
    std::uint64_t live = 0;
    for (std::string row; std::getline(rows, row);) {
        const std::uint64_t size = std::stoull(row.substr(row.find("alloc,") + 6));
        live += row.find(",dealloc,") == std::string::npos ? size : 0 - size;
    }
    EXPECT_EQ(live, overviewOf(*capture).total.liveBytes());
}

TEST_F(GappedExport, LeavesNothingBehindWhenCancelled) {
    for (const ExportFormatInfo& format : exportFormats()) {
        std::stop_source stopper;
        if (format.format == ExportFormat::ZonesCsv || format.takesPool) stopper.request_stop();
        EXPECT_THROW(exportCapture(*capture, {format.format, format.takesPerDevice}, folder / "out",
                                   stopper.get_token(), [&](double) { stopper.request_stop(); }),
                     Cancelled)
            << format.name;
        EXPECT_TRUE(std::filesystem::is_empty(folder / "")) << format.name;
    }
}

}  // namespace
}  // namespace tidemark::server::test
