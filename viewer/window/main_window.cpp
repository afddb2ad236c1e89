#include "viewer/window/main_window.hpp"

#include <QCloseEvent>
#include <QCoreApplication>
#include <QMenu>
#include <QMimeData>
#include <QPointer>
#include <QStackedWidget>

#include "server/source/session/discovery.hpp"
#include "viewer/details/editor.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/attach_dialog.hpp"
#include "viewer/window/capture_page.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/window/progress_page.hpp"
#include "viewer/window/start_page.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using State = Document::State;

constexpr qsizetype kMostCauses = 6;

std::vector<Source> droppedFiles(const QMimeData& data) {
    std::vector<Source> files;
    for (const QUrl& url : data.urls()) {
        if (url.isLocalFile()) files.push_back({.file = url.toLocalFile()});
    }
    return files;
}

bool isReady(const Document& document) {
    const State state = document.status().state;
    return document.capture() && state != State::Failed;
}

QString asSentence(const QString& cause) { return cause.left(1).toUpper() + cause.mid(1) + '.'; }

// In a title, Qt takes a lone "[*]" for the place of its own mark.
QString titleOf(const Document& document) {
    const QString name = document.source().app ? displayText(document.overview().process.name)
                                               : displayText(document.source().name());
    return QString(name).replace("[*]", "[*][*]") + " — Tidemark";
}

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

MainWindow::MainWindow()
    : commandLineProgram(QCoreApplication::applicationDirPath() + "/tidemark"),
      pages_(new QStackedWidget),
      start_(new StartPage([this](const auto& sources) { openAll(sources); }, [this] { browse(); },
                           [this] { attach(); },
                           [this](const auto& capture) { recover(capture); })),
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

// The page uses the documents.
MainWindow::~MainWindow() { delete page_; }

void MainWindow::openAll(const std::vector<Source>& sources) {
    whenSafeToDrop([this, sources] { beginOpening(sources, false); });
}

void MainWindow::add(const std::vector<Source>& sources) { beginOpening(sources, true); }

void MainWindow::offerRecovery() {
    const std::vector<server::AbandonedCapture> left = server::abandonedCaptures();
    if (!left.empty()) recover(left.front());
}

void MainWindow::recover(const server::AbandonedCapture& capture) {
    askRecovery(
        this, capture, [this](const Source& source) { open(source); },
        [this] { start_->refreshCaptures(); });
}

void MainWindow::setSuppressions(server::Suppressions rules) {
    suppressions_ = std::move(rules);
    if (job_) job_->setSuppressions(suppressions_);
    if (page_) page_->workspace().lens.setSuppressions(suppressions_);
}

std::vector<Document*> MainWindow::allDocuments() const {
    if (job_) return job_->documents();
    std::vector<Document*> all;
    for (const std::unique_ptr<Document>& document : documents_) all.push_back(document.get());
    return all;
}

OpenJob* MainWindow::jobToSave() const { return job_ && job_->hasSeveral() ? job_.get() : nullptr; }

bool MainWindow::saving() const { return std::ranges::any_of(documents_, &Document::saving); }

// Asks about each unsaved capture from `first` on, and about a job as a whole.
void MainWindow::whenSafeToDrop(const std::function<void()>& proceed, std::size_t first) {
    if (saving()) return;
    if (documents_.empty()) return proceed();
    for (std::size_t index = first; index < documents_.size(); ++index) {
        Document& document = *documents_[index];
        OpenJob* const job = jobToSave();
        if (job ? std::ranges::none_of(job->documents(), &Document::unsaved) : !document.unsaved())
            continue;
        const auto next = [this, proceed, index] { whenSafeToDrop(proceed, index + 1); };
        abandonOpening();
        askSaveOrDiscard(
            this, document, job,
            [this, &document, next] { saveCapture(this, document, jobToSave(), next); }, next);
        return;
    }
    // Later, because the button that asked for it may be on the page that goes.
    QTimer::singleShot(0, this, proceed);
}

void MainWindow::beginOpening(const std::vector<Source>& sources, bool adding) {
    openingJob_.reset();
    opening_.clear();
    adding_ = adding;
    const bool mayBeJob = sources.size() == 1 && !adding && !sources.front().recovered;
    std::optional<RunWatch> run;
    if (mayBeJob && sources.front().app) run = RunWatch::find(*sources.front().app);
    for (const Source& source : sources) {
        opening_.push_back(std::make_unique<Document>(source, opener));
        // Queued, because following it may end the document.
        connect(opening_.back().get(), &Document::statusChanged, this, &MainWindow::followOpening,
                Qt::QueuedConnection);
    }
    if (mayBeJob) {
        openingJob_ = std::make_unique<OpenJob>(*opening_.front(), std::move(run), opener,
                                                sources.front().process);
        openingJob_->setSuppressions(suppressions_);
        connect(openingJob_.get(), &OpenJob::progressed, this, &MainWindow::followOpening,
                Qt::QueuedConnection);
    }
    followOpening();
    showCurrentPage();
}

void MainWindow::followOpening() {
    const auto awaited = std::ranges::find_if(opening_, [](const auto& document) {
        return !isReady(*document) && document->status().busy();
    });
    if (awaited != opening_.end()) {
        progress_->describe(**awaited);
    } else if (!openingJob_ || !isReady(*opening_.front()) || openingJob_->leader()) {
        if (!opening_.empty()) finishOpening();
    } else if (const QString refusal = openingJob_->refusal(); !refusal.isEmpty()) {
        abandonOpening();
        if (onFailure) return onFailure(refusal);
        showMessage(this, "Could not show that process", asSentence(refusal));
    } else {
        progress_->describe(*opening_.front());
    }
}

void MainWindow::finishOpening() {
    Documents ready;
    Documents failed;
    for (std::unique_ptr<Document>& document : std::exchange(opening_, {})) {
        document->disconnect(this);
        (isReady(*document) ? ready : failed).push_back(std::move(document));
    }
    const bool opened = !ready.empty();
    if (!opened) openingJob_.reset();
    if (opened && adding_) leaveJob();
    if (opened && !adding_) closeAll();
    for (std::unique_ptr<Document>& document : ready) {
        if (!document->source().app && !document->source().recovered)
            rememberCapture(document->source().file);
        documents_.push_back(std::move(document));
    }
    if (openingJob_) followJob();
    if (opened) showOpened();
    showCurrentPage();
    if (!failed.empty()) reportFailures(failed, adding_ || opened);
}

void MainWindow::followJob() {
    job_ = std::move(openingJob_);
    connect(job_.get(), &OpenJob::membersChanged, this, &MainWindow::tellPeers);
    connect(job_.get(), &OpenJob::showRequested, this, [this](const Document* wanted) {
        Peers& peers = page_->workspace().peers;
        for (const server::JobMember& member : peers.job().members)
            if (&peers.documentOf(member) == wanted) peers.requestShow(member.given);
    });
    connect(job_.get(), &OpenJob::showFailed, this,
            [this](const QString& cause) { showToast(page_->lists(), cause); });
}

// A capture that is added is compared with the shown process, and not with its whole job. Apps stay
// open, since they may hold events that are in no file.
void MainWindow::leaveJob() {
    if (!job_) return;
    std::unique_ptr<OpenJob> job = std::move(job_);
    Documents kept = job->release();
    const Document& first = job->first();
    if (&first == &page_->workspace().document || first.source().app || first.saving())
        kept.insert(kept.begin(), std::move(documents_.front()));
    documents_.swap(kept);
    tellPeers();
    job.reset();  // before its first document, which may be in `kept`
}

// Compare tells how the shown capture differs from another. So of runs that are named together,
// as "before after", the last is shown; and once one is added, the one that started last.
void MainWindow::showOpened() {
    const bool added = page_ != nullptr;
    if (added) {
        tellPeers();
    } else {
        showDocument(job_ ? *job_->leader() : *documents_.front());
    }
    const Peers& peers = page_->workspace().peers;
    if (peers.facts()) page_->lists().showTab("Processes");
    if (job_) return;
    const bool runs = peers.several() && !peers.together();
    if (runs)
        showDocument(added ? peers.documentOf(peers.job().members.back()) : *documents_.back());
    if (runs || added) page_->lists().showTab("Compare");
}

void MainWindow::abandonOpening() {
    openingJob_.reset();
    opening_.clear();
    showCurrentPage();
}

void MainWindow::reportFailures(const Documents& failed, bool adding) {
    QStringList causes;
    std::vector<Source> locked;
    for (const std::unique_ptr<Document>& document : failed) {
        const QString cause = displayText(document->status().message);
        // That of a file may start with its name.
        causes.append(document->source().app && !onFailure ? asSentence(cause) : cause);
        if (document->status().wrongToken) locked.push_back(document->source());
    }
    if (onFailure) {
        onFailure(causes.front());
    } else if (locked.size() == failed.size()) {
        askToken(this, causes.front(), [this, locked, adding](const std::string& token) {
            std::vector<Source> again = locked;
            for (Source& source : again) source.token = token;
            beginOpening(again, adding);
        });
    } else {
        showMessage(
            this, failed.front()->source().app ? "Could not connect" : "Could not open the capture",
            causes.mid(0, kMostCauses).join("\n\n"));
    }
}

// The way of looking goes along from one capture of a set to the next.
void MainWindow::showDocument(Document& document) {
    if (page_ && &page_->workspace().document == &document) return;
    const std::unique_ptr<CapturePage> before(
        std::exchange(page_, new CapturePage(document, commands_)));
    Workspace& workspace = page_->workspace();
    workspace.lens.setSuppressions(suppressions_);
    tellPeers();
    const bool listHadFocus = before && before->lists().isAncestorOf(focusWidget());
    if (before) page_->takeOverFrom(*before);
    // Queued, because the view that asks is on the page that goes.
    connect(&workspace.peers, &Peers::showRequested, this, [this](Document* other) {
        QTimer::singleShot(0, this, [this, wanted = QPointer(other)] {
            if (wanted) showDocument(*wanted);
        });
    });
    pages_->addWidget(page_);
    showCurrentPage();
    if (listHadFocus) page_->lists().current().body()->setFocus();
}

void MainWindow::closeAll() {
    delete std::exchange(page_, nullptr);
    job_.reset();
    documents_.clear();
    showCurrentPage();
}

void MainWindow::tellPeers() { page_->workspace().peers.setDocuments(allDocuments(), job_.get()); }

void MainWindow::showCurrentPage() {
    QWidget* current = start_;
    if (page_) current = page_;
    if (!opening_.empty()) current = progress_;
    pages_->setCurrentWidget(current);
    current->setFocus();
    for (QAction* action : {commands_.add, commands_.save, commands_.start})
        action->setEnabled(current == page_);
    setWindowTitle(page_ ? titleOf(job_ ? job_->first() : page_->workspace().document)
                         : "Tidemark");
}

bool MainWindow::event(QEvent* event) {
    if (event->type() == QEvent::ThemeChange) applyTheme(currentTheme());
    return QMainWindow::event(event);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if (!saving() && std::ranges::none_of(allDocuments(), &Document::unsaved)) return;
    event->ignore();
    whenSafeToDrop([this] {
        closeAll();
        close();
    });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (droppedFiles(*event->mimeData()).empty()) return;
    event->acceptProposedAction();
    start_->setDropping(true);
}

void MainWindow::dragLeaveEvent(QDragLeaveEvent*) { start_->setDropping(false); }

void MainWindow::dropEvent(QDropEvent* event) {
    start_->setDropping(false);
    event->acceptProposedAction();
    openAll(droppedFiles(*event->mimeData()));
}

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
            if (saving()) return;
            saveCapture(this, job_ ? job_->first() : page_->workspace().document, jobToSave(),
                        [] {});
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
        const bool isOpen = std::ranges::any_of(allDocuments(), [&](const auto& document) {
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

void MainWindow::attach() {
    askProcessToAttach(this, commandLineProgram,
                       [this](const protocol::Advert& app, std::unique_ptr<Attachment> attachment) {
                           beginOpening({sourceOf(app)}, false);
                           opening_.front()->adopt(std::move(attachment));
                       });
}

void MainWindow::browse() {
    askCapturesToOpen(this, "Open captures",
                      [this](const QStringList& files) { openAll(sourcesOf(files)); });
}

}  // namespace tidemark::viewer
