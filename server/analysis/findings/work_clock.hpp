// Measures time by the program's work, for runs that mark no steps. A program works while it
// allocates. A cache stops growing while the work goes on, and a leak stops only when the work
// does.
#pragma once

#include "server/model/site_changes.hpp"

namespace tidemark::server {

// A burst of allocations counts as one tick.
struct WorkTick {
    TimeRange events;  // from its first to its last
    std::uint64_t allocations = 0;
    std::int64_t frees = 0;  // as in Stretch
};

// A longer stretch between two busy ticks.
struct WorkPause : TimeRange {
    std::uint64_t allocationsAfter = 0;  // up to the next pause
};

// When the program worked, and when it ran code that it had not run before.
class Activity {
public:
    explicit Activity(Time start) : start_(start), lastWork_(start) {}

    // Ticks come in order. `sites` different sites have allocated by the end of this one.
    void add(const WorkTick& tick, std::size_t sites);

    std::size_t newSitesIn(const TimeRange& range) const;
    std::uint64_t busyTicks() const { return busyTicks_; }
    std::uint64_t allocations() const { return allocations_; }
    std::uint64_t frees() const { return frees_; }
    TimeRange span() const { return {start_, lastWork_}; }
    const std::vector<WorkPause>& pauses() const { return pauses_; }

private:
    struct SiteCount {
        Time time = 0;
        std::size_t sites = 0;
    };

    Time start_;
    Time lastWork_;
    std::uint64_t busyTicks_ = 0;
    std::uint64_t allocations_ = 0;
    std::uint64_t frees_ = 0;
    std::vector<WorkPause> pauses_;
    std::vector<SiteCount> siteCounts_{{kAllTime.begin, 0}};  // one for each change
};

// The pace of the program's work while one site gains bytes.
class Rhythm {
public:
    void addGain(Time time, const Activity& activity);

    Time usualGap() const;  // between two busy ticks
    // A longer pause is a rest. The trickle of an idle server's timers comes between such rests.
    Time longestPauseAtWork() const;
    // A shorter pause is a rest too if next to no allocations follow it.
    bool isTrickle(const WorkPause& pause) const;
    // By the whole program, from the site's first gain to its last.
    std::uint64_t frees() const { return freesAtLastGain_ - freesAtFirstGain_; }

private:
    Time lastGain_ = 0;
    std::uint64_t ticksAtLastGain_ = 0;
    std::uint64_t allocationsAtLastGain_ = 0;
    std::uint64_t freesAtFirstGain_ = 0;
    std::uint64_t freesAtLastGain_ = 0;
    // Sums of logarithms. The means are geometric, so that a few rests do not bend them.
    double tickGaps_ = 0;
    double allocationGaps_ = 0;
    std::uint64_t gaps_ = 0;
};

// A clock that stands still while the program rests.
class WorkClock {
public:
    WorkClock(const Activity& activity, Time longestPauseAtWork);

    Time workBy(Time time) const;
    Time allWork() const { return workBy(activity_.span().end); }

    // How much the program worked in `range`, which follows a site's last gain. One pause that is
    // far longer than usual is a rest too. What follows the last rest is the program shutting
    // down, and no work, if it is shorter than the rests and than `longestShutdown`.
    Time workAfterGrowth(TimeRange range, const Rhythm& rhythm, Time longestShutdown) const;

private:
    struct Rest {
        TimeRange range;
        Time earlierRest = 0;  // the length of those before it
    };

    const Activity& activity_;
    Time longestPauseAtWork_;
    std::vector<Rest> rests_;
};

}  // namespace tidemark::server
