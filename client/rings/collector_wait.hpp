// How a thread of the app waits for the collector to answer, without waiting for one that is gone.
#pragma once

#include <cerrno>

#include "client/rings/region.hpp"
#include "client/system/futex.hpp"

namespace tidemark::client {

struct Patience {
    // Naps of a tenth of a second without any progress, after which the collector counts as
    // stalled.
    int naps = 10;
    bool spins = false;  // in place of sleeping, for a thread that may make no system call
};

// Waits on `word` until `done(value)`. Returns 0, or an error as in errno.
template <class Done>
int awaitCollector(Region& region, std::atomic<std::uint32_t>& word, Done done,
                   Patience patience = {}) {
    constexpr std::chrono::milliseconds kNap{100};
    constexpr int kSpinsPerNap = 4'000'000;  // about as long
    constexpr int kNapsForLongWork = 300;
    const auto changesDuringNap = [&](std::uint32_t value) {
        if (!patience.spins) return futexWait(word, value, kNap);
        for (int spin = 0; spin < kSpinsPerNap && word.load() == value; ++spin)
            __builtin_ia32_pause();
        return word.load() != value;
    };
    std::uint32_t progress = region.progress.load();
    for (int naps = 0;;) {
        const std::uint32_t value = word.load();
        if (done(value)) return 0;
        if (region.closed.load()) return ENOTSUP;
        if (region.stalledAt.load() == region.progress.load() + 1ULL) return ETIMEDOUT;
        if (!changesDuringNap(value)) ++naps;
        if (const std::uint32_t now = region.progress.load(); now != progress) {
            progress = now;
            naps = 0;
        }
        if (naps >= (region.inLongWork.load() ? kNapsForLongWork : patience.naps))
            region.stalledAt.store(progress + 1ULL);
    }
}

}  // namespace tidemark::client
