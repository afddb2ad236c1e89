// The zones of one thread, or the kernels, copies and memsets of one GPU stream.
#pragma once

#include "server/query/spans.hpp"
#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

class SpanTrack : public Track {
public:
    SpanTrack(const TrackContext& context, std::size_t index);

    void setSource(const server::SpanTrack& source) { source_ = source; }

    QString title() const override;
    std::vector<Legend> legend() override;
    int height() const override;
    bool needsDetail() const override { return true; }
    bool showsPick() const override;

    void paint(QPainter& painter, const Plot& plot) const override;
    std::optional<Tip> tipAt(QPointF point, const Plot& plot) const override;
    std::optional<server::BlockSet> questionAt(QPointF point, const Plot& plot) const override;
    Action actionAt(QPointF point, const Plot& plot) override;

private:
    void query(const TrackRequest& request, Urgency urgency) override;
    const server::Span* spanAt(QPointF point, const Plot& plot) const;
    bool isStream() const { return source_.kind == server::SpanTrack::Kind::GpuStream; }
    bool ran(const server::GpuWorkInfo& work) const;
    // When the picked work, or that which may use the picked block, ran here. By start.
    std::vector<server::TimeRange> markedWork() const;
    QColor colorOf(const server::Span& span) const;

    std::size_t index_;
    server::SpanTrack source_;
    Answered<std::vector<server::Span>> spans_;
    QueryRunner runner_;
    QueryRunner pickRunner_;
};

}  // namespace tidemark::viewer
