#pragma once

#include <chrono>
#include <cstdint>
#include <deque>

namespace tidemark::server {

// Events per second, over about the last second.
class EventRate {
public:
    using Clock = std::chrono::steady_clock;

    double update(Clock::time_point now, std::uint64_t eventsSoFar) {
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
};

}  // namespace tidemark::server
