#include "server/report/check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/error.hpp"
#include "server/query/curves.hpp"
#include "server/query/spans.hpp"
#include "server/report/answers.hpp"
#include "server/report/question.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

constexpr int kSearchColumns = 1024;

// The first time that is no longer warm-up.
Time afterWarmUp(const Capture& capture, const Limits& limits) {
    const std::uint64_t steps = limits.warmUpSteps.value_or(0);
    if (steps == 0) return 0;
    const std::uint64_t all = overviewOf(capture).counts.steps;
    if (steps >= all)
        throw Error(fmt::format("--warm-up {} leaves nothing to check: the capture has {}", steps,
                                formatCount(all, "step")));
    // Growth needs no time, and --keep may have dropped that step.
    if (!limits.maxPeak && !limits.maxLeaked) return 0;
    return rangeOf(capture, {.at = fmt::format("step:{}", steps)}, {}).end + 1;
}

// Narrows in on the first column that has the maximum.
CheckResult::Peak peakSince(const Capture& capture, const Scope& scope, Time since) {
    CheckResult::Peak peak;
    for (TimeRange range{since, std::max(overviewOf(capture).end, since + 1)};;) {
        const Time width = range.length() / kSearchColumns + 1;
        range.end = range.begin + width * kSearchColumns;
        const Curve curve = detailedMemoryCurve(capture, scope, {range, kSearchColumns});
        const auto highest = std::ranges::max_element(curve, {}, &CurveColumn::max);
        peak.bytes = std::max(peak.bytes, static_cast<std::uint64_t>(highest->max));
        peak.time = range.begin + width * (highest - curve.begin());
        if (width == 1) return peak;
        range = {peak.time, peak.time + width};
    }
}

CheckResult::Peak findPeak(const Capture& capture, const Scope& scope, Time since) {
    const protocol::Totals totals = totalsOf(overviewOf(capture), scope);
    CheckResult::Peak peak{totals.peakBytes, totals.peakTime};
    BlockSet set{.kind = BlockSet::Kind::LiveAtPeak, .scope = scope};
    if (totals.peakTime < since) {
        peak = peakSince(capture, scope, since);
        set = {BlockSet::Kind::LiveAtTime, {peak.time, peak.time}, scope};
    }
    peak.holders = findHolders(capture, set, Grouping::StackAndLabel);
    return peak;
}

CheckResult::Growth findGrowth(const Capture& capture, const Limits& limits,
                               const ReportOptions& options) {
    const Wanted passes = wantedBy(capture, options.filter);
    const auto isHidden = [&](const Finding& finding) {
        return !options.suppressions.empty() &&
               findSuppression(options.suppressions, framesOf(capture, finding.stack)).has_value();
    };
    const auto findThose = [&](bool hidden) {
        return findWanted(
            capture, [&](const Finding& one) { return passes(one) && isHidden(one) == hidden; },
            {.warmUpSteps = limits.warmUpSteps, .growthOnly = true});
    };
    CheckResult::Growth growth{findThose(false)};
    if (!options.suppressions.empty()) growth.suppressed = findThose(true).list;
    return growth;
}

}  // namespace

CheckResult runCheck(const Capture& capture, const Limits& limits, const ReportOptions& options) {
    const Time since = afterWarmUp(capture, limits);
    CheckResult result{limits, overviewOf(capture).complete(),
                       overviewOf(capture).counts.pausedAllocations};
    if (limits.maxPeak) result.peak = findPeak(capture, options.scope, since);
    if (limits.maxLeaked)
        result.leaks =
            findLeaks(capture, options.suppressions,
                      {since > 0 ? BlockSet::Kind::LeakedInRange : BlockSet::Kind::LiveAtEnd,
                       {since, kAllTime.end},
                       options.scope,
                       options.filter});
    if (limits.noGrowth) result.growth = findGrowth(capture, limits, options);
    return result;
}

}  // namespace tidemark::server
