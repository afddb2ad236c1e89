/* Valid as C99 and as C++. Each variable is used by macros alone, and only they have effects. */
#include <stdio.h>
#include <stdlib.h>
#include <tidemark/query.h>
#include <tidemark/tidemark.h>

static int evaluations = 0;

static const char* counted(const char* text) {
    ++evaluations;
    return text;
}

static void useEveryMacro(const void* block, size_t size, const char* pool, int device) {
    const int64_t start = TIDEMARK_NOW();
    const double value = 0.5;
    TIDEMARK_THREAD_NAME("main");
    TIDEMARK_POOL(pool, TIDEMARK_POOL_DEVICE, device, NULL);
    TIDEMARK_ZONE_BEGIN("zone");
    TIDEMARK_OWNER_BEGIN("owner");
    if (size != 0)
        TIDEMARK_ALLOC(block, size);
    else
        TIDEMARK_MARK("empty");
    TIDEMARK_FREE(block);
    TIDEMARK_ALLOC_IN(pool, 0, size);
    TIDEMARK_ACCESS(pool, 0);
    TIDEMARK_FREE_IN(pool, 0);
    TIDEMARK_ALLOC_IN(pool, 0, size);
    TIDEMARK_SET_OWNER(pool, 0, "other");
    TIDEMARK_FREE_LABELED(pool, 0, "done");
    TIDEMARK_FREE_ALL(pool);
    TIDEMARK_ALLOC_SIZE("sized", size);
    TIDEMARK_FREE_SIZE("sized", size);
    TIDEMARK_ZONE_METRIC("rows", value);
    TIDEMARK_ZONE_DURATION("given", 1000);
    TIDEMARK_ZONE_SPAN("given", start, TIDEMARK_NOW());
    TIDEMARK_COUNTER_ADD("counter", value);
    TIDEMARK_ALLOC_LABELED(pool, block, size, counted("kept"));
    TIDEMARK_OWNER_END();
    TIDEMARK_ZONE_END();
    TIDEMARK_COUNTER("counter", value);
    TIDEMARK_KERNEL(device, 1, "kernel", start, TIDEMARK_NOW());
    TIDEMARK_COPY(device, 2, "copy", start, TIDEMARK_NOW(), size);
    TIDEMARK_FIBER_ENTER(block);
    TIDEMARK_FIBER_ENTER_NAMED(1, "fiber");
    TIDEMARK_FIBER_LEAVE();
    TIDEMARK_FIBER_END(1);
    TIDEMARK_STEP();
}

static void askEverything(void) {
    struct tidemark_totals totals;
    const struct tidemark_block* blocks;
    size_t count;
    if (tidemark_get_totals("vram", &totals) != 0 || tidemark_is_paused()) return;
    tidemark_get_live_blocks("vram", &blocks, &count);
    if (count != 1 || blocks[0].size != totals.live_bytes) abort();
    tidemark_release(blocks);
}

int main(void) {
    void* block = calloc(1, 64);
    useEveryMacro(block, 64, "vram", 0);
    askEverything();
    free(block);
    printf("evaluations=%d\n", evaluations);
    return 0;
}
