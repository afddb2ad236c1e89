// Decides whether one site grows. The site is judged from its own first gain to the end of the
// program's work, which is counted in steps or by a WorkClock.
#pragma once

#include <map>

#include "server/analysis/findings/readings.hpp"
#include "server/analysis/findings/site_history.hpp"
#include "server/analysis/findings/work_clock.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

struct GrowthRecord {
    std::int64_t startBytes = 0;  // before its first sample
    std::int64_t highestBytes = 0;
    SiteHistory history;
    Rhythm rhythm;
    BriefFallFilter falls;
};

struct Growth {
    Slot first = 0;
    Slot last = 0;
    std::uint64_t bytes = 0;       // that the site gained
    std::uint64_t finalBytes = 0;  // that it held by then
    // The gain at the median rate, which warm-up and one-off jumps do not bend.
    double steadyBytes = 0;
    bool inLeaps = false;
    std::uint64_t laterBytes = 0;  // the gain after the first third, which may be warm-up
};

// A rise that is shorter, in a run with no steps, may be one piece of work.
inline constexpr Time kShortRise = 1'000'000'000;

// Rounded, and never negative.
std::uint64_t wholeBytes(double bytes);
// By time, a smaller gain is never growth.
std::uint64_t leastTimedGrowth(const Overview& overview);

class GrowthJudge {
public:
    GrowthJudge(const Overview& overview, const Readings& readings, const Activity& activity);

    std::optional<Growth> judge(const GrowthRecord& site);

private:
    // Here and below, a null clock stands for steps.
    std::optional<Growth> judgeBy(const WorkClock* clock, const GrowthRecord& site) const;
    // Judges the samples from `first` on. Those from `kept` on are the site's final fall.
    std::optional<Growth> judgeFrom(const WorkClock* clock, const GrowthRecord& site,
                                    std::size_t first, std::size_t kept, Slot lastGain) const;
    bool isTeardown(const WorkClock* clock, std::span<const SiteSample> samples,
                    std::size_t kept) const;
    bool matters(const WorkClock* clock, const Growth& growth) const;
    bool isStartUp(const WorkClock& clock, const Growth& growth) const;
    Slot lastSlot() const;

    const Overview& overview_;
    const Readings& readings_;
    const Activity& activity_;
    std::map<Time, WorkClock> clocks_;  // by the longest pause that they count as work
};

}  // namespace tidemark::server
