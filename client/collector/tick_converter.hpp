#pragma once

#include <algorithm>

#include "client/system/clock.hpp"
#include "protocol/protocol.hpp"

namespace tidemark::client {

// Turns ticks into whole multiples of kBlockTimeStep, with one multiplication.
struct BlockClock {
    std::uint64_t firstTicks = 0;
    std::int64_t firstStep = 0;
    std::int64_t stepsPerTick = 0;  // times 2^64

    [[gnu::always_inline]] std::int64_t stepOf(std::uint64_t ticks) const {
        const auto since = static_cast<std::int64_t>(ticks - firstTicks);
        return firstStep + static_cast<std::int64_t>(
                               __extension__ static_cast<__int128>(since) * stepsPerTick >> 64);
    }
};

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
        const std::uint64_t span = restarted ? 0 : to_.ticks - from_.ticks;
        base_ = from_.ns - startNs_;
        nsPerTick_ = span == 0 ? 0 : (Wide(to_.ns - from_.ns) << kFractionBits) / span;
        blocks_ = {to_.ticks, base_ / protocol::kBlockTimeStep, 0};
        if (nsPerTick_ != 0) {
            const Wide intoStep = Wide(base_ % protocol::kBlockTimeStep) << kFractionBits;
            blocks_.firstTicks = from_.ticks - static_cast<std::uint64_t>(intoStep / nsPerTick_);
            blocks_.stepsPerTick = static_cast<std::int64_t>(std::min<Wide>(
                (Wide(nsPerTick_) << (64 - kFractionBits)) / protocol::kBlockTimeStep, INT64_MAX));
        }
        return restarted ? ~std::uint64_t{0} : to_.ticks;
    }

    // A straggler, stamped before the last reading but published after it, gets that time.
    protocol::Time timeOf(std::uint64_t ticks) const {
        const std::uint64_t since = std::max(ticks, from_.ticks) - from_.ticks;
        return base_ + static_cast<protocol::Time>(Wide(since) * nsPerTick_ >> kFractionBits);
    }

    const BlockClock& blocks() const { return blocks_; }
    protocol::Time now() const { return to_.ns - startNs_; }

private:
    __extension__ using Wide = unsigned __int128;
    static constexpr unsigned kFractionBits = 40;

    ClockSource source_;
    std::int64_t startNs_;
    ClockReading from_;
    ClockReading to_;
    protocol::Time base_ = 0;
    std::uint64_t nsPerTick_ = 0;  // in fixed point
    BlockClock blocks_;
};

}  // namespace tidemark::client
