// Turns values, in order of time, into columns. A value lasts until the next, so a column's
// extremes include the value that it starts with.
#pragma once

#include "server/model/series.hpp"
#include "server/query/columns.hpp"
#include "server/query/curves.hpp"

namespace tidemark::server {

class CurvePainter {
public:
    explicit CurvePainter(const Columns& columns) : columns_(columns), curve_(columns.count()) {}

    void add(const Sample& sample) {
        paint(columns_.of(sample.time), {true, sample.value, sample.value, sample.value});
    }
    // Its extremes go to every column that it touches.
    void add(const SampleRun& run);

    // It is not known in `gaps`, and after the capture's end.
    Curve finish(const Capture& capture, const std::vector<TimeRange>& gaps);

private:
    void paint(int column, const CurveColumn& values) {
        if (column >= columns_.count()) return;
        if (column > column_) moveTo(column);
        if (!current_.known) current_ = values;
        current_ = {true, std::min(current_.min, values.min), std::max(current_.max, values.max),
                    values.last};
    }
    void moveTo(int column);

    const Columns& columns_;
    Curve curve_;
    int column_ = -1;
    CurveColumn current_;
};

}  // namespace tidemark::server
