// The real window against real apps.
#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <gmock/gmock.h>
#include <QAbstractItemModelTester>
#include <QDropEvent>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QScrollBar>
#include <QTextDocumentFragment>
#include <QUrl>
#include <csignal>
#include <fstream>

#include "viewer/details/block_section.hpp"
#include "viewer/details/code_view.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/details/source_section.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/timeline/lifetime_track.hpp"
#include "viewer/timeline/memory_track.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/banners.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/window/entry_button.hpp"
#include "viewer/wording/text.hpp"
#include "window_fixture.hpp"

namespace tidemark::viewer {
namespace {

using State = Document::State;
using testing::ChildProcess;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string plantedLeakLocation() {
    std::ifstream source(DEMO_LEAK_SOURCE);
    int number = 1;
    for (std::string line;
         std::getline(source, line) && line.find("planted leak") == std::string::npos;)
        ++number;
    return "shop.cpp:" + std::to_string(number);
}

TEST_F(Window, FindsTheDemosLeakLiveAndAgainInTheSavedCapture) {
    ChildProcess demo({DEMO}, appVariables({{"TIDEMARK_WAIT", "1"}}));
    clickFirstEntry();
    const QAbstractItemModelTester tester(ui.table().model(),
                                          QAbstractItemModelTester::FailureReportingMode::Fatal);
    awaitUi("twenty steps", [&] { return overview().counts.steps >= 20; });
    EXPECT_EQ(title(), "Live now");

    ui.drag(along(0.05), along(0.95));
    const server::TimeRange range = selection().question().range;
    EXPECT_THAT(title(), StartsWith("Allocated from "));
    EXPECT_FALSE(navigator().following());
    demo.signal(SIGTERM);
    ui.awaitState(State::AppEnded);

    const std::vector<std::string> inRange = ui.listedRows();
    ASSERT_THAT(inRange, ElementsAre(HasSubstr(plantedLeakLocation())));
    ui.clickRow(0);
    EXPECT_THAT(ui.page().details().source().aside().toStdString(),
                StartsWith(plantedLeakLocation()));
    EXPECT_THAT(ui.page().details().source().code().markedText().toStdString(),
                HasSubstr("planted leak"));
    EXPECT_EQ(ui.fact("Zone"), "print receipts");
    const QImage timeline = ui.page().timeline().viewport()->grab().toImage();
    const auto [lifetimes, plot] = findTrack<LifetimeTrack>(ui.page().timeline());
    EXPECT_TRUE(
        std::ranges::any_of(lifetimes->bars(), [&, track = lifetimes, at = plot](const auto& bar) {
            const QColor drawn = timeline.pixelColor(track->boxOf(bar, at).center().toPoint());
            return std::abs(drawn.hue() - colors().highlight.hue()) < 8 && drawn.saturation() > 100;
        }));
    EXPECT_GE(boundsOf(findTrack<MemoryTrack>(ui.page().timeline()).first->share())->second,
              selection().pick().group->group.bytes);

    ui.press(Qt::Key_Escape);
    ui.press(Qt::Key_Escape);
    const std::vector<std::string> leaks = ui.listedRows();
    const double leaked = testing::figureIn(demo.wait().out, "sqlite3_memory_used");
    EXPECT_THAT(leaks.at(0), HasSubstr(bytesText(leaked).toStdString()));

    ui.press(Qt::Key_S, Qt::ControlModifier);
    ui.chooseFile(scratch / "saved");
    awaitUi("the save", [&] { return !ui.page().workspace().document.status().unsaved; });
    ui.press(Qt::Key_W, Qt::ControlModifier);
    EXPECT_EQ(awaitShown<EntryButton>(ui.window).accessibleName(), "saved.tide");
    clickFirstEntry();
    EXPECT_EQ(ui.listedRows(), leaks);
    selection().askRange(range);
    EXPECT_EQ(ui.listedRows(), inRange);
}

TEST_F(Window, TimelineAnswersClicksDragsAndKeys) {
    openCaptureOf({DEMO, "--seconds", "1"});
    const auto [memory, plot] = findTrack<MemoryTrack>(ui.page().timeline());
    ui.clickTimeline(memory->peakBadge(plot).center());
    EXPECT_EQ(title(), "Holders of the peak");
    EXPECT_TRUE(ui.page().lists().current().caption().summary.startsWith(
        bytesText(overview().total.peakBytes)));
    ui.clickTimeline(along(0.5));
    EXPECT_THAT(title(), StartsWith("Alive at "));

    ui.drag(along(0.2), along(0.4));
    const server::TimeRange first = selection().question().range;
    ui.drag(along(0.4), along(0.7));
    EXPECT_EQ(selection().question().range.begin, first.begin);
    EXPECT_GT(selection().question().range.end, first.end);

    ui.drag(along(0.25), along(0.5), Qt::MiddleButton);
    const server::TimeRange zoomed = navigator().view();
    EXPECT_NEAR(zoomed.length(), overview().end / 4.0, overview().end / 100.0);
    ui.drag(along(0.6), along(0.4), Qt::RightButton);
    EXPECT_NEAR(navigator().view().begin - zoomed.begin, zoomed.length() / 5.0,
                zoomed.length() / 100.0);
    ui.press(Qt::Key_W);
    EXPECT_LT(navigator().view().length(), zoomed.length());
    ui.press(Qt::Key_0);
    EXPECT_EQ(navigator().view(), navigator().extent());
}

TEST_F(Window, ABarSelectsItsRow) {
    openCaptureOf({DEMO, "--seconds", "1"});
    const auto [lifetimes, plot] = findTrack<LifetimeTrack>(ui.page().timeline());
    const auto found = std::ranges::find(lifetimes->bars(), server::Block::kAlive,
                                         [](const auto& bar) { return bar.block.end; });
    ASSERT_NE(found, lifetimes->bars().end());
    const server::LifetimeBar bar = *found;
    ui.clickTimeline(lifetimes->boxOf(bar, plot).center());

    EXPECT_TRUE(ui.table().selectionModel()->isRowSelected(0));
    EXPECT_EQ(selection().pick().block->id, bar.block.id);
    EXPECT_EQ(ui.fact("Size"), exactBytesText(bar.block.size).toStdString());
    EXPECT_THAT(ui.fact("Address"), StartsWith("0x"));
    EXPECT_THAT(ui.fact("Thread"), StartsWith("shop "));
    EXPECT_EQ(ui.fact("Owner"), "receipts");
    EXPECT_TRUE(ui.page().details().blocks().table().selectionModel()->hasSelection());
}

TEST_F(Window, SortsFiltersAndGroupsWithoutLosingThePick) {
    joinAwkwardApp();
    ui.clickRow(0);
    RowTable& table = ui.table();
    QHeaderView* header = table.horizontalHeader();
    QTest::mouseClick(header->viewport(), Qt::LeftButton, {},
                      {header->sectionPosition(4) + 30, 10});
    EXPECT_THAT(ui.listedRows(), ElementsAre(HasSubstr("small"), HasSubstr("bold")));
    EXPECT_TRUE(table.selectionModel()->isRowSelected(1));

    auto* search = ui.window.findChild<QLineEdit*>("search");
    QTest::keyClicks(search, "SMALL");
    awaitUi("a match on a label", [&] { return ui.listedRows().size() == 1; });
    EXPECT_THAT(ui.listedRows(), ElementsAre(HasSubstr("small")));
    search->setText("scripted_app.cpp");
    awaitUi("a match on a file", [&] { return ui.listedRows().size() == 2; });
    search->setText("nowhere");
    awaitUi("no match", [&] { return ui.listedRows().empty(); });
    search->clear();
    awaitUi("every row", [&] { return ui.listedRows().size() == 2; });

    ui.chooseFromMenu("Group the blocks", {"By label"});
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("<b>bold"), StartsWith("small")));
}

TEST_F(Window, ShowsBothStacksOfADoubledAddress) {
    joinAwkwardApp();
    ui.page().lists().showTab("Anomalies");
    const std::vector<std::string> rows = ui.listedRows();
    ASSERT_EQ(rows.size(), 2U);
    ui.clickRow(rows[0].find("doubled") != std::string::npos ? 0 : 1);
    EXPECT_EQ(ui.fact("Address"), "0x9000");
    const std::vector<NamedStack>& stacks = ui.page().details().description().stacks;
    ASSERT_EQ(stacks.size(), 2U);
    EXPECT_NE(stacks[0].stack, stacks[1].stack);
}

TEST_F(Window, KeepsMarkupAsText) {
    joinAwkwardApp();
    ui.clickRow(0);
    const std::string label = "<b>bold</b> &amp; %1␊\uFFFD";
    EXPECT_THAT(ui.listedRows().at(0), HasSubstr("|" + label + "|<u>pool</u>|"));
    EXPECT_EQ(ui.fact("Label"), label);
    const QString tooltip = ui.table().model()->index(0, 1).data(Qt::ToolTipRole).toString();
    EXPECT_EQ(QTextDocumentFragment::fromHtml(tooltip).toPlainText().toStdString(), label);

    ui.press(Qt::Key_W, Qt::ControlModifier);
    ui.promptText();
    for (const QLabel* shown : ui.window.findChildren<QLabel*>()) {
        EXPECT_TRUE(shown->text().isEmpty() || shown->textFormat() == Qt::PlainText)
            << shown->text().toStdString();
    }
}

TEST_F(Window, AsksBeforeDroppingAnUnsavedCapture) {
    joinAwkwardApp();
    const CapturePage* page = ui.window.page();
    EXPECT_FALSE(ui.window.close());
    ui.answerPrompt("Cancel");
    ui.window.open(ui.page().workspace().document.source());
    ui.answerPrompt("Cancel");
    EXPECT_EQ(&ui.page(), page);

    ui.window.open({.file = QString::fromStdString(scratch / "missing.tide")});
    ui.answerPrompt("Discard");
    ui.answerPrompt("OK");
    EXPECT_EQ(&ui.page(), page) << "a failed open must leave the capture";

    ui.press(Qt::Key_W, Qt::ControlModifier);
    ui.answerPrompt("Discard");
    awaitUi("the start page", [&] { return !ui.window.page(); });
}

TEST_F(Window, SavesOnTheWayOutAndStaysIfThatFails) {
    joinAwkwardApp();
    ui.window.close();
    ui.answerPrompt("Save…");
    ui.chooseFile(scratch / "gone/kept.tide");
    awaitUi("the refusal", [&] { return ui.promptText().contains("was not saved"); });
    ui.answerPrompt("OK");
    EXPECT_TRUE(ui.window.isVisible());

    ui.window.close();
    ui.answerPrompt("Save…");
    ui.chooseFile(scratch / "kept.tide");
    awaitUi("the window to close", [&] { return !ui.window.isVisible(); });
    ui.window.show();
    ui.window.open({.file = QString::fromStdString(scratch / "kept.tide")});
    EXPECT_EQ(ui.listedRows().size(), 2U);
    EXPECT_EQ(title(), "Alive where the capture stops");
}

TEST_F(Window, PausesDisconnectsReconnectsAndOutlivesTheApp) {
    joinAwkwardApp();
    ui.clickButton(ui.window, "Pause");
    const server::TimeRange held = navigator().view();
    awaitUi("time to pass", [&] { return overview().end > held.end; });
    EXPECT_EQ(navigator().view(), held);
    ui.clickButton(ui.window, "Resume");
    EXPECT_GT(navigator().view().end, held.end);

    ui.clickButton(ui.window, "Disconnect");
    ui.awaitState(State::Disconnected);
    ui.clickButton(ui.window, "Reconnect");
    ui.awaitState(State::Live);
    app->signal(SIGKILL);
    ui.awaitState(State::Disconnected);
    EXPECT_EQ(ui.listedRows().size(), 2U);
    ui.clickButton(ui.window, "Incomplete");
    EXPECT_TRUE(ui.promptText().contains("may not be leaks"));
}

TEST_F(Window, AsksForATokenUntilItIsRight) {
    app.emplace(std::vector<std::string>{SCRIPTED_APP, "awkward"},
                appVariables({{"TIDEMARK_WAIT", "1"},
                              {"TIDEMARK_TOKEN", "sesame"},
                              {"TIDEMARK_RUNTIME_DIR", scratch / "elsewhere"}}));
    typeAddress(testing::awaitAddress(*app));
    for (const char* token : {"wrong", "sesame"}) {
        EXPECT_TRUE(ui.promptText().contains("token"));
        QTest::keyClicks(awaitShown<Prompt>(ui.window).findChild<QLineEdit*>(), token);
        ui.answerPrompt("Connect");
    }
    ui.awaitState(State::Live);
}

TEST_F(Window, NamesTheCauseOfBadInput) {
    std::ofstream(scratch / "<b>notes.tide") << "These are not the bytes of a capture.";
    for (const char* name : {"<b>notes.tide", "missing.tide"}) {
        ui.window.open({.file = QString::fromStdString(scratch / name)});
        EXPECT_THAT(ui.promptText().toStdString(), HasSubstr(name));
        ui.answerPrompt("OK");
    }
    app.emplace(std::vector<std::string>{SCRIPTED_APP, "awkward"},
                appVariables({{"TIDEMARK_WAIT", "1"}}));
    const std::string address = testing::awaitAddress(*app);
    app.reset();
    typeAddress(address);
    EXPECT_THAT(ui.promptText().toStdString(), HasSubstr("refused"));
    EXPECT_EQ(ui.window.page(), nullptr);
}

TEST_F(Window, OpensADroppedFileUnlessTheLoadIsCancelled) {
    openCaptureOf({DEMO, "--seconds", "0.3"});
    std::filesystem::copy_file(scratch / "run.tide", scratch / "dropped.tide");
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(QString::fromStdString(scratch / "dropped.tide"))});
    const auto drop = [&] {
        QDragEnterEvent enter({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QDropEvent release({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(&ui.window, &enter);
        QCoreApplication::sendEvent(&ui.window, &release);
    };
    ui.press(Qt::Key_W, Qt::ControlModifier);
    awaitUi("the start page", [&] { return !ui.window.page(); });

    drop();
    ui.clickButton(ui.window, "Cancel");
    awaitShown<EntryButton>(ui.window);
    EXPECT_EQ(ui.window.page(), nullptr);
    drop();
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("printReceipt")));
    EXPECT_TRUE(ui.window.windowTitle().startsWith("dropped.tide"));
}

TEST_F(Window, QueriesOnlyTheTracksInSight) {
    openCaptureOf({SCRIPTED_APP, "threads", "1020"}, {{"TIDEMARK_STACKS", "0"}});
    TimelineView& timeline = ui.page().timeline();
    ASSERT_EQ(timeline.tracks().size(), 1003U);
    EXPECT_EQ(timeline.tracks().back().track->title(), "20 more threads");
    const auto hasSpan = [&](const PlacedTrack& placed) {
        const Plot plot = timeline.plotOf(placed);
        for (int x = 0; x < plot.area.width(); ++x) {
            if (placed.track->tipAt({plot.area.left() + x, plot.area.center().y()}, plot))
                return true;
        }
        return false;
    };
    EXPECT_TRUE(hasSpan(timeline.tracks()[2]));
    EXPECT_FALSE(hasSpan(timeline.tracks()[500]));
    timeline.verticalScrollBar()->setValue(timeline.tracks()[500].top);
    ui.page();
    EXPECT_TRUE(hasSpan(timeline.tracks()[500]));
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("No stack")));

    askThread(&ui.window, ui.page().workspace().document.capture(), [&](server::ThreadIndex one) {
        ui.page().workspace().lens.setFilter({.thread = one});
    });
    QTest::keyClicks(awaitShown<Prompt>(ui.window).findChild<QLineEdit*>(), "KER 1015");
    ui.answerPrompt("Filter");
    EXPECT_EQ(timeline.tracks()[2].track->title(), "worker 1015");
    EXPECT_EQ(timeline.tracks().back().track->title(), "19 more threads");
}

TEST_F(Window, DrawsASpikeOfOneEventAtEveryZoom) {
    openCaptureOf({SCRIPTED_APP, "spike"}, {{"TIDEMARK_STACKS", "0"}});
    const server::Time spike = overview().total.peakTime;
    for (server::Time length = overview().end; length > 1000; length /= 7) {
        navigator().show({spike - length / 3, spike + length * 2 / 3});
        const QImage image = ui.page().timeline().viewport()->grab().toImage();
        const auto [memory, plot] = findTrack<MemoryTrack>(ui.page().timeline());
        ASSERT_EQ(highestOf(memory->curve()), 64 << 20) << length;
        // Just under the peak's dot, where nothing but the line is blue.
        const QPoint tip(qRound(plot.scale.xOf(spike)), qRound(memory->valueScale(plot).top) + 8);
        int bluest = 0;
        for (int x = -2; x <= 2; ++x) {
            const QColor drawn = image.pixelColor(tip + QPoint(x, 0));
            bluest = std::max(bluest, drawn.blue() - drawn.red());
        }
        EXPECT_GT(bluest, (colors().accent.blue() - colors().accent.red()) / 2) << length;
    }
}

TEST_F(Window, ShowsTheSpoolsLimitAndRemembersAnother) {
    joinAwkwardApp();
    const auto isShown = [&](const QString& ending) {
        return std::ranges::any_of(ui.window.findChildren<QToolButton*>(), [&](const auto* button) {
            const QString text = button->accessibleDescription();
            return button->isVisible() && text.startsWith("On disk: ") && text.endsWith(ending);
        });
    };
    EXPECT_TRUE(isShown(" of 1.00 GiB"));
    ui.chooseFromMenu("Past this size", {"Keep everything"});
    EXPECT_TRUE(isShown(", no limit"));
    ui.chooseFromMenu("Past this size", {"Keep within 256"});
    EXPECT_TRUE(isShown(" of 256 MiB"));
    EXPECT_EQ(spoolBudget(), 256U << 20);
    rememberSpoolBudget(server::kDefaultSpoolBytes);
}

TEST_F(Window, NamesABinaryOfAnotherBuildAboveTheTimeline) {
    const std::string program = scratch / "app";
    std::filesystem::copy_file(SCRIPTED_APP, program);
    const testing::Variables saving = appVariables({{"TIDEMARK_OUTPUT", scratch / "run.tide"}});
    testing::ChildProcess recorded({program, "awkward"}, saving);
    recorded.endInput();
    ASSERT_EQ(recorded.wait().status, 0);
    std::filesystem::copy_file("/bin/true", program,
                               std::filesystem::copy_options::overwrite_existing);
    ui.window.open({.file = QString::fromStdString(scratch / "run.tide")});
    ui.page();
    EXPECT_THAT(
        awaitShown<Label>(awaitShown<WarningBanner>(ui.window)).text().toStdString(),
        ::testing::ContainsRegex("build id is [0-9a-f]+, and the recorded one is [0-9a-f]+"));
}

TEST_F(Window, OffersWhatACrashedViewerHadReceivedUntilItIsSaved) {
    joinAwkwardApp();
    EXPECT_TRUE(server::abandonedCaptures().empty());
    // What a crash leaves is the spool, with no lock on it.
    const std::filesystem::path left = server::cacheFolder() / "unsaved-crash.tide";
    for (const auto& entry : std::filesystem::directory_iterator(server::cacheFolder())) {
        if (entry.path() != left && entry.path().extension() == ".tide")
            std::filesystem::copy_file(entry, left);
    }

    Driver next;
    next.window.offerRecovery();
    EXPECT_THAT(next.promptText().toStdString(), HasSubstr("was recovered"));
    next.answerPrompt("Open");
    EXPECT_EQ(next.listedRows().size(), 2U);
    EXPECT_FALSE(next.window.close());
    next.answerPrompt("Save…");
    EXPECT_TRUE(std::filesystem::exists(left));
    next.chooseFile(scratch / "kept.tide");
    awaitUi("the window to close", [&] { return !next.window.isVisible(); });
    EXPECT_FALSE(std::filesystem::exists(left));
    EXPECT_TRUE(std::filesystem::exists(scratch / "kept.tide"));
}

TEST_F(Window, ClosesACaptureWithThePointerOnItsTimeline) {
    openCaptureOf({SCRIPTED_APP, "nested"});
    const QPoint point = ui.page().timeline().viewport()->mapTo(&ui.window, along(0.5).toPoint());
    QCursor::setPos(ui.window.mapToGlobal(point));
    QTest::mouseMove(ui.window.windowHandle(), point);
    awaitUi("the hover", [&] { return ui.page().timeline().pointedTime().has_value(); });
    ui.press(Qt::Key_W, Qt::ControlModifier);
    awaitShown<EntryButton>(ui.window);
    EXPECT_EQ(ui.window.page(), nullptr);
    QCursor::setPos(0, 0);
}

TEST_F(Window, ALiveUpdateWaitsForASlowQueryAndAUserCancelsIt) {
    joinAwkwardApp();
    QueryRunner runner(ui.page().workspace().document);
    std::atomic<bool> released = false;
    std::vector<int> answers;
    const auto ask = [&](Urgency urgency, int number) {
        runner.run(
            urgency,
            [&released, number](const server::CapturePtr&, const std::stop_token& stop) {
                while (!released && !stop.stop_requested()) std::this_thread::yield();
                return number;
            },
            [&](int answer) { answers.push_back(answer); });
    };
    ask(Urgency::User, 1);
    ask(Urgency::Live, 2);
    ask(Urgency::Live, 3);
    released = true;
    awaitUi("two answers", [&] { return answers.size() == 2; });
    ask(Urgency::User, 4);
    ask(Urgency::User, 5);
    awaitUi("a third", [&] { return answers.size() == 3; });
    EXPECT_THAT(answers, ElementsAre(1, 3, 5));
}

}  // namespace
}  // namespace tidemark::viewer
