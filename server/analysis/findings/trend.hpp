// Tells lasting growth from warm-up, a cache that levels off, a sawtooth and noise.
#pragma once

#include <optional>
#include <span>

namespace tidemark::server {

// What something held at the readings in one window of a run.
struct Level {
    double at = 0;  // how much work the program had done at its start
    double floor = 0;
    double ceiling = 0;
};

inline constexpr std::size_t kLeastLevels = 4;

struct Rise {
    std::size_t first = 0;  // windows
    std::size_t last = 0;
    double slope = 0;      // per unit of Level::at
    bool inLeaps = false;  // ever larger and rarer, so it cannot be told whether more will come
};

// `quietShare` of a rise may pass at its end with no more growth.
std::optional<Rise> findRise(std::span<const Level> levels, double quietShare);

}  // namespace tidemark::server
