// The main window's commands, and the menu that lists them.
#include <QMenu>

#include "server/source/session/discovery.hpp"
#include "viewer/details/editor.hpp"
#include "viewer/start/start_page.hpp"
#include "viewer/theme/icons.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/text.hpp"
#include "viewer/window/capture_page.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/window/main_window.hpp"

namespace tidemark::viewer {
namespace {

void addThemeChoices(QMenu& menu) {
    for (const auto& choice : {std::pair(ThemeChoice::System, "Follow the desktop"),
                               {ThemeChoice::Light, "Light"},
                               {ThemeChoice::Dark, "Dark"}}) {
        addChoice(menu, choice.second, choice.first == currentTheme(), [theme = choice.first] {
            rememberTheme(theme);
            applyTheme(theme);
        });
    }
}

std::vector<Source> sourcesOf(const QStringList& files) {
    std::vector<Source> sources;
    for (const QString& file : files) sources.push_back({.file = file});
    return sources;
}

}  // namespace

void MainWindow::addCommands() {
    commands_.open = addCommand(
        *this, "Open…", {QKeySequence::Open}, [this] { browse(); }, iconOf(Icon::Open));
    commands_.add = addCommand(
        *this, "Add a capture…", {Qt::CTRL | Qt::SHIFT | Qt::Key_O},
        [this] {
            askCapturesToOpen(this, "Add a capture to compare",
                              [this](const QStringList& files) { add(sourcesOf(files)); });
        },
        iconOf(Icon::Plus));
    commands_.save = addCommand(
        *this, "Save…", {QKeySequence::Save},
        [this] {
            if (!saving()) saveCapture(this, page_->workspace().document, [] {});
        },
        iconOf(Icon::Save));
    commands_.open->setIconText("Open");
    commands_.save->setIconText("Save");
    commands_.start = addCommand(
        *this, "Back to the start page", {Qt::CTRL | Qt::Key_W},
        [this] { whenSafeToDrop([this] { closeAll(); }); }, iconOf(Icon::Back));
    commands_.shortcuts = addCommand(*this, "Shortcuts", {Qt::Key_Question, Qt::Key_F1},
                                     [this] { showShortcutSheet(this); });
    commands_.quit = addCommand(*this, "Quit", {Qt::CTRL | Qt::Key_Q}, [this] { close(); });
    commands_.menu = new QMenu(this);
    fillOnShow(*commands_.menu, [this](QMenu& menu) { fillMenu(menu); });
}

void MainWindow::fillMenu(QMenu& menu) {
    menu.addActions({commands_.open, commands_.add});
    addRunningApps(*menu.addMenu("Add a running app"));
    menu.addSeparator();
    menu.addAction(commands_.save);
    QMenu* exports = menu.addMenu("Export");
    exports->setEnabled(!page_->workspace().document.loading());
    addExports(*exports, page_, page_->workspace().document);
    menu.addSeparator();
    menu.addActions(page_->sharingCommands());
    menu.addSeparator();
    menu.setToolTipsVisible(true);
    menu.addAction(page_->scanCommand());
    menu.addAction("Load suppressions…", this, [this] {
        askSuppressions(this, [this](server::Suppressions rules) {
            rules.insert(rules.begin(), suppressions_.begin(), suppressions_.end());
            setSuppressions(std::move(rules));
        });
    });
    if (!suppressions_.empty()) {
        menu.addAction("Forget " + counted(suppressions_.size(), "suppression"), this,
                       [this] { setSuppressions({}); });
    }
    menu.addSeparator();
    menu.addAction("Choose the editor…", this, [this] { askEditor(this); });
    addThemeChoices(*menu.addMenu("Theme"));
    menu.addActions({commands_.shortcuts, commands_.start, commands_.quit});
}

void MainWindow::addRunningApps(QMenu& menu) {
    std::vector<Source> ranks;
    for (const protocol::Advert& app : server::runningApps()) {
        const bool isOpen = std::ranges::any_of(documents_, [&](const auto& document) {
            return document->overview().process.pid == app.pid;
        });
        if (isOpen) continue;
        if (app.rank >= 0) ranks.push_back(sourceOf(app));
        menu.addAction(menuText(dotted({nameOf(app), QString("pid %1").arg(app.pid)})), this,
                       [this, app] { add({sourceOf(app)}); });
    }
    if (ranks.size() > 1) menu.addAction("All these ranks", this, [this, ranks] { add(ranks); });
    menu.setEnabled(!menu.isEmpty());
}

void MainWindow::browse() {
    askCapturesToOpen(this, "Open captures",
                      [this](const QStringList& files) { openAll(sourcesOf(files)); });
}

}  // namespace tidemark::viewer
