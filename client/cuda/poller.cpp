#include "client/cuda/poller.hpp"

#include <pthread.h>
#include <thread>

#include "client/injected/recorder.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client::cuda {

void Poller::start(std::function<void()> round) {
    const HiddenMemory hidden;
    const SignalsBlocked inherited;
    std::thread([this, round = std::move(round)] {
        pthread_setname_np(pthread_self(), "tidemark-cuda");
        const HiddenMemory forGood;
        for (;;) {
            std::this_thread::sleep_for(kPeriod);
            const std::scoped_lock lock(inRound_);
            if (pauses_ == 0) round();
        }
    }).detach();
}

bool Poller::pause() {
    ++pauses_;
    const auto limit = std::chrono::system_clock::now() + std::chrono::seconds(5);
    return std::unique_lock(inRound_, limit).owns_lock();
}

}  // namespace tidemark::client::cuda
