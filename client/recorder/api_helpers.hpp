// What the exported functions share.
#pragma once

#include <tidemark/tidemark.h>

#include "client/recorder/current_thread.hpp"

namespace tidemark::client {

inline std::string_view viewOf(tidemark_text text) { return {text.data, text.size}; }

inline bool isNullInDefaultPool(tidemark_text pool, std::uint64_t address) {
    return address == 0 && (pool.size == 0 || viewOf(pool) == "default");
}

// For an event with no stack and no payload.
inline void recordNamed(Record event, tidemark_text text, tidemark_text pool = {}) {
    record([&](ThreadRecorder& thread) {
        event.pool = thread.poolSlot(viewOf(pool));
        event.text = thread.textSlot(viewOf(text));
        thread.ring().write(event);
    });
}

// Records an anomaly instead, unless the times could be real ones on CLOCK_MONOTONIC.
inline void recordSpan(RecordKind kind, tidemark_text name, std::int64_t start, std::int64_t end,
                       const CallSite& from, PayloadBytes payload = {}) {
    constexpr std::int64_t kDay = 86'400'000'000'000;
    const std::int64_t now = readClock(CLOCK_MONOTONIC);
    record([&](ThreadRecorder& thread) {
        if (end < start || start < now - 30 * kDay || end > now + kDay)
            return thread.ring().write(
                {.stack = thread.stackSlot(from), .kind = RecordKind::BadTime});
        thread.ring().write({.first = static_cast<std::uint64_t>(start),
                             .second = static_cast<std::uint64_t>(end),
                             .text = thread.textSlot(viewOf(name)),
                             .kind = kind},
                            {payload});
    });
}

}  // namespace tidemark::client
