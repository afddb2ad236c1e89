// Tracks that have words and no plot: notes, and the headers of groups of tracks.
#pragma once

#include "viewer/timeline/overlays.hpp"

namespace tidemark::viewer {

// Only words: a title, and a summary in place of a plot.
class NoteTrack : public Track {
public:
    explicit NoteTrack(const TrackContext& context) : Track(context) {}

    void setWords(const QString& title, const QString& summary) {
        title_ = title;
        summary_ = summary;
    }

    QString title() const override { return title_; }
    QString summary() const override { return summary_; }
    int height() const override { return kTitleHeight; }

    void paint(QPainter& painter, const Plot& plot) const override {
        paintSummary(painter, plot.area, *this, false);
    }
    std::optional<Tip> tipAt(QPointF, const Plot&) const override { return {}; }

private:
    void query(const TrackRequest&, Urgency) override {}

    QString title_;
    QString summary_;
};

// Stands above the tracks of the host, of one device or of the counters, and hides them while it
// is collapsed.
class GroupHeader : public NoteTrack {
public:
    using NoteTrack::NoteTrack;

    bool isGroup() const override { return true; }
};

}  // namespace tidemark::viewer
