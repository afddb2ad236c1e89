#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

namespace tidemark::client::cuda {

// The hook's own thread, which does a round of work five times a second until the process ends.
class Poller {
public:
    static constexpr std::chrono::milliseconds kPeriod{200};

    void start(std::function<void()> round);

    // Keeps it off a context or pool that is about to be destroyed. Pauses nest. Returns false if
    // a round is stuck in the driver: the app is never held up for good.
    bool pause();
    void resume() { --pauses_; }

private:
    std::timed_mutex inRound_;
    std::atomic<int> pauses_ = 0;
};

}  // namespace tidemark::client::cuda
