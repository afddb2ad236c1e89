// Fibers that do random things on several threads. Each keeps its own account of what it did, in
// plain variables: the label of a block is the zone and owner that it should have, and a line is
// printed for each zone.
#include <ucontext.h>
#include <array>
#include <atomic>
#include <random>
#include <thread>
#include <tracy/Tracy.hpp>

#include "scenario.hpp"

namespace {

// How the program tells of its switches.
enum class Telling { Nothing, InScheduler, InFiber, Tracy };
Telling telling = Telling::Nothing;

constexpr std::size_t kMostDepth = 5;

struct CountedZone {
    std::array<char, 16> name;
    std::size_t depth;
    std::uint64_t allocated;
    std::uint64_t freed;
};
// Nothing here calls malloc inside a zone, since `tidemark run` would count that too.
std::array<CountedZone, 100'000> countedZones;
std::atomic<std::size_t> zonesBegun = 0;
std::atomic<std::uint64_t> blocksMade = 0;

class Account {
public:
    void beginZone() {
        if (zoneDepth_ == kMostDepth) return;
        const std::size_t number = zonesBegun++;
        CountedZone& zone = countedZones.at(number);
        std::snprintf(zone.name.data(), zone.name.size(), "z%u", static_cast<unsigned>(number));
        zone.depth = zoneDepth_;
        zones_[zoneDepth_++] = &zone;
        TIDEMARK_ZONE_BEGIN(zone.name.data());
    }
    void endZone() {
        if (zoneDepth_ == 0) return;
        --zoneDepth_;
        TIDEMARK_ZONE_END();
    }

    void beginOwner(char letter) {
        if (ownerDepth_ == kMostDepth) return;
        owners_[2 * ownerDepth_] = '/';
        owners_[2 * ownerDepth_++ + 1] = letter;
        TIDEMARK_OWNER_BEGIN(std::string_view(&letter, 1));
    }
    void endOwner() {
        if (ownerDepth_ == 0) return;
        --ownerDepth_;
        TIDEMARK_OWNER_END();
    }

    void allocate(std::uint64_t size) {
        std::array<char, 40> label{};
        std::snprintf(label.data(), label.size(), "%s:%.*s",
                      zoneDepth_ != 0 ? zones_[zoneDepth_ - 1]->name.data() : "",
                      static_cast<int>(2 * ownerDepth_), owners_.data());
        lastBlock_ = kHeap + 4096 * blocksMade++;
        lastSize_ = size;
        TIDEMARK_ALLOC_LABELED("model", lastBlock_, size, label.data());
        for (std::size_t depth = 0; depth < zoneDepth_; ++depth) zones_[depth]->allocated += size;
    }
    void freeLast() {
        if (lastBlock_ == 0) return;
        TIDEMARK_FREE_IN("model", lastBlock_);
        lastBlock_ = 0;
        for (std::size_t depth = 0; depth < zoneDepth_; ++depth) zones_[depth]->freed += lastSize_;
    }

private:
    std::array<CountedZone*, kMostDepth> zones_{};
    std::array<char, 2 * kMostDepth> owners_{};
    std::size_t zoneDepth_ = 0;
    std::size_t ownerDepth_ = 0;
    std::uint64_t lastBlock_ = 0;
    std::uint64_t lastSize_ = 0;
};

struct Job {
    ucontext_t context;
    ucontext_t scheduler;
    std::array<char, 128 << 10> stack;
    std::array<char, 16> name;
    std::minstd_rand random;
    bool isUnderWay = false;
    std::atomic<bool> isTaken = false;
};
std::array<Job, 24> jobs;

[[gnu::noinline]] void switchByHand(Job& job) {
    volatile bool isResumed = false;
    getcontext(&job.context);
    if (isResumed) return;
    isResumed = true;
    setcontext(&job.scheduler);
}

void yieldJob(Job& job) {
    if (telling == Telling::InFiber) TIDEMARK_FIBER_LEAVE();
    if (job.random() % 3 == 0)
        switchByHand(job);
    else
        swapcontext(&job.context, &job.scheduler);
    if (telling == Telling::InFiber) TIDEMARK_FIBER_ENTER(&job);
}

// It leaves its scopes open when it ends, by returning or by never being resumed.
void runJob(int index) {
    Job& job = jobs[index];
    if (telling == Telling::InFiber) TIDEMARK_FIBER_ENTER(&job);
    Account account;
    while (job.random() % 60 != 0) {
        switch (job.random() % 8) {
            case 0: account.beginZone(); break;
            case 1: account.endZone(); break;
            case 2: account.beginOwner(static_cast<char>('a' + job.random() % 26)); break;
            case 3: account.endOwner(); break;
            case 4: account.allocate(1 + job.random() % 4000); break;
            case 5: account.freeLast(); break;
            default: yieldJob(job);
        }
    }
    job.isUnderWay = false;
    if (telling == Telling::InFiber) TIDEMARK_FIBER_END(&job);
    if (job.random() % 2 == 0) yieldJob(job);
}

void restartJob(Job& job) {
    if (telling == Telling::InScheduler) TIDEMARK_FIBER_END(&job);
    if (telling == Telling::Tracy) TIDEMARK_FIBER_END(job.name.data());
    getcontext(&job.context);
    job.context.uc_stack = {job.stack.data(), 0, job.stack.size()};
    job.context.uc_link = &job.scheduler;
    makecontext(&job.context, reinterpret_cast<void (*)()>(runJob), 1,
                static_cast<int>(&job - jobs.data()));
    job.isUnderWay = true;
}

void schedule(unsigned seed) {
    std::minstd_rand random(seed);
    Account account;
    account.beginZone();
    account.beginOwner('W');
    for (int turn = 0; turn < 3000; ++turn) {
        Job& job = jobs[random() % jobs.size()];
        if (job.isTaken.exchange(true)) continue;
        if (!job.isUnderWay) restartJob(job);
        if (telling == Telling::InScheduler) TIDEMARK_FIBER_ENTER(&job);
        if (telling == Telling::Tracy) TracyFiberEnter(job.name.data());
        swapcontext(&job.scheduler, &job.context);
        // So another thread may resume the fiber before this one has said that it has left.
        job.isTaken = false;
        if (turn % 4 == 0) std::this_thread::yield();
        if (telling == Telling::InScheduler) TIDEMARK_FIBER_LEAVE();
        if (telling == Telling::Tracy) TracyFiberLeave;
        account.allocate(1 + random() % 100);
    }
    account.endOwner();
    account.endZone();
}

SCENARIO(randomSchedule) {
    telling = static_cast<Telling>(number);
    for (unsigned index = 0; index < jobs.size(); ++index) {
        jobs[index].random.seed(100 + index);
        std::snprintf(jobs[index].name.data(), jobs[index].name.size(), "job %u", index);
    }
    std::array threads{std::thread(schedule, 1), std::thread(schedule, 2),
                       std::thread(schedule, 3)};
    for (std::thread& thread : threads) thread.join();
    for (std::size_t index = 0; index < zonesBegun; ++index) {
        const CountedZone& zone = countedZones[index];
        std::printf("%s %zu %lu %lu\n", zone.name.data(), zone.depth, zone.allocated, zone.freed);
    }
}

}  // namespace
