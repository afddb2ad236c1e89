#include "server/analysis/findings/growth_judge.hpp"

#include <cmath>

#include "server/analysis/findings/trend.hpp"

namespace tidemark::server {
namespace {

constexpr Slot kMaxLevels = 48;
// How much of a rise may pass at its end with no more growth. Steps repeat the same work, so less
// is needed to be sure of them.
constexpr double kQuietShareOfSteps = 1.0 / 12;
constexpr double kQuietShareOfTime = 1.0 / 6;
// A rise that is a small part of the run needs this much.
constexpr Slot kLeastStepsOfAPart = 12;
constexpr Time kLeastTimeOfAPart = 75 * kTick;
// Each phase of a compiler or an interpreter's start builds up something small.
constexpr std::uint64_t kLeastBytesOfAShortPart = 4 << 20;
constexpr Time kLongestStartUp = 5'000'000'000;
constexpr std::size_t kLeastNewSitesOfAStartUp = 50;
constexpr std::uint64_t kLeastSamplesOfWork = 8;
constexpr Time kLongestExit = 1'000'000'000;

Slot workBy(const WorkClock* clock, Slot slot) {
    return clock != nullptr ? clock->workBy(slot) : slot;
}

// A Level, and the readings that it begins and ends with.
struct Window {
    Level level;
    Slot first = 0;
    Slot last = 0;
};

// Cuts the work from `start` to `end` into equal windows. `start` is the reading before `samples`.
std::vector<Window> windowsOf(const WorkClock* clock, SiteSample start,
                              std::span<const SiteSample> samples, Slot end) {
    const Slot begin = workBy(clock, start.last);
    const Slot length = std::max(end - begin, Slot{0}) + 1;
    const Slot count = std::min(length, kMaxLevels);
    const auto edgeOf = [&](Slot index) {
        return begin + index * (length / count) + index * (length % count) / count;
    };
    std::vector<Window> windows;
    SiteSample held = start;
    for (Slot index = 0; index < count; ++index) {
        const Slot edge = edgeOf(index);
        const auto bytes = static_cast<double>(held.bytes);
        Window window{{static_cast<double>(std::max(edge, workBy(clock, held.last))), bytes, bytes},
                      held.last};
        for (; !samples.empty() && workBy(clock, samples[0].first) < edgeOf(index + 1);
             samples = samples.subspan(1)) {
            const auto floor = static_cast<double>(samples[0].floor);
            // A step that ends at the window's very start replaces the reading carried over.
            if (clock == nullptr && samples[0].first == edge)
                window = {{static_cast<double>(edge), floor, floor}, edge};
            held = samples[0];
            window.level.floor = std::min(window.level.floor, floor);
            window.level.ceiling =
                std::max(window.level.ceiling, static_cast<double>(held.ceiling));
        }
        window.last = held.last;
        windows.push_back(window);
    }
    return windows;
}

std::optional<Growth> growthIn(const std::vector<Window>& windows, const WorkClock* clock) {
    std::vector<Level> levels;
    levels.reserve(windows.size());
    for (const Window& window : windows) levels.push_back(window.level);
    const std::optional<Rise> rise =
        findRise(levels, clock == nullptr ? kQuietShareOfSteps : kQuietShareOfTime);
    if (!rise) return {};

    // A window's floor is at its start. What it gained after that counts as far as is usual.
    const Window& first = windows[rise->first];
    const Window& last = windows[rise->last];
    double usualGain = 0;
    for (std::size_t at = rise->first + 1; at <= rise->last; ++at)
        usualGain = std::max(usualGain, levels[at].floor - levels[at - 1].floor);
    const double reached = std::min(last.level.ceiling, last.level.floor + 2 * usualGain);
    // By time, a site stays level until the sample that ends its first window.
    const Slot from = clock != nullptr && rise->first > 0 ? first.last : first.first;
    const auto work = static_cast<double>(workBy(clock, last.last) - workBy(clock, from));
    return Growth{from,
                  last.last,
                  wholeBytes(reached - first.level.floor),
                  wholeBytes(reached),
                  rise->slope * work,
                  rise->inLeaps,
                  wholeBytes(reached - levels[rise->first + (rise->last - rise->first) / 3].floor)};
}

}  // namespace

std::uint64_t wholeBytes(double bytes) {
    return static_cast<std::uint64_t>(std::clamp(std::round(bytes), 0.0, 1e18));
}

std::uint64_t leastTimedGrowth(const Overview& overview) {
    return std::clamp<std::uint64_t>(overview.total.peakBytes / 100, 1 << 10, 1 << 20);
}

GrowthJudge::GrowthJudge(const Overview& overview, const Readings& readings,
                         const Activity& activity)
    : overview_(overview), readings_(readings), activity_(activity) {}

std::optional<Growth> GrowthJudge::judge(const GrowthRecord& site) {
    if (site.history.samples().size() < kLeastLevels - 1) return {};
    if (readings_.bySteps()) return judgeBy(nullptr, site);
    if (site.highestBytes - site.startBytes <
        static_cast<std::int64_t>(leastTimedGrowth(overview_)))
        return {};
    // A site that fills quickly and then leaks slowly does so in what seem to be rests. The second
    // clock counts them.
    for (const Time longestPause : {site.rhythm.longestPauseAtWork(), kAllTime.end}) {
        const WorkClock& clock =
            clocks_.try_emplace(longestPause, activity_, longestPause).first->second;
        if (const std::optional<Growth> growth = judgeBy(&clock, site)) return growth;
    }
    return {};
}

std::optional<Growth> GrowthJudge::judgeBy(const WorkClock* clock, const GrowthRecord& site) const {
    const std::span<const SiteSample> samples = site.history.samples();
    std::size_t kept = samplesBeforeFall(samples);
    if (kept < samples.size() && !isTeardown(clock, samples, kept)) {
        if (samples.back().bytes <= site.highestBytes / 2) return {};
        kept = samples.size();
    }
    const std::vector<std::size_t> gains = gainsOf(samples.first(kept), site.startBytes);
    if (gains.size() < kLeastLevels - 1) return {};
    const Slot lastGain = samples[gains.back()].last;
    if (const std::optional<Growth> growth = judgeFrom(clock, site, 0, kept, lastGain))
        return growth;

    // The same line may serve the set-up, stay level for long, and only then begin to grow.
    std::size_t restart = 0;
    Slot longest = 0;
    for (std::size_t gain = 1; gain < gains.size(); ++gain) {
        const Slot level = workBy(clock, samples[gains[gain]].first) -
                           workBy(clock, samples[gains[gain - 1]].last);
        if (level > longest) std::tie(longest, restart) = std::pair(level, gains[gain]);
    }
    const Slot sinceRestart = workBy(clock, lastGain) - workBy(clock, samples[restart].first);
    if (restart == 0 || 2 * longest < sinceRestart) return {};
    return judgeFrom(clock, site, restart, kept, lastGain);
}

std::optional<Growth> GrowthJudge::judgeFrom(const WorkClock* clock, const GrowthRecord& site,
                                             std::size_t first, std::size_t kept,
                                             Slot lastGain) const {
    const std::span<const SiteSample> samples = site.history.samples();
    const Slot before = samples[first].first - 1;
    const std::int64_t held = first == 0 ? site.startBytes : samples[first - 1].bytes;
    Slot end = kept < samples.size() ? samples[kept].first - 1 : lastSlot();
    if (clock != nullptr) {
        const Time risen = clock->workBy(lastGain);
        const Time longestShutdown = overview_.ended ? (risen - clock->workBy(before)) / 2 : 0;
        // If no sample shows the work beside the growth, then no sample would show later work.
        const bool showsRests =
            overview_.process.sampleBytes == 0 || site.rhythm.frees() >= kLeastSamplesOfWork;
        end = risen + (showsRests
                           ? clock->workAfterGrowth({lastGain, end}, site.rhythm, longestShutdown)
                           : end - lastGain);
    }
    std::vector<Window> windows = windowsOf(clock, {before, before, held, held, held},
                                            samples.first(kept).subspan(first), end);
    // The sample in which the fall begins may have the last of the growth too.
    if (kept < samples.size()) {
        double& ceiling = windows.back().level.ceiling;
        ceiling = std::max(ceiling, static_cast<double>(samples[kept].ceiling));
    }
    std::optional<Growth> growth = growthIn(windows, clock);
    // The last window reaches across any rest, up to the tear-down.
    if (growth && clock != nullptr)
        growth->last = std::clamp(lastGain, growth->first, growth->last);
    return growth && matters(clock, *growth) ? growth : std::nullopt;
}

// A program that goes on for long after it has freed a site's blocks was not on its way out.
// Long is relative, since a program that is slow to start is slow to exit too.
bool GrowthJudge::isTeardown(const WorkClock* clock, std::span<const SiteSample> samples,
                             std::size_t kept) const {
    if (!overview_.ended) return false;
    const Slot fall = samples[kept].first;
    const Slot allWork = workBy(clock, lastSlot());
    const Slot rise = workBy(clock, fall) - workBy(clock, samples.front().first);
    if (allWork - workBy(clock, fall) > std::max({rise / 3, allWork / 4, Slot{1}})) return false;
    return clock == nullptr ||
           overview_.end - samples.back().last <=
               std::max({fall - samples.front().first, overview_.end / 4, kLongestExit});
}

// Whatever a program does last may build something up. So a rise that is a small part of the run
// must be longer or larger than one that fills the run.
bool GrowthJudge::matters(const WorkClock* clock, const Growth& growth) const {
    const Slot length = growth.last - growth.first;
    const bool isLarge = growth.bytes >= leastTimedGrowth(overview_);
    const auto standsOut = [&](Slot leastLength) {
        return isLarge && !growth.inLeaps &&
               (length >= leastLength || growth.bytes >= kLeastBytesOfAShortPart);
    };
    if (clock == nullptr)
        return growth.bytes > 0 &&
               (3 * (lastSlot() - growth.first + 1) > lastSlot() || standsOut(kLeastStepsOfAPart));
    // One large block at the start and a few small ones later are no large growth.
    const bool isSteady = 2 * growth.laterBytes >= leastTimedGrowth(overview_);
    if (!isLarge || !isSteady || isStartUp(*clock, growth)) return false;
    if (2 * length >= readings_.range.length()) return true;
    if (length < kLeastTimeOfAPart) return false;
    const Time work = clock->workBy(growth.last) - clock->workBy(growth.first);
    return 2 * work >= clock->allWork() || standsOut(kShortRise);
}

// Work repeats the same code, whereas a start-up keeps coming to sites that are new.
bool GrowthJudge::isStartUp(const WorkClock& clock, const Growth& growth) const {
    const Time length = growth.last - growth.first;
    const bool isFirst = 2 * clock.workBy(growth.first) < clock.workBy(growth.last);
    if (length >= (isFirst ? kLongestStartUp : kShortRise)) return false;
    // The last tenth is left out, since a shutdown runs new code too.
    const Time middle = growth.first + length / 2;
    const std::size_t later = activity_.newSitesIn({middle, growth.last - length / 10});
    return later >= kLeastNewSitesOfAStartUp &&
           8 * later >= activity_.newSitesIn({growth.first, middle});
}

Slot GrowthJudge::lastSlot() const {
    return readings_.bySteps() ? static_cast<Slot>(readings_.steps.size()) - 1
                               : readings_.range.end;
}

}  // namespace tidemark::server
