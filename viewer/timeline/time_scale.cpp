#include "viewer/timeline/time_scale.hpp"

#include <algorithm>
#include <cmath>

namespace tidemark::viewer {
namespace {

using server::Time;

constexpr double kFarthest = 20'000;

// Exact for times near each other, and no overflow for those that are not.
double difference(Time a, Time b) {
    return static_cast<double>(static_cast<long double>(a) - static_cast<long double>(b));
}

double lengthOf(server::TimeRange range) {
    return std::max(difference(range.end, range.begin), 1.0);
}

double xOfOffset(const TimeScale& scale, double offset) {
    return scale.left +
           std::clamp(offset / lengthOf(scale.range) * scale.width, -kFarthest, kFarthest);
}

}  // namespace

double TimeScale::xOf(Time time) const { return xOfOffset(*this, difference(time, range.begin)); }

Time TimeScale::timeAt(double x) const {
    return range.begin + std::llround(std::clamp((x - left) / width, 0.0, 1.0) * lengthOf(range));
}

Time TimeScale::timePerPixel() const {
    return std::max(std::llround(lengthOf(range) / width), 1LL);
}

double TimeScale::xOfColumn(const server::Viewport& answered, double column) const {
    return xOfOffset(*this, difference(answered.range.begin, range.begin) +
                                column / answered.columns * lengthOf(answered.range));
}

std::optional<std::size_t> TimeScale::columnAt(const server::Viewport& answered, double x) const {
    const double share = difference(timeAt(x), answered.range.begin) / lengthOf(answered.range);
    if (share < 0 || share > 1) return std::nullopt;
    return std::min(static_cast<int>(share * answered.columns), answered.columns - 1);
}

Time TimeScale::tickStep(double pixels) const {
    constexpr Time kSecond = 1'000'000'000;
    const double least = std::min(pixels / width, 1.0) * lengthOf(range);
    const auto decimalStep = [least](Time unit) {
        for (;; unit *= 10) {
            for (const Time multiple : {1, 2, 5}) {
                if (static_cast<double>(unit * multiple) >= least) return unit * multiple;
            }
        }
    };
    if (least <= 10.0 * kSecond) return decimalStep(1);
    for (const Time seconds : {15, 30, 60, 120, 300, 600, 900, 1800}) {
        if (static_cast<double>(seconds * kSecond) >= least) return seconds * kSecond;
    }
    return decimalStep(3600 * kSecond);
}

std::vector<Time> TimeScale::ticks(Time step) const {
    std::vector<Time> times;
    for (Time time = (range.begin + step - 1) / step * step; time <= range.end; time += step) {
        times.push_back(time);
    }
    return times;
}

}  // namespace tidemark::viewer
