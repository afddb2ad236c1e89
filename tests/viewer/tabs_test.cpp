// The tabs, the filter and the menu, on an app whose figures are known.
#include <QClipboard>
#include <QDropEvent>
#include <QLabel>
#include <QMenu>
#include <QMimeData>
#include <QSpinBox>
#include <QTabBar>
#include <fstream>

#include "server/output/export/export.hpp"
#include "server/query/spans.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/tabs/flame_graph.hpp"
#include "viewer/tabs/histogram_view.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/window/options.hpp"
#include "window_fixture.hpp"

namespace tidemark::viewer {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kSubjects = "Choose which blocks";

auto rowOf(const std::string& start, const std::string& end) {
    return AllOf(StartsWith(start), EndsWith(end));
}

class Tabs : public Window {
protected:
    void SetUp() override { openCaptureOf({SCRIPTED_APP, "steps", "12"}); }

    QString path(const std::string& name) { return QString::fromStdString(scratch / name); }

    QString recordSteps(const std::string& count) {
        testing::run({SCRIPTED_APP, "steps", count},
                     appVariables({{"TIDEMARK_OUTPUT", scratch / (count + ".tide")}}));
        return path(count + ".tide");
    }

    template <class T>
    T& named(const QString& name) {
        for (QWidget* widget : ui.page().findChildren<QWidget*>()) {
            if (widget->accessibleName() == name) return dynamic_cast<T&>(*widget);
        }
        throw std::runtime_error("nothing is called " + name.toStdString());
    }

    std::vector<std::string> shownLabels() {
        std::vector<std::string> texts;
        for (const QLabel* label : ui.page().findChildren<QLabel*>()) {
            if (label->isVisible()) texts.push_back(label->text().toStdString());
        }
        return texts;
    }

    std::string summary() { return ui.page().lists().current().caption().summary.toStdString(); }
    Lens& lens() { return ui.page().workspace().lens; }
};

TEST_F(Tabs, AreOnlyThoseThatTheCaptureHasSomethingFor) {
    std::vector<std::string> names;
    for (const Tab* tab : ui.page().lists().tabs()) names.push_back(tab->name().toStdString());
    EXPECT_THAT(names,
                ElementsAre("Memory", StartsWith("Findings ("), "Compare", "Zones", "Address map"));
}

TEST_F(Tabs, MeasureBytesCountsAndTemporariesOverARange) {
    EXPECT_EQ(summary(), "1.75 MiB in 13 blocks");
    ui.chooseFromMenu(kSubjects, {"Number of allocations"});
    EXPECT_THAT(ui.listedRows().at(0), AllOf(StartsWith("churn"), HasSubstr("|1,200  99%|")));
    ui.chooseFromMenu(kSubjects, {"Bytes allocated"});
    EXPECT_THAT(ui.listedRows().at(0), StartsWith("loadWeights"));
    ui.chooseFromMenu(kSubjects, {"Temporaries"});
    EXPECT_EQ(summary(), "75.0 KiB in 1,200 blocks");

    selection().askRange(server::listSteps(*ui.page().workspace().document.capture()).at(3).range);
    EXPECT_EQ(summary(), "6.25 KiB in 100 blocks");
    ui.page().lists().showTab("Zones");
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("churn|1|")));
    selection().askPeak({});
    EXPECT_EQ(title(), "Holders of the peak");
}

TEST_F(Tabs, SplitThePeakByOwnerAndStackTheGraph) {
    ui.chooseFromMenu(kSubjects, {"The peak by owner"});
    EXPECT_EQ(lens().stacking(), server::Grouping::Owner);
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("model"), EndsWith("64 B  <1%")));
    ui.clickRow(0);
    QTest::keyClick(&ui.table(), Qt::Key_Right);
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("model"), rowOf("weights", "1.00 MiB  57%"),
                                             rowOf("outputs", "768 KiB  43%"), EndsWith("<1%")));
    EXPECT_EQ(selection().pick().group->group.bytes, 28U << 16);
}

TEST_F(Tabs, TurnATreeUpsideDown) {
    lens().setGrouping(server::Grouping::Stack);
    ui.clickButton(ui.window, "Tree");
    EXPECT_THAT(ui.listedRows().at(0), rowOf("main", "1.75 MiB  100%"));
    ui.chooseFromMenu("Shape the tree", {"Bottom-up"});
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowOf("loadWeights", "1.00 MiB  57%"),
                                             rowOf("keepOutput", "768 KiB  43%")));
}

TEST_F(Tabs, ZoomTheFlameGraphAndComeBack) {
    ui.clickButton(ui.window, "Flame");
    auto& flame = named<FlameGraph>("Flame graph");
    const auto boxOf = [&](std::uint64_t bytes) {
        return std::ranges::find(flame.boxes(), bytes, [](auto box) { return box.node->bytes; })
            ->area;
    };
    const double whole = boxOf(28U << 16).width();
    EXPECT_NEAR(boxOf(12U << 16).width(), whole * 12 / 28, 0.01);
    for (const bool byEscape : {false, true}) {
        QTest::mouseClick(flame.viewport(), Qt::LeftButton, {},
                          boxOf(12U << 16).center().toPoint());
        EXPECT_EQ(boxOf(12U << 16).width(), whole);
        EXPECT_EQ(selection().pick().group->group.name, "keepOutput");
        byEscape ? ui.press(Qt::Key_Escape) : QTest::keyClick(&flame, Qt::Key_Backspace);
        EXPECT_FALSE(flame.zoomed());
        EXPECT_TRUE(selection().pick().empty());
    }
}

TEST_F(Tabs, ShareOneFilterThatIsPlainlyShown) {
    ui.chooseFromMenu(kSubjects, {"Bytes allocated"});
    ui.clickButton(ui.window, "Histograms");
    auto& sizes = named<BinChart>("Sizes");
    ASSERT_EQ(sizes.bins().front(), (server::Bin{64, 127, 1200, 76'800}));
    QTest::mouseClick(&sizes, Qt::LeftButton, {}, sizes.columnOf(0).center().toPoint());
    EXPECT_THAT(shownLabels(), Contains("Showing only blocks from 64 B up to 127 B"));
    ui.clickButton(ui.window, "List");
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("churn")));
    ui.page().lists().showTab("Findings");
    EXPECT_THAT(ui.listedRows(), Not(Contains(HasSubstr("keepOutput"))));

    ui.clickButton(ui.window, "Clear the filter");
    EXPECT_THAT(shownLabels(), Not(Contains(StartsWith("Showing only"))));
    EXPECT_THAT(ui.listedRows(), Contains(HasSubstr("keepOutput")));
    named<QLineEdit>("Filter").setText("<b>");
    ui.page().lists().showTab("Zones");
    EXPECT_THAT(ui.listedRows(), IsEmpty());
    ui.press(Qt::Key_Escape);
    EXPECT_EQ(named<QLineEdit>("Filter").text(), "");
}

TEST_F(Tabs, ShowAFindingOnTheTimeline) {
    ui.page().lists().showTab("Findings");
    ASSERT_THAT(ui.listedRows().at(0), StartsWith("Growth  keepOutput"));
    navigator().show({0, 1000});
    ui.clickRow(0);
    const server::Finding& finding = selection().pick().finding->finding();
    EXPECT_TRUE(navigator().view().contains(finding.range.begin));
    EXPECT_TRUE(navigator().view().contains(finding.range.end));
    EXPECT_TRUE(std::ranges::equal(selection().highlightedSites(), finding.sites));
}

TEST_F(Tabs, CompareTwoStepsAndTwoInstants) {
    ui.page().lists().showTab("Compare");
    EXPECT_EQ(title(), "Two steps");
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowOf("keepOutput", "|128 KiB|768 KiB|+10|+640 KiB")));
    auto& second = named<QSpinBox>("The second step");
    second.setValue(second.minimum());
    EXPECT_THAT(ui.listedRows(), ElementsAre(EndsWith("|-1|-64.0 KiB")));

    const auto steps = server::listSteps(*ui.page().workspace().document.capture());
    selection().askRange({steps.at(0).range.end, steps.at(3).range.end});
    EXPECT_EQ(title(), "Two instants");
    EXPECT_THAT(ui.listedRows(), ElementsAre(EndsWith("|+3|+192 KiB")));
}

TEST_F(Tabs, CompareTwoCapturesAndSwitchBetweenThem) {
    const QString shorter = recordSteps("4");
    ui.chooseFromMenu("Menu", {"Add a capture"});
    ui.chooseFile(shorter.toStdString());
    awaitUi("both", [&] { return ui.page().workspace().peers.several(); });
    EXPECT_EQ(title(), "Two captures");
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowOf("keepOutput", "|-8|-512 KiB")));
    ui.chooseFromMenu("What to compare", {"At the end"});
    ui.clickButton(ui.page(), "Swap");
    awaitUi("the first", [&] { return ui.window.windowTitle().startsWith("run.tide"); });
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowOf("keepOutput", "|+8|+512 KiB")));
    EXPECT_EQ(named<QWidget>("What to compare").accessibleDescription(), "At the end");

    lens().setFilter({.text = "output", .pools = {overview().pools.back().definition.id}});
    EXPECT_THAT(ui.listedRows(), ElementsAre(EndsWith("|+8|+512 KiB")));
    ui.page().lists().showTab("Captures");
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("run.tide  shown"), StartsWith("4.tide|")));
    EXPECT_EQ(title(), "2 captures, not filtered");
    ui.clickRow(1);
    awaitUi("the other", [&] { return ui.window.windowTitle().startsWith("4.tide"); });
    EXPECT_THAT(ui.listedRows().at(1), StartsWith("4.tide  shown"));
    EXPECT_EQ(lens().filter().text, "output");
}

TEST_F(Tabs, TellLookAlikeRowsApartAndDescribeOneThatOnlyTheOtherCaptureHas) {
    const auto write = [&](const std::string& name, const std::vector<std::string>& tasks) {
        std::ofstream file(scratch / name);
        for (int size = 100; const std::string& task : tasks) {
            file << R"({"type":"alloc","time":1,"address":)" << size * 64 << R"(,"size":)" << size
                 << R"(,"stack":["grow","insert",")" << task << R"(","main"]})" << '\n';
            size += 100;
        }
        return Source{.file = path(name)};
    };
    ui.window.openAll(
        {write("new.jsonl", {"load", "index"}), write("old.jsonl", {"load", "parse"})});
    awaitUi("both", [&] { return ui.page().workspace().peers.several(); });
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(StartsWith("grow  via index|"), StartsWith("grow  via load|")));

    ui.page().lists().showTab("Compare");
    const std::vector<std::string> rows = ui.listedRows();
    const auto gone = placeOf(rows, [](auto& row) { return row.starts_with("grow  via parse|"); });
    ui.clickRow(static_cast<int>(gone.value()));
    EXPECT_THAT(ui.page().details().description().kind.toStdString(), StartsWith("Only in "));
    EXPECT_EQ(ui.table().currentIndex().row(), static_cast<int>(*gone));
    ui.page().details().copy();
    EXPECT_THAT(QGuiApplication::clipboard()->text().toStdString(), HasSubstr("\n  parse"));
}

TEST_F(Tabs, FitTheSmallestWindow) {
    ui.window.resize(960, 560);
    const auto* bar = ui.page().findChild<QTabBar*>();
    awaitUi("the forms' menu",
            [&] { return named<QWidget>("The form of the list (V)").isVisible(); });
    awaitUi("room for each tab", [&] { return bar->width() >= bar->sizeHint().width(); });
    ui.chooseFromMenu("The form", {"Flame"});
    awaitShown<FlameGraph>(ui.page());
}

TEST_F(Tabs, OpenWhatCanBeOpenedOfSeveralDroppedFiles) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(recordSteps("2")), QUrl::fromLocalFile(path("missing.tide")),
                  QUrl::fromLocalFile(recordSteps("3"))});
    QDragEnterEvent enter({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent release({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QCoreApplication::sendEvent(&ui.window, &enter);
    QCoreApplication::sendEvent(&ui.window, &release);
    EXPECT_THAT(ui.promptText().toStdString(), HasSubstr("missing.tide"));
    ui.answerPrompt("OK");
    EXPECT_EQ(ui.page().workspace().peers.job().members.size(), 2U);
}

TEST_F(Tabs, ShowWhatSuppressionsHide) {
    std::ofstream(scratch / "bad.supp") << "leak:fine\nnonsense\n";
    ui.chooseFromMenu("Menu", {"Load suppressions"});
    ui.chooseFile(scratch / "bad.supp");
    EXPECT_THAT(ui.promptText().toStdString(), HasSubstr("bad.supp"));
    ui.answerPrompt("OK");

    std::ofstream(scratch / "good.supp") << "leak:loadWeights\nleak:<i>unused\n";
    ui.window.setSuppressions(
        parseOptions({"viewer", "--suppressions", path("good.supp")}).suppressions);
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("keepOutput")));
    EXPECT_EQ(named<QWidget>("Leaked").accessibleDescription(), "768 KiB");
    ui.clickButton(ui.window, "1.00 MiB suppressed");
    EXPECT_THAT(ui.listedRows(), ElementsAre(HasSubstr("|leak:loadWeights|")));
    EXPECT_THAT(shownLabels(), Contains("1 rule hid nothing: leak:<i>unused"));
    ui.chooseFromMenu("Menu", {"Forget 2 suppressions"});
    EXPECT_EQ(named<QWidget>("Leaked").accessibleDescription(), "1.75 MiB");
}

TEST_F(Tabs, ExportAFileThatOpensAgainOrSayWhyNot) {
    const std::vector<std::string> leaks = ui.listedRows();
    const QString jsonl = QString::fromStdString(std::string(server::exportFormats()[0].title));
    for (const char* name : {"gone/out.jsonl", "out"}) {
        ui.chooseFromMenu("Menu", {"Export", jsonl});
        ui.chooseFile(scratch / name);
        awaitUi("the outcome", [&] { return !ui.promptText().startsWith("Exporting"); });
        EXPECT_EQ(ui.promptText().startsWith("Exported"), name == std::string("out"));
        ui.answerPrompt("OK");
    }
    ui.window.open({.file = path("out.jsonl")});
    awaitUi("the import", [&] { return ui.window.windowTitle().startsWith("out.jsonl"); });
    EXPECT_EQ(ui.listedRows(), leaks);
}

class WrittenTabs : public Tabs {
protected:
    void SetUp() override {}

    void openLines(const std::vector<std::string>& captures) {
        std::vector<Source> sources;
        for (const std::string& lines : captures) {
            sources.push_back({.file = path(std::to_string(sources.size()) + ".jsonl")});
            std::ofstream(sources.back().file.toStdString()) << lines << R"(
{"type":"end","time":9000000})";
        }
        ui.window.openAll(sources);
    }
};

TEST_F(WrittenTabs, MarkEstimatesAndSayWhy) {
    openLines({R"({"type":"process","sample_bytes":4096}
{"type":"notice","text":"<b>Mind this</b>"}
{"type":"alloc","time":1000,"pool":"malloc","address":64,"size":4096,"weight":4,"stack":["grow"]}
{"type":"alloc","time":2000,"pool":"mmap","address":8192,"size":1024,"stack":["map"]})"});
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(EndsWith("|~4|~4.00 KiB  80%"), EndsWith("|1|1.00 KiB  20%")));
    EXPECT_EQ(summary(), "~5.00 KiB in ~5 blocks");
    EXPECT_EQ(named<QWidget>("Peak").accessibleDescription(), "~5.00 KiB");
    EXPECT_THAT(shownLabels(), Contains(StartsWith("Allocations were sampled")));
    ui.clickButton(ui.window, "Read all");
    EXPECT_TRUE(ui.promptText().contains("<b>Mind this</b>"));
}

TEST_F(WrittenTabs, NameOnlyWhatTheStacksOfAPythonLineShare) {
    std::string lines = R"({"type":"process"})";
    const auto allocate = [&](int size, const std::vector<std::pair<const char*, int>>& frames) {
        QStringList stack;
        for (const auto& [function, line] : frames)
            stack << QString(R"({"function":"%1","file":"a.py","line":%2,"interpreted":true})")
                         .arg(function)
                         .arg(line);
        lines += QString(R"(
{"type":"alloc","time":1000,"address":%3,"size":%1,"stack":[%2]})")
                     .arg(size)
                     .arg(stack.join(','))
                     .arg(1000 * size)
                     .toStdString();
    };
    allocate(90, {{"inner", 1}, {"load", 2}});
    allocate(80, {{"inner", 1}, {"save", 3}});
    allocate(20, {{"walk", 4}, {"main", 6}});
    allocate(10, {{"walk", 4}, {"walk", 5}, {"walk", 5}, {"main", 6}});
    openLines({lines});
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(AllOf(StartsWith("inner"), HasSubstr("via load or save")),
                            AllOf(StartsWith("walk up to ×3"), HasSubstr("via main"))));
    ui.clickRow(0);
    EXPECT_THAT(shownLabels(), Contains(HasSubstr("Largest of 2 stacks")));
}

TEST_F(WrittenTabs, OfferToExportOnlyTheWeightsThatAnImportedFileHas) {
    const auto foldedItems = [&](const std::string& name, const std::string& contents) {
        std::ofstream(scratch / name) << contents;
        Document document({.file = path(name)});
        awaitUi("the import", [&] { return document.capture() && !document.loading(); });
        QMenu menu;
        addExports(menu, &ui.window, document);
        std::vector<std::string> texts;
        for (QAction* format : menu.actions()) {
            if (!format->text().startsWith("Folded")) continue;
            for (const QAction* item : format->menu() ? format->menu()->actions() : QList{format})
                texts.push_back(item->text().toStdString());
        }
        return texts;
    };
    EXPECT_THAT(foldedItems("massif.out", R"(desc: (none)
cmd: ./app
time_unit: ms
snapshot=0
time=5
mem_heap_B=100
mem_heap_extra_B=0
mem_stacks_B=0
heap_tree=peak
n1: 100 (heap)
 n0: 100 0x1: f (app.c:1)
)"),
                ElementsAre("Bytes at the peak…", "Bytes live at the end…"));

    const auto jemalloc = [](const std::string& allocated) {
        const std::string sums = "  t*: 2: 200 [" + allocated + "]\n";
        return "heap_v2/1\n" + sums + "@ 0x1000\n" + sums + "MAPPED_LIBRARIES:\n";
    };
    EXPECT_THAT(foldedItems("live.heap", jemalloc("0: 0")), ElementsAre("Folded stacks…"));
    EXPECT_THAT(
        foldedItems("accumulated.heap", jemalloc("5: 500")),
        ElementsAre("Bytes live at the end…", "Bytes allocated…", "Number of allocations…"));
}

TEST_F(WrittenTabs, CompareRunsInTheOrderInWhichTheyAreNamed) {
    openLines({R"({"type":"process","pid":1,"start_unix_ns":1000000000}
{"type":"alloc","time":1000,"address":64,"size":1024,"stack":["grow"]})",
               R"({"type":"process","pid":2,"start_unix_ns":9000000000}
{"type":"alloc","time":1000,"address":64,"size":4096,"stack":["grow"]})"});
    EXPECT_EQ(summary(), "+3.00 KiB (1.00 KiB to 4.00 KiB)");
}

TEST_F(WrittenTabs, FilterFindingsBeforeTheyAreCutToTenOfAKind) {
    QString lines;
    for (int step = 0; step < 20; ++step) {
        for (int site = 0; site < 12; ++site) {
            const int time = (step * 20 + site + 1) * 1000;
            lines += QString(R"({"type":"alloc","time":%1,"address":%4,"size":%2,"stack":["%3"]})")
                         .arg(time)
                         .arg((site + 1) * 65536)
                         .arg(site == 0 ? "least" : "f" + QString::number(site))
                         .arg(time * 1000LL) +
                     '\n';
        }
        lines += QString(R"({"type":"step","time":%1})").arg((step * 20 + 19) * 1000) + '\n';
    }
    openLines({lines.trimmed().toStdString()});
    ui.page().lists().showTab("Findings");
    EXPECT_THAT(ui.listedRows(),
                AllOf(Contains(HasSubstr("f11")), Not(Contains(HasSubstr("least")))));
    lens().setFilter({.text = "least"});
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("Growth  least")));
}

TEST_F(WrittenTabs, TellLeaksFromWhatTheRuntimeKeeps) {
    openLines({R"({"type":"process","pid":7}
{"type":"alloc","time":1000,"address":64,"size":100,"stack":["lose","main"]}
{"type":"alloc","time":2000,"address":8192,"size":4096,"stack":[{"function":"_IO_file_doallocate","module":"/lib/libc.so.6"},{"function":"puts","module":"/lib/libc.so.6"},"main"]})"});
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("lose")));
    ui.clickButton(ui.window, "4.00 KiB kept by runtimes");
    EXPECT_THAT(ui.listedRows(), ElementsAre(HasSubstr("|stdio buffers|")));
    ui.press(Qt::Key_Escape);
    EXPECT_EQ(summary(), "100 B in 1 block");
}

TEST_F(WrittenTabs, SumKernelsAndNameTheOutlierAmongRanks) {
    std::vector<std::string> ranks;
    for (const int mebibytes : {100, 300, 100}) {
        ranks.push_back(QString(R"({"type":"process","rank":%1,"start_unix_ns":1000000000}
{"type":"alloc","time":1000,"address":64,"size":%2}
{"type":"kernel","name":"gemm","time":2000000,"duration":1000000}
{"type":"kernel","name":"gemm","time":4000000,"duration":3000000})")
                            .arg(ranks.size())
                            .arg(mebibytes << 20)
                            .toStdString());
    }
    openLines(ranks);
    ui.page().lists().showTab("Kernels");
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowOf("gemm|2|2.00 ms|1.00 ms|3.00 ms|", "4.00 ms")));
    ui.page().lists().showTab("Ranks");
    EXPECT_EQ(title(), "Combined peak 500 MiB");
    EXPECT_THAT(ui.listedRows().at(1), rowOf("rank 1  the outlier", "300 MiB"));
}

}  // namespace
}  // namespace tidemark::viewer
