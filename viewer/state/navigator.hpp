// Which part of the capture is in view.
#pragma once

#include <QObject>

#include "server/model/types.hpp"

namespace tidemark::viewer {

class Navigator : public QObject {
    Q_OBJECT

public:
    static constexpr server::Time kShortestView = 200;
    // A live view grows to this length, and then scrolls.
    static constexpr server::Time kLiveWindow = 30'000'000'000;

    explicit Navigator(bool live);

    server::TimeRange view() const { return view_; }
    server::TimeRange extent() const { return {begin_, end_}; }
    // Below 0 if another capture that is open began earlier.
    void setBegin(server::Time begin);
    void setEnd(server::Time end, bool live);

    // Whether the view keeps to the newest data.
    bool following() const { return following_; }
    void pause();
    void resume();

    void show(server::TimeRange range);
    void showAll();
    // A factor below 1 zooms in. `anchor` stays where it is; without one, the middle does, or the
    // newest data while that is followed.
    void zoom(double factor, std::optional<server::Time> anchor = {});
    // By a share of the view's length.
    void pan(double share);
    // Centres `range`; if it is centred already, zooms to it.
    void focus(server::TimeRange range);
    void zoomTo(server::TimeRange range);
    // Moves only if `range` is out of view, or too small to make out.
    void reveal(server::TimeRange range);

signals:
    // Not sent when the view only keeps up with new data.
    void moved();

private:
    server::TimeRange bounded(server::TimeRange range) const;
    server::TimeRange centred(server::TimeRange range) const;
    void follow(server::Time length);

    server::Time begin_ = 0;
    server::Time end_ = kShortestView;
    server::Time followedLength_;
    server::TimeRange view_{0, kShortestView};
    bool live_;
    bool following_ = true;
};

}  // namespace tidemark::viewer
