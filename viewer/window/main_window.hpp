// Moves between the start page, a load in progress and a capture, and never drops an unsaved one
// without asking.
#pragma once

#include <QMainWindow>

#include "viewer/state/document.hpp"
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

    // The capture that is shown stays until the new one has something to show.
    void open(const Source& source);
    // Null while no capture is open.
    CapturePage* page() const { return page_; }

protected:
    bool event(QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void addCommands();
    void browse();
    void whenSafeToDrop(const std::function<void()>& proceed);
    void beginOpening(const Source& source);
    void followOpening();
    void abandonOpening();
    void reportFailure(const Source& source, const server::SessionStatus& status);
    void setPage(CapturePage* page);
    void showCurrentPage();

    QStackedWidget* pages_;
    StartPage* start_;
    ProgressPage* progress_;
    CapturePage* page_ = nullptr;
    std::unique_ptr<Document> opening_;
    FileCommands commands_;
};

}  // namespace tidemark::viewer
