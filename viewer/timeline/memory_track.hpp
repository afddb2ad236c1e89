// Live bytes of the process, a place or a pool, with its peak and the picked sites' share.
#pragma once

#include "viewer/timeline/band_stack.hpp"
#include "viewer/timeline/references.hpp"
#include "viewer/timeline/what_if_layer.hpp"

namespace tidemark::viewer {

class MemoryTrack : public Track {
public:
    MemoryTrack(const TrackContext& context, server::Scope scope);

    void setPlan(GraphPlan plan) { plan_ = std::move(plan); }

    QString title() const override;
    QString summary() const override;
    std::vector<Legend> legend() override;
    int height() const override;
    bool stretches() const override { return true; }
    bool showsPick() const override;

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;
    Action actionAt(QPointF point, const Plot& plot) override;

    const server::Curve& curve() const { return graph_.value.allocated; }
    const server::Curve& share() const { return share_.value.curve; }
    const server::Curve& whatIf() const { return whatIf_.curve().value; }
    const BandStack& stack() const { return stack_; }
    ValueScale valueScale(const Plot& plot) const;
    // Empty while the peak is out of view.
    QRectF peakBadge(const Plot& plot) const { return peak(plot).box; }

private:
    struct Graph {
        server::Curve allocated;
        server::Curve reserved;
        std::vector<Reference> references;
        protocol::Totals totals;
        double highest = 0;  // of the first two
        QString filter;      // empty if it is not filtered
        std::optional<server::Grouping> stacking;
        bool coarse = false;  // short spikes may be missing
    };

    void query(const TrackRequest& request, Urgency urgency) override;
    Inputs inputs() const override { return {.pick = true, .lens = true}; }
    void queryGraph(const server::Viewport& view, Urgency urgency);
    void queryShare(const TrackRequest& request, Urgency urgency);
    // Picks its group, or the largest of those that it joins.
    void pickBand(const server::BlockSet& question, const server::HolderGroup& band);
    const server::PoolInfo* pool() const;
    bool estimate() const;
    double top() const;
    Badge peak(const Plot& plot) const;
    void paintCurves(QPainter& painter, const Plot& plot, const ValueScale& values) const;
    void paintBadges(QPainter& painter, const Plot& plot, const ValueScale& values) const;
    Legend subtitle() const;
    Legend legendOf(const Reference& reference);

    GraphPlan plan_;
    std::optional<TrackRequest> graphAsked_;
    Answered<Graph> graph_;
    BandStack stack_;
    std::set<Reference::Kind> askedFor_;
    Answered<server::SiteCurve> share_;
    // Those that are highlighted, and of them the ones in this graph, which are slow to tell.
    std::vector<server::SiteIndex> litSites_;
    std::vector<server::SiteIndex> ownLitSites_;
    server::SiteShare picked_;
    WhatIfLayer whatIf_;
    QueryRunner graphRunner_;
    QueryRunner shareRunner_;
    QueryRunner pickRunner_;
};

}  // namespace tidemark::viewer
