#include "server/query/curve_painter.hpp"

#include "server/model/capture.hpp"

namespace tidemark::server {

void CurvePainter::add(const SampleRun& run) {
    const int last = columns_.of(run.end);
    for (int column = columns_.of(run.begin); column <= last; ++column)
        paint(column, {true, run.min, run.max, run.last});
}

void CurvePainter::moveTo(int column) {
    for (; column_ < column; ++column_) {
        if (column_ >= 0) curve_[column_] = current_;
        current_.min = current_.max = current_.last;
    }
}

Curve CurvePainter::finish(const Capture& capture, const std::vector<TimeRange>& gaps) {
    moveTo(columns_.count());
    const auto blankBetween = [this](Time after, Time before) {
        for (int column = columns_.of(after) + 1; column < columns_.of(before); ++column)
            curve_[column] = {};
    };
    for (const TimeRange& gap : gaps) blankBetween(gap.begin, gap.end);
    blankBetween(capture.overview.end, Block::kAlive);
    return std::move(curve_);
}

}  // namespace tidemark::server
