/* Knows nothing of Tidemark. plain_program NAME runs one of these, for `tidemark run` to record. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void* volatile kept;

/* Leaves 1 + 2 + 4 + ... + 256 bytes, in nine blocks. */
static int family(void) {
    void* aligned = NULL;
    volatile size_t tooMuch = SIZE_MAX / 2;
    kept = malloc(1);
    kept = calloc(1, 2);
    kept = realloc(malloc(1000), 4);
    kept = reallocarray(NULL, 2, 4);
    kept = aligned_alloc(16, 16);
    kept = memalign(64, 32);
    kept = posix_memalign(&aligned, 64, 64) == 0 ? aligned : NULL;
    kept = valloc(128);
    kept = malloc(256);
    if (realloc(kept, tooMuch) != NULL || errno != ENOMEM) return 1;
    if (reallocarray(NULL, tooMuch, 4) != NULL || malloc(tooMuch) != NULL) return 1;
    kept = realloc(malloc(5000), 0);
    free(NULL);
    return 0;
}

/* Leaves 3 + 6 + 20 + 2 pages of anonymous memory in use. */
static int mappings(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    const size_t page = 4096;
    const int usable = PROT_READ | PROT_WRITE;
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    char* const holed = mmap(NULL, 10 * page, usable, anonymous, -1, 0);
    munmap(holed + 3 * page, page);
    memset(holed, 1, 3 * page);
    memset(holed + 4 * page, 1, 6 * page);
    kept =
        mremap(mmap(NULL, 5 * page, usable, anonymous, -1, 0), 5 * page, 20 * page, MREMAP_MAYMOVE);
    memset(kept, 1, 20 * page);
    char* const reserved = mmap(NULL, (size_t)1 << 34, PROT_NONE, anonymous, -1, 0);
    mprotect(reserved + page, 2 * page, usable);
    memset(reserved + page, 1, 2 * page);
    kept = mmap(NULL, (size_t)1 << 30, usable, anonymous | MAP_NORESERVE, -1, 0);
    mprotect(mmap(NULL, page, PROT_NONE, anonymous | MAP_NORESERVE, -1, 0), page, usable);
    kept = mmap(NULL, (size_t)1 << 28, PROT_READ, MAP_SHARED, memfd_create("file", 0), 0);
    return 0;
}

static int killsItself(void) {
    for (int block = 0; block < 1000; ++block)
        kept = malloc(77); /* allocated just before the kill */
    return raise(SIGKILL);
}

static int forks(void) {
    void* const inherited = kept = malloc(100);
    if (fork() == 0) {
        free(inherited);
        kept = malloc(7);
        _exit(0);
    }
    return wait(NULL) > 0 ? 0 : 1;
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    if (strcmp(argv[1], "family") == 0) return family();
    if (strcmp(argv[1], "mappings") == 0) return mappings();
    if (strcmp(argv[1], "killsItself") == 0) return killsItself();
    return strcmp(argv[1], "forks") == 0 ? forks() : 2;
}
