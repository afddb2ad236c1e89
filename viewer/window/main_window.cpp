#include "viewer/window/main_window.hpp"

#include <QActionGroup>
#include <QCloseEvent>
#include <QMenu>
#include <QMimeData>
#include <QStackedWidget>

#include "viewer/start/progress_page.hpp"
#include "viewer/start/start_page.hpp"
#include "viewer/theme/icons.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/text.hpp"
#include "viewer/window/capture_page.hpp"
#include "viewer/window/dialogs.hpp"

namespace tidemark::viewer {
namespace {

using State = Document::State;

void addThemeChoices(QMenu& menu) {
    auto* group = new QActionGroup(&menu);
    for (const auto& choice : {std::pair(ThemeChoice::System, "Follow the desktop's theme"),
                               {ThemeChoice::Light, "Light theme"},
                               {ThemeChoice::Dark, "Dark theme"}}) {
        QAction* action = menu.addAction(choice.second, &menu, [theme = choice.first] {
            rememberTheme(theme);
            applyTheme(theme);
        });
        action->setCheckable(true);
        action->setChecked(choice.first == currentTheme());
        group->addAction(action);
    }
}

QString droppedFile(const QMimeData& data) {
    return data.urls().size() == 1 ? data.urls().front().toLocalFile() : QString();
}

// In a title, Qt takes a lone "[*]" for the place of its own mark.
QString titleOf(const Document& document) {
    const QString name = document.source().app ? displayText(document.overview().process.name)
                                               : displayText(document.source().name());
    return QString(name).replace("[*]", "[*][*]") + " — Tidemark";
}

}  // namespace

MainWindow::MainWindow()
    : pages_(new QStackedWidget),
      start_(new StartPage([this](const Source& source) { open(source); }, [this] { browse(); })),
      progress_(new ProgressPage([this] { abandonOpening(); })) {
    setWindowIcon(logo());
    setAcceptDrops(true);
    setMinimumSize(960, 560);
    pages_->addWidget(start_);
    pages_->addWidget(progress_);
    setCentralWidget(pages_);
    addCommands();
    showCurrentPage();
}

MainWindow::~MainWindow() = default;

void MainWindow::addCommands() {
    commands_.open = addCommand(
        *this, "Open…", {QKeySequence::Open}, [this] { browse(); }, iconOf(Icon::Open));
    commands_.save = addCommand(
        *this, "Save…", {QKeySequence::Save},
        [this] {
            Document& document = page_->workspace().document;
            if (!document.saving()) saveCapture(this, document, [] {});
        },
        iconOf(Icon::Save));
    commands_.open->setIconText("Open");
    commands_.save->setIconText("Save");
    commands_.start = addCommand(
        *this, "Back to the start page", {Qt::CTRL | Qt::Key_W},
        [this] { whenSafeToDrop([this] { setPage(nullptr); }); }, iconOf(Icon::Back));
    commands_.shortcuts = addCommand(*this, "Shortcuts", {Qt::Key_Question, Qt::Key_F1},
                                     [this] { showShortcutSheet(this); });

    QMenu* menu = commands_.menu = new QMenu(this);
    menu->addActions({commands_.open, commands_.save, commands_.start});
    menu->addSeparator();
    addThemeChoices(*menu);
    menu->addSeparator();
    menu->addActions({commands_.shortcuts,
                      addCommand(*this, "Quit", {Qt::CTRL | Qt::Key_Q}, [this] { close(); })});
}

void MainWindow::browse() {
    askFileToOpen(this, [this](const QString& file) { open({.file = file}); });
}

void MainWindow::open(const Source& source) {
    whenSafeToDrop([this, source] { beginOpening(source); });
}

void MainWindow::whenSafeToDrop(const std::function<void()>& proceed) {
    Document* document = page_ ? &page_->workspace().document : nullptr;
    if (document && document->saving()) return;
    // Later, because the button that asked for it may be on the page that goes.
    const auto later = [this, proceed] { QTimer::singleShot(0, this, proceed); };
    if (!document) {
        proceed();
    } else if (!document->unsaved()) {
        later();
    } else {
        abandonOpening();
        askSaveOrDiscard(
            this, *document, [this, document, later] { saveCapture(this, *document, later); },
            later);
    }
}

void MainWindow::beginOpening(const Source& source) {
    opening_ = std::make_unique<Document>(source);
    // Queued, because following it may end the document.
    connect(opening_.get(), &Document::statusChanged, this, &MainWindow::followOpening,
            Qt::QueuedConnection);
    progress_->describe(*opening_);
    showCurrentPage();
}

void MainWindow::followOpening() {
    if (!opening_) return;
    const Source source = opening_->source();
    const server::SessionStatus status = opening_->status();
    if (opening_->capture() && status.state != State::Loading && status.state != State::Failed) {
        opening_->disconnect(this);
        if (!source.app) rememberCapture(source.file);
        setPage(new CapturePage(std::move(opening_), commands_));
    } else if (status.busy()) {
        progress_->describe(*opening_);
    } else {
        abandonOpening();
        reportFailure(source, status);
    }
}

void MainWindow::abandonOpening() {
    opening_.reset();
    showCurrentPage();
}

void MainWindow::reportFailure(const Source& source, const server::SessionStatus& status) {
    const QString cause = displayText(status.message);
    if (onFailure) {
        onFailure(cause);
    } else if (status.wrongToken) {
        askToken(this, source, cause, [this](const Source& again) { beginOpening(again); });
    } else {
        showMessage(this, source.app ? "Could not connect" : "Could not open the capture", cause);
    }
}

void MainWindow::setPage(CapturePage* page) {
    delete std::exchange(page_, page);
    if (page_) pages_->addWidget(page_);
    showCurrentPage();
}

void MainWindow::showCurrentPage() {
    QWidget* current = start_;
    if (page_) current = page_;
    if (opening_) current = progress_;
    pages_->setCurrentWidget(current);
    current->setFocus();
    commands_.save->setEnabled(current == page_);
    commands_.start->setEnabled(current == page_);
    setWindowTitle(page_ ? titleOf(page_->workspace().document) : "Tidemark");
}

bool MainWindow::event(QEvent* event) {
    if (event->type() == QEvent::ThemeChange) applyTheme(currentTheme());
    return QMainWindow::event(event);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    const Document* document = page_ ? &page_->workspace().document : nullptr;
    if (!document || !(document->unsaved() || document->saving())) return;
    event->ignore();
    whenSafeToDrop([this] {
        setPage(nullptr);
        close();
    });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (droppedFile(*event->mimeData()).isEmpty()) return;
    event->acceptProposedAction();
    start_->setDropping(true);
}

void MainWindow::dragLeaveEvent(QDragLeaveEvent*) { start_->setDropping(false); }

void MainWindow::dropEvent(QDropEvent* event) {
    start_->setDropping(false);
    event->acceptProposedAction();
    open({.file = droppedFile(*event->mimeData())});
}

}  // namespace tidemark::viewer
