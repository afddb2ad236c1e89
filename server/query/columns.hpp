// The columns of a viewport, and the test by which a long query stops when it is cancelled.
#pragma once

#include <algorithm>

#include "server/model/checks.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

inline void throwIfStopped(const std::stop_token& stop) {
    if (stop.stop_requested()) throw Cancelled();
}

// Tells which column of a viewport a time falls in.
class Columns {
public:
    explicit Columns(const Viewport& view)
        : range_{std::clamp(view.range.begin, -2 * kMaxTime, 2 * kMaxTime),
                 std::clamp(view.range.end, -2 * kMaxTime, 2 * kMaxTime)},
          count_(std::max(view.columns, 0)),
          length_(static_cast<double>(std::max<Time>(range_.length(), 1))) {}

    const TimeRange& range() const { return range_; }
    int count() const { return count_; }
    bool empty() const { return count_ == 0 || range_.length() < 0; }
    double width() const { return length_ / count_; }

    // -1 before the view, and count() after it.
    int of(Time time) const {
        if (time < range_.begin) return -1;
        if (time > range_.end) return count_;
        const double column = static_cast<double>(time - range_.begin) * count_ / length_;
        return std::min(static_cast<int>(column), count_ - 1);
    }

    template <class Run>
    bool splits(const Run& run) const {
        return of(run.begin) != of(run.end);
    }

private:
    TimeRange range_;
    int count_;
    double length_;
};

}  // namespace tidemark::server
