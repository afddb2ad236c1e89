// A service that has memory from its start, and does what each line of its input says.
//   service [sandboxed | tolerant]
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kEarlyBlocks = 4096, kEarlyBytes = 8192, kRequests = 500, kMappedBytes = 4 << 20 };

struct Entry {
    struct Entry* next;
    char text[992];
};

static char* early[kEarlyBlocks];
static void* earlyMapping;
static void* volatile lateMapping;
static struct Entry* cache;

static void* mapAndFill(void) {
    void* const pages =
        mmap(NULL, kMappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(pages, 1, kMappedBytes);
}

__attribute__((noinline)) static void loseReply(void) { memset(malloc(200), 2, 200); }

__attribute__((noinline)) static void loseBuffer(void) { memset(malloc(50000), 2, 50000); }

__attribute__((noinline)) static void cacheReply(void) {
    struct Entry* const entry = calloc(1, sizeof *entry);
    entry->next = cache;
    cache = entry;
}

// Only a block from before points to this one.
__attribute__((noinline)) static void extendEarlyBlock(int index) {
    void* const extension = malloc(300);
    memcpy(early[index] + 64, (const void*)&extension, sizeof extension);
}

// The header of each hole begins in the last bytes of a lost block.
__attribute__((noinline)) static void loseBetweenHoles(void) {
    static void* holes[kRequests];
    for (int hole = 0; hole < kRequests; ++hole) {
        memset(malloc(1000), 2, 1000);
        holes[hole] = malloc(5000);
    }
    for (int hole = 0; hole < kRequests; ++hole) free(holes[hole]);
}

static void freeSomeEarlyMemory(void) {
    for (int index = kEarlyBlocks - 100; index < kEarlyBlocks; ++index) {
        free(early[index]);
        early[index] = NULL;
    }
    if (earlyMapping != NULL) munmap(earlyMapping, kMappedBytes);
    earlyMapping = NULL;
}

static void killFor(unsigned call) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        exit(3);
}

static void obey(const char* order) {
    if (strcmp(order, "holes\n") == 0) loseBetweenHoles();
    for (int request = 0; request < kRequests; ++request) {
        if (strcmp(order, "leak\n") == 0) loseReply();
        if (strcmp(order, "spill\n") == 0 && request % 10 == 0) loseBuffer();
        if (strcmp(order, "keep\n") == 0) cacheReply();
        if (strcmp(order, "keep\n") == 0) extendEarlyBlock(request);
    }
    if (strcmp(order, "map\n") == 0) lateMapping = mapAndFill();
    if (strcmp(order, "free\n") == 0) freeSomeEarlyMemory();
    if (strcmp(order, "exec\n") == 0) execlp("cat", "cat", NULL);
    if (strcmp(order, "fork\n") == 0 && fork() == 0) {
        prctl(PR_SET_PDEATHSIG, 9);
        for (;;) {
            free(malloc(100));
            usleep(1000);
        }
    }
}

int main(int argc, char** argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // for a kernel with Yama
    for (int index = 0; index < kEarlyBlocks; ++index)
        early[index] = memset(malloc(kEarlyBytes), 1, kEarlyBytes);
    earlyMapping = mapAndFill();
    if (argc > 1) killFor(strcmp(argv[1], "sandboxed") == 0 ? SYS_connect : SYS_mincore);
    char order[32] = "";
    do {
        obey(order);
        puts("done");
        fflush(stdout);
    } while (fgets(order, sizeof order, stdin) != NULL);
    return 0;
}
