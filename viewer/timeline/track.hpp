// One lane of the timeline. To add a kind of track, derive from Track and list it in TrackList.
#pragma once

#include <QColor>
#include <QRectF>

#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"
#include "viewer/timeline/time_scale.hpp"
#include "viewer/widgets/series_colors.hpp"
#include "viewer/widgets/tip.hpp"

class QPainter;

namespace tidemark::viewer {

inline constexpr int kTitleHeight = 24;
inline constexpr int kLegendLineHeight = 16;

inline int heightOfHeader(std::size_t legendLines) {
    return kTitleHeight + static_cast<int>(legendLines) * kLegendLineHeight + 4;
}

using Action = std::function<void()>;

// Where a track lies, and how time runs across it.
struct Plot {
    QRectF area;
    TimeScale scale;
    protocol::TimeUnit unit{};
};

// A line under a track's title, with the colour that it explains.
struct Legend {
    QString text;
    QColor swatch;
    bool dashed = false;
    QString note;  // for its tooltip
    Action onClick;
};

struct TrackContext {
    Workspace& workspace;
    std::function<void()> repaint;
    BandColors& bandColors;
};

// All that a track's answer depends on.
struct TrackRequest {
    server::Viewport view;
    int height = 0;
    std::uint64_t dataRevision = 0;  // rises with each new capture
    std::uint64_t viewRevision = 0;  // rises when the user moves the view
    std::uint64_t pickRevision = 0;
    std::uint64_t lensRevision = 0;
    std::uint64_t peersRevision = 0;

    bool operator==(const TrackRequest&) const = default;
};

// The last answer, and the view that it is for.
template <class T>
struct Answered {
    server::Viewport view;
    T value{};
};

class Track {
public:
    explicit Track(const TrackContext& context) : context_(context) {}
    virtual ~Track() = default;

    virtual QString title() const = 0;
    // Shown in place of its plot while it is collapsed.
    virtual QString summary() const { return {}; }
    virtual std::vector<Legend> legend() { return {}; }
    virtual int height() const = 0;
    // Whether it has a use for more height.
    virtual bool stretches() const { return false; }
    // Whether it has nothing to draw for the part of a capture that is still loading.
    virtual bool needsDetail() const { return false; }
    virtual bool isGroup() const { return false; }
    // Whether it is worth bringing into sight for what has just been picked.
    virtual bool showsPick() const { return false; }

    // Asks again if anything has changed. Only tracks in sight get this.
    void sync(const TrackRequest& request);

    virtual void paint(QPainter& painter, const Plot& plot) const = 0;
    virtual std::optional<Tip> tipAt(QPointF point, const Plot& plot) const = 0;
    virtual std::optional<server::Block> blockAt(QPointF, const Plot&) const { return {}; }
    // What a click there asks about. With none, it is a click on empty space.
    virtual std::optional<server::BlockSet> questionAt(QPointF, const Plot&) const { return {}; }
    // What a click there does in place of that.
    virtual Action actionAt(QPointF, const Plot&) { return {}; }

    bool collapsed() const { return collapsed_.value_or(minor_); }
    // A minor track is collapsed until the user says otherwise.
    void setMinor(bool minor) { minor_ = minor; }
    void setCollapsed(bool collapsed) { collapsed_ = collapsed; }

protected:
    // What its answer depends on, beside the view and the capture.
    struct Inputs {
        bool pick = false;
        bool lens = false;
        bool peers = false;
    };

    virtual void query(const TrackRequest& request, Urgency urgency) = 0;
    virtual Inputs inputs() const { return {}; }

    // Runs `work(capture, view, stop)` and keeps its answer in `answered`.
    template <class T, class Work>
    void fetch(QueryRunner& runner, Urgency urgency, const server::Viewport& view,
               Answered<T>& answered, Work work) {
        runner.run(
            urgency,
            [view, work](const server::CapturePtr& capture, const std::stop_token& stop) -> T {
                return work(*capture, view, stop);
            },
            [this, view, &answered](T value) {
                answered = {view, std::move(value)};
                context_.repaint();
            });
    }

    const TrackContext& context() const { return context_; }
    Workspace& workspace() const { return context_.workspace; }
    Document& document() const { return context_.workspace.document; }
    const Selection& selection() const { return context_.workspace.selection; }

private:
    const TrackContext& context_;
    std::optional<TrackRequest> asked_;
    std::optional<bool> collapsed_;
    bool minor_ = false;
};

}  // namespace tidemark::viewer
