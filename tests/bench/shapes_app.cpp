// Records one of the shapes that profilers choke on.
//   tidemark-bench-shape SHAPE COUNT     main() lists the shapes
#include <tidemark/tidemark.h>

#include <barrier>
#include <cstdio>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

void* addressOf(std::uint64_t block) {
    return reinterpret_cast<void*>(0x10000000 + block * 64);  // NOLINT(performance-no-int-to-ptr)
}

void allocateAndFree(std::uint64_t block, unsigned times) {
    for (unsigned time = 0; time < times; ++time) {
        TIDEMARK_ALLOC(addressOf(block), 48);
        TIDEMARK_FREE(addressOf(block));
    }
}

// All stay live, and as many are then replaced. Irregular sizes and order make checkpoints as large
// as a real heap's.
void blocks(std::uint64_t count) {
    std::minstd_rand random(1);
    for (std::uint64_t block = 0; block < count; ++block)
        TIDEMARK_ALLOC(addressOf(block), 1 + random() % 64);
    for (std::uint64_t step = 0; step < count; ++step) {
        void* const address = addressOf(random() % count);
        TIDEMARK_FREE(address);
        TIDEMARK_ALLOC(address, 1 + random() % 64);
    }
}

void threads(std::uint64_t count) {
    std::barrier allRunning(static_cast<std::ptrdiff_t>(count));
    std::vector<std::jthread> running;
    for (std::uint64_t thread = 0; thread < count; ++thread)
        running.emplace_back([&, thread] {
            TIDEMARK_ZONE_BEGIN("work");
            allocateAndFree(thread, 1);
            allRunning.arrive_and_wait();
            allocateAndFree(thread, 2000);
            TIDEMARK_ZONE_END();
        });
}

// Each leaves a block, so none can be forgotten.
void briefThreads(std::uint64_t count) {
    for (std::uint64_t thread = 0; thread < count; ++thread)
        std::thread([thread] {
            allocateAndFree(thread, 10);
            TIDEMARK_ALLOC(addressOf(thread), 16);
        }).join();
}

// The bits of `path` choose between two calls at each depth.
template <int Turn>
[[gnu::noinline]] void descend(std::uint64_t path, int depth, std::uint64_t block) {
    if (depth == 0)
        TIDEMARK_ALLOC(addressOf(block), 16 + Turn);
    else if (path % 2 == 0)
        descend<0>(path / 2, depth - 1, block);
    else
        descend<1>(path / 2, depth - 1, block);
    asm volatile("");
}

void stacks(std::uint64_t count) {
    for (std::uint64_t block = 0; block < count; ++block) descend<0>(block, 20, block);
}

// Every stack has the same functions, and differs only in its lines. Each digit of `path` in base 8
// chooses a line, so six levels give 262,144 sites. The asm keeps the calls from being merged.
[[gnu::noinline]] void callFromLines(std::uint64_t path, int depth, std::uint64_t block) {
    if (depth == 0) {
        TIDEMARK_ALLOC(addressOf(block), 16 + block % 64);
        asm volatile("");
        return;
    }
    // clang-format off
    switch (path % 8) {
        case 0: callFromLines(path / 8, depth - 1, block); asm volatile("# 0"); break;
        case 1: callFromLines(path / 8, depth - 1, block); asm volatile("# 1"); break;
        case 2: callFromLines(path / 8, depth - 1, block); asm volatile("# 2"); break;
        case 3: callFromLines(path / 8, depth - 1, block); asm volatile("# 3"); break;
        case 4: callFromLines(path / 8, depth - 1, block); asm volatile("# 4"); break;
        case 5: callFromLines(path / 8, depth - 1, block); asm volatile("# 5"); break;
        case 6: callFromLines(path / 8, depth - 1, block); asm volatile("# 6"); break;
        default: callFromLines(path / 8, depth - 1, block); asm volatile("# 7"); break;
    }
    // clang-format on
}

void chain(std::uint64_t count) {
    for (std::uint64_t block = 0; block < count; ++block) callFromLines(block, 6, block);
}

// Leaves a block at each level, so there are as many stacks as levels.
[[gnu::noinline]] void recursion(std::uint64_t levels) {
    TIDEMARK_ALLOC(addressOf(levels), 32);
    if (levels > 1) recursion(levels - 1);
    asm volatile("");
}

// Each pool has ten blocks, in an address range of its own.
void pools(std::uint64_t count) {
    for (std::uint64_t block = 0; block < 10 * count; ++block)
        TIDEMARK_ALLOC_IN(("pool " + std::to_string(block / 10)).c_str(), addressOf(block), 32);
}

void labels(std::uint64_t count) {
    for (std::uint64_t block = 0; block < count; ++block)
        TIDEMARK_ALLOC_LABELED("assets", addressOf(block), 32,
                               ("textures/tile-" + std::to_string(block) + ".png").c_str());
}

void idle(std::uint64_t seconds) {
    allocateAndFree(0, 1);
    std::this_thread::sleep_for(std::chrono::seconds(seconds));
}

constexpr std::uint64_t kSteadyBlocks = 65536;

// `count` events at a constant number of live blocks.
void steady(std::uint64_t count) {
    for (std::uint64_t block = 0; block < kSteadyBlocks; ++block)
        TIDEMARK_ALLOC(addressOf(block), 32);
    std::uint64_t random = 1;
    for (std::uint64_t step = 0; step < count / 2; ++step) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        TIDEMARK_FREE(addressOf(random >> 48));
        TIDEMARK_ALLOC(addressOf(random >> 48), 16 + (random >> 40) % 4 * 16);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, std::function<void(std::uint64_t)>> shapes{
        {"blocks", blocks}, {"threads", threads}, {"brief-threads", briefThreads},
        {"stacks", stacks}, {"labels", labels},   {"idle", idle},
        {"steady", steady}, {"chain", chain},     {"recursion", recursion},
        {"pools", pools}};
    if (argc != 3 || !shapes.contains(argv[1])) return 2;
    std::puts("started");
    std::fflush(stdout);
    shapes.at(argv[1])(std::stoull(argv[2]));
}
