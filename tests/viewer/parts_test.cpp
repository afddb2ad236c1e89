// View arithmetic, the table model, text and source files.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <QAbstractItemModelTester>
#include <QScrollBar>
#include <fstream>
#include <numeric>
#include <random>

#include "harness.hpp"
#include "viewer/details/source_file.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using server::Time;
using server::TimeRange;

constexpr Time kSecond = 1'000'000'000;

TEST(TimeScale, KeepsNanosecondsAfterAYear) {
    const Time year = kSecond * 86400 * 365;
    const TimeScale scale{{year, year + 1000}, 100, 500};
    EXPECT_DOUBLE_EQ(scale.xOf(year + 2), 101);
    EXPECT_EQ(scale.timeAt(350), year + 500);
    EXPECT_EQ(scale.timeAt(-40), year);
    EXPECT_LT(scale.xOf(server::Block::kAlive), 1e5);
    EXPECT_GT(scale.xOf(std::numeric_limits<Time>::min()), -1e5);
}

TEST(TimeScale, PlacesAnEarlierAnswerInTheNewView) {
    const server::Viewport answered{{0, 1000}, 100};
    const TimeScale zoomed{{500, 750}, 0, 100};
    EXPECT_DOUBLE_EQ(zoomed.xOfColumn(answered, 60), 40);
    EXPECT_EQ(zoomed.columnAt(answered, 41), 60U);
    EXPECT_EQ((TimeScale{{2000, 3000}, 0, 100}.columnAt(answered, 50)), std::nullopt);
}

TEST(TimeScale, TicksAreSpacedAndReadApartAtEveryZoom) {
    for (Time length = 200; length < kSecond * 86400 * 400; length = length * 3 / 2) {
        const TimeScale scale{{7 * length, 8 * length}, 0, 1000};
        const Time step = scale.tickStep(100);
        const std::vector<Time> ticks = scale.ticks(step);
        ASSERT_GE(ticks.size(), 3U) << length;
        ASSERT_LE(ticks.size(), 11U) << length;
        EXPECT_NE(instantText(ticks[0], step), instantText(ticks[1], step)) << length;
    }
}

TEST(Navigator, FollowsGrowsThenScrolls) {
    Navigator navigator(true);
    navigator.setEnd(5 * kSecond, true);
    EXPECT_EQ(navigator.view(), (TimeRange{0, 5 * kSecond}));
    navigator.setEnd(100 * kSecond, true);
    EXPECT_EQ(navigator.view(), (TimeRange{70 * kSecond, 100 * kSecond}));
    navigator.zoom(0.5);
    navigator.pause();
    navigator.setEnd(200 * kSecond, true);
    EXPECT_EQ(navigator.view(), (TimeRange{85 * kSecond, 100 * kSecond}));
    navigator.resume();
    EXPECT_EQ(navigator.view(), (TimeRange{185 * kSecond, 200 * kSecond}));
}

TEST(Navigator, ZoomsAboutItsAnchorAndFocusesInTwoSteps) {
    Navigator navigator(false);
    navigator.setEnd(10'000, false);
    navigator.zoom(0.5, 2000);
    EXPECT_EQ(navigator.view(), (TimeRange{1000, 6000}));
    navigator.focus({6000, 7000});
    EXPECT_EQ(navigator.view(), (TimeRange{4000, 9000}));
    navigator.focus({6000, 7000});
    EXPECT_EQ(navigator.view(), (TimeRange{5900, 7100}));
}

TEST(Navigator, NeverLeavesTheCapture) {
    std::mt19937 random(3);
    for (const Time end : {Time{0}, kSecond, std::numeric_limits<Time>::max()}) {
        Navigator navigator(false);
        navigator.setEnd(end, false);
        for (int i = 0; i < 2000; ++i) {
            const double amount = std::uniform_real_distribution(-8.0, 8.0)(random);
            random() % 2 == 0 ? navigator.zoom(std::exp(amount)) : navigator.pan(amount);
            ASSERT_GE(navigator.view().begin, 0);
            ASSERT_LE(navigator.view().end, navigator.extent().end);
            ASSERT_GE(navigator.view().length(), Navigator::kShortestView);
        }
    }
}

TEST(Text, TimesHaveTheDigitsThatMatter) {
    EXPECT_EQ(instantText(1'500'000'000, kSecond / 2), "1.5 s");
    EXPECT_EQ(instantText(20'500'000, 100'000), "20.5 ms");
    EXPECT_EQ(instantText(1'234'567'891, 1000), "1.234\u202f567 s");
    EXPECT_EQ(instantText(3725 * kSecond, kSecond), "1:02:05");
    EXPECT_EQ(instantText(-2'000'000), "−2.00 ms");
    EXPECT_EQ(instantText(2'540'000), "2.54 ms");
    EXPECT_EQ(instantText(112'540'000), "112 ms");
}

TEST(Text, ControlCharactersAreShownAndLengthIsBounded) {
    EXPECT_EQ(displayText(std::string_view("a\0b\x1b\xe2\x80\xae\xff", 8)), "a␀b␛\uFFFD\uFFFD");
    EXPECT_LT(displayText(std::string(1 << 20, 'x')).size(), 3000);
}

class NumberRows : public Rows {
public:
    explicit NumberRows(std::vector<int> numbers) : numbers_(std::move(numbers)) {}

    std::size_t size() const override { return numbers_.size(); }
    std::uint64_t key(std::size_t row) const override { return numbers_[row]; }
    Cell cell(std::size_t row, int) const override {
        return {.text = QString::number(numbers_[row]), .value = 1.0 * numbers_[row]};
    }

private:
    std::vector<int> numbers_;
};

TEST(RowModel, IndexesFollowTheirRowsThroughAnyUpdate) {
    startQt();
    RowModel model({{"Number"}, {"Again"}});
    const QAbstractItemModelTester tester(&model,
                                          QAbstractItemModelTester::FailureReportingMode::Fatal);
    std::mt19937 random(5);
    for (int round = 0; round < 200; ++round) {
        std::vector<int> numbers(12);
        std::iota(numbers.begin(), numbers.end(), 0);
        std::ranges::shuffle(numbers, random);
        numbers.resize(random() % 13);

        const QPersistentModelIndex held = model.index(static_cast<int>(random() % 12), 1);
        const int number = held.isValid() ? held.data().toInt() : -1;
        model.setListing(arrange(std::make_shared<NumberRows>(numbers)));
        const auto found = std::ranges::find(numbers, number);
        ASSERT_EQ(model.rowCount(), static_cast<int>(numbers.size()));
        ASSERT_EQ(held.row(), found == numbers.end() ? -1 : found - numbers.begin());
    }
}

TEST(RowTable, KeepsItsSelectionAndPlaceAsRowsArrive) {
    startQt();
    const auto listing = [](int count) {
        std::vector<int> numbers(count);
        std::iota(numbers.begin(), numbers.end(), 0);
        return arrange(std::make_shared<NumberRows>(numbers), {0, true, true});
    };
    RowTable table({{"Number"}});
    table.onChosen = [](auto) { FAIL() << "an update is no choice of the user's"; };
    table.show();
    table.setListing(listing(100'000));
    table.mark(50'000, true);
    awaitUi("the scroll", [&] { return table.verticalScrollBar()->value() > 0; });
    const int place = table.verticalScrollBar()->value();

    table.setListing(listing(100'020));
    QCoreApplication::processEvents();
    EXPECT_EQ(table.selectionModel()->selectedRows().value(0).data().toInt(), 50'000);
    EXPECT_EQ(table.verticalScrollBar()->value(), place);
}

TEST(SourceFile, ReadsOnlyRegularFilesOfBoundedSize) {
    const testing::ScratchFolder folder;
    const auto read = [&](const char* name, std::uint32_t line) {
        return readSource({.file = folder / name, .line = line}, 0);
    };
    std::ofstream(folder / "a.c") << "one\r\n\ttwo\r\nthree";
    EXPECT_EQ(read("a.c", 3).lines, (QStringList{"one", "    two", "three"}));
    EXPECT_TRUE(read("a.c", 3).stale);
    EXPECT_TRUE(read("a.c", 4).absence.contains("no such line"));
    EXPECT_TRUE(read("a.c", 0).absence.contains("-g"));
    EXPECT_TRUE(read("b.c", 1).absence.contains("not on this machine"));

    ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
    EXPECT_TRUE(read("pipe", 1).absence.contains("not a source file"));
    std::filesystem::resize_file(folder / "a.c", 1 << 30);
    EXPECT_TRUE(read("a.c", 1).absence.contains("too large"));
}

}  // namespace
}  // namespace tidemark::viewer
