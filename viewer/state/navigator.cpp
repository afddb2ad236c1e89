#include "viewer/state/navigator.hpp"

#include <algorithm>

namespace tidemark::viewer {
namespace {

using server::Time;
using server::TimeRange;

// Over 30 years, and small enough that no sum of a few times overflows.
constexpr Time kLongest = Time{1} << 60;
// Zooming about a point this near the newest data keeps following it.
constexpr double kFollowingEdge = 0.1;
constexpr double kLeastRevealed = 0.02;  // of the view

Time scaled(Time time, double factor) {
    constexpr auto kLimit = static_cast<double>(kLongest);
    return static_cast<Time>(std::clamp(static_cast<double>(time) * factor, -kLimit, kLimit));
}

}  // namespace

Navigator::Navigator(bool live) : followedLength_(live ? kLiveWindow : kLongest), live_(live) {}

void Navigator::setBegin(Time begin) { begin_ = std::clamp(begin, -kLongest, Time{0}); }

void Navigator::setEnd(Time end, bool live) {
    end_ = std::clamp(end, kShortestView, kLongest);
    live_ = live;
    if (following_) view_ = bounded({end_ - followedLength_, end_});
}

void Navigator::pause() { show(view_); }

void Navigator::resume() {
    follow(view_.begin == begin_ ? std::max(view_.length(), kLiveWindow) : view_.length());
}

void Navigator::show(TimeRange range) {
    following_ = false;
    view_ = bounded(range);
    emit moved();
}

void Navigator::showAll() { follow(kLongest); }

void Navigator::zoom(double factor, std::optional<Time> anchor) {
    const Time length = std::max(scaled(view_.length(), factor), kShortestView);
    const bool nearEnd = !anchor || view_.end - *anchor < scaled(view_.length(), kFollowingEdge);
    if (following_ && (length >= extent().length() || (live_ && nearEnd))) {
        follow(length >= extent().length() ? kLongest : length);
        return;
    }
    const Time fixed = anchor.value_or(view_.begin + view_.length() / 2);
    const double ratio = static_cast<double>(length) / static_cast<double>(view_.length());
    const Time begin = fixed - scaled(fixed - view_.begin, ratio);
    show({begin, begin + length});
}

void Navigator::pan(double share) {
    const Time shift = scaled(view_.length(), share);
    if (following_ && shift >= 0) return;
    show({view_.begin + shift, view_.end + shift});
}

void Navigator::focus(TimeRange range) {
    if (centred(range) == view_) {
        zoomTo(range);
    } else {
        show(centred(range));
    }
}

void Navigator::zoomTo(TimeRange range) {
    const Time margin = (range.length() > 0 ? range.length() : view_.length()) / 10;
    show({range.begin - margin, range.end + margin});
}

void Navigator::reveal(TimeRange range) {
    const bool tiny = range.length() > 0 && range.length() < scaled(view_.length(), kLeastRevealed);
    if (tiny) {
        const Time margin = scaled(range.length(), 2);
        show({range.begin - margin, range.end + margin});
    } else if (range.length() > view_.length()) {
        zoomTo(range);
    } else if (!view_.contains(range.begin) || !view_.contains(range.end)) {
        show(centred(range));
    }
}

TimeRange Navigator::bounded(TimeRange range) const {
    const Time length = std::clamp(range.length(), kShortestView, extent().length());
    const Time begin = std::clamp(range.begin, begin_, end_ - length);
    return {begin, begin + length};
}

TimeRange Navigator::centred(TimeRange range) const {
    const Time begin = range.begin + (range.length() - view_.length()) / 2;
    return bounded({begin, begin + view_.length()});
}

void Navigator::follow(Time length) {
    following_ = true;
    followedLength_ = length;
    setEnd(end_, live_);
    emit moved();
}

}  // namespace tidemark::viewer
