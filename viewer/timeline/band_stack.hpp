// The bands of a stacked memory graph. They keep their colours and their order from one answer to
// the next.
#pragma once

#include "server/query/stacked.hpp"
#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

class BandStack {
public:
    static constexpr std::size_t kMostBands = 6;

    struct Band {
        server::HolderGroup group;
        QString name;
        QString place;  // in the source, if a stack names it
        std::size_t color = 0;
        std::vector<double> bytes;
        server::Curve top;  // with those below it
    };

    void set(const server::Capture& capture, server::StackedCurves curves,
             server::Grouping grouping, BandColors& palette);

    // From the bottom up.
    const std::vector<Band>& bands() const { return bands_; }
    const Band* bandAt(std::size_t column, double bytes) const;
    // The one that is the picked group.
    const Band* picked(const Pick& pick) const;

    // Over the total, whose uncovered part is the rest.
    void paint(QPainter& painter, const Plot& plot, const ValueScale& values,
               const server::Viewport& view, const Pick& pick) const;
    // These list from the top down.
    void addLegend(std::vector<Legend>& lines, const Pick& pick, bool estimate) const;
    void addFacts(Tip& tip, std::size_t column, const Pick& pick, bool estimate) const;

private:
    QColor colorOf(const Band& band, const Pick& pick) const;

    server::Grouping grouping_ = server::Grouping::Stack;
    std::vector<Band> bands_;
    std::vector<double> rest_;  // empty if there is none
};

}  // namespace tidemark::viewer
