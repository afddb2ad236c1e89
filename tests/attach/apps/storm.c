// Sixteen threads that allocate, map, fork, open a library and start threads, and check all
// results. For each line of input it prints "done", once every thread has made progress.
//   storm PLUG_IN
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kThreads = 16, kSharedBlocks = 256, kMappedBytes = 1 << 16 };

static const char* plugIn;
static atomic_ulong rounds[kThreads];
// Blocks pass from thread to thread. Each begins with its size, and ends with a byte of that.
static _Atomic(size_t*) shared[kSharedBlocks];

static void require(int holds, const char* what) {
    if (holds) return;
    printf("wrong: %s\n", what);
    fflush(stdout);
    _exit(1);
}

static void* exchangeBlocks(void* seed) {
    for (int step = 0; step < 100; ++step) {
        const unsigned choice = rand_r(seed);
        const size_t bytes = 16 + choice % (step == 0 ? 300000 : 2000);
        size_t* block = choice % 3 == 0   ? malloc(bytes)
                        : choice % 3 == 1 ? calloc(1, bytes)
                                          : realloc(aligned_alloc(64, 64), bytes);
        *block = bytes;
        ((unsigned char*)block)[bytes - 1] = (unsigned char)bytes;
        block = atomic_exchange(&shared[rand_r(seed) % kSharedBlocks], block);
        require(block == NULL || ((unsigned char*)block)[*block - 1] == (unsigned char)*block,
                "a block's contents");
        free(block);
    }
    return NULL;
}

static void forkAndWait(unsigned* seed) {
    const pid_t child = fork();
    if (child == 0) {
        exchangeBlocks(seed);
        _exit(7);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child && status == W_EXITCODE(7, 0), "a child's status");
}

static void callPlugIn(void) {
    void* const library = dlopen(plugIn, RTLD_NOW);
    require(library != NULL, "dlopen");
    int (*answer)(void) = NULL;
    *(void**)&answer = dlsym(library, "answer");
    require(answer != NULL && answer() == 42 && dlclose(library) == 0, "the plug-in's answer");
}

static void mapAndUnmap(void) {
    char* const pages =
        mmap(NULL, kMappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && ++pages[100] == 1 && munmap(pages, kMappedBytes) == 0, "mmap");
}

static void startAndJoin(unsigned* seed) {
    pthread_t thread;
    require(
        pthread_create(&thread, NULL, exchangeBlocks, seed) == 0 && pthread_join(thread, NULL) == 0,
        "a thread");
}

static void* work(void* counter) {
    unsigned seed = (atomic_ulong*)counter - rounds;
    for (;;) {
        exchangeBlocks(&seed);
        const int choice = rand_r(&seed) % 32;
        if (choice == 0) forkAndWait(&seed);
        if (choice == 1) startAndJoin(&seed);
        if (choice >= 24) callPlugIn();
        if (choice % 8 == 2) mapAndUnmap();
        atomic_fetch_add((atomic_ulong*)counter, 1);
        require(usleep(2000) == 0, "a sleep");
    }
    return NULL;
}

int main(int argc, char** argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // for a kernel with Yama
    plugIn = argv[argc - 1];
    pthread_t thread;
    for (int index = 0; index < kThreads; ++index)
        pthread_create(&thread, NULL, work, &rounds[index]);
    char line[32];
    do {
        unsigned long before[kThreads];
        for (int index = 0; index < kThreads; ++index) before[index] = rounds[index];
        for (int index = 0; index < kThreads; ++index)
            while (rounds[index] == before[index]) usleep(500);
        puts("done");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin) != NULL);
    _exit(0);
}
