#include "server/analysis/findings/growth.hpp"

#include <utility>

#include "server/analysis/findings/trend.hpp"
#include "server/analysis/findings/wording.hpp"
#include "server/analysis/leaks/holder_tree.hpp"
#include "server/model/massif_pools.hpp"
#include "server/query/coverage.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// Fewer can pile up by chance.
constexpr std::uint64_t kLeastRisenSamples = 8;
// Most sites stay tiny. They get no record until they have this share of the least growth.
constexpr std::uint64_t kRecordedShare = 64;

// The fixes differ: a lost block needs a free, and a holder needs a limit.
void addFate(const Capture& capture, Finding& finding) {
    constexpr std::uint64_t kNegligibleShare = 10;
    const std::optional<Fate> fate = fateOf(capture, finding.sites);
    if (!fate || fate->lostBytes + fate->heldBytes < finding.bytes / kNegligibleShare) {
        std::uint64_t unfreedBytes = 0;
        for (const SiteIndex site : finding.sites)
            unfreedBytes += figuresOfSite(capture, site).liveBytes;
        if (unfreedBytes < finding.bytes / kNegligibleShare)
            finding.message +=
                " These blocks were held and not lost, since the program freed them in the end.";
        return;
    }
    finding.lostBytes = fate->lostBytes;
    finding.heldBytes = fate->heldBytes;
    const bool isLost = fate->lostBytes > fate->heldBytes / kNegligibleShare;
    const bool isHeld = fate->heldBytes > fate->lostBytes / kNegligibleShare;
    if (isHeld) finding.heldBy = fate->holder;
    const std::string holder =
        fate->holderBytes < fate->heldBytes / 2 ? fate->holder + ", among others" : fate->holder;
    if (!isHeld) {
        finding.message += " These blocks are lost: no variable leads to them.";
        finding.advice =
            "Free each block before the last pointer to it goes, or break the cycle if they point "
            "to each other.";
    } else if (isLost) {
        finding.message +=
            fmt::format(" Of these blocks, {} are lost, and {} are held by {}.",
                        formatBytes(fate->lostBytes), formatBytes(fate->heldBytes), holder);
        finding.advice =
            "Free each block before the last pointer to it goes, and put a limit on the holder.";
    } else {
        finding.message += fmt::format(" These blocks are still held by {}.", holder);
        finding.advice = "Remove what is no longer needed from the holder, or put a limit on it.";
    }
}

// A program frees neither the allocator's overhead nor its threads' stacks. The overhead follows
// the blocks, so its growth is news only if no site's growth explains it, as with many tiny blocks.
void explainMassifPools(std::vector<Finding>& found) {
    if (std::ranges::count(found, "malloc", &Finding::poolName) > 0)
        std::erase_if(found,
                      [](const Finding& one) { return one.poolName == kMassifOverheadPool; });
    for (Finding& finding : found) {
        if (finding.poolName == kMassifOverheadPool)
            finding.advice =
                "These are the allocator's headers and padding, so the number of live blocks is "
                "growing. Look for a call site that keeps many small blocks.";
        if (finding.poolName == kMassifStacksPool)
            finding.advice =
                "These are the threads' stacks. Look for a recursion that goes ever deeper, or for "
                "threads that never end.";
    }
}

}  // namespace

GrowthFinder::GrowthFinder(const SiteGroups& groups, Readings readings)
    : groups_(groups),
      readings_(std::move(readings)),
      leastChange_(static_cast<std::int64_t>(
          readings_.bySteps() ? 1
                              : leastTimedGrowth(overviewOf(groups.capture())) / kRecordedShare)),
      due_(readings_.range.begin),
      seen_(groups.size()),
      activity_(readings_.range.begin),
      places_(groups.size()),
      held_(1) {
    const Capture& capture = groups.capture();
    // The index's sums may lack what was allocated before a gap.
    const bool hasAllSums = overviewOf(capture).gaps.empty() && blindSpotsOf(capture).empty();
    const std::uint64_t leastBytes =
        readings_.bySteps() ? 1 : leastTimedGrowth(overviewOf(capture));
    const auto mayGrow = [&](GroupIndex index) {
        const SiteGroup& group = groups[index];
        if (group.imports || group.isOfGpuDriver) return false;
        if (!hasAllSums || group.lends) return true;
        const GroupFigures figures = groups.figuresOf(index);
        return figures.hasOtherBlocks ||
               (figures.allocations >= kLeastLevels - 1 && figures.allocatedBytes >= leastBytes);
    };
    std::uint32_t places = 1;
    for (GroupIndex group = 1; group < groups.size(); ++group)
        if (mayGrow(group)) places_[group] = places++;
    held_.resize(places);
}

inline void GrowthFinder::change(GroupIndex group, std::int64_t bytes) {
    const std::uint32_t place = places_[group];
    if (place == 0) return;
    Held& held = held_[place];
    held.bytes += bytes;
    if (!std::exchange(held.changed, true)) changed_.push_back(place);
}

std::vector<Time> GrowthFinder::cuts() const {
    if (held_.size() == 1) return {};
    std::vector<Time> cuts{readings_.range.begin, readings_.range.end};
    for (const StepEnd& step : readings_.steps) cuts.push_back(step.time);
    return cuts;
}

void GrowthFinder::add(const Stretch& stretch, std::span<const SiteChange> changes) {
    if (stretch.events.begin > readings_.range.end) return;
    if (stretch.events.begin > due_) readBefore(stretch);
    tick_.events.end = stretch.events.end;
    tick_.allocations += stretch.allocations;
    tick_.frees += stretch.frees;
    for (const SiteChange& gain : changes) {
        const SiteFacts& site = groups_.of(gain.site);
        if (!seen_[site.group]) ++seenGroups_;
        seen_[site.group] = true;
        change(site.group, gain.bytes);
        if (site.container != 0) change(groups_.of(site.container).group, -gain.bytes);
    }
}

void GrowthFinder::readBefore(const Stretch& next) {
    const Time time = next.events.begin;
    if (readings_.bySteps()) {
        const std::vector<StepEnd>& steps = readings_.steps;
        while (taken_ < steps.size() && steps[taken_].time < time) read(static_cast<Slot>(taken_));
        due_ = taken_ < steps.size() ? steps[taken_].time : readings_.range.end;
        return;
    }
    if (taken_ > 0) activity_.add(tick_, seenGroups_);
    read(tick_.events.end);
    tick_ = {{time, time}};
    due_ = std::min(next.tickEnd, readings_.range.end);
}

void GrowthFinder::read(Slot slot) {
    const bool isStart = taken_++ == 0;
    for (const std::uint32_t place : changed_) {
        Held& held = held_[place];
        held.changed = false;
        const std::int64_t bytes = std::max<std::int64_t>(held.bytes, 0);
        if (isStart || (held.record == 0 && bytes < held.readBytes)) held.readBytes = bytes;
        if (bytes == held.readBytes) continue;
        if (held.record == 0) {
            if (bytes - held.readBytes < leastChange_) continue;
            records_.push_back({held.readBytes, held.readBytes});
            held.record = records_.size();
        }
        held.readBytes = bytes;
        GrowthRecord& record = records_[held.record - 1];
        if (readings_.bySteps())
            record.history.add(slot, bytes);
        else
            record.falls.add(record.history, slot, bytes);
        if (bytes <= record.highestBytes) continue;
        record.highestBytes = bytes;
        record.rhythm.addGain(slot, activity_);
    }
    changed_.clear();
}

Finding GrowthFinder::describe(GroupIndex index, const Growth& growth) const {
    const SiteGroup& group = groups_[index];
    const std::vector<StepEnd>& steps = readings_.steps;
    Finding finding = groups_.startFinding(FindingKind::Growth, index);
    finding.bytes = growth.bytes;
    finding.range = readings_.bySteps()
                        ? TimeRange{steps[growth.first].time, steps[growth.last].time}
                        : TimeRange{growth.first, growth.last};
    finding.range.begin = std::max<Time>(finding.range.begin, 0);
    finding.certain = !group.sampled && !growth.inLeaps;

    const double seconds = static_cast<double>(std::max<Time>(finding.range.length(), 1)) / 1e9;
    const std::uint64_t perSecond = wholeBytes(growth.steadyBytes / seconds);
    std::string pace = formatBytes(perSecond) + " per second";
    const protocol::Process& process = overviewOf(groups_.capture()).process;
    const bool hasSeconds = process.timeUnit == protocol::TimeUnit::Nanoseconds;
    std::string span = formatTime(finding.range.length(), process.timeUnit);
    if (readings_.bySteps() && !readings_.bySnapshots) {
        const auto readings = static_cast<double>(std::max<Slot>(growth.last - growth.first, 1));
        const std::uint64_t perStep = wholeBytes(growth.steadyBytes / readings);
        const auto count =
            static_cast<std::uint64_t>(steps[growth.last].number - steps[growth.first].number);
        pace = perStep == 0 ? "under 1 B per step" : formatBytes(perStep) + " per step";
        span = formatCount(count, "step");
        finding.evidence = {bytesEvidence("bytes_per_step", "Growth per step", perStep),
                            countEvidence("steps", "Steps", count)};
    }
    if (hasSeconds)
        finding.evidence.push_back(
            bytesEvidence("bytes_per_second", "Growth per second", perSecond));
    finding.evidence.push_back(bytesEvidence("live_bytes", "Live at its end", growth.finalBytes));

    finding.message = fmt::format(
        "{} {} by {}{}: {} in {}.", group.lends ? "The unused part of these blocks" : "This site",
        growth.inLeaps ? "may be growing, in ever larger leaps," : "grows",
        finding.certain ? "" : "about ", pace, formatBytes(finding.bytes), span);
    if (!hasSeconds)
        finding.message =
            fmt::format("This site {} by {} in {}{}",
                        growth.inLeaps ? "may be growing, in ever larger leaps," : "grows",
                        formatBytes(finding.bytes), span, span.ends_with('.') ? "" : ".");
    if (!readings_.bySteps() && finding.range.length() < kShortRise) {
        finding.certain = false;
        finding.message += " Over so short a time, with no steps, that may be one piece of work.";
    }
    finding.advice = group.lends
                         ? "Let the pool inside them reuse its free space, or give it back."
                         : "Free what is no longer needed, or put a limit on whatever keeps it.";
    if (!group.lends && !process.unknown.blocks) addFate(groups_.capture(), finding);
    return finding;
}

std::vector<Finding> GrowthFinder::finish() {
    readBefore({{readings_.range.end + 1, readings_.range.end + 1}});
    for (GrowthRecord& record : records_) record.falls.finish(record.history);
    const Overview& overview = overviewOf(groups_.capture());
    GrowthJudge judge(overview, readings_, activity_);
    std::vector<Finding> found;
    for (GroupIndex group = 1; group < groups_.size(); ++group) {
        const std::uint32_t record = held_[places_[group]].record;
        if (record == 0) continue;
        const std::optional<Growth> growth = judge.judge(records_[record - 1]);
        if (growth && (!groups_[group].sampled ||
                       growth->bytes / kLeastRisenSamples >= overview.process.sampleBytes))
            found.push_back(describe(group, *growth));
    }
    if (overview.process.unknown.blocks) explainMassifPools(found);
    return found;
}

}  // namespace tidemark::server
