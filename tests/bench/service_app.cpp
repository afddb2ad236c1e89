// Allocates like a service, to make a long capture with something to see in it.
//   tidemark-bench-service MILLIONS_OF_EVENTS [EVENTS_PER_SECOND]
// It has 64 stacks and four kinds of lifetime, a slow leak, and one spike of a single event.
#include <tidemark/tidemark.hpp>

#include <array>
#include <chrono>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t kCacheEntries = 65536;
constexpr std::size_t kRoundsPerRequest = 100;
constexpr std::size_t kEventsPerRequest = 4 * kRoundsPerRequest;
constexpr std::size_t kRequestsPerBatch = 10'000;
constexpr std::size_t kRequestsPerStep = 500;
constexpr std::size_t kRequestsPerLeak = 25;

struct Block {
    std::uint64_t address = 0;
    std::size_t size = 0;
};

// Hands out addresses as malloc would, with no memory behind them to slow the app down.
class Heap {
public:
    Block take(std::size_t size) {
        std::vector<std::uint64_t>& freed = freedOf(size);
        if (freed.empty()) return {std::exchange(top_, top_ + size + 16), size};
        const Block block{freed.back(), size};
        freed.pop_back();
        return block;
    }
    void release(const Block& block) {
        if (block.address == 0) return;
        TIDEMARK_FREE(block.address);
        freedOf(block.size).push_back(block.address);
    }

private:
    std::vector<std::uint64_t>& freedOf(std::size_t size) {
        return freed_[size / 4 % freed_.size()];
    }

    std::uint64_t top_ = 0x5500'0000'0000;
    std::array<std::vector<std::uint64_t>, 8192> freed_;
};

template <std::size_t Number>
[[gnu::noinline]] Block allocateFor(Heap& heap, std::size_t size) {
    const Block block = heap.take(size);
    TIDEMARK_ALLOC(block.address, size);
    asm volatile("" : : "i"(Number));  // keeps each copy a function of its own
    return block;
}

template <std::size_t... Numbers>
constexpr auto allocatorsFor(std::index_sequence<Numbers...> /*numbers*/) {
    return std::array{&allocateFor<Numbers>...};
}

class Service {
public:
    void handleRequest() {
        TIDEMARK_ZONE("request");
        for (std::size_t round = 0; round < kRoundsPerRequest; ++round) {
            heap_.release(allocate(0, 16));
            Block& entry = cache_[random_() % kCacheEntries];
            heap_.release(entry);
            entry = allocate(16, 44);
        }
        batch_.push_back(allocate(60, 3, 8));
    }
    void finishBatch() {
        TIDEMARK_ZONE("finish batch");
        for (const Block& block : std::exchange(batch_, {})) heap_.release(block);
    }
    void leak() { allocate(63, 1); }
    void spike() { heap_.release(allocateFor<0>(heap_, std::size_t{96} << 20)); }

private:
    Block allocate(std::size_t firstSite, std::size_t sites, std::size_t scale = 1) {
        static constexpr auto kAllocators = allocatorsFor(std::make_index_sequence<64>());
        const std::size_t site = firstSite + random_() % sites;
        const std::size_t base = scale * (std::size_t{16} << (site % 8));
        return kAllocators[site](heap_, base + random_() % 4 * base / 4);
    }

    Heap heap_;
    std::minstd_rand random_{1};
    std::vector<Block> cache_ = std::vector<Block>(kCacheEntries);
    std::vector<Block> batch_;
};

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    const std::size_t requests = std::strtoul(argv[1], nullptr, 10) * 1'000'000 / kEventsPerRequest;
    const std::chrono::duration<double> pace(
        argc > 2 ? kEventsPerRequest / std::strtod(argv[2], nullptr) : 0);
    const auto start = std::chrono::steady_clock::now();
    Service service;
    for (std::size_t request = 1; request <= requests; ++request) {
        service.handleRequest();
        if (request % kRequestsPerLeak == 0) service.leak();
        if (request % kRequestsPerBatch == 0) service.finishBatch();
        if (request % kRequestsPerStep == 0) TIDEMARK_STEP();
        if (request == requests * 2 / 3) service.spike();
        std::this_thread::sleep_until(start + pace * request);
    }
}
