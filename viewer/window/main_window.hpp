// Moves between the start page, a load in progress and the captures that are open, and never drops
// an unsaved one without asking.
#pragma once

#include <QMainWindow>

#include "server/analysis/leaks/suppressions.hpp"
#include "viewer/state/open_job.hpp"
#include "viewer/window/commands.hpp"

class QStackedWidget;

namespace tidemark::viewer {

class CapturePage;
class ProgressPage;
class StartPage;

class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    // If set, it gets the cause of a failed open() in place of a dialog.
    std::function<void(const QString&)> onFailure;

    // Makes the session for each source.
    Document::Opener opener = openSession;
    // The `tidemark` command, for attaching. It lies beside the viewer.
    QString commandLineProgram;

    // The captures that are open stay until the new ones have something to show.
    void open(const Source& source) { openAll({source}); }
    void openAll(const std::vector<Source>& sources);
    // Keeps those that are open.
    void add(const std::vector<Source>& sources);
    // Asks about the newest capture that a crash left, if there is one.
    void offerRecovery();
    // For every capture from now on.
    void setSuppressions(server::Suppressions rules);
    // Null while no capture is open.
    CapturePage* page() const { return page_; }

protected:
    bool event(QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    using Documents = std::vector<std::unique_ptr<Document>>;

    void addCommands();
    void fillMenu(QMenu& menu);
    void addRunningApps(QMenu& menu);
    void browse();
    void attach();
    void recover(const server::AbandonedCapture& capture);
    std::vector<Document*> allDocuments() const;
    // Null unless it has several processes.
    OpenJob* jobToSave() const;
    bool saving() const;
    void whenSafeToDrop(const std::function<void()>& proceed, std::size_t first = 0);
    void beginOpening(const std::vector<Source>& sources, bool adding);
    void followOpening();
    void finishOpening();
    void followJob();
    void leaveJob();
    void showOpened();
    void abandonOpening();
    void reportFailures(const Documents& failed, bool adding);
    void showDocument(Document& document);
    void closeAll();
    void tellPeers();
    void showCurrentPage();

    QStackedWidget* pages_;
    StartPage* start_;
    ProgressPage* progress_;
    CapturePage* page_ = nullptr;
    Documents documents_;
    Documents opening_;
    // The job of the only document of each. It owns the documents of its other processes.
    std::unique_ptr<OpenJob> job_;
    std::unique_ptr<OpenJob> openingJob_;
    bool adding_ = false;
    server::Suppressions suppressions_;
    FileCommands commands_;
};

}  // namespace tidemark::viewer
