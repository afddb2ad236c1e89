#include "server/findings/growth.hpp"

#include <cmath>
#include <utility>

#include "server/findings/wording.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxWindows = 48;
constexpr Time kShortRise = 1'000'000'000;
// Fewer can pile up by chance.
constexpr std::uint64_t kLeastRisenSamples = 8;

// Steps repeat the same work, so less is needed to be sure of them.
constexpr TrendRules kRulesForSteps{.leastShare = 1.0 / 3, .quietShare = 1.0 / 12};
constexpr TrendRules kRulesForTime{.leastShare = 1.0 / 2, .quietShare = 1.0 / 6};

std::uint64_t roundedBytes(double bytes) {
    return static_cast<std::uint64_t>(std::clamp(std::round(bytes), 0.0, 1e18));
}

}  // namespace

GrowthFinder::GrowthFinder(const SiteGroups& groups, Readings readings)
    : groups_(groups),
      readings_(std::move(readings)),
      windows_(std::min(readings_.list.size(), kMaxWindows)),
      held_(groups.size()),
      histories_(groups.size()) {}

std::size_t GrowthFinder::firstReadingOf(std::size_t window) const {
    return window * readings_.list.size() / windows_;
}

inline void GrowthFinder::change(GroupIndex group, std::int64_t bytes) {
    Held& held = held_[group];
    held.bytes += bytes;
    if (!std::exchange(held.changed, true)) changed_.push_back(group);
}

void GrowthFinder::add(std::span<const BlockEvent> events) {
    const std::vector<Reading>& list = readings_.list;
    for (const BlockEvent& event : events) {
        while (reading_ < list.size() && list[reading_].time < event.time) read();
        const SiteFacts& site = groups_.of(event.site);
        const auto bytes = static_cast<std::int64_t>(event.adds() ? event.size : 0 - event.size);
        change(site.group, bytes);
        if (site.container != 0) change(groups_.of(site.container).group, -bytes);
    }
}

void GrowthFinder::read() {
    if (reading_ == firstReadingOf(window_ + 1)) ++window_;
    const bool opensWindow = reading_++ == firstReadingOf(window_);
    for (const GroupIndex group : changed_) {
        held_[group].changed = false;
        const std::int64_t bytes = std::max<std::int64_t>(held_[group].bytes, 0);
        std::vector<Window>& history = histories_[group];
        const std::int64_t before = history.empty() ? 0 : history.back().last;
        if (bytes == before) continue;
        if (history.empty() || history.back().index != window_) {
            const std::int64_t first = opensWindow ? bytes : before;
            history.push_back({window_, first, first});
        }
        Window& window = history.back();
        window = {window_, std::min(window.floor, bytes), std::max(window.ceiling, bytes), bytes};
    }
    changed_.clear();
}

std::vector<Level> GrowthFinder::levelsOf(GroupIndex group) const {
    std::vector<Level> levels;
    std::span<const Window> history = histories_[group];
    Window window;
    for (std::size_t index = 0; index < windows_; ++index) {
        window.floor = window.ceiling = window.last;
        if (!history.empty() && history.front().index == index) {
            window = history.front();
            history = history.subspan(1);
        }
        levels.push_back({readings_.list[firstReadingOf(index)].at,
                          static_cast<double>(window.floor), static_cast<double>(window.ceiling)});
    }
    return levels;
}

std::uint64_t GrowthFinder::leastBytes(const SiteGroup& group) const {
    const Overview& overview = overviewOf(groups_.capture());
    if (group.sampled) return kLeastRisenSamples * overview.process.sampleBytes;
    if (readings_.bySteps) return 1;
    return std::clamp<std::uint64_t>(overview.total.peakBytes / 100, 1 << 10, 1 << 20);
}

std::optional<GrowthFinder::Candidate> GrowthFinder::judge(GroupIndex group) const {
    if (histories_[group].size() < kLeastLevels - 1 || groups_[group].imports) return {};
    const std::vector<Level> levels = levelsOf(group);
    TrendRules rules = readings_.bySteps ? kRulesForSteps : kRulesForTime;
    rules.mayTearDown = overviewOf(groups_.capture()).ended;
    const std::optional<Rise> rise = findRise(levels, rules);
    if (!rise) return {};

    // A window's floor is at its start. What it gained after that counts as far as the slope says.
    const Level& last = levels[rise->last];
    const std::size_t lastReading = firstReadingOf(rise->last + 1) - 1;
    const double reached = std::min(
        last.ceiling, last.floor + rise->slope * (readings_.list[lastReading].at - last.at));
    const std::uint64_t bytes = roundedBytes(reached - levels[rise->first].floor);
    if (bytes < leastBytes(groups_[group])) return {};
    return Candidate{group, *rise, bytes, roundedBytes(reached), lastReading};
}

Finding GrowthFinder::describe(const Candidate& candidate) const {
    const SiteGroup& group = groups_[candidate.group];
    const Reading& first = readings_.list[firstReadingOf(candidate.rise.first)];
    const Reading& last = readings_.list[candidate.lastReading];
    Finding finding = groups_.startFinding(FindingKind::Growth, candidate.group);
    finding.bytes = candidate.bytes;
    finding.range = {std::max<Time>(first.time, 0), last.time};
    finding.certain = !group.sampled && !candidate.rise.inLeaps;

    const double seconds = static_cast<double>(std::max<Time>(finding.range.length(), 1)) / 1e9;
    const std::uint64_t perSecond =
        roundedBytes(candidate.rise.slope * (last.at - first.at) / seconds);
    std::string pace = formatBytes(perSecond) + " per second";
    std::string span = formatDuration(finding.range.length());
    if (readings_.bySteps) {
        const std::uint64_t perStep = roundedBytes(candidate.rise.slope);
        const std::uint64_t steps = roundedBytes(last.at - first.at);
        pace = perStep == 0 ? "under 1 B per step" : formatBytes(perStep) + " per step";
        span = formatCount(steps, "step");
        finding.evidence = {bytesEvidence("bytes_per_step", "Growth per step", perStep),
                            countEvidence("steps", "Steps", steps)};
    }
    finding.evidence.push_back(bytesEvidence("bytes_per_second", "Growth per second", perSecond));
    finding.evidence.push_back(bytesEvidence("live_bytes", "Held by then", candidate.finalBytes));

    finding.message = fmt::format(
        "{} {} by {}{}: {} in {}.", group.lends ? "The unused part of these blocks" : "This site",
        candidate.rise.inLeaps ? "may be growing, in ever larger leaps," : "grows",
        finding.certain ? "" : "about ", pace, formatBytes(finding.bytes), span);
    if (!readings_.bySteps && finding.range.length() < kShortRise) {
        finding.certain = false;
        finding.message += " Over so short a time, with no steps, that may be one piece of work.";
    }
    finding.advice = group.lends
                         ? "Let the pool inside them reuse its free space, or give it back."
                         : "Free what is no longer needed, or put a limit on whatever keeps it.";
    return finding;
}

std::vector<Finding> GrowthFinder::finish() {
    while (reading_ < readings_.list.size()) read();
    std::vector<Finding> found;
    for (GroupIndex group = 1; group < groups_.size(); ++group)
        if (const std::optional<Candidate> candidate = judge(group))
            found.push_back(describe(*candidate));
    return found;
}

}  // namespace tidemark::server
