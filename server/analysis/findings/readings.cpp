#include "server/analysis/findings/readings.hpp"

#include <fmt/core.h>

#include <set>

#include "server/analysis/findings/trend.hpp"
#include "server/base/format.hpp"
#include "server/query/coverage.hpp"
#include "server/query/overview.hpp"
#include "server/query/pointer_scans.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

// In a shorter run, all that rises is set-up.
constexpr Time kShortestRun = 50'000'000;

// The first is where warm-up ends, or the end of the step just before the range.
std::vector<StepEnd> endsOfSteps(const std::vector<StepRange>& steps, std::uint64_t warmUp,
                                 const TimeRange& range) {
    std::vector<StepEnd> ends;
    if (warmUp == 0 && !steps.empty() && steps.front().whole) ends.push_back({-1, 0});
    double number = 0;
    for (const StepRange& step : steps) {
        number = std::max(number + 1, static_cast<double>(step.number));
        if (number >= static_cast<double>(warmUp)) ends.push_back({step.range.end, number});
    }
    std::erase_if(ends, [&](const StepEnd& end) {
        return end.time < range.begin - 1 || end.time > range.end;
    });
    return ends;
}

// The time that the scans at exit take must not pass for the program's own.
Time endOfOwnTime(const Capture& capture) {
    constexpr BlockId kBlocksOfAnExit = 32;
    const ScanPtr last = lastScanAt(capture, protocol::ScanMoment::AtExit);
    if (!last) return horizonOf(capture);
    const ScanPtr first = lastScanAt(capture, protocol::ScanMoment::BeforeTeardown);
    const bool hasOnlyExitedSince =
        first && last->info.nextBlock - first->info.nextBlock <= kBlocksOfAnExit;
    return std::min(horizonOf(capture), (hasOnlyExitedSince ? first : last)->info.time);
}

// From the first to the last time in `range` that the capture has in detail, if that is enough.
std::optional<Readings> readingsOverTime(const Capture& capture, const TimeRange& range) {
    const Time end = std::min(range.end, endOfOwnTime(capture));
    Time begin = std::max<Time>(range.begin, 0);
    std::vector<TimeRange> seen;
    for (const TimeRange& spot : blindSpotsOf(capture)) {
        if (std::min(spot.begin, end) > begin) seen.push_back({begin, std::min(spot.begin, end)});
        begin = std::max(begin, spot.end);
    }
    if (end > begin) seen.push_back({begin, end});
    Time length = 0;
    for (const TimeRange& stretch : seen) length += stretch.length();
    for (const ScanPtr& scan : scansOf(capture))
        if (range.begin <= scan->info.time && scan->info.time < end)
            length -= std::clamp<Time>(scan->info.pause, 0, length);
    if (length < kShortestRun) return {};
    return Readings{{seen.front().begin, seen.back().end}};
}

// Only at a detailed snapshot, which has a mark, is it known what each site held. Such snapshots
// come in bursts, so the readings are evenly spaced, and each takes the last one before it.
Readings readingsAtSnapshots(const Capture& capture, const TimeRange& range) {
    constexpr std::size_t kMostReadings = 48;
    std::vector<Time> times;
    scanEvents(capture, range, eventKinds<protocol::Mark>(),
               [&](const Event& event) { times.push_back(std::get<protocol::Mark>(event).time); });
    std::ranges::sort(times);
    std::vector<StepEnd> ends;
    std::set<Time> used;
    const auto count = static_cast<Time>(std::min(times.size(), kMostReadings));
    for (Time left = count - 1; left >= 0 && count > 1; --left) {
        const Time due = times.back() - (times.back() - times.front()) / (count - 1) * left;
        ends.push_back(
            {*std::prev(std::ranges::upper_bound(times, due)), static_cast<double>(ends.size())});
        used.insert(ends.back().time);
    }
    if (used.size() < kLeastLevels)
        return {.problem = fmt::format("Growth was not judged: that takes {} snapshots with call "
                                       "stacks, spread over the run.",
                                       kLeastLevels)};
    return {{ends.front().time, ends.back().time}, std::move(ends), {}, true};
}

}  // namespace

Readings planReadings(const Capture& capture, const std::vector<StepRange>& steps,
                      std::optional<std::uint64_t> warmUpSteps, const TimeRange& range) {
    const Overview& overview = overviewOf(capture);
    if (overview.isOneInstant())
        return {.problem =
                    "Growth was not judged: the file is one instant. tidemark diff compares two."};
    if (overview.process.timeUnit != protocol::TimeUnit::Nanoseconds ||
        (overview.process.unknown.blocks && overview.counts.marks != 0))
        return readingsAtSnapshots(capture, range);
    std::vector<StepEnd> ends = endsOfSteps(steps, warmUpSteps.value_or(1), range);
    if (ends.size() >= kLeastLevels)
        return {{ends.front().time, ends.back().time}, std::move(ends)};
    if (!steps.empty() && warmUpSteps.value_or(0) > 0)
        return {.problem = fmt::format(
                    "Growth was not judged: that takes {} steps after the {} of warm-up, and there "
                    "are only {}.",
                    kLeastLevels - 1, *warmUpSteps, std::max<std::size_t>(ends.size(), 1) - 1)};
    if (std::optional<Readings> timed = readingsOverTime(capture, range)) return *timed;
    const bool lacksDetail = std::ranges::any_of(blindSpotsOf(capture), [&](const TimeRange& spot) {
        return spot.begin < range.end && range.begin < spot.end;
    });
    return {.problem = fmt::format(
                "Growth was not judged: {} {} is too short. It takes {} steps, or {}.",
                lacksDetail ? "what the capture has of the" : "the",
                range == kAllTime ? "run" : "range", kLeastLevels, formatDuration(kShortestRun))};
}

std::optional<Readings> planReadingsAfter(const Capture& capture,
                                          const std::vector<StepRange>& steps, TimeRange range) {
    if (steps.empty()) return {};
    // The first step includes the set-up.
    const Time last = steps.back().range.end;
    const Time firstJudged = std::max(steps.front().range.end, range.begin);
    if (std::min(horizonOf(capture), range.end) - last <= last - firstJudged) return {};
    range.begin = std::max(range.begin, last);
    return readingsOverTime(capture, range);
}

}  // namespace tidemark::server
