// How fast a live capture grows.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>

namespace tidemark::server {

// Events per second, over about the last second.
class EventRate {
public:
    using Clock = std::chrono::steady_clock;

    // The next count does not follow from the last.
    void skipNextChange() { skips_ = true; }

    double update(Clock::time_point now, std::uint64_t eventsSoFar) {
        if (std::exchange(skips_, false) && !samples_.empty()) {
            const std::uint64_t change = eventsSoFar - samples_.back().events;
            for (Sample& sample : samples_) sample.events += change;
        }
        samples_.push_back({now, eventsSoFar});
        while (samples_.size() > 1 && now - samples_[1].time >= kWindow) samples_.pop_front();
        const std::chrono::duration<double> span = now - samples_.front().time;
        const auto events = static_cast<double>(eventsSoFar - samples_.front().events);
        return span < kWindow / 4 ? 0 : events / span.count();
    }

private:
    static constexpr std::chrono::milliseconds kWindow{1000};

    struct Sample {
        Clock::time_point time;
        std::uint64_t events;
    };
    std::deque<Sample> samples_;
    bool skips_ = false;
};

}  // namespace tidemark::server
