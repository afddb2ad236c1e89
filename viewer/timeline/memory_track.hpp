#pragma once

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

// Live bytes of the process, a place or a pool, with its peak and the picked sites' share.
class MemoryTrack : public Track {
public:
    MemoryTrack(const TrackContext& context, server::Scope scope);

    QString title() const override;
    std::vector<Legend> legend() const override;
    int height() const override;
    bool stretches() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;

    const server::Curve& curve() const { return graph_.value.allocated; }
    const server::Curve& share() const { return share_.value.curve; }
    // Empty while the peak is out of view.
    QRectF peakBadge(const Plot& plot) const;

private:
    struct Graph {
        server::Curve allocated;
        server::Curve reserved;
        protocol::Totals totals;
        double highest = 0;
    };

    void query(const TrackRequest& request, Urgency urgency) override;
    void queryShare(const TrackRequest& request, Urgency urgency);
    bool dependsOnPick() const override { return true; }
    const server::PoolInfo* pool() const;
    bool covers(server::SiteIndex site) const;
    ValueScale valueScale(const Plot& plot) const;
    QString peakText() const;
    void paintPeak(QPainter& painter, const Plot& plot) const;

    server::Scope scope_;
    Answered<Graph> graph_;
    Answered<server::SiteCurve> share_;
    server::SiteShare picked_;
    QueryRunner graphRunner_;
    QueryRunner shareRunner_;
};

}  // namespace tidemark::viewer
