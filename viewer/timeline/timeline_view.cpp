#include "viewer/timeline/timeline_view.hpp"

#include <QPainter>
#include <QScrollBar>

#include "viewer/timeline/overlays.hpp"
#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {
namespace {

constexpr qint64 kFrameMs = 16;
// Long enough for the quick answers to one change to share a paint.
constexpr qint64 kGatherMs = 3;

}  // namespace

TimelineView::TimelineView(Workspace& workspace)
    : workspace_(workspace), tracks_(workspace, [this] { repaintSoon(); }) {
    setAccessibleName("Timeline");
    setFrameShape(NoFrame);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    reserveScrollBar(*this);
    verticalScrollBar()->setSingleStep(24);
    viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
    viewport()->setMouseTracking(true);

    sincePaint_.start();
    nextFrame_.setSingleShot(true);
    nextFrame_.setTimerType(Qt::PreciseTimer);
    connect(&nextFrame_, &QTimer::timeout, this, [this] {
        const auto outgrown = [](const PlacedTrack& placed) {
            return !placed.track->collapsed() && placed.track->height() > placed.height;
        };
        if (std::ranges::any_of(tracksInSight(), outgrown)) layOut();
        dropStalePreview();
        viewport()->update();
    });
    connect(&workspace.document, &Document::captureChanged, this, &TimelineView::rediscover);
    connect(&workspace.peers, &Peers::membersChanged, this, [this] {
        ++peersRevision_;
        rediscover();
    });
    connect(&workspace.peers, &Peers::captureChanged, this, [this] {
        ++peersRevision_;
        if (workspace_.peers.several()) sync();
    });
    for (const auto signal : {&Lens::filterChanged, &Lens::stackingChanged}) {
        connect(&workspace.lens, signal, this, [this] {
            ++lensRevision_;
            rediscover();
            revealPick();
        });
    }
    connect(&workspace.relations, &Relations::changed, this, [this] {
        if (!workspace_.relations.blocks().empty()) ++pickRevision_;
        sync();
    });
    connect(&workspace.navigator, &Navigator::moved, this, [this] {
        ++viewRevision_;
        sync();
    });
    connect(&workspace.selection, &Selection::pickChanged, this, [this] {
        ++pickRevision_;
        revealPick();
        sync();
    });
    connect(&workspace.selection, &Selection::questionChanged, this, [this] {
        if (workspace_.selection.question().kind == server::BlockSet::Kind::LiveAtPeak)
            revealPick();
        repaintSoon();
    });
    tracks_.discover();
}

Plot TimelineView::plot() const {
    const QRectF area(kGutterWidth, kRulerHeight, std::max(viewport()->width() - kGutterWidth, 1),
                      viewport()->height() - kRulerHeight);
    return {area,
            {workspace_.navigator.view(), area.left(), area.width()},
            workspace_.document.overview().process.timeUnit};
}

Plot TimelineView::plotOf(const PlacedTrack& placed) const {
    Plot own = plot();
    own.area.moveTop(kRulerHeight + placed.top - verticalScrollBar()->value());
    own.area.setHeight(placed.height - 1);
    return own;
}

const PlacedTrack* TimelineView::trackAt(QPointF point) const {
    if (point.y() < kRulerHeight) return nullptr;
    const int y = static_cast<int>(point.y()) - kRulerHeight + verticalScrollBar()->value();
    const std::span<const PlacedTrack> found = tracks_.between(y, y + 1);
    return found.empty() ? nullptr : &found.front();
}

std::optional<server::Block> TimelineView::blockAt(QPointF point) const {
    const PlacedTrack* placed = trackAt(point);
    if (!placed || placed->track->collapsed() || point.x() < kGutterWidth) return std::nullopt;
    return placed->track->blockAt(point, plotOf(*placed));
}

std::optional<Legend> TimelineView::legendAt(QPointF point) const {
    const PlacedTrack* placed = trackAt(point);
    if (!placed || point.x() >= kGutterWidth) return std::nullopt;
    const QRectF area = plotOf(*placed).area;
    return viewer::legendAt(*placed->track, point.y() - area.top(), area.height());
}

std::span<const PlacedTrack> TimelineView::tracksInSight() const {
    const int top = verticalScrollBar()->value();
    return tracks_.between(top, top + viewport()->height() - kRulerHeight);
}

void TimelineView::setCollapsed(Track& track, bool collapsed) {
    track.setCollapsed(collapsed);
    layOut();
}

void TimelineView::setAllCollapsed(bool collapsed) {
    tracks_.setAllCollapsed(collapsed);
    layOut();
}

void TimelineView::setPointer(std::optional<QPointF> pointer) {
    pointer_ = pointer;
    repaintSoon();
}

std::optional<server::Time> TimelineView::pointedTime() const {
    if (!pointer_ || pointer_->x() < kGutterWidth) return std::nullopt;
    return plot().scale.timeAt(pointer_->x());
}

void TimelineView::setDraggedRange(std::optional<server::TimeRange> range) {
    draggedRange_ = range;
    repaintSoon();
}

void TimelineView::resizeEvent(QResizeEvent*) { layOut(); }
void TimelineView::scrollContentsBy(int, int) { sync(); }

void TimelineView::rediscover() {
    tracks_.discover();
    layOut();
}

void TimelineView::revealPick() {
    const std::vector<Track*> showing = tracks_.showingPick();
    const auto placeOf = [this](const Track* track) {
        return std::ranges::find(tracks(), track, &PlacedTrack::track);
    };
    const auto inSight = [&](const Track* track) {
        const auto placed = placeOf(track);
        return placed != tracks().end() && !track->collapsed() &&
               plot().area.contains(plotOf(*placed).area.center());
    };
    if (showing.empty() || std::ranges::any_of(showing, inSight)) return;
    tracks_.uncover(*showing.front());
    layOut();
    const PlacedTrack& placed = *placeOf(showing.front());
    QScrollBar& bar = *verticalScrollBar();
    bar.setValue(
        std::min(std::max(bar.value(), placed.top + placed.height - bar.pageStep()), placed.top));
}

void TimelineView::layOut() {
    const int room = viewport()->height() - kRulerHeight;
    tracks_.layOut(room);
    verticalScrollBar()->setRange(0, std::max(tracks_.height() - room, 0));
    verticalScrollBar()->setPageStep(room);
    sync();
}

void TimelineView::sync() {
    const server::Viewport view{workspace_.navigator.view(), static_cast<int>(plot().area.width())};
    for (const PlacedTrack& placed : tracksInSight()) {
        if (placed.track->collapsed()) continue;
        placed.track->sync({view, placed.height, workspace_.document.revision(), viewRevision_,
                            pickRevision_, lensRevision_, peersRevision_});
    }
    repaintSoon();
}

void TimelineView::repaintSoon() {
    painted_ = false;
    if (nextFrame_.isActive()) return;
    nextFrame_.start(static_cast<int>(std::max(kFrameMs - sincePaint_.elapsed(), kGatherMs)));
}

// Bars move from under a pointer that rests, while live and at each zoom.
void TimelineView::dropStalePreview() {
    const std::optional<server::Block>& preview = workspace_.selection.preview();
    if (!preview || !pointer_) return;
    const std::optional<server::Block> pointed = blockAt(*pointer_);
    if (!pointed || pointed->id != preview->id) workspace_.selection.setPreview(std::nullopt);
}

void TimelineView::paintEvent(QPaintEvent*) {
    sincePaint_.start();
    painted_ = !nextFrame_.isActive();
    QPainter painter(viewport());
    const Plot all = plot();
    const server::Overview& overview = workspace_.document.overview();
    painter.fillRect(viewport()->rect(), colors().surface);
    paintGrid(painter, all);
    const auto selected =
        draggedRange_ ? draggedRange_ : workspace_.selection.questionTime(overview);
    if (selected) paintSelectedEdges(painter, all, *selected);
    paintTracks(painter);
    paintGaps(painter, all, workspace_.document.gaps());
    paintFailures(painter, all, overview.failures);
    const Pick& pick = workspace_.selection.pick();
    if (pick.gpuWork) paintPickedTime(painter, all, pick.gpuWork->range);
    if (pick.finding) paintPickedTime(painter, all, pick.finding->finding().range);

    std::vector<QRectF> badges;
    if (selected) badges.push_back(paintSelectedTime(painter, all, *selected));
    if (pointedTime() && !draggedRange_)
        badges.push_back(paintHoverLine(painter, all, pointer_->x()));
    paintRuler(painter, all, badges);
    if (hasFocus()) painter.fillRect(0, 0, 2, viewport()->height(), colors().accent);
    if (pointer_ && !draggedRange_) {
        if (const auto tip = tipAt(*pointer_))
            paintTip(painter, viewport()->rect(), *pointer_, *tip);
    }
    if (onPainted) onPainted();
}

void TimelineView::paintTracks(QPainter& painter) const {
    const int width = viewport()->width();
    painter.fillRect(kGutterWidth - 1, kRulerHeight, 1, viewport()->height(), colors().border);
    const PlacedTrack* hovered = pointer_ ? trackAt(*pointer_) : nullptr;
    if (hovered && pointedTime() && !hovered->track->isGroup()) hovered = nullptr;
    for (const PlacedTrack& placed : tracksInSight()) {
        const Plot own = plotOf(placed);
        const QRect header(0, qRound(own.area.top()), kGutterWidth - 1, placed.height - 1);
        painter.save();
        painter.setClipRect(0, kRulerHeight, width, viewport()->height());
        paintTrackHeader(painter, header, *placed.track, &placed == hovered);
        painter.fillRect(0, header.bottom() + 1, width, 1,
                         placed.track->isGroup() ? colors().border : colors().grid);
        painter.setClipRect(own.area, Qt::IntersectClip);
        if (placed.track->collapsed() || placed.track->isGroup()) {
            paintSummary(painter, own.area, *placed.track, &placed == hovered);
        } else {
            const server::Gap* unread = workspace_.document.unread();
            if (unread && placed.track->needsDetail()) paintUnread(painter, own, *unread);
            placed.track->paint(painter, own);
        }
        painter.restore();
    }
}

std::optional<Tip> TimelineView::tipAt(QPointF point) const {
    const PlacedTrack* placed = trackAt(point);
    if (!placed) return std::nullopt;
    const Track& track = *placed->track;
    if (const auto legend = legendAt(point)) return Tip{legend->text, {}, legend->note};
    if (point.x() < kGutterWidth) {
        return Tip{
            track.title(), {}, track.collapsed() ? "Click to expand." : "Click to collapse."};
    }
    std::optional<Tip> tip = track.collapsed() ? std::nullopt : track.tipAt(point, plotOf(*placed));
    std::optional<Tip> gap = gapTipAt(point.x(), plot(), workspace_.document.gaps());
    if (tip && gap) tip->note = gap->note;
    return tip ? tip : gap;
}

}  // namespace tidemark::viewer
