#include "server/analysis/findings/misuse.hpp"

#include <map>
#include <set>

#include "server/analysis/findings/wording.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kAlwaysWorthTelling = 1 << 20;
constexpr std::size_t kMaxAwayFromPeak = 3;  // of one kind
constexpr std::uint32_t kUnlisted = ~std::uint32_t{0};

bool covers(const Absence& absence, Moment moment) {
    return absence.from.moment <= moment && moment < absence.to.moment;
}

// By misuse: whether it is there at both the first and the last peak of its pool or place.
std::vector<bool> findAtPeaks(const SiteGroups& groups, const Misuses& misuses) {
    std::vector<std::array<bool, 4>> met(misuses.list.size());
    for (const Absence& absence : misuses.slack.absences) {
        const PoolUse& pool = misuses.pools[groups.of(absence.site).pool];
        const std::array moments{pool.peak.first, pool.peak.last, pool.placePeak.first,
                                 pool.placePeak.last};
        for (std::size_t at = 0; at < moments.size(); ++at)
            met[absence.finding][at] |= covers(absence, moments[at]);
    }
    std::vector<bool> atPeaks;
    atPeaks.reserve(met.size());
    for (const auto& [first, last, placeFirst, placeLast] : met)
        atPeaks.push_back((first && last) || (placeFirst && placeLast));
    return atPeaks;
}

std::uint64_t leastBytesIn(const Overview& overview, PoolId id) {
    const auto pool = std::ranges::find(overview.pools, id,
                                        [](const PoolInfo& info) { return info.definition.id; });
    return std::clamp<std::uint64_t>(pool->totals.peakBytes / 100, 1, kAlwaysWorthTelling);
}

// Nearly every block is a little early or late. That matters if it makes the peak, or is the rule.
bool isHabit(const Misuse& misuse, const Misuses& misuses) {
    return misuse.kind == FindingKind::Idle || misuse.kind == FindingKind::NeverUsed ||
           4 * misuse.grossBytes >= misuses.groupBytes[misuse.group];
}

void tell(Finding& finding, const Misuse& misuse) {
    const bool one = misuse.cases == 1;
    const std::string subject =
        one ? "A block of " + formatBytes(finding.bytes)
            : fmt::format("{}, up to {} at once,", formatCount(misuse.cases, "block"),
                          formatBytes(finding.bytes));
    const std::string_view is = !finding.certain ? "may be" : one ? "is" : "are";
    const std::string_view its = one ? "its" : "their";
    const auto mean = static_cast<Time>(misuse.nanoseconds / static_cast<double>(misuse.cases));
    const std::string time = (one ? "" : "on average ") + formatDuration(mean);
    if (misuse.kind == FindingKind::EarlyAllocation) {
        finding.message =
            fmt::format("{} {} allocated {} before {} first use.", subject, is, time, its);
        finding.advice = "Allocate it just before its first use.";
    } else if (misuse.kind == FindingKind::LateFree) {
        finding.message = fmt::format("{} {} freed {} after {} last use.", subject, is, time, its);
        finding.advice = "Free it, or drop the last reference to it, right after its last use.";
    } else if (misuse.kind == FindingKind::Idle) {
        finding.message = fmt::format("{} {} left idle for {} between two uses{}.",
                                      one ? subject : "Up to " + formatBytes(finding.bytes),
                                      finding.certain ? "is" : "may be", time,
                                      one ? "" : ", " + formatCount(misuse.cases, "time"));
        finding.advice = "Free it in between and make it again, or move it to cheaper memory.";
    } else {
        finding.message = fmt::format("{} {} allocated and never used.", subject, is);
        finding.advice = "Remove the allocation, or put it off until something needs it.";
    }
    finding.evidence = {countEvidence("cases", "Cases", misuse.cases),
                        bytesEvidence("total_bytes", "Bytes in all", misuse.bytes),
                        durationEvidence("mean_unused_ns", "Mean time unused", mean)};
}

Finding describeMisuse(const SiteGroups& groups, const Misuse& misuse, const PoolUse& pool,
                       std::uint64_t bytes, std::vector<SiteIndex> sites) {
    Finding finding = groups.startFinding(misuse.kind, misuse.group, std::move(sites));
    const protocol::EventCounts& counts = overviewOf(groups.capture()).counts;
    // Where few blocks have accesses, the others are more likely unwatched than unused.
    const bool unwatched = misuse.kind == FindingKind::NeverUsed &&
                           (pool.byOperators || 10 * pool.usedBlocks < pool.blocks);
    finding.certain = !pool.guessed && !unwatched && !groups[misuse.group].sampled &&
                      counts.pausedAllocations == 0 && counts.droppedGpuRecords == 0;
    finding.bytes = bytes;
    finding.range = misuse.examples.front().range;
    for (const Misuse::Example& example : misuse.examples)
        if (std::ranges::count(finding.blocks, example.block) == 0)
            finding.blocks.push_back(example.block);
    finding.savings = {{Scope{}},
                       {{Scope::Kind::Place, groups.of(finding.sites.front()).place}},
                       {{Scope::Kind::Pool, static_cast<std::int32_t>(finding.pool)}}};
    tell(finding, misuse);
    return finding;
}

// Places in `misuses.list`.
std::vector<std::uint32_t> chooseMisuses(const SiteGroups& groups, const Misuses& misuses,
                                         const std::vector<std::uint64_t>& bytes,
                                         const std::function<bool(std::uint32_t)>& isWanted,
                                         Findings& findings) {
    const std::vector<bool> atPeaks = findAtPeaks(groups, misuses);
    std::map<FindingKind, std::vector<std::uint32_t>> byKind;
    for (std::uint32_t index = 0; index < misuses.list.size(); ++index) {
        const Misuse& misuse = misuses.list[index];
        if (bytes[index] >= leastBytesIn(overviewOf(groups.capture()), groups[misuse.group].pool) &&
            (atPeaks[index] || isHabit(misuse, misuses)) && isWanted(index))
            byKind[misuse.kind].push_back(index);
    }
    const auto rankOf = [&](std::uint32_t index) {
        return std::tuple(bool(atPeaks[index]), bytes[index],
                          groups[misuses.list[index].group].key);
    };
    std::vector<std::uint32_t> chosen;
    for (auto& [kind, candidates] : byKind) {
        const std::size_t gainful = std::ranges::count_if(
            candidates, [&](std::uint32_t index) { return bool(atPeaks[index]); });
        keepWeightiest(candidates, rankOf, kind, findings,
                       std::min(gainful + kMaxAwayFromPeak, kMaxFindingsOfAKind));
        chosen.insert(chosen.end(), candidates.begin(), candidates.end());
    }
    return chosen;
}

}  // namespace

void reportMisuses(const SiteGroups& groups, Misuses misuses, const Wanted& wanted,
                   Findings& findings) {
    misuses.slack.partial = !misuses.caveats.empty();
    std::ranges::move(misuses.caveats, std::back_inserter(findings.caveats));
    const std::vector<std::uint64_t> bytes = mostAbsentAtOnce(misuses.slack, misuses.list.size());
    std::vector<std::set<SiteIndex>> sites(misuses.list.size());
    std::deque<Absence>& absences = misuses.slack.absences;
    for (const Absence& absence : absences) sites[absence.finding].insert(absence.site);
    const auto isWanted = [&](std::uint32_t index) {
        const Misuse& misuse = misuses.list[index];
        return wanted(groups.startFinding(misuse.kind, misuse.group,
                                          {sites[index].begin(), sites[index].end()}));
    };
    const std::vector<std::uint32_t> chosen =
        chooseMisuses(groups, misuses, bytes, isWanted, findings);
    if (chosen.empty()) return;

    std::vector<std::uint32_t> places(misuses.list.size(), kUnlisted);
    for (const std::uint32_t index : chosen) {
        const Misuse& misuse = misuses.list[index];
        places[index] = findings.list.size();
        findings.list.push_back(
            describeMisuse(groups, misuse, misuses.pools[groups[misuse.group].pool], bytes[index],
                           {sites[index].begin(), sites[index].end()}));
    }
    std::ranges::copy(misuses.parentSlack.absences, std::back_inserter(absences));
    for (Absence& absence : absences) absence.finding = places[absence.finding];
    std::erase_if(absences, [](const Absence& absence) { return absence.finding == kUnlisted; });
    findings.slack = std::make_shared<Slack>(std::move(misuses.slack));
}

}  // namespace tidemark::server
