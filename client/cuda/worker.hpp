// The hook's own thread, which makes its driver calls: CUPTI's manual says that one from inside a
// callback may hang. The thread does a round of work five times a second, and jobs between rounds.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace tidemark::client::cuda {

class Worker {
public:
    using Job = std::function<void()>;

    static constexpr std::chrono::milliseconds kPeriod{200};

    // `run` is given each round and each job.
    void start(Job round, void (*run)(const Job&));

    void post(Job job);

    // For a fact that is of no use later. Returns whether the job was done in time: the driver may
    // hold a lock for the caller that the job needs. A job that is late still runs, so it must own
    // its data, and check that the driver's handles in it are still good.
    bool await(Job job);

    // The same for a job that returns an optional, which is empty if the job is late.
    template <class Question>
    auto ask(Question question) -> decltype(question()) {
        const auto answer = std::make_shared<decltype(question())>();
        if (!await([answer, question] { *answer = question(); })) return {};
        return *answer;
    }

    // Keeps the thread off a context, module or pool that is about to be destroyed. Pauses nest.
    // Returns false if the thread is stuck in the driver: the app is never held up for good.
    bool pause(std::chrono::seconds longestWait = std::chrono::seconds(2));
    void resume();
    // A pause for good, during which nobody waits for a job.
    bool stop();

private:
    using Clock = std::chrono::steady_clock;

    [[noreturn]] void work(const Job& round, void (*run)(const Job&));
    bool add(Job job);

    std::mutex mutex_;
    std::condition_variable hasWork_;
    std::condition_variable hasFinished_;
    std::deque<Job> jobs_;
    std::uint64_t jobsAdded_ = 0;
    std::uint64_t jobsDone_ = 0;
    bool running_ = false;
    bool busy_ = false;
    bool stuck_ = false;  // in the round or job that it is busy with
    int pauses_ = 0;
    int lateInARow_ = 0;
    Clock::time_point lastLate_;
};

}  // namespace tidemark::client::cuda
