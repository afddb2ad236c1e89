#include "server/analysis/findings/trend.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace tidemark::server {
namespace {

using Levels = std::span<const Level>;

constexpr double kDeepestDip = 0.15;  // of the whole rise
constexpr double kLeastPace = 0.4;    // of the last third, against the middle one
constexpr double kOneOffFactor = 4;   // a jump counts as at most this many typical ones
constexpr std::size_t kCoarseLevels = 8;

// The floor passes all earlier ones.
struct Jump {
    std::size_t level = 0;
    double bytes = 0;
};

double medianOf(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

// Nothing if the floor falls back on the way.
std::vector<Jump> jumpsOf(Levels levels) {
    const double deepest = kDeepestDip * (levels.back().floor - levels[levels.size() / 3].floor);
    std::vector<Jump> jumps;
    double highest = levels.front().floor;
    for (std::size_t at = 1; at < levels.size(); ++at) {
        const double floor = levels[at].floor;
        if (highest - floor > deepest) return {};
        if (floor > highest) jumps.push_back({at, floor - highest});
        highest = std::max(highest, floor);
    }
    return jumps;
}

// The first third is left to warm-up. The other two must rise alike, up to the end.
bool isSteady(std::span<const Jump> jumps, std::size_t last, double quietShare) {
    const std::size_t third = (last + 1) / 3;
    const std::size_t middle = last - 2 * third;
    while (!jumps.empty() && jumps.front().level <= middle) jumps = jumps.subspan(1);
    if (jumps.size() < std::min<std::size_t>(3, 2 * third)) return false;

    std::vector<double> sizes;
    std::vector<double> pauses;
    for (const Jump& jump : jumps) {
        sizes.push_back(jump.bytes);
        if (&jump != &jumps.front()) pauses.push_back(jump.level - (&jump - 1)->level);
    }
    const auto quiet = static_cast<double>(last - jumps.back().level);
    // A site may grow in one step of many, so a pause that has come twice may come again.
    std::ranges::sort(pauses, std::greater());
    const double usualPause = pauses[std::min<std::size_t>(1, pauses.size() - 1)];
    if (quiet > std::max(quietShare * last, 1.5 * usualPause)) return false;

    const double largest = kOneOffFactor * medianOf(sizes);
    double earlier = 0;
    double later = 0;
    for (const Jump& jump : jumps)
        (jump.level > middle + third ? later : earlier) += std::min(jump.bytes, largest);
    return earlier > 0 && later >= kLeastPace * earlier;
}

// As a leak does that strikes at random: its thirds and its pauses differ by chance.
bool isIrregular(Levels levels, std::span<const Jump> jumps) {
    constexpr std::size_t kLeastJumps = 12;
    constexpr std::size_t kLongestPause = 5;  // in mean pauses
    constexpr double kMostSlowing = 5;        // from the first third to the last
    // What rises nearly all the time leaves little to chance, so its pace can be trusted.
    if (jumps.size() < kLeastJumps || 3 * jumps.size() > 2 * levels.size()) return false;
    if (!std::ranges::is_sorted(levels, {}, &Level::floor)) return false;

    std::array<double, 3> gains{};  // by third
    std::size_t longest = 0;
    std::size_t previous = 0;
    for (const Jump& jump : jumps) {
        gains.at(3 * jump.level / levels.size()) += jump.bytes;
        longest = std::max(longest, jump.level - previous);
        previous = jump.level;
    }
    const std::size_t quiet = levels.size() - 1 - previous;
    const bool stops = quiet > 2 * longest ||
                       std::max(longest, quiet) * jumps.size() > kLongestPause * levels.size();
    return !stops && gains[1] > 0 && kMostSlowing * gains[2] >= gains[0];
}

// As an array does that is appended to for ever.
bool isDoubling(std::span<const Jump> jumps, std::size_t last) {
    constexpr std::size_t kLeaps = 4;
    if (jumps.size() < kLeaps || 2 * jumps.back().level < last) return false;
    jumps = jumps.last(kLeaps);
    const auto grows = [](double before, double after) {
        return after >= 1.25 * before && after <= 3 * before;
    };
    const auto pause = [&](std::size_t at) { return jumps[at].level - jumps[at - 1].level; };
    return grows(jumps[1].bytes, jumps[2].bytes) && grows(jumps[2].bytes, jumps[3].bytes) &&
           grows(pause(1), pause(2)) && grows(pause(2), pause(3));
}

// A median, so that warm-up and one-off jumps do not bend it.
double slopeOf(Levels levels) {
    const auto between = [](const Level& a, const Level& b) {
        return (b.floor - a.floor) / std::max(b.at - a.at, 1.0);
    };
    const Levels later = levels.subspan(levels.size() / 3);
    std::vector<double> slopes;
    for (std::size_t first = 0; first < later.size(); ++first)
        for (const Level& second : later.subspan(first + 1))
            if (second.at > later[first].at) slopes.push_back(between(later[first], second));
    const double median = slopes.empty() ? 0 : medianOf(std::move(slopes));
    return median > 0 ? median : between(levels.front(), levels.back());
}

std::optional<Rise> riseOf(Levels all, double quietShare) {
    std::size_t first = 0;
    while (first + 1 < all.size() && all[first + 1].floor <= all[first].floor) ++first;
    const Levels levels = all.subspan(first);
    if (levels.size() < kLeastLevels) return {};
    if (levels.back().floor <= levels.front().ceiling) return {};

    const std::vector<Jump> jumps = jumpsOf(levels);
    const std::size_t last = levels.size() - 1;
    if (isSteady(jumps, last, quietShare)) return Rise{first, first + last, slopeOf(levels)};
    const bool inLeaps = isDoubling(jumps, last);
    if (!inLeaps && !isIrregular(levels, jumps)) return {};
    const double slope = (levels.back().floor - levels.front().floor) /
                         std::max(levels.back().at - levels.front().at, 1.0);
    return Rise{first, first + last, slope, inLeaps};
}

// Wider windows see the floor under a sawtooth.
std::optional<Rise> riseOfTroughs(Levels levels) {
    if (levels.size() < 2 * kCoarseLevels) return {};
    std::vector<Level> coarse;
    std::vector<std::size_t> troughs;
    for (std::size_t wide = 0; wide < kCoarseLevels; ++wide) {
        const Levels part(levels.data() + wide * levels.size() / kCoarseLevels,
                          levels.data() + (wide + 1) * levels.size() / kCoarseLevels);
        const Level& trough = *std::ranges::min_element(part, {}, &Level::floor);
        troughs.push_back(&trough - levels.data());
        coarse.push_back(
            {trough.at, trough.floor, std::ranges::max(part, {}, &Level::ceiling).ceiling});
    }
    // What never falls is no sawtooth, and has been judged in finer detail.
    if (std::ranges::is_sorted(levels.subspan(levels.size() / 2), {}, &Level::floor)) return {};
    const std::optional<Rise> rise = riseOf(coarse, 0);
    if (!rise || rise->first > 0 || rise->inLeaps) return {};
    return Rise{troughs.front(), troughs.back(), rise->slope};
}

}  // namespace

std::optional<Rise> findRise(Levels levels, double quietShare) {
    if (levels.size() < kLeastLevels) return {};
    const std::optional<Rise> rise = riseOf(levels, quietShare);
    return rise ? rise : riseOfTroughs(levels);
}

}  // namespace tidemark::server
