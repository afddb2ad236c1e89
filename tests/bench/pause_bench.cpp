// The CPU time that the macros add to a thread while recording is paused.
//   tidemark-bench-pause [ROUNDS]
#include <fmt/core.h>
#include <tidemark/query.h>

#include <algorithm>
#include <span>

#include "bench/measure.hpp"
#include "churn.hpp"

namespace tidemark::bench {
namespace {

using Events = std::span<const churn::Event>;

constexpr std::size_t kLiveBlocks = 65'536;
constexpr std::size_t kLapEvents = 2'000'000;

template <bool Recorded>
[[gnu::noinline]] double nsPerEvent(Events events) {
    const double before = churn::threadCpuNs();
    for (const churn::Event& event : events) {
        if constexpr (!Recorded)
            asm volatile("" : : "r"(event.address), "r"(event.size));
        else if (event.size != 0)
            TIDEMARK_ALLOC(event.address, event.size);
        else
            TIDEMARK_FREE(event.address);
    }
    return (churn::threadCpuNs() - before) / static_cast<double>(events.size());
}

struct Row {
    const char* name;
    const char* target;
    Figures loopNs{};
    Figures addedNs{};

    void measure(Events events) {
        nsPerEvent<false>(events);  // so that both find them in the cache
        loopNs.push_back(nsPerEvent<false>(events));
        addedNs.push_back(nsPerEvent<true>(events) - loopNs.back());
    }
    void print() const {
        fmt::print("{:<36}{:>8.1f} ns{:>8.1f} ns{:>11}\n", name, medianOf(loopNs),
                   medianOf(addedNs), target);
    }
};

// A figure for frees that went missing would mean nothing.
void expectNothingLive() {
    tidemark_totals totals{};
    if (tidemark_get_totals(nullptr, &totals) != 0 || totals.allocations == 0 ||
        totals.live_blocks != 0 || totals.lost_events != 0)
        throw std::runtime_error("the frees in the pause were not all recorded");
}

void measurePause(const Words& arguments) {
    const int rounds = arguments.empty() ? 21 : std::max(std::stoi(arguments[0]), 1);
    const std::vector<churn::Event> lap = churn::planLap(0, kLapEvents);
    const Events allocations = Events(lap).first(kLiveBlocks);
    std::vector<churn::Event> frees(allocations.begin(), allocations.end());
    for (churn::Event& event : frees) event.size = 0;
    const std::vector<churn::Event> nulls(kLiveBlocks, {nullptr, 1});

    Row call{"a call that does nothing", ""};
    Row allocation{"an allocation", "2 ns"};
    Row newFree{"a free of a block from the pause", "8 ns"};
    Row oldFree{"a free of a block from before it", "8 ns"};
    Row mixed{"churn.hpp, half of each", "5 ns"};
    for (int round = 0; round < rounds; ++round) {
        nsPerEvent<true>(allocations);
        tidemark_pause();
        oldFree.measure(frees);
        call.measure(nulls);
        allocation.measure(allocations);
        newFree.measure(frees);
        mixed.measure(lap);
        tidemark_resume();
        expectNothingLive();
    }
    fmt::print("Paused, the thread's CPU per event; medians of {} rounds\n", rounds);
    fmt::print("{:<36}{:>11}{:>11}{:>11}\n", "", "loop alone", "added", "target");
    for (Row* row : {&call, &allocation, &newFree, &oldFree, &mixed}) row->print();
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measurePause);
}
