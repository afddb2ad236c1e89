// Between times and pixels.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::viewer {

struct TimeScale {
    server::TimeRange range;
    double left = 0;
    double width = 1;

    // Far outside the view, the result is cut to what a painter can handle.
    double xOf(server::Time time) const;
    server::Time timeAt(double x) const;
    server::Time timePerPixel() const;

    // Where a column of an answer starts. The answer may be for an earlier view than this.
    double xOfColumn(const server::Viewport& answered, double column) const;
    std::optional<std::size_t> columnAt(const server::Viewport& answered, double x) const;

    // A round step that puts ticks at least `pixels` apart.
    server::Time tickStep(double pixels) const;
    std::vector<server::Time> ticks(server::Time step) const;
};

}  // namespace tidemark::viewer
