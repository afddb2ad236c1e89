// Many events, threads or names. Each prints what it knows to be true.
#include <array>
#include <atomic>
#include <latch>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "scenario.hpp"

namespace {

constexpr std::array kThreadLabels = {"t0", "t1", "t2", "t3"};

// The threads share a few addresses. Whoever takes one frees it if it is live and allocates it if
// not, so that each is freed by any thread and used again at once.
SCENARIO(crossThreads) {
    struct Cell {
        std::atomic<bool> taken;
        std::uint64_t size;
        unsigned thread;
    };
    struct Counts {
        std::uint64_t allocations, frees, bytes, crossed;
    };
    static std::array<Cell, 61> cells;
    static std::array<Counts, kThreadLabels.size()> counts;
    const auto work = [number](unsigned thread) {
        std::mt19937 random(thread);
        Counts mine{};
        while (mine.allocations + mine.frees < number / kThreadLabels.size()) {
            const std::uint64_t index = random() % cells.size();
            Cell& cell = cells[index];
            if (cell.taken.exchange(true, std::memory_order_acquire)) continue;
            if (cell.size != 0) {
                TIDEMARK_FREE(kHeap + index * 4096);
                ++mine.frees;
                mine.crossed += cell.thread != thread ? 1 : 0;
                cell.size = 0;
            } else {
                cell.size = 1 + random() % 4096;
                cell.thread = thread;
                TIDEMARK_ALLOC_LABELED("default", kHeap + index * 4096, cell.size,
                                       kThreadLabels[thread]);
                ++mine.allocations;
                mine.bytes += cell.size;
            }
            cell.taken.store(false, std::memory_order_release);
            // With few cores, threads would otherwise meet only when a time slice ends.
            if (random() % 64 == 0) std::this_thread::yield();
        }
        counts[thread] = mine;
    };
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread < kThreadLabels.size(); ++thread)
        threads.emplace_back(work, thread);
    threads.clear();

    Counts all{};
    for (unsigned thread = 0; thread < kThreadLabels.size(); ++thread) {
        const Counts& one = counts[thread];
        all = {all.allocations + one.allocations, all.frees + one.frees, all.bytes + one.bytes,
               all.crossed + one.crossed};
        std::uint64_t leaked = 0;
        for (const Cell& cell : cells) leaked += cell.thread == thread ? cell.size : 0;
        tell(kThreadLabels[thread], leaked);
    }
    tell("allocations", all.allocations);
    tell("frees", all.frees);
    tell("allocated_bytes", all.bytes);
    tell("crossed", all.crossed);
}

// Random sizes and addresses compress badly, so that the app's history soon overflows.
class Churner {
public:
    void churn(std::uint64_t events, std::size_t liveLimit, bool ownLabels) {
        for (std::uint64_t event = 0; event < events; ++event) {
            if (live_.size() >= liveLimit) {
                std::swap(live_[random_() % live_.size()], live_.back());
                TIDEMARK_FREE(live_.back().first);
                liveBytes_ -= live_.back().second;
                live_.pop_back();
                continue;
            }
            const auto& [address, size] =
                live_.emplace_back(kHeap + (random_() >> 20), 1 + random_() % 100000);
            const std::uint64_t label = ownLabels ? ++labels_ : size % 5;
            TIDEMARK_ALLOC_LABELED("default", address, size, "block " + std::to_string(label));
            peakBytes_ = std::max(peakBytes_, liveBytes_ += size);
        }
    }

    void tellTotals() const {
        tell("live_bytes", liveBytes_);
        tell("peak_bytes", peakBytes_);
    }

private:
    std::mt19937_64 random_{7};
    std::vector<std::pair<std::uint64_t, std::uint64_t>> live_;
    std::uint64_t liveBytes_ = 0;
    std::uint64_t peakBytes_ = 0;
    std::uint64_t labels_ = 0;
};

SCENARIO(longRun) {
    Churner churner;
    TIDEMARK_FREE(kHeap - 1);
    {
        TIDEMARK_ZONE("warm up");
        churner.churn(3000, 3000, true);
    }
    churner.churn(number, 500, false);
    pauseForTest();
    TIDEMARK_ZONE("wind down");
    churner.churn(1000, 400, false);
    churner.tellTotals();
}

// A round for each line of input. Early ones have two spikes that last for one event.
SCENARIO(inRounds) {
    Churner churner;
    TIDEMARK_ALLOC_LABELED("default", kHeap - 16, 12345, "early leak");
    for (std::uint64_t round = 1; std::getchar() != EOF; ++round) {
        TIDEMARK_ZONE("round");
        churner.churn(number, 500, false);
        if (round == 2 || round == 6) {
            TIDEMARK_ALLOC_LABELED("default", kHeap - 32, (std::uint64_t{6} << 30) / round,
                                   "spike");
            TIDEMARK_FREE(kHeap - 32);
        }
        TIDEMARK_STEP();
        churner.tellTotals();
        tell("round", round);
    }
}

SCENARIO(endlessLabels) {
    Churner churner;
    churner.churn(1000, 1000, true);
    churner.churn(number, 100, true);
    churner.tellTotals();
}

SCENARIO(shortLivedThreads) {
    for (std::uint64_t thread = 0; thread < number; ++thread)
        std::thread([thread] {
            TIDEMARK_ALLOC(kHeap + thread * 16, 10);
            if (thread != 0) TIDEMARK_FREE(kHeap + (thread - 1) * 16);
        }).join();
}

// Each thread ends on another record of a page, and pages are used again in every order.
SCENARIO(threadsOfEveryLength) {
    std::uint64_t marks = 0;
    for (std::uint64_t thread = 0; thread < number; ++thread)
        std::thread([&] {
            for (std::uint64_t mark = 0; mark < 490 + thread % 32; ++mark, ++marks) TIDEMARK_STEP();
        }).join();
    tell("steps", marks);
}

// No thread fills a page, but together they have more rows than a chunk may.
SCENARIO(manyBriefThreads) {
    std::latch allDone(static_cast<std::ptrdiff_t>(number));
    std::latch allStarted(static_cast<std::ptrdiff_t>(number));
    std::vector<std::jthread> threads;
    threads.reserve(number);
    for (std::uint64_t thread = 0; thread < number; ++thread)
        threads.emplace_back([&] {
            TIDEMARK_STEP();
            allStarted.arrive_and_wait();
            for (int step = 1; step < 230; ++step) TIDEMARK_STEP();
            allDone.arrive_and_wait();
        });
}

SCENARIO(manyThreads) {
    std::latch allStarted(static_cast<std::ptrdiff_t>(number));
    std::vector<std::jthread> threads;
    for (std::uint64_t thread = 0; thread < number; ++thread)
        threads.emplace_back([&, thread] {
            TIDEMARK_ALLOC(kHeap + thread * 16, 10);
            allStarted.arrive_and_wait();
            TIDEMARK_FREE(kHeap + (thread + 1) % number * 16);
        });
}

// Blocks come and go in segments that come and go, some with blocks still in them.
SCENARIO(randomArenas) {
    constexpr std::uint64_t kSegmentBytes = 64 * 256;
    std::mt19937_64 random(number);
    std::map<std::uint64_t, std::map<std::uint64_t, std::uint64_t>> segments;
    std::uint64_t mostSegments = 0;
    for (int event = 0; event < 50000; ++event) {
        const std::uint64_t segment = kHeap + random() % 20 * kSegmentBytes;
        const std::uint64_t address = segment + random() % 64 * 256;
        if (!segments.contains(segment)) {
            TIDEMARK_ALLOC_LABELED("segments", segment, kSegmentBytes, "segment");
            segments[segment];
            mostSegments = std::max(mostSegments, segments.size());
        } else if (random() % 400 == 0) {
            TIDEMARK_FREE_IN("segments", segment);
            segments.erase(segment);
        } else if (segments[segment].erase(address) != 0) {
            TIDEMARK_FREE_IN("blocks", address);
        } else {
            const std::uint64_t size = segments[segment][address] = random() % 257;
            TIDEMARK_ALLOC_LABELED("blocks", address, size, "block");
        }
    }
    std::uint64_t blockBytes = 0;
    for (const auto& [segment, blocks] : segments)
        for (const auto& [address, size] : blocks) blockBytes += size;
    tell("block_bytes", blockBytes);
    tell("live_bytes", segments.size() * kSegmentBytes);
    tell("peak_bytes", mostSegments * kSegmentBytes);
}

}  // namespace
