// The captures that are open, on one time axis.
#pragma once

#include "viewer/timeline/byte_axis.hpp"

namespace tidemark::viewer {

// The sum of them all, with the most that they held at one time.
class JobSumTrack : public Track {
public:
    JobSumTrack(const TrackContext& context, server::JobMemory memory);

    QString title() const override;
    std::vector<Legend> legend() override;
    int height() const override { return 80; }
    bool stretches() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;

    Badge peak(const Plot& plot) const;

private:
    void query(const TrackRequest& request, Urgency urgency) override;
    Inputs inputs() const override { return {.peers = true}; }
    server::Curve capped() const;

    server::JobMemory memory_;
    Answered<server::Curve> sum_;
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
