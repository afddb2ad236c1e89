#pragma once

#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

// Stands above the tracks of the host, of one device or of the counters, and hides them while it
// is collapsed.
class GroupHeader : public Track {
public:
    GroupHeader(const TrackContext& context, QString title)
        : Track(context), title_(std::move(title)) {}

    void setSummary(const QString& summary) { summary_ = summary; }

    QString title() const override { return title_; }
    QString summary() const override { return summary_; }
    int height() const override { return kTitleHeight; }
    bool isGroup() const override { return true; }

    void paint(QPainter&, const Plot&) const override {}
    std::optional<Tip> tipAt(QPointF, const Plot&) const override { return {}; }

private:
    void query(const TrackRequest&, Urgency) override {}

    QString title_;
    QString summary_;
};

}  // namespace tidemark::viewer
