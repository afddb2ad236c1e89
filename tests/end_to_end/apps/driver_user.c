/* tidemark-driver-user CASE [MiB...]: programs that use the bare driver. */
#include <tidemark/tidemark.h>

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "bare_driver.h"

enum { MiB = 1 << 20, Page = 4096 };

static void* volatile last;

static void loseInCallback(void) {
    for (int block = 0; block < 10; ++block) last = malloc(777);
    last = NULL;
}

static void pin(int count, char** sizes) {
    void* blocks[8];
    for (int at = 0; at < count; ++at)
        blocks[at] = driverAllocatePinned(strtoul(sizes[at], NULL, 10) * MiB);
    for (int at = 0; at < count; ++at)
        driverFreePinned(blocks[at], strtoul(sizes[at], NULL, 10) * MiB);
}

static void* map(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Registers 1 MiB in each kind of memory, starting with kind `first`, and keeps it all. */
static void registerEachKind(size_t first) {
    static char buffer[MiB];
    static char* volatile homes[5];
    homes[0] = buffer;
    homes[1] = (char*)malloc(4 * MiB) + Page;
    homes[2] = memset(map(8 * MiB), 0, 8 * MiB);
    /* Of this mapping, only the 2 MiB around the block are touched. */
    homes[3] = map(200 * MiB);
    homes[3] += -(uintptr_t)homes[3] % (2 * MiB);
    memset(homes[3], 0, 2 * MiB);
    homes[4] = malloc(16 * MiB);
    TIDEMARK_ALLOC_IN("arena", homes[4] + MiB, 2 * MiB);
    homes[4] += MiB + Page;
    for (size_t kind = 0; kind < 5; ++kind) driverRegister(homes[(first + kind) % 5], MiB);
}

/* The block outlives the registration of the whole pages around it, and is then lost. */
static void registerWholePages(void) {
    last = malloc(32 * MiB);
    char* const start = (char*)last - (uintptr_t)last % Page;
    driverRegister(start, 32 * MiB + Page);
    driverUnregister(start);
    last = NULL;
}

int main(int count, char** words) {
    if (count < 2) return 2;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    driverStart();
    if (strcmp(words[1], "pin") == 0) pin(count - 2, words + 2);
    if (strcmp(words[1], "register") == 0) registerEachKind(strtoul(words[2], NULL, 10));
    if (strcmp(words[1], "pages") == 0) registerWholePages();
    if (strcmp(words[1], "steps") == 0)
        for (int step = 0; step < 50; ++step) {
            driverLaunch(MiB / 8, NULL);
            TIDEMARK_STEP();
        }
    if (strcmp(words[1], "leak") == 0) {
        driverAllocatePinned(6 * MiB);
        driverAllocateOnDevice(10 * MiB);
        driverLaunch(64, loseInCallback);
    }
    return 0;
}
