#include "client/system/clock.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <array>
#include <string_view>

namespace tidemark::client {

ClockSource bestClockSource() {
    const int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                          O_RDONLY | O_CLOEXEC);
    if (file < 0) return ClockSource::Monotonic;
    std::array<char, 16> name{};
    const bool trusted =
        read(file, name.data(), name.size() - 1) > 0 && std::string_view(name.data()) == "tsc\n";
    close(file);
    return trusted ? ClockSource::CycleCounter : ClockSource::Monotonic;
}

ClockReading readBothClocks(ClockSource source) {
    if (source == ClockSource::Monotonic) {
        const std::uint64_t now = readTicks(source);
        return {now, static_cast<std::int64_t>(now)};
    }
    // An interrupt between the two reads would skew the pair, so take the tightest of a few.
    ClockReading best;
    std::uint64_t bestSpread = ~std::uint64_t{0};
    for (int attempt = 0; attempt < 3; ++attempt) {
        const std::uint64_t before = readTicks(source);
        const std::int64_t ns = readClock(CLOCK_MONOTONIC);
        const std::uint64_t spread = readTicks(source) - before;
        if (spread > bestSpread) continue;
        bestSpread = spread;
        best = {before + spread / 2, ns};
    }
    return best;
}

}  // namespace tidemark::client
