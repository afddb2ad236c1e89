#include "server/output/report/check_doubts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/base/words.hpp"
#include "server/query/coverage.hpp"

namespace tidemark::server {
namespace {

using Doubts = std::vector<Doubt>;

// The notices of older captures have no kind, so their words must tell.
bool tellsOfCrash(const protocol::Notice& notice, protocol::Origin origin) {
    if (notice.kind == protocol::NoticeKind::Killed) return true;
    constexpr std::string_view kWords = " was ended by a signal: ";
    const std::size_t place = notice.text.find(kWords);
    return origin != protocol::Origin::Run && place != std::string::npos &&
           !startsWithAny(std::string_view(notice.text).substr(place + kWords.size()),
                          {"Interrupt.", "Terminated.", "Hangup."});
}

// Dropped GPU records are no doubt. They tell of kernels and copies, which no limit looks at.
void doubtCapture(const Overview& overview, Doubts& doubts) {
    const auto add = [&](std::string_view kind, std::string_view cause, std::string message) {
        doubts.push_back({CheckPart::Capture, kind, cause, std::move(message)});
    };
    for (const protocol::Notice& notice : overview.notices) {
        if (notice.kind == protocol::NoticeKind::Missed)
            add("missed", "allocations or a process went unrecorded", notice.text);
        else if (tellsOfCrash(notice, overview.process.origin))
            add("killed", "the program crashed or was killed", notice.text);
    }
    if (overview.pools.empty() && overview.process.origin != protocol::Origin::Run)
        add("nothing_recorded", "no allocation was recorded",
            "The capture has no allocation at all, so the recorder may not have started.");
    if (!overview.ended)
        add("cut_short", "it was cut short", "The capture stops before the program's end.");
    if (overview.counts.lostEvents > 0)
        add("lost_events", "events were lost",
            formatCount(overview.counts.lostEvents, "event") + " went unrecorded.");
    const auto gap = std::ranges::find_if(overview.gaps, [&](const Gap& one) {
        return one.kind != Gap::Kind::Lost || overview.counts.lostEvents == 0;
    });
    if (gap != overview.gaps.end() && !overview.isOneInstant())
        add("gap", "it has a gap", gap->description);
}

bool includesSamples(const Overview& overview, const ReportOptions& options) {
    const std::vector<PoolId>& pools = options.filter.pools;
    if (pools.empty()) return isEstimate(overview, options.scope);
    return std::ranges::any_of(pools, [&](PoolId pool) {
        return isEstimate(overview, Scope{Scope::Kind::Pool, static_cast<std::int32_t>(pool)});
    });
}

// A sample stands for at most `sampleBytes`, so their number is no more spread than a Poisson
// count. This bound on its mean fails less than once in 20,000 times, even if the count is 0.
std::uint64_t mostThatSamplesHide(std::uint64_t estimate, std::uint64_t sampleBytes) {
    const auto each = static_cast<double>(sampleBytes);
    return static_cast<std::uint64_t>(
        std::min(4 * std::sqrt(static_cast<double>(estimate) * each) + 10 * each, 1e18));
}

// Whether `set` may have a block that counts as 0 bytes because its size was impossible. An anomaly
// names only the pool and the stack of such a block, and with very many anomalies only the pool.
bool mayHaveImpossibleSize(const Capture& capture, BlockSet set) {
    std::set<std::pair<std::string, StackIndex>> origins;
    for (const AnomalyGroup& group : anomalyGroups(capture))
        if (group.kind == protocol::AnomalyKind::ImpossibleSize)
            origins.emplace(group.poolName, canonicalStack(capture, group.stack));
    if (origins.empty()) return false;
    set.filter.minSize = 0;
    const Holders holders = findHolders(capture, set, Grouping::Stack);
    return std::ranges::any_of(holders.groups, [&](const HolderGroup& group) {
        return origins.contains({group.poolName, canonicalStack(capture, group.stack)}) ||
               origins.contains({group.poolName, 0}) || origins.contains({"", 0});
    });
}

class LimitDoubts {
public:
    LimitDoubts(const Capture& capture, const CheckResult& result, const ReportOptions& options,
                Doubts& doubts)
        : capture_(capture),
          overview_(overviewOf(capture)),
          result_(result),
          options_(options),
          isSampled_(includesSamples(overview_, options)),
          doubts_(doubts) {}

    void addAll() {
        const Limits& limits = result_.limits;
        if (result_.peak && !result_.isBroken(CheckPart::Peak)) {
            if (overview_.isOneInstant())
                doubts_.push_back({CheckPart::Peak, "one_instant", "the file is one instant",
                                   "The program may have held more at another time. --max-unfreed "
                                   "limits what it held at this one."});
            doubtBytes(CheckPart::Peak, result_.peak->bytes, *limits.maxPeak);
        }
        if (limits.maxLeaked && !result_.isBroken(CheckPart::Leaks)) {
            if (isWindow(capture_))
                doubts_.push_back(
                    {CheckPart::Leaks, "window", "the file does not tell leaks from memory in use",
                     fmt::format(
                         "Where the file ends, {} is live, and it may be leaked or still in "
                         "use. --max-unfreed limits that memory.",
                         formatBytes(result_.leaks->reachable.bytes))});
            doubtBytes(CheckPart::Leaks, result_.leaks->leaked.bytes, *limits.maxLeaked);
        }
        if (result_.unfreed && !result_.isBroken(CheckPart::Unfreed))
            doubtBytes(CheckPart::Unfreed, result_.unfreed->bytes, *limits.maxUnfreed);
        if (result_.growth && !result_.isBroken(CheckPart::Growth))
            doubtGrowth(result_.growth->findings);
        if (limits.maxResident && !result_.resident)
            doubts_.push_back(
                {CheckPart::Resident, "not_measured", "it was not measured",
                 "The capture has no breakdown of resident memory for the time that is "
                 "checked. Record the program with tidemark run."});
    }

private:
    void doubtBytes(CheckPart part, std::uint64_t bytes, std::uint64_t limit) {
        const std::uint64_t hidden = mostThatSamplesHide(bytes, overview_.process.sampleBytes);
        if (isSampled_ && hidden > limit - bytes)
            doubtSamples(part, "up to " + formatBytes(hidden) + " more");
        if (hasOnlyResidentMemory(capture_))
            doubts_.push_back(
                {part, "missed", "allocations were not recorded",
                 "The capture has only resident memory, which --max-resident limits."});
        doubtPause(part);
        doubtSizes(part);
    }

    void doubtGrowth(const Findings& findings) {
        if (!findings.judgedGrowth)
            return doubts_.push_back({CheckPart::Growth, "too_short",
                                      blindSpotsOf(capture_).empty()
                                          ? "the run is too short"
                                          : "it has too little of the run",
                                      findings.caveats.front()});
        if (isSampled_)
            doubtSamples(CheckPart::Growth, "growth, and the work that it is judged against");
        doubtPause(CheckPart::Growth);
        doubtSizes(CheckPart::Growth);
    }

    void doubtSamples(CheckPart part, const std::string& hidden) {
        doubts_.push_back({part, "sampled", "allocations were sampled",
                           "Sampling can hide " + hidden +
                               (overview_.isOneInstant() ? ". Profile with a lower lg_prof_sample."
                                                         : ". Record without --sample.")});
    }

    // The sizes of such blocks are not known. Even one that was freed may have made the peak.
    void doubtPause(CheckPart part) {
        const protocol::EventCounts& counts = overview_.counts;
        const std::uint64_t freed = part == CheckPart::Peak ? 0 : counts.pausedFrees;
        if (counts.pausedAllocations <= freed) return;
        doubts_.push_back(
            {part, "paused", "recording was paused",
             fmt::format("While recording was paused, the program made {} of unknown size{}.",
                         formatCount(counts.pausedAllocations - freed, "allocation"),
                         part == CheckPart::Peak ? "" : " that it never freed")});
    }

    // A block that was freed is no leak, whatever its size.
    void doubtSizes(CheckPart part) {
        const bool isAboutEnd = part == CheckPart::Leaks || part == CheckPart::Unfreed;
        if (!mayHaveImpossibleSize(
                capture_,
                {.kind = isAboutEnd ? BlockSet::Kind::LiveAtEnd : BlockSet::Kind::Allocated,
                 .scope = options_.scope,
                 .filter = part == CheckPart::Peak ? Filter{} : options_.filter}))
            return;
        doubts_.push_back({part, "impossible_size", "a block had an impossible size",
                           "A block was reported with a size over 256 TiB. It counts as 0 bytes, "
                           "since its true size is not known. tidemark report lists it under "
                           "Anomalies."});
    }

    const Capture& capture_;
    const Overview& overview_;
    const CheckResult& result_;
    const ReportOptions& options_;
    bool isSampled_;
    Doubts& doubts_;
};

}  // namespace

Doubts doubtsOf(const Capture& capture, const CheckResult& result, const ReportOptions& options) {
    Doubts doubts;
    doubtCapture(overviewOf(capture), doubts);
    // The kernel's figure needs no blocks.
    if (!result.limits.concernBlocks() && result.resident && hasOnlyResidentMemory(capture))
        std::erase_if(doubts, [](const Doubt& doubt) { return doubt.kind == "missed"; });
    LimitDoubts(capture, result, options, doubts).addAll();
    return doubts;
}

Doubts removeUnrecorded(const Capture& capture, FilterWords& words) {
    std::vector<std::string> pools;
    std::vector<std::string> places;
    for (const PoolInfo& pool : overviewOf(capture).pools) pools.push_back(pool.definition.name);
    for (const protocol::Totals& place : overviewOf(capture).places)
        places.push_back(place.key == protocol::kHost ? "host" : std::to_string(place.key));

    Doubts doubts;
    const auto lacks = [&](std::string_view what, const std::string& word,
                           const std::vector<std::string>& known) {
        if (std::ranges::count(known, word) > 0) return false;
        doubts.push_back(
            {CheckPart::Capture, "no_match", "the chosen memory was not recorded",
             fmt::format("No block of {} \"{}\" was recorded. The capture has {}.", what, word,
                         known.empty() ? "none" : fmt::to_string(fmt::join(known, ", ")))});
        return true;
    };
    std::erase_if(words.pools, [&](const std::string& name) { return lacks("pool", name, pools); });
    if (!words.device.empty() && lacks("device", words.device, places)) words.device.clear();
    return doubts;
}

}  // namespace tidemark::server
