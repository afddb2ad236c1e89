// The curve of one counter over time.
#pragma once

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

class CounterTrack : public Track {
public:
    CounterTrack(const TrackContext& context, std::size_t index);

    void setName(const std::string& name);

    QString title() const override { return name_; }
    std::vector<Legend> legend() override;
    int height() const override { return 50; }
    bool needsDetail() const override { return true; }

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;

private:
    void query(const TrackRequest& request, Urgency urgency) override;

    std::size_t index_;
    QString name_;
    Answered<server::Curve> curve_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
