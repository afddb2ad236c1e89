// What the mouse does on the timeline.
#pragma once

#include "viewer/timeline/timeline_view.hpp"

class QMenu;
class QWheelEvent;

namespace tidemark::viewer {

class Gestures : public QObject {
public:
    // `menu` opens on a right click. The view owns this.
    Gestures(TimelineView& view, Workspace& workspace, QMenu& menu);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    struct Drag {
        enum class Kind { Select, Zoom, Pan };
        Kind kind = Kind::Select;
        Qt::MouseButton button = Qt::LeftButton;
        QPointF start;
        server::Time anchor = 0;  // the end of the range that stays put
        server::TimeRange view;
        int scroll = 0;
        bool moved = false;
    };

    void press(const QMouseEvent& event);
    void move(QPointF point);
    void release(const QMouseEvent& event);
    bool wheel(const QWheelEvent& event);
    void click(QPointF point);
    void hover(std::optional<QPointF> point);
    server::TimeRange draggedTo(QPointF point) const;
    // If `point` is on an edge of the selected range, its other edge.
    std::optional<server::Time> oppositeEdge(QPointF point) const;
    std::optional<server::BlockSet> questionAt(QPointF point) const;
    Action actionAt(QPointF point) const;

    TimelineView& view_;
    Workspace& workspace_;
    QMenu& menu_;
    std::optional<Drag> drag_;
};

}  // namespace tidemark::viewer
