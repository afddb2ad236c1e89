// Verdicts, holders and the scan button, on holding_app.cpp and on captures written by hand.
#include <QAbstractItemModelTester>
#include <QAction>
#include <QLabel>
#include <csignal>
#include <fstream>

#include "viewer/details/block_section.hpp"
#include "viewer/details/details_pane.hpp"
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

auto rowWith(const std::string& start, const std::string& middle) {
    return AllOf(StartsWith(start), HasSubstr(middle));
}

class Scans : public Window {
protected:
    void startApp(std::vector<std::string> options = {}) {
        options.insert(options.begin(), {COMMAND_LINE, "run", "-o", scratch / "run.tide"});
        options.insert(options.end(), {"--", HOLDING_APP});
        app.emplace(options, appVariables());
        app->awaitOutput("+");
    }

    Source recordApp(const std::string& name, const std::vector<std::string>& options = {}) {
        startApp(options);
        app->endInput();
        EXPECT_EQ(app->wait().status, 0);
        std::filesystem::rename(scratch / "run.tide", scratch / name);
        return {.file = QString::fromStdString(scratch / name)};
    }

    void openLines(const std::string& lines) {
        std::ofstream(scratch / "a.jsonl") << lines << "\n"
                                           << R"({"type":"end","time":9000000})";
        ui.window.open({.file = QString::fromStdString(scratch / "a.jsonl")});
    }

    void scanAndWait() {
        ui.clickButton(ui.page(), "Scan for leaks");
        EXPECT_EQ(command().text(), "Scanning…");
        EXPECT_FALSE(command().isEnabled());
        awaitUi("the scan", [&] { return command().isEnabled(); });
    }

    QAction& command() { return *ui.window.page()->scanCommand(); }
    const Caption& caption() { return ui.page().lists().current().caption(); }

    std::string figure(const QString& name) {
        for (const QWidget* widget : ui.page().findChildren<QWidget*>()) {
            if (widget->accessibleName() == name)
                return widget->accessibleDescription().toStdString();
        }
        return "no such figure";
    }

    std::vector<std::string> shownPath() {
        std::vector<std::string> steps;
        for (const Link& link : ui.page().details().description().path.links)
            steps.push_back(link.text.toStdString());
        return steps;
    }

    std::vector<std::string> blockSizes() {
        const RowModel& model = ui.page().details().blocks().table().rowModel();
        std::vector<std::string> sizes;
        for (int row = 0; row < model.rowCount(); ++row)
            sizes.push_back(model.index(row, 3).data().toString().toStdString());
        return sizes;
    }
};

TEST_F(Scans, ListOnlyLostBlocksAsLeaks) {
    ui.window.open(recordApp("a.tide"));
    EXPECT_EQ(title(), "Leaks");
    EXPECT_EQ(caption().summary, "12.0 KiB lost in 4 blocks");
    EXPECT_EQ(figure("Leaked"), "12.0 KiB");
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(rowWith("loseRing", "|Lost, in a cycle  +8.02 KiB|"),
                            rowWith("openShop", "|Lost|malloc|1|4.00 KiB"),
                            rowWith("loseRing", "|Lost indirectly|malloc|1|8.00 KiB"),
                            rowWith("loseRing", "|Lost indirectly, in a cycle|")));
    ui.clickRow(1);
    EXPECT_THAT(ui.fact("Verdict"), StartsWith("Lost: "));
    EXPECT_THAT(blockSizes(), ElementsAre("4.00 KiB"));
    ui.clickRow(2);
    EXPECT_THAT(ui.fact("Through"), StartsWith("blocks from loseRing"));

    ui.clickButton(ui.window, "Tree");
    ui.clickRow(0);
    EXPECT_THAT(blockSizes(), ElementsAre("8.00 KiB", "4.00 KiB", "16 B", "16 B"));
}

TEST_F(Scans, KeepTheHoldersOfOneCallSiteApart) {
    ui.window.open(recordApp("a.tide"));
    ui.clickButton(ui.page(), "80.0 KiB still reachable");
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(rowWith("openShop", "|shop->stock|"), rowWith("openShop", "|spare|"),
                            rowWith("openShop", "|shop|")));
    ui.clickRow(0);
    EXPECT_THAT(shownPath(), ElementsAre("shop", "→ shop->stock"));
    ui.clickRow(1);
    EXPECT_THAT(blockSizes(), ElementsAre("16.0 KiB"));

    ui.page().details().blocks().table().step(1);
    EXPECT_THAT(ui.page().details().description().kind.toStdString(), StartsWith("Block "));
    EXPECT_THAT(ui.fact("Verdict"), StartsWith("Still reachable"));
    EXPECT_THAT(shownPath(), ElementsAre("spare"));
    EXPECT_EQ(ui.table().currentIndex().row(), 1);
}

TEST_F(Scans, ShowATreeOfHoldersWithTheirCallSites) {
    ui.window.open(recordApp("a.tide"));
    ui.page().lists().showTab("Holders");
    const QAbstractItemModelTester tester(ui.table().model(),
                                          QAbstractItemModelTester::FailureReportingMode::Fatal);
    EXPECT_EQ(title(), "Holders before tear-down");
    ui.page().workspace().lens.setFilter({.text = "openShop"});
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowWith("shop|a global variable", "|2|64.0 KiB"),
                                             StartsWith("shop->stock||1|64.0 KiB"),
                                             rowWith("allocated by openShop", "|1|16 B"),
                                             rowWith("spare|", "|1|16.0 KiB  20%")));
    ui.clickRow(0);
    EXPECT_EQ(ui.page().details().description().kind, "2 blocks held by");
    EXPECT_THAT(blockSizes(), ElementsAre("64.0 KiB", "16 B"));

    ui.clickRow(3);
    QTest::keyClick(&ui.table(), Qt::Key_Right);
    ui.clickRow(4);
    EXPECT_EQ(ui.page().details().description().title, "openShop");
    EXPECT_THAT(blockSizes(), ElementsAre("16.0 KiB"));
    EXPECT_EQ(selection().highlightedSites().size(), 1U);

    ui.chooseFromMenu("Choose the scan", {"Holders at exit"});
    EXPECT_EQ(title(), "Holders at exit");
    ui.page().workspace().lens.setFilter({.text = "loseRing"});
    EXPECT_THAT(ui.listedRows(), IsEmpty());
}

TEST_F(Scans, ScanARunningAppOnRequest) {
    startApp();
    clickFirstEntry();
    ui.page().lists().showTab("Holders");
    EXPECT_THAT(caption().whenEmpty.toStdString(), HasSubstr("Scan for leaks"));
    scanAndWait();
    EXPECT_THAT(title(), StartsWith("Holders in the scan at "));
    EXPECT_THAT(ui.listedRows(), Contains(StartsWith("shop->stock||1|64.0 KiB")));

    ui.page().lists().showTab("Memory");
    EXPECT_EQ(caption().summary, "12.0 KiB lost in 4 blocks");
    app->sendLine();
    app->awaitOutput("++");
    scanAndWait();
    EXPECT_THAT(title(), StartsWith("Leaks in the scan at "));
    EXPECT_EQ(caption().summary, "13.0 KiB lost in 5 blocks");
    EXPECT_THAT(caption().note.toStdString(), StartsWith("This scan paused the program for "));
    ui.clickRow(1);
    EXPECT_THAT(blockSizes(), ElementsAre("4.00 KiB"));
    ui.clickButton(ui.page(), "80.0 KiB still reachable");
    EXPECT_THAT(ui.listedRows().at(0), HasSubstr("|shop->stock|"));
    ui.clickButton(ui.page(), "Clear");
    ui.clickButton(ui.page(), "Clear");
    EXPECT_EQ(title(), "Live now");

    app->endInput();
    ui.awaitState(Document::State::AppEnded);
    EXPECT_EQ(title(), "Leaks");
    EXPECT_FALSE(command().isEnabled());
}

TEST_F(Scans, SayWhyALinkedAppCannotBeScanned) {
    joinAwkwardApp();
    EXPECT_FALSE(command().isEnabled());
    EXPECT_THAT(command().toolTip().toStdString(), HasSubstr("not started by `tidemark run`"));
}

TEST_F(Scans, SayWhyAKilledProgramHasNoVerdicts) {
    startApp();
    clickFirstEntry();
    ASSERT_EQ(::kill(static_cast<pid_t>(overview().process.pid), SIGKILL), 0);
    ui.awaitState(Document::State::AppEnded);
    EXPECT_EQ(title(), "Leaks: never freed");
    EXPECT_EQ(figure("Never freed"), "92.0 KiB");
    EXPECT_THAT(caption().note.toStdString(), HasSubstr("SIGKILL"));
    ui.page().lists().showTab("Holders");
    EXPECT_THAT(ui.listedRows(), IsEmpty());
    EXPECT_THAT(caption().whenEmpty.toStdString(), HasSubstr("SIGKILL"));
}

TEST_F(Scans, CompareAScannedRunWithOneThatWasNot) {
    ui.window.openAll({recordApp("a.tide", {"--no-scan"}), recordApp("b.tide")});
    ui.chooseFromMenu("What to compare", {"At the end"});
    EXPECT_THAT(ui.listedRows(), IsEmpty());
    ui.chooseFromMenu("What to compare", {"Leaks"});
    EXPECT_THAT(caption().summary.toStdString(), EndsWith("(92.0 KiB to 12.0 KiB)"));
    EXPECT_THAT(caption().caveat.toStdString(), StartsWith("Only one of these"));
}

TEST_F(Scans, FindNoLeaksInAViewOfARunningProgram) {
    openLines(R"({"type":"process","origin":"imported_window"}
{"type":"alloc","time":1000,"address":64,"size":1024,"stack":["weights"]})");
    EXPECT_EQ(title(), "Live where the file ends");
    EXPECT_EQ(figure("Live"), "1.00 KiB");
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("weights")));
    ui.clickRow(0);
    EXPECT_THROW(ui.fact("Verdict"), std::runtime_error);
}

TEST_F(Scans, ListTheFirstCallSitesUnderNamelessBlocksAndFoldTheRest) {
    QString blocks;
    QString shares;
    for (int site = 1; site <= 8; ++site) {
        blocks += QString(R"({"type":"site","id":%1,"pool":"malloc","stack":["f%1"]}
{"type":"alloc","id":%1,"time":%1,"site":%1,"address":%1000,"size":%1}
)")
                      .replace("%1", QString::number(site));
        shares += QString(R"({"type":"held_share","holder":1,"site":%1,"count":1,"bytes":%1}
)")
                      .arg(site);
    }
    openLines(R"({"type":"process","pid":7,"origin":"run"}
)" + blocks.toStdString() +
              R"({"type":"scan","moment":"exit","next_block":9,"time":4000}
{"type":"holder","site":1,"where":"a stack","count":8,"bytes":36}
)" + shares.toStdString() +
              R"({"type":"held_run","first":1,"holder":1}
{"type":"scan_end"})");
    ui.page().lists().showTab("Holders");
    ui.clickRow(0);
    QTest::keyClick(&ui.table(), Qt::Key_Right);
    ASSERT_EQ(ui.listedRows().size(), 7U);
    EXPECT_THAT(ui.listedRows()[1], StartsWith("allocated by f8||1|8 B"));
    EXPECT_THAT(ui.listedRows()[6], StartsWith("3 more||3|6 B"));
    ui.table().onFolded(6, true);
    EXPECT_THAT(ui.listedRows().back(), StartsWith("allocated by f1||1|1 B"));
}

TEST_F(Scans, ShowDoubtsFailuresAndNamesAsPlainText) {
    openLines(R"({"type":"process","pid":7,"origin":"run"}
{"type":"site","id":1,"pool":"malloc","stack":["fill"]}
{"type":"alloc","id":1,"time":1000,"site":1,"address":64,"size":1024}
{"type":"alloc","id":2,"time":2000,"pool":"arena","address":64,"size":100,"stack":["carve"]}
{"type":"scan","moment":"request","next_block":3,"time":3000,"failure":"<b>ptrace</b> is forbidden"}
{"type":"scan_end"}
{"type":"scan","moment":"exit","next_block":3,"time":4000,"doubt":"<i>Unsure.</i>"}
{"type":"holder","name":"map<b>->x","where":"<u>here</u>","count":1,"bytes":1024}
{"type":"held_share","holder":1,"site":1,"count":1,"bytes":1024}
{"type":"held_run","first":1,"holder":1}
{"type":"scan_end"})");
    EXPECT_THAT(ui.listedRows(), ElementsAre(rowWith("carve", "|Never freed|arena|")));
    EXPECT_EQ(caption().summary, "100 B never freed in 1 block");
    EXPECT_THAT(caption().note.toStdString(), StartsWith("A scan does not cover"));
    EXPECT_EQ(caption().caveat, "<i>Unsure.</i>");
    ui.chooseFromMenu("Choose which blocks", {"Leaks in the scan"});
    EXPECT_EQ(caption().whenEmpty, "No scan was made because <b>ptrace</b> is forbidden.");

    ui.page().lists().showTab("Holders");
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("map<b>->x|<u>here</u>|")));
    EXPECT_THAT(ui.table().model()->index(0, 0).data(Qt::ToolTipRole).toString().toStdString(),
                Not(HasSubstr("<b>")));
    for (const QLabel* label : ui.page().findChildren<QLabel*>())
        EXPECT_EQ(label->textFormat(), Qt::PlainText) << label->text().toStdString();
}

}  // namespace
}  // namespace tidemark::viewer
