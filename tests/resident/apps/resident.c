// Programs whose resident memory is of one known sort. Each prints what the kernel and the
// allocator say of it, as JSON.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum { Holes = 800, HoleBytes = 64 << 10, SmallBlocks = 400000, Threads = 4 };

static void* volatile kept;
static void* blocks[SmallBlocks];
static void* volatile pins[Holes];
static volatile char table[24 * MIB];
static pthread_barrier_t everyThread;

static size_t statusBytes(const char* field) {
    char line[256];
    size_t bytes = 0;
    FILE* status = fopen("/proc/thread-self/status", "r");
    while (fgets(line, sizeof line, status) != NULL)
        if (strncmp(line, field, strlen(field)) == 0)
            bytes = strtoul(line + strlen(field), NULL, 10) << 10;
    fclose(status);
    return bytes;
}

static void tell(size_t trimmed) {
    const struct mallinfo2 heap = mallinfo2();
    printf("{\"peak\":%zu,\"in_use\":%zu,\"free\":%zu,\"trimmed\":%zu}\n", statusBytes("VmHWM:"),
           heap.uordblks + heap.hblkhd, heap.fordblks, trimmed);
    fflush(stdout);
}

static void* written(size_t bytes) { return memset(malloc(bytes), 1, bytes); }

static void runOnThreads(void* (*work)(void*)) {
    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 8 * MIB);
    pthread_barrier_init(&everyThread, NULL, Threads + 1);
    for (int count = 0; count < Threads; ++count) {
        pthread_t thread;
        pthread_create(&thread, &roomy, work, NULL);
    }
    pthread_barrier_wait(&everyThread);
}

__attribute__((noinline)) static void* makePin(void) { return malloc(32); }

static void leaveHoles(void) {
    for (int hole = 0; hole < Holes; ++hole) {
        blocks[hole] = written(HoleBytes);
        pins[hole] = makePin();
    }
    for (int hole = 0; hole < Holes; ++hole) free(blocks[hole]);
}

static void holes(void) {
    leaveHoles();
    usleep(250000);
}

static void trim(void) {
    leaveHoles();
    const size_t before = statusBytes("RssAnon:");
    malloc_trim(0);
    tell(before - statusBytes("RssAnon:"));
    exit(0);
}

static void* leaveHolesInArena(void* unused) {
    void* freed[Holes / Threads];
    for (int hole = 0; hole < Holes / Threads; ++hole) {
        freed[hole] = written(HoleBytes);
        kept = makePin();
    }
    for (int hole = 0; hole < Holes / Threads; ++hole) free(freed[hole]);
    pthread_barrier_wait(&everyThread);
    pause();
    return unused;
}

static void arenas(void) {
    runOnThreads(leaveHolesInArena);
    usleep(250000);
}

static void teardown(void) {
    for (int block = 0; block < SmallBlocks; ++block) blocks[block] = written(120);
    kept = makePin();
    usleep(250000);
    for (int block = 0; block < SmallBlocks; ++block) free(blocks[block]);
}

static void small(void) {
    for (int block = 0; block < SmallBlocks; ++block) blocks[block] = written(9);
}

static void spike(void) {
    usleep(50000);
    free(written(48 * MIB));
}

// Reading maps the kernel's page of zeros, which is not resident.
static void untouched(void) {
    volatile char* block = kept = calloc(256, MIB);
    for (size_t at = 0; at < 8 * MIB; at += 4096) block[at] = 1;
    for (size_t at = 64 * MIB; at < 128 * MIB; at += 4096) (void)block[at];
}

static void* goDeep(void* unused) {
    volatile char frame[4 * MIB];
    for (size_t at = 0; at < sizeof frame; at += 4096) frame[at] = 1;
    pthread_barrier_wait(&everyThread);
    pause();
    return unused;
}

static void stacks(void) { runOnThreads(goDeep); }

static void globals(void) {
    for (size_t at = 0; at < sizeof table; at += 4096) table[at] = 1;
}

static void mapped(void) {
    kept = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(kept, 1, 20 * MIB);
}

static void lazy(void) {
    mapped();
    madvise(kept, 16 * MIB, MADV_FREE);
}

// No hook sees a system call that is made in assembly.
static void hidden(void) {
    void* pages = NULL;
    register long flags __asm__("r10") = MAP_PRIVATE | MAP_ANONYMOUS;
    register long file __asm__("r8") = -1;
    register long offset __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "=a"(pages)
                     : "a"(SYS_mmap), "D"(0), "S"(20 * MIB), "d"(PROT_READ | PROT_WRITE),
                       "r"(flags), "r"(file), "r"(offset)
                     : "rcx", "r11", "memory");
    memset(pages, 1, 20 * MIB);
}

static void forked(void) {
    kept = written(32 * MIB);
    if (fork() == 0) {
        void* volatile own = written(4 * MIB);
        memset(kept, 2, 8 * MIB);
        exit(own == NULL);
    }
    wait(NULL);
}

static void steady(void) {
    kept = written(40 * MIB);
    usleep(150000);
}

static void killed(void) {
    steady();
    blocks[0] = written(16 * MIB);
    tell(0);
    raise(SIGKILL);
}

static void* outliveFirstThread(void* first) {
    pthread_join(*(pthread_t*)first, NULL);
    kept = written(40 * MIB);
    tell(0);
    exit(0);
}

static void orphaned(void) {
    static pthread_t first;
    pthread_t thread;
    first = pthread_self();
    pthread_create(&thread, NULL, outliveFirstThread, &first);
    pthread_exit(NULL);
}

int main(int count, char** words) {
    static const struct {
        const char* name;
        void (*run)(void);
    } kScenarios[] = {
        {"holes", holes},     {"arenas", arenas}, {"trim", trim},           {"teardown", teardown},
        {"small", small},     {"spike", spike},   {"untouched", untouched}, {"stacks", stacks},
        {"globals", globals}, {"mapped", mapped}, {"hidden", hidden},       {"forked", forked},
        {"lazy", lazy},       {"steady", steady}, {"killed", killed},       {"orphaned", orphaned}};
    for (size_t index = 0; count == 2 && index < sizeof kScenarios / sizeof *kScenarios; ++index) {
        if (strcmp(words[1], kScenarios[index].name) != 0) continue;
        kScenarios[index].run();
        tell(0);
        return 0;
    }
    return 2;
}
