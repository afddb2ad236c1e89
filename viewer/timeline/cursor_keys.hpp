// What the arrow keys do on the timeline: select an instant or a range, and step through events.
#pragma once

#include "viewer/timeline/timeline_view.hpp"

class QKeyEvent;

namespace tidemark::viewer {

class CursorKeys : public QObject {
public:
    // The view owns this.
    CursorKeys(TimelineView& view, Workspace& workspace);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    bool press(const QKeyEvent& event);
    // The selected instant, or the end of the selected range that moves.
    server::Time cursor() const;
    void moveTo(server::Time time, bool extends);
    void stepToEvent(bool later);

    TimelineView& view_;
    Workspace& workspace_;
    server::Time anchor_ = 0;  // the end of the range that stays put
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
