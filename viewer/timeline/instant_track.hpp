// Steps, marks or failed allocations: things that happen at one instant.
#pragma once

#include "server/query/spans.hpp"
#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

class InstantTrack : public Track {
public:
    enum class Kind { Steps, Marks, Failures };

    InstantTrack(const TrackContext& context, Kind kind);

    QString title() const override;
    int height() const override { return kTitleHeight; }
    bool needsDetail() const override { return kind_ != Kind::Failures; }
    bool showsPick() const override {
        return kind_ == Kind::Failures && selection().pick().failure;
    }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;
    Action actionAt(QPointF point, const Plot& plot) override;

private:
    void query(const TrackRequest& request, Urgency urgency) override;
    void paintSteps(QPainter& painter, const Plot& plot) const;
    void paintMarks(QPainter& painter, const Plot& plot) const;
    QString labelOf(const server::Instant& instant) const;
    // Null past the failures that the capture keeps in detail.
    const server::Failure* failureOf(const server::Instant& instant) const;
    // The step that runs there, or the mark that stands there.
    const server::Instant* instantAt(QPointF point, const Plot& plot) const;
    std::optional<server::TimeRange> rangeOfStep(const server::Instant& step) const;
    // From when on it is known to be this step that ran: a gap may hide others before it.
    server::Time knownFrom(const server::Instant& step) const;

    Kind kind_;
    Answered<std::vector<server::Instant>> instants_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
