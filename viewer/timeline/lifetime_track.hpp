#pragma once

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

// A bar for each block that matters most in view, and one band for all the rest.
class LifetimeTrack : public Track {
public:
    explicit LifetimeTrack(const TrackContext& context);

    QString title() const override { return "Lifetimes"; }
    std::vector<Legend> legend() const override;
    int height() const override;
    bool stretches() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::Block> blockAt(QPointF point, const Plot& plot) const override;

    const std::vector<server::LifetimeBar>& bars() const { return answer_.value.lifetimes.bars; }
    QRectF boxOf(const server::LifetimeBar& bar, const Plot& plot) const;

private:
    struct Answer {
        server::Lifetimes lifetimes;
        server::Curve rest;
    };

    void query(const TrackRequest& request, Urgency urgency) override;
    bool dependsOnPick() const override { return true; }
    QString shownOfTotal() const;
    void paintRest(QPainter& painter, const Plot& plot) const;

    Answered<Answer> answer_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
