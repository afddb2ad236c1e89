// The captures that are open, on one time axis.
#pragma once

#include "viewer/timeline/byte_axis.hpp"

namespace tidemark::viewer {

// The sum of them all, with the most that they held at one time. The sum of a job's
// processes is stacked, with a band for each of the largest.
class JobSumTrack : public Track {
public:
    JobSumTrack(const TrackContext& context, server::JobMemory memory);

    QString title() const override;
    std::vector<Legend> legend() override;
    int height() const override;
    bool stretches() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;

    Badge peak(const Plot& plot) const;

private:
    // One process, or with no colour all those that have none.
    struct Band {
        std::optional<std::size_t> color;
        QString name;
        server::Curve own;
        server::Curve top;  // with those below it
    };

    struct Sum {
        server::Curve curve;
        std::vector<Band> bands;  // from the top down
    };

    static Sum stack(const server::Job& job, std::vector<Band> bands, server::JobMemory memory,
                     const server::Viewport& view, const std::stop_token& stop);
    void query(const TrackRequest& request, Urgency urgency) override;
    void findPeak(const TrackRequest& request, Urgency urgency);
    Inputs inputs() const override { return {.peers = true}; }
    server::Curve capped(server::Curve curve) const;
    ValueScale valueScale(const Plot& plot) const;
    std::vector<Legend> processLegend() const;

    server::JobMemory memory_;
    Answered<Sum> sum_;
    server::CombinedPeak peak_;
    std::optional<std::uint64_t> peakAsked_;  // the peers' revision
    QueryRunner sumRunner_;
    QueryRunner peakRunner_;
};

// A curve for each of them.
class JobMembersTrack : public Track {
public:
    JobMembersTrack(const TrackContext& context, server::JobMemory memory);

    QString title() const override;
    std::vector<Legend> legend() override;
    int height() const override;
    bool stretches() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    Action actionAt(QPointF point, const Plot& plot) override;

private:
    struct Members {
        std::vector<server::Curve> curves;
        std::vector<double> highest;  // of each
        double top = 0;
    };

    void query(const TrackRequest& request, Urgency urgency) override;
    Inputs inputs() const override { return {.peers = true}; }
    // None while the answer is for other members.
    std::size_t count() const;
    // Unless it is the one that is shown.
    Action showing(std::size_t member) const;
    std::optional<std::size_t> memberAt(QPointF point, const Plot& plot) const;

    server::JobMemory memory_;
    Answered<Members> members_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
