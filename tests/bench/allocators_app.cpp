// Prints the CPU time of its thread for each allocation and free: with glibc's malloc, or with a
// copy of jemalloc that is linked in with a prefix.
//   tidemark-bench-allocators malloc|prefixed
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): jemalloc's names
extern "C" void* some_malloc(std::size_t size);
extern "C" void some_free(void* block);
// NOLINTEND(readability-identifier-naming)

namespace {

template <auto Allocate, auto Release>
double nanosecondsPerEvent() {
    constexpr std::size_t kPairs = 2'000'000;
    std::array<void*, 1024> blocks{};
    for (std::size_t step = 0; step < kPairs; ++step) {
        void*& block = blocks[step * 7 % blocks.size()];
        Release(block);
        block = Allocate(16 + step % 200);
    }
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return static_cast<double>(used.tv_sec * 1'000'000'000 + used.tv_nsec) / (2 * kPairs);
}

}  // namespace

int main(int /*argc*/, char** argv) {
    std::printf("ns=%.2f\n", std::string_view(argv[1]) == "malloc"
                                 ? nanosecondsPerEvent<std::malloc, std::free>()
                                 : nanosecondsPerEvent<some_malloc, some_free>());
}
