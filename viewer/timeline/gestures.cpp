#include "viewer/timeline/gestures.hpp"

#include <QMenu>
#include <QScrollBar>
#include <QWheelEvent>

#include "viewer/timeline/overlays.hpp"

namespace tidemark::viewer {
namespace {

using SetKind = server::BlockSet::Kind;

constexpr double kDragThreshold = 4;
constexpr double kEdgeReach = 5;
constexpr double kWheelNotch = 120;

bool inGutter(QPointF point) { return point.x() < kGutterWidth; }

}  // namespace

Gestures::Gestures(TimelineView& view, Workspace& workspace, QMenu& menu)
    : QObject(&view), view_(view), workspace_(workspace), menu_(menu) {
    view.viewport()->installEventFilter(this);
}

bool Gestures::eventFilter(QObject*, QEvent* event) {
    switch (event->type()) {
        case QEvent::MouseButtonPress:
        case QEvent::MouseButtonDblClick: press(*static_cast<QMouseEvent*>(event)); return true;
        case QEvent::MouseMove: move(static_cast<QMouseEvent*>(event)->position()); return true;
        case QEvent::MouseButtonRelease: release(*static_cast<QMouseEvent*>(event)); return true;
        case QEvent::Wheel: return wheel(*static_cast<QWheelEvent*>(event));
        case QEvent::Leave: hover(std::nullopt); return false;
        default: return false;
    }
}

void Gestures::press(const QMouseEvent& event) {
    if (drag_) return;
    const QPointF point = event.position();
    Drag drag{.button = event.button(),
              .start = point,
              .anchor = view_.plot().scale.timeAt(point.x()),
              .view = workspace_.navigator.view(),
              .scroll = view_.verticalScrollBar()->value()};
    if (event.button() == Qt::RightButton || event.modifiers().testFlag(Qt::ShiftModifier) ||
        inGutter(point)) {
        drag.kind = Drag::Kind::Pan;
    } else if (event.button() == Qt::MiddleButton) {
        drag.kind = Drag::Kind::Zoom;
    } else {
        drag.anchor = oppositeEdge(point).value_or(drag.anchor);
    }
    drag_ = drag;
}

void Gestures::move(QPointF point) {
    if (!drag_) {
        hover(point);
        return;
    }
    const QPointF travel = point - drag_->start;
    if (!drag_->moved && travel.manhattanLength() < kDragThreshold) return;
    if (!std::exchange(drag_->moved, true)) hover(std::nullopt);

    if (drag_->kind != Drag::Kind::Pan) {
        if (workspace_.navigator.following()) workspace_.navigator.pause();
        view_.setDraggedRange(draggedTo(point));
        return;
    }
    view_.viewport()->setCursor(Qt::ClosedHandCursor);
    view_.verticalScrollBar()->setValue(drag_->scroll - qRound(travel.y()));
    if (inGutter(drag_->start)) return;
    const double share = std::clamp(travel.x() / view_.plot().area.width(), -2.0, 2.0);
    const auto shift = static_cast<server::Time>(share * static_cast<double>(drag_->view.length()));
    workspace_.navigator.show({drag_->view.begin - shift, drag_->view.end - shift});
}

void Gestures::release(const QMouseEvent& event) {
    if (!drag_ || event.button() != drag_->button) return;
    const QPointF point = event.position();
    const server::TimeRange range = draggedTo(point);
    const Drag drag = *std::exchange(drag_, std::nullopt);
    view_.setDraggedRange(std::nullopt);

    if (!drag.moved && drag.button == Qt::RightButton) {
        menu_.popup(event.globalPosition().toPoint());
    } else if (!drag.moved && drag.button == Qt::LeftButton) {
        click(point);
    } else if (drag.moved && range.length() > 0 && drag.kind == Drag::Kind::Select) {
        workspace_.selection.askRange(range);
    } else if (drag.moved && range.length() > 0 && drag.kind == Drag::Kind::Zoom) {
        workspace_.navigator.show(range);
    }
    hover(view_.viewport()->rect().contains(point.toPoint()) ? std::optional(point) : std::nullopt);
}

bool Gestures::wheel(const QWheelEvent& event) {
    const QPointF notches = QPointF(event.angleDelta()) / kWheelNotch;
    if (inGutter(event.position())) return false;
    if (event.modifiers().testFlag(Qt::ShiftModifier)) {
        workspace_.navigator.pan(-0.1 * (notches.x() + notches.y()));
    } else if (std::abs(notches.x()) > std::abs(notches.y())) {
        workspace_.navigator.pan(-0.1 * notches.x());
    } else if (notches.y() != 0) {
        workspace_.navigator.zoom(std::pow(0.8, notches.y()),
                                  view_.plot().scale.timeAt(event.position().x()));
    }
    return true;
}

void Gestures::click(QPointF point) {
    Selection& selection = workspace_.selection;
    const PlacedTrack* placed = view_.trackAt(point);
    if (const Action action = actionAt(point)) {
        action();
    } else if (inGutter(point) || (placed && placed->track->isGroup())) {
        if (placed && !view_.legendAt(point))
            view_.setCollapsed(*placed->track, !placed->track->collapsed());
    } else if (const std::optional<server::Block> block = view_.blockAt(point)) {
        selection.pickBlock(*block);
    } else if (const std::optional<server::BlockSet> question = questionAt(point)) {
        selection.ask(*question);
    } else if (point.y() < kRulerHeight || selection.empty()) {
        selection.askTime(view_.plot().scale.timeAt(point.x()));
    } else {
        selection.clear();
    }
}

void Gestures::hover(std::optional<QPointF> point) {
    const std::optional<server::Block> block = point ? view_.blockAt(*point) : std::nullopt;
    const std::optional<server::BlockSet> question = point ? questionAt(*point) : std::nullopt;
    Qt::CursorShape cursor = Qt::ArrowCursor;
    if (point && oppositeEdge(*point)) {
        cursor = Qt::SizeHorCursor;
    } else if (block || (point && actionAt(*point)) ||
               (question && question->kind != SetKind::LiveAtTime)) {
        cursor = Qt::PointingHandCursor;
    }
    view_.viewport()->setCursor(cursor);
    view_.setPointer(point);
    workspace_.selection.setPreview(block);
}

server::TimeRange Gestures::draggedTo(QPointF point) const {
    const server::Time time = view_.plot().scale.timeAt(point.x());
    return {std::min(time, drag_->anchor), std::max(time, drag_->anchor)};
}

std::optional<server::Time> Gestures::oppositeEdge(QPointF point) const {
    const server::BlockSet& question = workspace_.selection.question();
    if (question.kind != SetKind::LeakedInRange || inGutter(point)) return std::nullopt;
    const TimeScale scale = view_.plot().scale;
    if (std::abs(scale.xOf(question.range.end) - point.x()) <= kEdgeReach)
        return question.range.begin;
    if (std::abs(scale.xOf(question.range.begin) - point.x()) <= kEdgeReach)
        return question.range.end;
    return std::nullopt;
}

std::optional<server::BlockSet> Gestures::questionAt(QPointF point) const {
    const PlacedTrack* placed = view_.trackAt(point);
    if (!placed || placed->track->collapsed() || inGutter(point)) return std::nullopt;
    return placed->track->questionAt(point, view_.plotOf(*placed));
}

Action Gestures::actionAt(QPointF point) const {
    if (const std::optional<Legend> legend = view_.legendAt(point)) return legend->onClick;
    const PlacedTrack* placed = view_.trackAt(point);
    if (!placed || placed->track->collapsed() || inGutter(point)) return {};
    return placed->track->actionAt(point, view_.plotOf(*placed));
}

}  // namespace tidemark::viewer
