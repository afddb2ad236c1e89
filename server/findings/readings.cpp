#include "server/findings/readings.hpp"

#include <fmt/core.h>

#include "server/findings/trend.hpp"
#include "server/query/coverage.hpp"
#include "server/query/overview.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

// In a shorter run, all that rises is set-up.
constexpr Time kShortestRun = 50'000'000;
constexpr std::size_t kTimedReadings = 768;

// The first is where warm-up ends.
std::vector<Reading> readingsAtSteps(const std::vector<StepRange>& steps, std::uint64_t warmUp) {
    std::vector<Reading> readings;
    if (warmUp == 0 && !steps.empty() && steps.front().whole) readings.push_back({-1, 0});
    double number = 0;
    for (const StepRange& step : steps) {
        number = std::max(number + 1, static_cast<double>(step.number));
        if (number >= static_cast<double>(warmUp)) readings.push_back({step.range.end, number});
    }
    return readings;
}

std::vector<TimeRange> stretchesSeen(const Capture& capture, Time begin) {
    std::vector<TimeRange> seen;
    for (const TimeRange& spot : blindSpotsOf(capture)) {
        if (spot.begin > begin) seen.push_back({begin, spot.begin});
        begin = std::max(begin, spot.end);
    }
    if (horizonOf(capture) > begin) seen.push_back({begin, horizonOf(capture)});
    return seen;
}

std::vector<Reading> readingsOverTime(const Capture& capture, Time begin) {
    const std::vector<TimeRange> seen = stretchesSeen(capture, begin);
    Time length = 0;
    for (const TimeRange& stretch : seen) length += stretch.length();
    if (length < kShortestRun) return {};
    const Time spacing = length / static_cast<Time>(kTimedReadings);
    std::vector<Reading> readings;
    for (const TimeRange& stretch : seen)
        for (Time time = stretch.begin + spacing; time <= stretch.end; time += spacing)
            readings.push_back({time, static_cast<double>(time)});
    return readings;
}

}  // namespace

Readings planReadings(const Capture& capture, const std::vector<StepRange>& steps,
                      std::optional<std::uint64_t> warmUpSteps) {
    Readings readings{readingsAtSteps(steps, warmUpSteps.value_or(1)), true};
    if (readings.list.size() >= kLeastLevels) return readings;
    if (!steps.empty() && warmUpSteps.value_or(0) > 0)
        return {.problem = fmt::format("Growth was not judged: that takes {} steps after the {} of "
                                       "warm-up, and the capture has {} in all.",
                                       kLeastLevels - 1, *warmUpSteps, steps.size())};
    readings = {readingsOverTime(capture, 0)};
    if (readings.list.size() >= kLeastLevels) return readings;
    return {.problem = fmt::format("Growth was not judged: that takes {} steps, or a run of {}.",
                                   kLeastLevels, formatDuration(kShortestRun))};
}

Readings planReadingsAfter(const Capture& capture, const std::vector<StepRange>& steps) {
    if (steps.empty()) return {};
    // The first step includes the set-up.
    const Time last = steps.back().range.end;
    if (horizonOf(capture) - last <= last - steps.front().range.end) return {};
    return {readingsOverTime(capture, last)};
}

}  // namespace tidemark::server
