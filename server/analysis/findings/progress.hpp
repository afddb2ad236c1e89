// Turns events done into at most a few hundred calls, with values that never go back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace tidemark::server {

class Progress {
public:
    Progress(const std::function<void(double)>& tell, std::uint64_t expected)
        : tell_(tell), expected_(expected + 1) {}

    void advance(std::uint64_t events) {
        done_ += events;
        if (done_ < next_ || !tell_) return;
        next_ = done_ + expected_ / kCalls + 1;
        tell_(std::min(static_cast<double>(done_) / static_cast<double>(expected_), 0.99));
    }
    void finish() const {
        if (tell_) tell_(1);
    }

private:
    static constexpr std::uint64_t kCalls = 200;

    const std::function<void(double)>& tell_;
    std::uint64_t expected_;
    std::uint64_t done_ = 0;
    std::uint64_t next_ = 0;
};

}  // namespace tidemark::server
