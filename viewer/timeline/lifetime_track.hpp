// A bar for each block that matters most in view, and one band for all the rest.
#pragma once

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

class LifetimeTrack : public Track {
public:
    explicit LifetimeTrack(const TrackContext& context);

    QString title() const override;
    std::vector<Legend> legend() override;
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
        QString filter;  // empty if it is not filtered
    };

    void query(const TrackRequest& request, Urgency urgency) override;
    Inputs inputs() const override { return {.pick = true, .lens = true}; }
    bool estimate() const;
    QString shownOfTotal() const;
    void paintAccesses(QPainter& painter, const Plot& plot, const QRectF& bar) const;
    void paintRest(QPainter& painter, const Plot& plot) const;

    Answered<Answer> answer_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
