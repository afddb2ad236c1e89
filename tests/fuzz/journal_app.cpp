// tidemark-journal SCRATCH_FILE: makes a small capture with many chunks and several checkpoints,
// and prints each block's size as it comes (+) and goes (-).
#include <tidemark/query.h>
#include <tidemark/tidemark.hpp>

#include <cstdio>
#include <deque>

namespace {

struct Block {
    std::uint64_t address = 0;
    int size = 0;
};

std::deque<Block> blocks;

template <int Site>
[[gnu::noinline]] void take(int size) {
    static std::uint64_t address = std::uint64_t{Site} << 32;
    blocks.push_back({address += 4096, size});
    TIDEMARK_ALLOC_LABELED("default", address, size, Site == 1 ? "small" : "large");
    std::printf("+%d\n", size);
}

void giveOldest() {
    TIDEMARK_FREE(blocks.front().address);
    std::printf("-%d\n", blocks.front().size);
    blocks.pop_front();
}

void work(int step) {
    TIDEMARK_ZONE("work");
    for (int block = 0; block < 30; ++block) take<1>(8 + block * step);
    take<2>(1000 + step);
    if (step % 5 == 0) take<3>(4000);
    for (int block = 0; block < (step < 10 ? 20 : 40); ++block) giveOldest();
}

}  // namespace

int main(int /*argc*/, char** argv) {
    for (int step = 1; step <= 15; ++step) {
        work(step);
        TIDEMARK_STEP();
        tidemark_flush();
        // A further file begins with a checkpoint, which goes into the first one too.
        if (step % 4 == 0 && (tidemark_start_capture(argv[1]) != 0 || tidemark_stop_capture() != 0))
            return 1;
    }
}
