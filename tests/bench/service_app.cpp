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

template <std::size_t Number>
[[gnu::noinline]] void* allocateFor(std::size_t size) {
    void* const block = std::malloc(size);
    TIDEMARK_ALLOC(block, size);
    asm volatile("" : : "i"(Number));  // keeps each copy a function of its own
    return block;
}

template <std::size_t... Numbers>
constexpr auto allocatorsFor(std::index_sequence<Numbers...> /*numbers*/) {
    return std::array{&allocateFor<Numbers>...};
}

void release(void* block) {
    if (block == nullptr) return;
    TIDEMARK_FREE(block);
    std::free(block);
}

class Service {
public:
    void handleRequest() {
        TIDEMARK_ZONE("request");
        for (std::size_t round = 0; round < kRoundsPerRequest; ++round) {
            release(allocate(0, 16));
            void*& entry = cache_[random_() % kCacheEntries];
            release(entry);
            entry = allocate(16, 44);
        }
        batch_.push_back(allocate(60, 3, 8));
    }
    void finishBatch() {
        TIDEMARK_ZONE("finish batch");
        for (void* const block : std::exchange(batch_, {})) release(block);
    }
    void leak() { allocate(63, 1); }

private:
    void* allocate(std::size_t firstSite, std::size_t sites, std::size_t scale = 1) {
        static constexpr auto kAllocators = allocatorsFor(std::make_index_sequence<64>());
        const std::size_t site = firstSite + random_() % sites;
        const std::size_t base = scale * (std::size_t{16} << (site % 8));
        return kAllocators[site](base + random_() % 4 * base / 4);
    }

    std::minstd_rand random_{1};
    std::vector<void*> cache_ = std::vector<void*>(kCacheEntries);
    std::vector<void*> batch_;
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
        if (request == requests * 2 / 3) release(allocateFor<0>(std::size_t{96} << 20));
        std::this_thread::sleep_until(start + pace * request);
    }
}
