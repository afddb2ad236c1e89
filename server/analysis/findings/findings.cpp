#include "server/analysis/findings/findings.hpp"

#include <numeric>
#include <unordered_set>

#include "server/analysis/findings/copied_pages.hpp"
#include "server/analysis/findings/fragmentation.hpp"
#include "server/analysis/findings/growth.hpp"
#include "server/analysis/findings/oom_kill.hpp"
#include "server/analysis/findings/out_of_memory.hpp"
#include "server/analysis/findings/progress.hpp"
#include "server/analysis/findings/savings.hpp"
#include "server/analysis/findings/stored_findings.hpp"
#include "server/analysis/findings/temporaries.hpp"
#include "server/analysis/findings/use_tracker.hpp"
#include "server/analysis/findings/wording.hpp"
#include "server/query/overview.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

// Lost frees look like growth, and lost allocations like anything.
void doubtAfterLosses(const Overview& overview, Findings& findings) {
    const auto loss = std::ranges::find(overview.gaps, Gap::Kind::Lost, &Gap::kind);
    if (loss == overview.gaps.end()) return;
    for (Finding& finding : findings.list) {
        if (finding.range.end < loss->range.begin) continue;
        finding.certain = false;
        finding.message += " The app dropped events, so this may be wrong.";
    }
}

void addCaveats(const Overview& overview, Findings& findings) {
    if (!overview.gaps.empty() && !overview.isOneInstant())
        findings.caveats.emplace_back("What happened in the capture's gaps was not judged.");
    if (overview.counts.pausedAllocations != 0)
        findings.caveats.emplace_back("What happened while recording was paused was not judged.");
    if (overview.process.sampleBytes != 0 && !overview.isOneInstant())
        findings.caveats.emplace_back("Sampling hides findings at sites with few bytes.");
}

// One finder for the run, and maybe one for what follows its steps.
std::vector<GrowthFinder> planGrowth(const SiteGroups& groups, const std::vector<StepRange>& steps,
                                     const FindingOptions& options, Findings& findings) {
    const Capture& capture = groups.capture();
    Readings readings = planReadings(capture, steps, options.warmUpSteps, options.range);
    findings.judgedGrowth = readings.problem.empty();
    const bool coversRun = findings.judgedGrowth && !readings.bySteps();
    std::vector<GrowthFinder> finders;
    if (findings.judgedGrowth)
        finders.emplace_back(groups, std::move(readings));
    else
        findings.caveats.insert(findings.caveats.begin(), readings.problem);
    if (coversRun) return finders;
    if (std::optional<Readings> after = planReadingsAfter(capture, steps, options.range))
        finders.emplace_back(groups, std::move(*after));
    return finders;
}

// A site is listed once, as the first finder saw it.
void reportGrowth(std::vector<GrowthFinder>& finders, const Wanted& wanted, Findings& findings) {
    std::vector<Finding> found;
    std::unordered_set<std::uint64_t> keys;
    for (GrowthFinder& finder : finders)
        for (Finding& finding : finder.finish())
            if (keys.insert(finding.key).second) found.push_back(std::move(finding));
    listLargest(std::move(found), wanted, FindingKind::Growth, findings);
}

void rankByBytes(Findings& findings) {
    std::vector<std::uint32_t> order(findings.list.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::uint32_t index) { return findings.list[index].bytes; });
    std::vector<Finding> ranked;
    std::vector<std::uint32_t> places(order.size());
    for (const std::uint32_t index : order) {
        places[index] = ranked.size();
        ranked.push_back(std::move(findings.list[index]));
    }
    findings.list = std::move(ranked);
    if (!findings.slack) return;
    for (Absence& absence : findings.slack->absences) absence.finding = places[absence.finding];
}

}  // namespace

Findings findFindings(const Capture& capture, const FindingOptions& options,
                      const std::stop_token& stop, const std::function<void(double)>& progress) {
    return storedFindings(capture, options, [&] {
        return findWanted(
            capture, [](const Finding&) { return true; }, options, stop, progress);
    });
}

Findings findWanted(const Capture& capture, const Wanted& wanted, const FindingOptions& options,
                    const std::stop_token& stop, const std::function<void(double)>& progress) {
    if (!wanted) return findFindings(capture, options, stop, progress);
    const Overview& overview = overviewOf(capture);
    const SiteGroups groups(capture);
    const std::vector<StepRange> steps = listSteps(capture, stop);
    Findings findings;
    addCaveats(overview, findings);
    if (options.range != kAllTime && !options.growthOnly)
        findings.caveats.push_back(
            fmt::format("Only the time from {} to {} was judged.",
                        formatTime(options.range.begin, overview.process.timeUnit),
                        formatTime(options.range.end, overview.process.timeUnit)));
    std::vector<GrowthFinder> growth = planGrowth(groups, steps, options, findings);
    TemporaryFinder temporaries(groups, options.range);
    FragmentationFinder fragmentation(groups, steps, options.range);
    std::optional<UseTracker> uses;
    if (!options.growthOnly && std::ranges::any_of(overview.pools, &PoolInfo::accesses))
        uses.emplace(groups);

    // Lifetimes and the holes in nested pools depend on single blocks, which no summary has.
    const bool followsBlocks = uses || (!options.growthOnly && fragmentation.needsEvents());
    const bool readsEvents = followsBlocks || (!options.growthOnly && temporaries.needsEvents());
    // With accesses, a second pass takes the last third.
    Progress told(progress, overview.events + (uses ? overview.events / 2 : 0));
    std::vector<Time> cuts;
    for (const GrowthFinder& finder : growth)
        std::ranges::copy(finder.cuts(), std::back_inserter(cuts));
    const auto addChanges = [&](const Stretch& stretch, std::span<const SiteChange> changes) {
        for (GrowthFinder& finder : growth) finder.add(stretch, changes);
        if (!readsEvents) told.advance(std::max(stretch.allocations + stretch.frees, 0));
    };
    const auto addBlocks = [&](std::span<const BlockEvent> events) {
        temporaries.add(events);
        fragmentation.add(events);
        if (uses) uses->add(events);
        told.advance(events.size());
    };
    const auto addOperation = [&](const Event& event) {
        uses->add(event);
        told.advance(1);
    };
    scanChanges(capture, std::move(cuts), addChanges, stop);
    if (uses)
        scanAll(capture, kAllTime, eventKinds<protocol::Access, protocol::Zone>(), addBlocks,
                addOperation, stop);
    else if (readsEvents)
        scanBlocks(capture,
                   {followsBlocks ? kAllTime.begin : options.range.begin, options.range.end},
                   addBlocks, stop);

    if (!options.growthOnly) explainFailures(capture, options.range, wanted, findings, stop);
    if (!options.growthOnly) explainOomKill(capture, options.range, wanted, findings, stop);
    if (!options.growthOnly) findCopiedPages(groups, options.range, wanted, findings);
    reportGrowth(growth, wanted, findings);
    if (!options.growthOnly) {
        Misuses misuses = uses ? uses->finish() : Misuses{};
        uses.reset();
        std::erase_if(misuses.slack.absences, [&](const Absence& absence) {
            return absence.to.time < options.range.begin || absence.from.time > options.range.end;
        });
        reportMisuses(groups, std::move(misuses), wanted, findings);
        if (!overview.process.unknown.lifetimes) {
            fragmentation.finish(wanted, findings, stop);
            temporaries.finish(wanted, findings);
        }
    }
    rankByBytes(findings);
    if (findings.slack) workOutSavings(capture, findings, stop);
    doubtAfterLosses(overview, findings);
    told.finish();
    return findings;
}

}  // namespace tidemark::server
