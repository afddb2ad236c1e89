// Runs 40 steps. The first fills a cache, and each keeps as many more bytes as the argument says.
// It is built twice, the second time as if it had been edited.
#include <cstdlib>
#include <tidemark/tidemark.hpp>

#ifdef EDITED
#line 100
#endif

namespace {

void* volatile sink;

#define TAKE(size)                  \
    do {                            \
        sink = std::malloc(size);   \
        TIDEMARK_ALLOC(sink, size); \
    } while (false)

void give(void* block) {
    TIDEMARK_FREE(block);
    std::free(block);
}

[[gnu::noinline]] void fillCache() {
    TIDEMARK_OWNER("cache/words");
    TAKE(1000);
#ifdef EDITED
    TAKE(777);
#endif
    TAKE(3000);
}

[[gnu::noinline]] void work(std::size_t bytes) {
    TIDEMARK_ZONE("work");
    TAKE(bytes);
    give(sink);
}

[[gnu::noinline]] void remember(std::size_t bytes) { TAKE(bytes); }

}  // namespace

int main(int argc, char** argv) {
    const std::size_t kept = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0;
    for (int step = 1; step <= 40; ++step) {
        if (step == 1) fillCache();
        work(step == 1 ? 50'000 : 20'000);
        if (kept > 0) remember(kept);
        if (step == 20) TIDEMARK_MARK("half");
        TIDEMARK_STEP();
    }
}
