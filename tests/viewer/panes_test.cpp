// That the panes of the real window agree with each other, and keep what the user has set.
#include <QPainter>
#include <QSettings>
#include <QSplitter>

#include "protocol/chunk.hpp"
#include "support/eventually.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/timeline/lifetime_track.hpp"
#include "viewer/timeline/overlays.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/dialogs.hpp"
#include "window_fixture.hpp"

namespace tidemark::viewer {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Panes : public Window {
protected:
    void SetUp() override { openCaptureOf({SCRIPTED_APP, "nested"}); }

    double pickedBytesAtEnd() {
        return findTrack<MemoryTrack>(ui.page().timeline()).first->share().back().last;
    }
};

TEST_F(Panes, CountNestedBlocksAlike) {
    EXPECT_EQ(ui.fact("Allocated"), "1000 B in 1 block");
    EXPECT_EQ(ui.fact("Nested"), "2.93 KiB in 4 blocks");
    const auto buttons = ui.window.findChildren<QAbstractButton*>();
    const auto figure =
        std::ranges::find(buttons, "Allocations, with nested", &QWidget::accessibleName);
    ASSERT_NE(figure, buttons.end());
    EXPECT_EQ((*figure)->accessibleDescription(), "5");
    EXPECT_THAT((*figure)->toolTip().toStdString(),
                HasSubstr("4 nested in another pool's blocks to the 1 "));
    (*figure)->click();
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(HasSubstr("output"), EndsWith("|segments|1  20%|1000 B"),
                            HasSubstr("weights")));
    EXPECT_TRUE(ui.page().lists().current().caption().summary.endsWith(" in 5 blocks"));
}

TEST_F(Panes, GraphAsMuchOfAParentBlockAsItsRowSays) {
    EXPECT_THAT(ui.listedRows().at(0), AllOf(HasSubstr("(unused part)"), HasSubstr("|700 B")));
    ui.clickRow(0);
    EXPECT_EQ(pickedBytesAtEnd(), 700);
    ui.chooseFromMenu("Choose which blocks", {"Number of allocations"});
    EXPECT_EQ(pickedBytesAtEnd(), 1000);
}

TEST_F(Panes, DescribeAZoneAndAnAnomalyWithoutAnAddress) {
    ui.page().lists().showTab("Zones");
    ui.clickRow(0);
    EXPECT_EQ(ui.page().details().description().title, "round");
    EXPECT_EQ(ui.fact("Count"), "3");
    EXPECT_EQ(ui.fact("Allocated"), "2.64 KiB (2,700 bytes)");
    ui.page().lists().showTab("Anomalies");
    ui.clickRow(0);
    EXPECT_EQ(ui.fact("Address"), "—");
}

TEST_F(Panes, KeepTheFocusInTheListWhenItIsSwitched) {
    ui.press(Qt::Key_1);
    ui.table().setFocus();
    ui.press(Qt::Key_2);
    EXPECT_EQ(ui.window.focusWidget(), &ui.table());
}

TEST_F(Panes, EndAPreviewWhenItsBarLeavesThePointer) {
    TimelineView& timeline = ui.page().timeline();
    const auto [lifetimes, plot] = findTrack<LifetimeTrack>(timeline);
    const QPointF point = lifetimes->boxOf(lifetimes->bars().at(0), plot).center();
    QMouseEvent move(QEvent::MouseMove, point, point, Qt::NoButton, {}, {});
    QCoreApplication::sendEvent(timeline.viewport(), &move);
    ASSERT_TRUE(selection().preview());
    timeline.setAllCollapsed(true);
    awaitUi("the preview to end", [&] { return !selection().preview(); });
    EXPECT_EQ(ui.page().details().description().kind, "Capture");
}

TEST_F(Panes, ShowNoStubOfATimeBesideThePointersBadge) {
    const Plot plot{{0, kRulerHeight, 1000, 10}, {{0, 1'000'000'000}, 0, 1000}};
    const auto timeAt500 = [&](const std::vector<QRectF>& badges) {
        QImage ruler(1000, kRulerHeight, QImage::Format_RGB32);
        ruler.fill(Qt::black);
        QPainter painter(&ruler);
        paintRuler(painter, plot, badges);
        return ruler.copy(505, 0, 60, kRulerHeight - 1);
    };
    const QImage hidden = timeAt500({QRectF(0, 0, 1000, kRulerHeight)});
    EXPECT_NE(timeAt500({}), hidden);
    EXPECT_EQ(timeAt500({QRectF(460, 3, 50, 18)}), hidden);
}

TEST_F(Panes, LeaveRoomForNamesInTheSmallestWindow) {
    ui.window.resize(ui.window.minimumSize());
    for (const Tab* tab : ui.page().lists().tabs()) {
        if (!tab->table()) continue;
        ui.page().lists().showTab(*tab);
        EXPECT_GE(ui.table().columnWidth(0), 110) << tab->name().toStdString();
    }
}

TEST_F(Panes, InventNothingOfAProcessThatACutFileDoesNotName) {
    std::filesystem::copy_file(scratch / "run.tide", scratch / "cut.tide");
    std::filesystem::resize_file(scratch / "cut.tide", protocol::kPreambleBytes + 3);
    ui.window.open({.file = QString::fromStdString(scratch / "cut.tide")});
    awaitUi("the cut file", [&] { return ui.window.windowTitle().startsWith("cut.tide"); });
    EXPECT_EQ(ui.page().details().description().title, "Unknown program");
    EXPECT_EQ(ui.fact("Started"), "—");
    EXPECT_EQ(ui.fact("Process"), "—");
}

TEST_F(Panes, KeepTheirSizesForTheNextCapture) {
    const auto sizes = [&] {
        return QList{ui.page().timeline().size(), ui.page().details().size()};
    };
    const QList<QSize> first = sizes();
    for (const QSplitter* splitter : ui.page().findChildren<QSplitter*>()) {
        QTest::mousePress(splitter->handle(1), Qt::LeftButton, {}, {1, 1});
        QTest::mouseMove(splitter->handle(1), {-80, -80});
        QTest::mouseRelease(splitter->handle(1), Qt::LeftButton);
    }
    const QList<QSize> moved = sizes();
    EXPECT_LT(moved[0].height(), first[0].height());
    EXPECT_GT(moved[1].width(), first[1].width());

    ui.press(Qt::Key_W, Qt::ControlModifier);
    awaitUi("the start page", [&] { return !ui.window.page(); });
    clickFirstEntry();
    EXPECT_EQ(sizes(), moved);
    QSettings().remove("splits");
}

// A real session, on a disk so slow that no save gets going before it is cancelled.
class StalledSession : public server::Session {
public:
    StalledSession(const Source& source, const Listener& listener)
        : real_(openSession(source, listener)) {}

    server::SessionStatus status() const override { return real_->status(); }
    server::CapturePtr capture() const override { return real_->capture(); }
    void wait() override { real_->wait(); }
    void stop() override { real_->stop(); }
    void reconnect() override { real_->reconnect(); }
    void save(const std::filesystem::path& file, const std::stop_token& stop) override {
        testing::eventually("the cancel", [&] { return stop.stop_requested(); });
        real_->save(file, stop);
    }

private:
    std::unique_ptr<server::Session> real_;
};

TEST_F(Window, ACancelledSaveLeavesNoFileAndTheCaptureUnsaved) {
    app.emplace(std::vector<std::string>{SCRIPTED_APP, "awkward"},
                appVariables({{"TIDEMARK_WAIT", "1"}}));
    Document document(
        {.app = protocol::parseEndpoint(testing::awaitAddress(*app))},
        std::make_unique<StalledSession, const Source&, const server::Session::Listener&>);
    awaitUi("events", [&] { return document.capture() && document.unsaved(); });

    saveCapture(&ui.window, document, nullptr,
                [] { ADD_FAILURE() << "went on as if it were saved"; });
    ui.chooseFile(scratch / "never.tide");
    EXPECT_TRUE(ui.promptText().startsWith("Saving the capture"));
    ui.answerPrompt("Cancel");
    awaitUi("the save to end", [&] { return !document.saving(); });

    EXPECT_EQ(QApplication::activeModalWidget(), nullptr);
    EXPECT_TRUE(std::filesystem::is_empty(scratch / ""));
    EXPECT_TRUE(document.unsaved());
}

}  // namespace
}  // namespace tidemark::viewer
