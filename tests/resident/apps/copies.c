// A parent whose two forked children come to have copies of its pages, or only seem to. It prints
// how much the kernel's count of the three processes' memory has risen since the fork.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum { Children = 2, Records = 100000, RecordBytes = 312, BufferBytes = 32 << 20 };

static char* records[Records];
static char* volatile untouched;
static char* volatile kept;
static char* mapped;

// Shared pages are divided among their processes. It does not allocate.
static size_t proportionalBytes(pid_t pid) {
    char text[2048] = "";
    snprintf(text, sizeof text, "/proc/%d/smaps_rollup", pid);
    const int file = open(text, O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0) abort();
    close(file);
    return strtoul(strstr(text, "Pss_Anon:") + strlen("Pss_Anon:"), NULL, 10) << 10;
}

__attribute__((noinline)) static char* makeRecord(void) {
    return memset(malloc(RecordBytes), 1, RecordBytes);
}

__attribute__((noinline)) static char* makeBuffer(void) {
    return memset(malloc(BufferBytes), 1, BufferBytes);
}

__attribute__((noinline)) static char* makeMapping(void) {
    return memset(
        mmap(NULL, BufferBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
        BufferBytes);
}

static void rest(void) {}

static void countUses(void) {
    for (int record = 0; record < Records; ++record) ++records[record][0];
}

static void fillMapping(void) { memset(mapped, 2, BufferBytes); }

// Each process gets the same addresses.
static void takeNewPages(void) {
    memset(untouched, 1, BufferBytes);
    kept = makeBuffer();
}

int main(int count, char** words) {
    static const struct {
        const char* name;
        void (*inParent)(void);
        void (*inChild)(void);
    } kScenarios[] = {{"children", rest, countUses},
                      {"parent", countUses, rest},
                      {"mapping", rest, fillMapping},
                      {"new", takeNewPages, takeNewPages}};
    size_t chosen = 0;
    while (count == 2 && strcmp(words[1], kScenarios[chosen].name) != 0)
        if (++chosen == sizeof kScenarios / sizeof *kScenarios) return 2;

    for (int record = 0; record < Records; ++record) records[record] = makeRecord();
    kept = makeBuffer();
    untouched = calloc(1, BufferBytes);
    if (kScenarios[chosen].inChild == fillMapping) mapped = makeMapping();
    const size_t before = proportionalBytes(getpid());

    int ready[2];
    pid_t children[Children];
    char sign = 0;
    if (pipe(ready) != 0) return 1;
    for (int child = 0; child < Children; ++child) {
        if ((children[child] = fork()) != 0) continue;
        kScenarios[chosen].inChild();
        if (write(ready[1], &sign, 1) == 1) pause();
        _exit(1);
    }
    kScenarios[chosen].inParent();
    for (int child = 0; child < Children; ++child)
        if (read(ready[0], &sign, 1) != 1) return 1;
    usleep(500000);
    size_t after = proportionalBytes(getpid());
    for (int child = 0; child < Children; ++child) after += proportionalBytes(children[child]);
    for (int child = 0; child < Children; ++child) kill(children[child], SIGKILL);
    while (wait(NULL) > 0) continue;
    printf("{\"rise\":%zu}\n", after - before);
    return 0;
}
