#pragma once

#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <gmock/gmock.h>
#include <QLineEdit>

#include "harness.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/timeline/memory_track.hpp"
#include "viewer/window/entry_button.hpp"

namespace tidemark::viewer {

class Window : public ::testing::Test {
protected:
    void clickFirstEntry() {
        QTest::mouseClick(&awaitShown<EntryButton>(ui.window), Qt::LeftButton);
    }

    void joinAwkwardApp() {
        app.emplace(std::vector<std::string>{SCRIPTED_APP, "awkward"},
                    appVariables({{"TIDEMARK_WAIT", "1"}}));
        clickFirstEntry();
        awaitUi("the app's events", [&] {
            return overview().total.allocations == 3 && overview().anomalyCounts[0] == 1;
        });
        awaitUi("its rows", [&] { return ui.listedRows().size() == 2; });
    }

    // Runs an app to its end, and opens the capture that it wrote.
    void openCaptureOf(const std::vector<std::string>& command, testing::Variables variables = {}) {
        variables["TIDEMARK_OUTPUT"] = scratch / "run.tide";
        ASSERT_EQ(testing::run(command, appVariables(variables)).status, 0);
        ui.window.open({.file = QString::fromStdString(scratch / "run.tide")});
        ui.page();
    }

    void typeAddress(const std::string& address) {
        auto* box = ui.window.findChild<QLineEdit*>("address");
        QTest::keyClicks(box, QString::fromStdString(address));
        QTest::keyClick(box, Qt::Key_Return);
    }

    const server::Overview& overview() { return ui.page().workspace().document.overview(); }
    Selection& selection() { return ui.page().workspace().selection; }
    Navigator& navigator() { return ui.page().workspace().navigator; }
    std::string title() { return ui.page().lists().current().caption().title.toStdString(); }
    QPointF along(double share) {
        const QRectF area = findTrack<MemoryTrack>(ui.page().timeline()).second.area;
        return {area.left() + share * area.width(), area.bottom() - 5};
    }

    const testing::ScratchFolder& qt = startQt();
    testing::ScratchFolder scratch;
    std::optional<testing::ChildProcess> app;
    Driver ui;
};

}  // namespace tidemark::viewer
