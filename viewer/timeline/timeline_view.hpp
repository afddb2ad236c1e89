// The tracks, on one time axis. What the mouse does to them is in gestures.hpp.
#pragma once

#include <QAbstractScrollArea>
#include <QElapsedTimer>

#include "viewer/timeline/track_list.hpp"

namespace tidemark::viewer {

class TimelineView : public QAbstractScrollArea {
public:
    explicit TimelineView(Workspace& workspace);

    // Called after each paint.
    std::function<void()> onPainted;

    // False while something has changed that is yet to be painted.
    bool upToDate() const { return painted_; }

    const std::vector<PlacedTrack>& tracks() const { return tracks_.placed(); }
    // In the viewport's coordinates.
    Plot plot() const;
    Plot plotOf(const PlacedTrack& placed) const;
    const PlacedTrack* trackAt(QPointF point) const;
    std::optional<server::Block> blockAt(QPointF point) const;
    std::optional<Legend> legendAt(QPointF point) const;
    std::optional<Tip> tipAt(QPointF point) const;

    void setCollapsed(Track& track, bool collapsed);
    void setAllCollapsed(bool collapsed);

    void setPointer(std::optional<QPointF> pointer);
    // The time under the pointer.
    std::optional<server::Time> pointedTime() const;
    // A range that is being dragged out, shown in place of the selected one.
    void setDraggedRange(std::optional<server::TimeRange> range);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void focusInEvent(QFocusEvent*) override { repaintSoon(); }
    void focusOutEvent(QFocusEvent*) override { repaintSoon(); }
    void scrollContentsBy(int dx, int dy) override;

private:
    std::span<const PlacedTrack> tracksInSight() const;
    void rediscover();
    void layOut();
    void revealPick();
    void sync();
    void repaintSoon();
    void dropStalePreview();
    void paintTracks(QPainter& painter) const;

    Workspace& workspace_;
    TrackList tracks_;
    std::uint64_t viewRevision_ = 0;
    std::uint64_t pickRevision_ = 0;
    std::uint64_t lensRevision_ = 0;
    std::uint64_t peersRevision_ = 0;
    std::optional<QPointF> pointer_;
    std::optional<server::TimeRange> draggedRange_;
    bool painted_ = false;
    QTimer nextFrame_;
    QElapsedTimer sincePaint_;
};

}  // namespace tidemark::viewer
