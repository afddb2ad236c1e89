#include "server/output/report/check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/base/error.hpp"
#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/check_doubts.hpp"
#include "server/query/curves.hpp"
#include "server/query/spans.hpp"
#include "server/query/stack_memo.hpp"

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
    if (!limits.maxPeak && !limits.maxLeaked && !limits.maxUnfreed && !limits.maxResident) return 0;
    return rangeOf(capture, {.at = fmt::format("step:{}", steps)}, {}).end + 1;
}

// Narrows in on the first column that has the maximum.
CheckResult::Peak peakIn(const Capture& capture, const Scope& scope, TimeRange range) {
    CheckResult::Peak peak;
    while (true) {
        double highest = -1;
        TimeRange best;
        // No column may reach past the range, so narrower ones cover what is left over.
        for (Time begin = range.begin; begin <= range.end;) {
            const Time length = range.end - begin + 1;
            const Time width = std::max<Time>(length / kSearchColumns, 1);
            const auto columns = static_cast<int>(length / width);
            const Curve curve =
                detailedMemoryCurve(capture, scope, {{begin, begin + width * columns}, columns});
            for (const CurveColumn& column : curve) {
                if (column.max > highest) best = {begin, begin + width - 1};
                highest = std::max(highest, column.max);
                begin += width;
            }
        }
        peak.bytes = std::max(peak.bytes, static_cast<std::uint64_t>(highest));
        peak.time = best.begin;
        if (best.length() == 0) return peak;
        range = best;
    }
}

CheckResult::Peak findPeak(const Capture& capture, const Scope& scope, const TimeRange& range,
                           const GroupLimit& listed) {
    const Overview& overview = overviewOf(capture);
    const protocol::Totals totals = totalsOf(overview, scope);
    CheckResult::Peak peak{totals.peakBytes, totals.peakTime};
    BlockSet set{.kind = BlockSet::Kind::LiveAtPeak, .scope = scope};
    if (!range.contains(totals.peakTime)) {
        const Time end = std::min(range.end, overview.end);
        peak = peakIn(capture, scope, {std::min(range.begin, end), end});
        set = {BlockSet::Kind::LiveAtTime, {peak.time, peak.time}, scope};
    }
    peak.holders = findHolders(capture, set, Grouping::StackAndLabel, {}, listed);
    return peak;
}

std::optional<ResidentState> findResidentPeak(const Capture& capture, const TimeRange& range) {
    const std::optional<ResidentAccount> account = residentAccountOf(capture);
    if (!account) return std::nullopt;
    if (range.contains(account->peak.time)) return account->peak;
    const Time end = std::min(range.end, overviewOf(capture).end);
    const std::optional<ResidentSample> highest =
        residentCurve(capture, {{std::min(range.begin, end), end}, 1}).front();
    if (!highest) return std::nullopt;
    return ResidentState(*highest, residentBreakdown(capture, ResidentMoment::Peak));
}

CheckResult::Growth findGrowth(const Capture& capture, const Limits& limits,
                               const ReportOptions& options) {
    const Wanted passes = wantedBy(capture, options.filter);
    InnermostValue<bool> isSuppressed(capture, [&](const std::vector<SourceFrame>& frames) {
        return findSuppression(options.suppressions, frames).has_value();
    });
    // A finding can join the stacks of several callers, and a rule may match only some of them.
    const auto isHidden = [&](const Finding& finding) {
        constexpr std::uint64_t kNegligibleShare = 10;
        if (!isSuppressed(finding.stack)) return false;
        std::uint64_t unmatchedBytes = 0;
        for (const SiteIndex site : finding.sites)
            if (!isSuppressed(siteOf(capture, site).stack))
                unmatchedBytes += figuresOfSite(capture, site).liveBytes;
        return unmatchedBytes <= finding.bytes / kNegligibleShare;
    };
    const auto findThose = [&](bool hidden) {
        const Wanted wanted = [&](const Finding& one) {
            return (!passes || passes(one)) && isHidden(one) == hidden;
        };
        return findWanted(
            capture, options.suppressions.empty() ? passes : wanted,
            {.warmUpSteps = limits.warmUpSteps, .growthOnly = true, .range = limits.range});
    };
    CheckResult::Growth growth{findThose(false)};
    if (!options.suppressions.empty()) growth.suppressed = findThose(true).list;
    return growth;
}

}  // namespace

bool CheckResult::isBroken(CheckPart limit) const {
    switch (limit) {
        case CheckPart::Peak: return peak && peak->bytes > limits.maxPeak;
        // Lost mappings with no resident page have no bytes, but the kernel allows only so many.
        case CheckPart::Leaks:
            return limits.maxLeaked && (leaks->leaked.bytes > limits.maxLeaked ||
                                        (limits.maxLeaked == 0U && leaks->lostCount > 1));
        case CheckPart::Unfreed: return unfreed && unfreed->bytes > limits.maxUnfreed;
        case CheckPart::Growth: return growth && !growth->findings.list.empty();
        case CheckPart::Resident: return resident && resident->bytes > limits.maxResident;
        default: return false;
    }
}

bool CheckResult::isDoubted(CheckPart part) const {
    return std::ranges::count(doubts, part, &Doubt::part) > 0;
}

bool CheckResult::passed() const {
    return (doubts.empty() || limits.allowIncomplete) && !isBroken(CheckPart::Peak) &&
           !isBroken(CheckPart::Leaks) && !isBroken(CheckPart::Unfreed) &&
           !isBroken(CheckPart::Growth) && !isBroken(CheckPart::Resident);
}

CheckResult runCheck(const Capture& capture, const Limits& limits, const ReportOptions& options,
                     const GroupLimit& listed) {
    const TimeRange range{std::max(afterWarmUp(capture, limits), limits.range.begin),
                          limits.range.end};
    if (range.end < range.begin) throw Error("--warm-up leaves nothing to check before --to");
    const bool isWhole = range.begin == 0 && range.end >= overviewOf(capture).end;
    CheckResult result{limits};
    if (limits.maxPeak) result.peak = findPeak(capture, options.scope, range, listed);
    const BlockSet left{isWhole ? BlockSet::Kind::LiveAtEnd : BlockSet::Kind::LeakedInRange, range,
                        options.scope, options.filter};
    if (limits.maxLeaked)
        result.leaks =
            findLeaks(capture, options.suppressions, left, Grouping::StackAndLabel, {}, listed);
    if (limits.maxUnfreed)
        result.unfreed = findUnfreed(capture, options.suppressions, left, listed);
    if (limits.noGrowth) result.growth = findGrowth(capture, limits, options);
    if (limits.maxResident) result.resident = findResidentPeak(capture, range);
    result.doubts = doubtsOf(capture, result, options);
    return result;
}

}  // namespace tidemark::server
