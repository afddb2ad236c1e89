#include "harness.hpp"

#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <QDeadlineTimer>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QToolButton>

#include "viewer/details/details_pane.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_table.hpp"

namespace tidemark::viewer {

namespace {

// Or a tooltip and a preview would stay.
void leave(QWidget& widget) {
    QEvent event(QEvent::Leave);
    QCoreApplication::sendEvent(&widget, &event);
}

}  // namespace

const testing::ScratchFolder& startQt() {
    static const testing::ScratchFolder folder;
    if (QCoreApplication::instance()) return folder;
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("XDG_CONFIG_HOME", (folder / "config").c_str());
    qputenv("XDG_CACHE_HOME", (folder / "cache").c_str());
    qputenv("TIDEMARK_RUNTIME_DIR", (folder / "adverts").c_str());
    qunsetenv("TIDEMARK_TOKEN");
    static std::string name = "tidemark-viewer-test";
    static char* program = name.data();
    static int argc = 1;
    // It is never destroyed: by the time of static destructors, Qt's own are gone.
    new QApplication(argc, &program);
    QApplication::setOrganizationName("tidemark");
    QApplication::setQuitOnLastWindowClosed(false);
    applyTheme(ThemeChoice::Dark);
    return folder;
}

testing::Variables appVariables(testing::Variables more) {
    more.emplace("TIDEMARK_RUNTIME_DIR", startQt() / "adverts");
    more.emplace("TIDEMARK_LISTEN", "127.0.0.1:0");
    more.emplace("LSAN_OPTIONS", "detect_leaks=0");  // the demo leaks on purpose
    return more;
}

void awaitUi(const std::string& what, const std::function<bool()>& holds) {
    const QDeadlineTimer limit(std::chrono::minutes(2));
    QTimer wake;
    wake.start(5);
    do {
        if (limit.hasExpired()) throw std::runtime_error("gave up waiting for " + what);
        QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
    } while (!holds());
}

Driver::Driver() {
    window.resize(1280, 720);
    window.show();
}

CapturePage& Driver::page() {
    awaitUi("a capture", [this] {
        if (!window.page() || !window.page()->isVisible()) return false;
        const Workspace& workspace = window.page()->workspace();
        const OpenJob* job = workspace.peers.openJob();
        return workspace.document.settled() && (!job || job->settled());
    });
    return *window.page();
}

void Driver::awaitState(Document::State state) {
    awaitUi("a state", [&] { return page().workspace().document.status().state == state; });
}

void Driver::press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
    window.activateWindow();
    awaitUi("the focus", [this] { return window.isActiveWindow(); });
    QTest::keyClick(window.windowHandle(), key, modifiers);
}

void Driver::clickButton(QWidget& parent, const QString& text) {
    for (QAbstractButton* button : parent.findChildren<QAbstractButton*>()) {
        if (button->text() != text || !button->isVisible()) continue;
        QTest::mouseClick(button, Qt::LeftButton);
        return;
    }
    throw std::runtime_error("no button says " + text.toStdString());
}

void Driver::chooseFromMenu(const QString& button, const QStringList& path) {
    QMenu* menu = nullptr;
    for (const QToolButton* one : page().findChildren<QToolButton*>()) {
        if (one->isVisible() && one->toolTip().startsWith(button)) menu = one->menu();
    }
    if (!menu) throw std::runtime_error("no menu is called " + button.toStdString());
    emit menu->aboutToShow();
    for (const QString& part : path) {
        const QList<QAction*> items = menu->actions();
        const auto item = std::find_if(items.begin(), items.end(), [&](const QAction* one) {
            return one->text().startsWith(part);
        });
        if (item == items.end()) throw std::runtime_error("no item says " + part.toStdString());
        menu = (*item)->menu();
        if (!menu) (*item)->trigger();
    }
}

void Driver::answerPrompt(const QString& button) {
    clickButton(awaitShown<Prompt>(window), button);
}

QString Driver::promptText() {
    QString text;
    for (const QLabel* label : awaitShown<Prompt>(window).findChildren<QLabel*>())
        text += label->text() + '\n';
    return text;
}

void Driver::chooseFile(const std::string& path) {
    auto* name = awaitShown<QFileDialog>(window).findChild<QLineEdit*>("fileNameEdit");
    name->setText(QString::fromStdString(path));
    QTest::keyClick(name, Qt::Key_Return);
}

void Driver::drag(QPointF from, QPointF to, Qt::MouseButton button) {
    QWidget* surface = page().timeline().viewport();
    QTest::mousePress(surface, button, {}, from.toPoint());
    QTest::mouseMove(surface, to.toPoint());
    QTest::mouseRelease(surface, button, {}, to.toPoint());
    leave(*surface);
}

void Driver::clickTimeline(QPointF point) {
    QWidget* surface = page().timeline().viewport();
    QTest::mouseClick(surface, Qt::LeftButton, {}, point.toPoint());
    leave(*surface);
}

RowTable& Driver::table() { return *page().lists().current().table(); }

void Driver::clickRow(int row) {
    RowTable& rows = table();
    QTest::mouseClick(rows.viewport(), Qt::LeftButton, {},
                      rows.visualRect(rows.model()->index(row, 0)).center());
}

std::vector<std::string> Driver::listedRows() {
    const RowModel& model = table().rowModel();
    std::vector<std::string> rows;
    for (int row = 0; row < model.rowCount(); ++row) {
        QStringList cells;
        for (int column = 0; column < model.columnCount(); ++column)
            cells.append(model.index(row, column).data().toString());
        rows.push_back(cells.join('|').toStdString());
    }
    return rows;
}

std::string Driver::fact(const QString& name) {
    for (const Fact& shown : page().details().description().facts) {
        if (shown.name == name) return shown.value.toStdString();
    }
    throw std::runtime_error("the details do not give " + name.toStdString());
}

}  // namespace tidemark::viewer
