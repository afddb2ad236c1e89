// How a thread of the app waits for the collector to answer, without waiting for one that is gone.
#pragma once

#include <cerrno>

#include "client/rings/region.hpp"
#include "client/system/futex.hpp"

namespace tidemark::client {

// Waits on `word` until `done(value)`. Returns 0, or an error as in errno. The collector counts as
// stalled after `patience` naps of a tenth of a second without any progress. Since it counts naps
// and reads no clock, a process that was stopped, as in a debugger, does not take its collector for
// stalled.
template <class Done>
int awaitCollector(Region& region, std::atomic<std::uint32_t>& word, Done done, int patience = 10) {
    constexpr std::chrono::milliseconds kNap{100};
    constexpr int kNapsForLongWork = 300;
    std::uint32_t progress = region.progress.load();
    for (int naps = 0;;) {
        const std::uint32_t value = word.load();
        if (done(value)) return 0;
        if (region.isAbandoned()) return ENOTSUP;
        if (region.stalledAt.load() == region.progress.load() + 1ULL) return ETIMEDOUT;
        if (!futexWait(word, value, kNap)) ++naps;
        if (const std::uint32_t now = region.progress.load(); now != progress) {
            progress = now;
            naps = 0;
        }
        if (naps >= (region.inLongWork.load() ? kNapsForLongWork : patience))
            region.stalledAt.store(progress + 1ULL);
    }
}

}  // namespace tidemark::client
