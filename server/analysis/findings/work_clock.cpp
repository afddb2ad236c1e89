#include "server/analysis/findings/work_clock.hpp"

#include <algorithm>
#include <cmath>

namespace tidemark::server {
namespace {

constexpr Time kShortestPause = 20 * kTick;
// A busy machine can hold a program up for nearly this long.
constexpr Time kShortestRest = 50 * kTick;
constexpr double kUsualGapsInARest = 20;
constexpr double kSlowingOfATrickle = 200;
constexpr Time kUsualGapsInALongPause = 3;

}  // namespace

void Activity::add(const WorkTick& tick, std::size_t sites) {
    const TimeRange& events = tick.events;
    const std::uint64_t allocations = tick.allocations;
    const auto frees = static_cast<std::uint64_t>(std::max<std::int64_t>(tick.frees, 0));
    frees_ += frees;
    // A tick that mostly frees is part of a tear-down, and no work.
    if (allocations == 0 || 2 * allocations < frees) return;
    if (events.begin - lastWork_ >= kShortestPause) pauses_.push_back({{lastWork_, events.begin}});
    if (!pauses_.empty()) pauses_.back().allocationsAfter += allocations;
    allocations_ += allocations;
    lastWork_ = std::max(lastWork_, events.end);
    ++busyTicks_;
    if (sites > siteCounts_.back().sites) siteCounts_.push_back({events.end, sites});
}

std::size_t Activity::newSitesIn(const TimeRange& range) const {
    const auto sitesBy = [this](Time time) {
        return std::prev(std::ranges::upper_bound(siteCounts_, time, {}, &SiteCount::time))->sites;
    };
    return sitesBy(range.end) - sitesBy(range.begin);
}

void Rhythm::addGain(Time time, const Activity& activity) {
    if (activity.busyTicks() == ticksAtLastGain_) return;
    if (ticksAtLastGain_ == 0) {
        freesAtFirstGain_ = activity.frees();
    } else {
        const auto elapsed = static_cast<double>(std::max(time - lastGain_, kTick));
        const auto ticks = static_cast<double>(activity.busyTicks() - ticksAtLastGain_);
        const auto made = static_cast<double>(activity.allocations() - allocationsAtLastGain_);
        tickGaps_ += std::log2(elapsed / ticks);
        allocationGaps_ += std::log2(elapsed / made);
        ++gaps_;
    }
    lastGain_ = time;
    freesAtLastGain_ = activity.frees();
    ticksAtLastGain_ = activity.busyTicks();
    allocationsAtLastGain_ = activity.allocations();
}

Time Rhythm::usualGap() const {
    if (gaps_ == 0) return kTick;
    // It is rounded to four steps for each doubling, so that many sites share a WorkClock.
    return std::llround(std::exp2(std::round(4 * tickGaps_ / static_cast<double>(gaps_)) / 4));
}

Time Rhythm::longestPauseAtWork() const {
    return std::llround(std::clamp<double>(kUsualGapsInARest * static_cast<double>(usualGap()),
                                           kShortestRest, kAllTime.end));
}

bool Rhythm::isTrickle(const WorkPause& pause) const {
    if (gaps_ == 0 || pause.length() <= kShortestRest) return false;
    const double usual = std::exp2(allocationGaps_ / static_cast<double>(gaps_));
    return static_cast<double>(pause.length()) >
           kSlowingOfATrickle * usual * static_cast<double>(pause.allocationsAfter);
}

WorkClock::WorkClock(const Activity& activity, Time longestPauseAtWork)
    : activity_(activity), longestPauseAtWork_(longestPauseAtWork) {
    Time rested = 0;
    for (const TimeRange& pause : activity.pauses()) {
        if (pause.length() <= longestPauseAtWork) continue;
        rests_.push_back({pause, rested});
        rested += pause.length();
    }
}

Time WorkClock::workBy(Time time) const {
    time = std::min(time, activity_.span().end);
    const auto next = std::ranges::upper_bound(rests_, time, {},
                                               [](const Rest& rest) { return rest.range.begin; });
    const Time elapsed = time - activity_.span().begin;
    if (next == rests_.begin()) return elapsed;
    const Rest& rest = *std::prev(next);
    return elapsed - rest.earlierRest - (std::min(time, rest.range.end) - rest.range.begin);
}

Time WorkClock::workAfterGrowth(TimeRange range, const Rhythm& rhythm, Time longestShutdown) const {
    range.end = std::min(range.end, activity_.span().end);
    if (range.length() <= 0) return 0;
    const std::vector<WorkPause>& pauses = activity_.pauses();
    Time work = workBy(range.end) - workBy(range.begin);
    TimeRange longest;
    Time lastRestEnd = range.begin;
    for (auto pause = std::ranges::upper_bound(pauses, range.begin, {}, &TimeRange::end);
         pause != pauses.end() && pause->begin < range.end; ++pause) {
        const TimeRange part{std::max(pause->begin, range.begin), std::min(pause->end, range.end)};
        if (pause->length() > longestPauseAtWork_) {
            lastRestEnd = part.end;
        } else if (pause->length() / kUsualGapsInALongPause > rhythm.usualGap() &&
                   rhythm.isTrickle(*pause)) {
            work -= part.length();
            lastRestEnd = part.end;
        } else if (part.length() > longest.length()) {
            longest = part;
        }
    }
    if (longest.length() / kUsualGapsInALongPause > rhythm.usualGap()) {
        work -= longest.length();
        lastRestEnd = std::max(lastRestEnd, longest.end);
    }
    const Time shutdown = range.end - lastRestEnd;
    return shutdown <= std::min(range.length() - work, longestShutdown) ? work - shutdown : work;
}

}  // namespace tidemark::server
