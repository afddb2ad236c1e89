// A process to attach to. For each line of input, its first thread prints a figure.
//   tidemark-bench-attached watch|churn IDLE_THREADS HEAP_MEBIBYTES
//   watch: allocates ten times a millisecond until the next line, and prints the longest gap
//   churn: prints the CPU time of a malloc and a free
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

double longestGapSeconds() {
    Clock::duration longest{};
    const timespec nap{0, 100'000};
    pollfd input{0, POLLIN};
    for (Clock::time_point last = Clock::now(); ppoll(&input, 1, &nap, nullptr) == 0;) {
        std::free(std::malloc(100));
        const Clock::time_point now = Clock::now();
        longest = std::max(longest, now - last);
        last = now;
    }
    return std::chrono::duration<double>(longest).count();
}

double churnNanoseconds() {
    constexpr std::size_t kCalls = 1'000'000;
    static std::array<void*, 64> blocks{};
    timespec start{};
    timespec end{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (std::size_t call = 0; call < kCalls; ++call) {
        void*& block = blocks[call % blocks.size()];
        std::free(block);
        block = std::malloc(16 + call % 256);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return static_cast<double>((end.tv_sec - start.tv_sec) * 1'000'000'000 + end.tv_nsec -
                               start.tv_nsec) /
           kCalls;
}

}  // namespace

int main(int argc, char** argv) {
    constexpr std::size_t kBlockBytes = 1024;
    if (argc != 4) return 2;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // for a kernel with Yama
    for (int thread = std::stoi(argv[2]); thread > 0; --thread) std::thread(pause).detach();
    std::vector<void*> heap((std::stoul(argv[3]) << 20) / kBlockBytes);
    for (void*& block : heap) block = std::memset(std::malloc(kBlockBytes), 1, kBlockBytes);
    std::cout << "ready" << std::endl;
    int answers = 0;
    const bool watches = std::string(argv[1]) == "watch";
    for (char line = 0; read(0, &line, 1) == 1;) {
        const double figure = watches ? longestGapSeconds() : churnNanoseconds();
        ++answers;
        std::cout << "answer" << answers << "=" << figure << " end" << answers << "." << std::endl;
        if (watches && read(0, &line, 1) != 1) break;
    }
}
