// Lets a burst of frees in a pause share one clock reading, which is most of what a free costs.
//
// Such a free is stamped too early, which is safe while no event of another kind has been stamped
// since. So stamps are shared only within a round, and every other event ends the round before the
// app can act on it. So does the collector before it looks at the rings' heads, since it might see
// the free and not yet an event that was stamped long before, and only just published.
#pragma once

#include <atomic>
#include <cstdint>

namespace tidemark::client {

// One for all threads. It counts up, and is odd while a round is open.
class SharingRound {
public:
    std::uint64_t number() const { return number_.load(std::memory_order_acquire); }
    static bool isOpen(std::uint64_t number) { return number % 2 != 0; }

    // Opens or ends a round, unless another thread has just done that.
    void advanceFrom(std::uint64_t number) { number_.compare_exchange_strong(number, number + 1); }
    void end() {
        if (const std::uint64_t now = number(); isOpen(now)) [[unlikely]]
            advanceFrom(now);
    }

private:
    std::atomic<std::uint64_t> number_;
};

// One for each thread. All zeros has no stamp to share.
class SharedStamp {
public:
    // Whether one more free may take ticks().
    bool use(const SharingRound& round) {
        if (usesLeft_ == 0 || round.number() != round_) return false;
        --usesLeft_;
        return true;
    }
    std::uint64_t ticks() const { return ticks_; }

    // For a free that has read the clock, after reading the round's `number`.
    void renew(SharingRound& round, std::uint64_t number, std::uint64_t ticks) {
        const std::uint64_t frees = 1 + (streak_ == kStreak ? kUses - usesLeft_ : 0);
        const bool goesOn = number == round_ && ticks - ticks_ < frees * kMostTicksPerFree;
        streak_ = goesOn ? streak_ + (streak_ < kStreak ? 1 : 0) : 0;
        usesLeft_ = streak_ == kStreak && SharingRound::isOpen(number) ? kUses : 0;
        round_ = number;
        ticks_ = ticks;
        if (streak_ == kStreak && usesLeft_ == 0) round.advanceFrom(number);
    }

private:
    // Frees that come more slowly keep their own times, since the clock is then a small cost.
    static constexpr std::uint64_t kMostTicksPerFree = 1024;
    // A round is opened after this many quick frees, and used after as many more. That leaves it
    // to true bursts, and lets an event whose clock read was under way at the opening finish.
    static constexpr std::uint32_t kStreak = 16;
    static constexpr std::uint32_t kUses = 63;

    std::uint64_t ticks_;
    std::uint64_t round_;
    std::uint32_t streak_;
    std::uint32_t usesLeft_;
};

}  // namespace tidemark::client
