#include "client/cuda/worker.hpp"

#include <pthread.h>
#include <thread>

#include "client/injected/recorder.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client::cuda {
namespace {

constexpr std::size_t kMostJobs = 4096;
constexpr std::chrono::milliseconds kLongestWaitForJob{500};
constexpr std::chrono::seconds kLongestWaitAtExit{10};
// A driver that never answers during a callback is tried again only now and then.
constexpr int kMostLateInARow = 3;
constexpr std::chrono::seconds kRestAfterLateJobs{10};

}  // namespace

void Worker::start(Job round, void (*run)(const Job&)) {
    const HiddenMemory hidden;
    const SignalsBlocked inherited;
    std::thread([this, round = std::move(round), run] {
        pthread_setname_np(pthread_self(), "tidemark-cuda");
        const HiddenMemory forGood;
        work(round, run);
    }).detach();
    const std::scoped_lock lock(mutex_);
    running_ = true;
}

void Worker::work(const Job& round, void (*run)(const Job&)) {
    std::unique_lock lock(mutex_);
    const auto runUnlocked = [&](const Job& job) {
        busy_ = true;
        lock.unlock();
        run(job);
        lock.lock();
        busy_ = stuck_ = false;
        hasFinished_.notify_all();
    };
    for (;;) {
        const Clock::time_point due = Clock::now() + kPeriod;
        while (Clock::now() < due &&
               hasWork_.wait_until(lock, due, [&] { return pauses_ == 0 && !jobs_.empty(); })) {
            const Job job = std::move(jobs_.front());
            jobs_.pop_front();
            runUnlocked(job);
            ++jobsDone_;
        }
        if (pauses_ == 0) runUnlocked(round);
    }
}

bool Worker::add(Job job) {
    if (jobs_.size() == kMostJobs) return false;
    jobs_.push_back(std::move(job));
    ++jobsAdded_;
    hasWork_.notify_one();
    return true;
}

void Worker::post(Job job) {
    const std::scoped_lock lock(mutex_);
    add(std::move(job));
}

bool Worker::await(Job job) {
    std::unique_lock lock(mutex_);
    if (!running_ || !add(std::move(job))) return false;
    if (lateInARow_ >= kMostLateInARow && Clock::now() - lastLate_ < kRestAfterLateJobs)
        return false;
    const std::uint64_t ticket = jobsAdded_;
    hasFinished_.wait_for(lock, kLongestWaitForJob,
                          [&] { return jobsDone_ >= ticket || !running_; });
    const bool done = jobsDone_ >= ticket;
    lateInARow_ = done ? 0 : lateInARow_ + 1;
    if (!done) lastLate_ = Clock::now();
    return done;
}

bool Worker::pause(std::chrono::seconds longestWait) {
    std::unique_lock lock(mutex_);
    ++pauses_;
    if (!stuck_) stuck_ = !hasFinished_.wait_for(lock, longestWait, [&] { return !busy_; });
    return !stuck_;
}

void Worker::resume() {
    const std::scoped_lock lock(mutex_);
    if (--pauses_ == 0 && !jobs_.empty()) hasWork_.notify_one();
}

bool Worker::stop() {
    const bool idle = pause(kLongestWaitAtExit);
    const std::scoped_lock lock(mutex_);
    running_ = false;
    hasFinished_.notify_all();
    return idle;
}

}  // namespace tidemark::client::cuda
