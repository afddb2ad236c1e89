#include "bare_driver.h"

#include <tidemark/tidemark.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MiB = 1 << 20 };

static char* unused;
static void* volatile kept;

static char* take(size_t bytes) {
    char* const start = unused;
    unused += bytes;
    return start;
}

static void* mapAt(void* start, size_t bytes, int protection) {
    return mmap(start, bytes, protection, MAP_SHARED | MAP_FIXED | MAP_ANONYMOUS, -1, 0);
}

static void keep(size_t bytes) {
    void** const block = malloc(bytes);
    *block = kept;
    kept = block;
}

static void* lose(void* nothing) {
    static void* volatile last;
    for (int block = 0; block < 4; ++block) last = malloc(MiB / 16);
    last = NULL;
    return last != NULL ? last : nothing;
}

void driverStart(void) {
    unused = mmap(NULL, (size_t)2048 * MiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(mapAt(take(2 * MiB), 2 * MiB, PROT_READ | PROT_WRITE), 0, 2 * MiB);
    keep(MiB);
    pthread_t thread;
    pthread_create(&thread, NULL, lose, NULL);
    pthread_join(thread, NULL);
    TIDEMARK_POOL("cuda:0", TIDEMARK_POOL_DEVICE, 0, NULL);
    TIDEMARK_POOL("cuda:pinned", TIDEMARK_POOL_PINNED, 0, NULL);
    TIDEMARK_POOL("cuda:registered", TIDEMARK_POOL_PINNED, 0, NULL);
}

void driverLaunch(size_t bytes, void (*callback)(void)) {
    keep(bytes);
    if (callback != NULL) callback();
}

void* driverAllocatePinned(size_t bytes) {
    void* const block = mapAt(take(bytes), bytes, PROT_READ | PROT_WRITE);
    TIDEMARK_ALLOC_IN("cuda:pinned", block, bytes);
    return block;
}

void driverFreePinned(void* block, size_t bytes) {
    TIDEMARK_FREE_IN("cuda:pinned", block);
    mapAt(block, bytes, PROT_NONE);
}

void* driverAllocateOnDevice(size_t bytes) {
    void* const block = take(bytes);
    TIDEMARK_ALLOC_IN("cuda:0", block, bytes);
    return block;
}

void driverRegister(void* start, size_t bytes) {
    TIDEMARK_ALLOC_IN("cuda:registered", start, bytes);
}

void driverUnregister(void* start) { TIDEMARK_FREE_IN("cuda:registered", start); }
