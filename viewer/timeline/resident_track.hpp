// Resident memory over time, as a stack of its parts.
#pragma once

#include "server/analysis/resident_account.hpp"
#include "viewer/timeline/byte_axis.hpp"
#include "viewer/timeline/references.hpp"

namespace tidemark::viewer {

class ResidentTrack : public Track {
public:
    explicit ResidentTrack(const TrackContext& context) : Track(context), runner_(document()) {}

    void setAccount(server::ResidentAccount account) { account_ = std::move(account); }

    QString title() const override { return "Resident memory"; }
    QString summary() const override;
    std::vector<Legend> legend() override;
    int height() const override;
    bool stretches() const override { return true; }
    bool needsDetail() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;

    ValueScale valueScale(const Plot& plot) const { return byteScale(plot, top()); }
    Badge peak(const Plot& plot) const;

private:
    struct Layer {
        server::ResidentKind kind{};
        std::uint64_t mostBytes = 0;  // in view
        server::Curve top;            // with the layers below it
    };
    struct Graph {
        server::ResidentCurve samples;
        std::vector<Layer> layers;  // from the top down; only those that have bytes in view
        double highest = 0;
    };

    void query(const TrackRequest& request, Urgency urgency) override;
    QString nameOf(server::ResidentKind kind) const;
    double top() const;
    Legend limitLegend();

    server::ResidentAccount account_;
    Answered<Graph> graph_;
    int givenHeight_ = 0;
    std::set<Reference::Kind> askedFor_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
