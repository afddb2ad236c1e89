#include "viewer/timeline/minimap.hpp"

#include <QMouseEvent>
#include <QPainter>

#include "viewer/timeline/overlays.hpp"
#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kHandleReach = 4;
constexpr std::chrono::milliseconds kMinimapRest{100};

}  // namespace

Minimap::Minimap(Workspace& workspace)
    : workspace_(workspace), runner_(workspace.document, kMinimapRest) {
    setAccessibleName("Minimap");
    setFixedHeight(28);
    setMouseTracking(true);
    connect(&workspace.document, &Document::captureChanged, this, [this] { query(Urgency::Live); });
    for (const auto signal : {&Peers::membersChanged, &Peers::captureChanged}) {
        connect(&workspace.peers, signal, this, [this] {
            if (workspace_.peers.facts()) query(Urgency::Live);
        });
    }
    connect(&workspace.navigator, &Navigator::moved, this, [this] { update(); });
    connect(&workspace.selection, &Selection::questionChanged, this, [this] { update(); });
    connect(&workspace.lens, &Lens::filterChanged, this, [this] { update(); });
}

TimeScale Minimap::scale() const {
    return {workspace_.navigator.extent(), 0, static_cast<double>(std::max(width(), 1))};
}

void Minimap::resizeEvent(QResizeEvent*) { query(Urgency::User); }

void Minimap::query(Urgency urgency) {
    const server::Viewport view{workspace_.navigator.extent(), std::max(width(), 1)};
    const Peers& peers = workspace_.peers;
    runner_.run(
        urgency,
        [view, job = peers.facts() ? std::optional(peers.job()) : std::nullopt,
         jobView = peers.jobView(view)](const server::CapturePtr& capture,
                                        const std::stop_token& stop) {
            return job ? server::combinedCurve(*job, server::JobMemory::Total, jobView, stop)
                       : server::memoryCurve(*capture, {}, view, stop);
        },
        [this, view](server::Curve curve) {
            curve_ = {view, std::move(curve)};
            update();
        });
}

void Minimap::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    const TimeScale time = scale();
    const QRectF area = rect();
    const auto boxOf = [&](server::TimeRange range, double leastWidth) {
        const double left = std::min(std::round(time.xOf(range.begin)), area.width() - leastWidth);
        return QRectF(left, 0, std::max(std::round(time.xOf(range.end)) - left, leastWidth),
                      area.height());
    };
    paintRounded(painter, area, 4, colors().window);
    if (const auto bounds = boundsOf(curve_.value)) {
        paintCurve(painter, time, {0, bounds->second, 4, area.bottom() - 1}, curve_.view,
                   curve_.value, {colors().freed, 0.3});
    }
    const server::Overview& overview = workspace_.document.overview();
    paintGaps(painter, {area, time}, workspace_.document.gaps());
    if (const auto selected = workspace_.selection.questionTime(overview)) {
        painter.fillRect(boxOf(*selected, 2).adjusted(0, area.height() - 3, 0, 0), colors().accent);
    }
    const bool whole = workspace_.navigator.view() == time.range;
    paintRounded(painter, boxOf(workspace_.navigator.view(), 4), 4,
                 faded(colors().accent, whole ? 0 : 0.14),
                 whole ? colors().border : colors().accent);
    if (workspace_.lens.filter().empty()) return;
    const QRectF note(3, 3, textWidth("Not filtered", Type::Caption) + 8, 15);
    paintRounded(painter, note, 3, faded(colors().window, 0.85));
    paintText(painter, note, "Not filtered", Type::Caption, colors().muted, Qt::AlignHCenter);
}

Minimap::Drag Minimap::dragFrom(double x) const {
    const TimeScale time = scale();
    const server::TimeRange view = workspace_.navigator.view();
    const double left = time.xOf(view.begin);
    const double right = time.xOf(view.end);
    if (right - left > 4 * kHandleReach) {
        if (std::abs(x - left) <= kHandleReach) return {false, view.end, x};
        if (std::abs(x - right) <= kHandleReach) return {false, view.begin, x};
    }
    const bool inside = x >= left - kHandleReach && x <= right + kHandleReach && view != time.range;
    return {inside, time.timeAt(x) - (inside ? view.begin : 0), x};
}

void Minimap::mousePressEvent(QMouseEvent* event) { drag_ = dragFrom(event->position().x()); }

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    const double x = event->position().x();
    if (!drag_) {
        setCursor(dragFrom(x).slides ? Qt::OpenHandCursor : Qt::SizeHorCursor);
        return;
    }
    drag_->moved = drag_->moved || std::abs(x - drag_->startX) > 2;
    if (!drag_->moved) return;
    Navigator& navigator = workspace_.navigator;
    const server::Time time = scale().timeAt(x);
    if (drag_->slides) {
        navigator.show({time - drag_->anchor, time - drag_->anchor + navigator.view().length()});
    } else {
        navigator.show({std::min(time, drag_->anchor), std::max(time, drag_->anchor)});
    }
}

void Minimap::mouseReleaseEvent(QMouseEvent* event) {
    if (drag_ && !drag_->moved) {
        const server::Time length = workspace_.navigator.view().length();
        const server::Time begin = scale().timeAt(event->position().x()) - length / 2;
        workspace_.navigator.show({begin, begin + length});
    }
    drag_.reset();
}

void Minimap::mouseDoubleClickEvent(QMouseEvent*) { workspace_.navigator.showAll(); }

}  // namespace tidemark::viewer
