// Drives the real window, off screen, with settings and adverts in a folder of its own.
#pragma once

#include <QApplication>

#include "support/child_process.hpp"
#include "viewer/timeline/timeline_view.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/capture_page.hpp"
#include "viewer/window/main_window.hpp"

namespace tidemark::viewer {

// Makes the QApplication, once. Returns the folder.
const testing::ScratchFolder& startQt();
// What an app needs to be found by this process, plus `more`.
testing::Variables appVariables(testing::Variables more = {});
// Runs the event loop until `holds()`. Throws after two minutes.
void awaitUi(const std::string& what, const std::function<bool()>& holds);

template <class T>
T& awaitShown(QWidget& parent) {
    T* found = nullptr;
    awaitUi(typeid(T).name(), [&] {
        for (QWidget* child : parent.findChildren<QWidget*>()) {
            if (!found && child->isVisible()) found = dynamic_cast<T*>(child);
        }
        return found != nullptr;
    });
    return *found;
}

// The first track of a kind, and where it lies.
template <class T>
std::pair<const T*, Plot> findTrack(const TimelineView& timeline) {
    for (const PlacedTrack& placed : timeline.tracks()) {
        if (const auto* track = dynamic_cast<const T*>(placed.track)) {
            return {track, timeline.plotOf(placed)};
        }
    }
    throw std::runtime_error("the timeline has no such track");
}

class Driver {
public:
    Driver();

    // Once a capture is shown, and all that was asked of it is answered.
    CapturePage& page();
    void awaitState(Document::State state);
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    void clickButton(QWidget& parent, const QString& text);
    // Opens the menu of the button that has a tooltip that starts so, and follows `path`:
    // each part is the start of an item's text.
    void chooseFromMenu(const QString& button, const QStringList& path);
    void answerPrompt(const QString& button);
    // All the words of the prompt that is open.
    QString promptText();
    void chooseFile(const std::string& path);
    void drag(QPointF from, QPointF to, Qt::MouseButton button = Qt::LeftButton);
    void clickTimeline(QPointF point);
    RowTable& table();
    void clickRow(int row);
    // Each row of the list in front, with '|' between its cells.
    std::vector<std::string> listedRows();
    std::string fact(const QString& name);

    MainWindow window;
};

}  // namespace tidemark::viewer
