// One lane of the timeline. To add a kind of track, derive from Track and list it in TrackList.
#pragma once

#include <QColor>
#include <QRectF>

#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"
#include "viewer/timeline/time_scale.hpp"

class QPainter;

namespace tidemark::viewer {

// Where a track lies, and how time runs across it.
struct Plot {
    QRectF area;
    TimeScale scale;
};

// What the timeline says of the thing under the pointer.
struct Tip {
    QString title;
    std::vector<std::pair<QString, QString>> facts;
    QString note;
};

// A line under a track's title, with the colour that it explains.
struct Legend {
    QString text;
    QColor swatch;
};

struct TrackContext {
    Workspace& workspace;
    std::function<void()> repaint;
};

// All that a track's answer depends on.
struct TrackRequest {
    server::Viewport view;
    int height = 0;
    std::uint64_t dataRevision = 0;
    std::uint64_t viewRevision = 0;  // rises when the user moves the view
    std::uint64_t pickRevision = 0;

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
    virtual std::vector<Legend> legend() const { return {}; }
    virtual int height() const = 0;
    // Whether it has a use for more height.
    virtual bool stretches() const { return false; }

    // Asks again if anything has changed. Only tracks in sight get this.
    void sync(const TrackRequest& request);

    virtual void paint(QPainter& painter, const Plot& plot) const = 0;
    virtual std::optional<Tip> tipAt(QPointF point, const Plot& plot) const = 0;
    virtual std::optional<server::Block> blockAt(QPointF, const Plot&) const { return {}; }
    // What a click there asks about. With none, it is a click on empty space.
    virtual std::optional<server::BlockSet> questionAt(QPointF, const Plot&) const { return {}; }

    bool collapsed() const { return collapsed_; }
    void setCollapsed(bool collapsed) { collapsed_ = collapsed; }

protected:
    virtual void query(const TrackRequest& request, Urgency urgency) = 0;
    virtual bool dependsOnPick() const { return false; }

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

    Document& document() const { return context_.workspace.document; }
    const Selection& selection() const { return context_.workspace.selection; }

private:
    const TrackContext& context_;
    std::optional<TrackRequest> asked_;
    bool collapsed_ = false;
};

}  // namespace tidemark::viewer
