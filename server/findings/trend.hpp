// Tells lasting growth from warm-up, a cache that levels off, a sawtooth and noise.
#pragma once

#include <optional>
#include <vector>

namespace tidemark::server {

// What something held at the readings in one window of a run.
struct Level {
    double at = 0;  // the first reading's step or time
    double floor = 0;
    double ceiling = 0;
};

inline constexpr std::size_t kLeastLevels = 4;

struct TrendRules {
    double leastShare = 0;     // of the windows, that a rise must span
    double quietShare = 0;     // of a rise, that may pass at its end with no more growth
    bool mayTearDown = false;  // a fall in the last windows is the program cleaning up
};

struct Rise {
    std::size_t first = 0;  // windows
    std::size_t last = 0;
    double slope = 0;      // per unit of Level::at
    bool inLeaps = false;  // ever larger and rarer, so it cannot be told whether more will come
};

std::optional<Rise> findRise(std::vector<Level> levels, const TrendRules& rules);

}  // namespace tidemark::server
