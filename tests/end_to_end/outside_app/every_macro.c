/* Valid as C99 and as C++. Each variable is used by macros alone, and only they have effects. */
#include <stdio.h>
#include <stdlib.h>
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
    TIDEMARK_ALLOC_LABELED(pool, block, size, counted("kept"));
    TIDEMARK_OWNER_END();
    TIDEMARK_ZONE_END();
    TIDEMARK_COUNTER("counter", value);
    TIDEMARK_KERNEL(device, 1, "kernel", start, TIDEMARK_NOW());
    TIDEMARK_COPY(device, 2, "copy", start, TIDEMARK_NOW(), size);
    TIDEMARK_STEP();
}

int main(void) {
    void* block = calloc(1, 64);
    useEveryMacro(block, 64, "vram", 0);
    free(block);
    printf("evaluations=%d\n", evaluations);
    return 0;
}
