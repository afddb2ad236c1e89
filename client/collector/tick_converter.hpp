#pragma once

#include <algorithm>

#include "client/system/clock.hpp"
#include "protocol/protocol.hpp"

namespace tidemark::client {

// Turns ticks into capture time by interpolating between readings of both clocks. So no start-up
// calibration is needed, and times never drift from CLOCK_MONOTONIC, which GPU work is given in.
class TickConverter {
public:
    TickConverter(ClockSource source, ClockReading start)
        : source_(source), startNs_(start.ns), from_(start), to_(start) {}

    // Takes a new reading, and returns the ticks up to which events can now be converted.
    std::uint64_t advance() {
        from_ = to_;
        to_ = readBothClocks(source_);
        // A suspended machine may restart its counter; all that was stamped before is then due.
        const bool restarted = to_.ticks < from_.ticks;
        span_ = restarted ? 0 : static_cast<std::int64_t>(to_.ticks - from_.ticks);
        nsPerTick_ =
            span_ == 0 ? 0 : static_cast<double>(to_.ns - from_.ns) / static_cast<double>(span_);
        return restarted ? ~std::uint64_t{0} : to_.ticks;
    }

    // A straggler, stamped before the last reading but published after it, gets that time.
    protocol::Time timeOf(std::uint64_t ticks) const {
        const auto since =
            std::clamp<std::int64_t>(static_cast<std::int64_t>(ticks - from_.ticks), 0, span_);
        return from_.ns - startNs_ +
               static_cast<protocol::Time>(static_cast<double>(since) * nsPerTick_);
    }

    protocol::Time now() const { return to_.ns - startNs_; }

private:
    ClockSource source_;
    std::int64_t startNs_;
    ClockReading from_;
    ClockReading to_;
    std::int64_t span_ = 0;
    double nsPerTick_ = 0;
};

}  // namespace tidemark::client
