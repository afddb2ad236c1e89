// One thread that is always in the middle of something, and checks that it is not disturbed. It
// prints "done" once it has begun, and again for each SIGUSR1. It exits if anything is wrong.
//   busy malloc | loader PLUG_IN | registers | sleep | suspend | write
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t isAsked = 1;
static const char* plugIn;

static void require(int holds, const char* what) {
    if (holds) return;
    printf("wrong: %s\n", what);
    exit(1);
}

static void onQuestion(int signal) { isAsked = signal; }

static void allocate(void) {
    static unsigned char* blocks[64];
    static unsigned next = 1;
    next = next * 1103515245 + 12345;
    const unsigned place = next >> 16 & 63;
    require(blocks[place] == NULL || *blocks[place] == place, "a block's contents");
    free(blocks[place]);
    blocks[place] = malloc(1 + (next >> 20));
    *blocks[place] = (unsigned char)place;
}

// Its own share of the work is what lets a tracer find it outside the loader.
static void load(void) {
    void* const library = dlopen(plugIn, RTLD_NOW);
    require(library != NULL && dlclose(library) == 0, "dlopen");
    require(dlopen("/nowhere.so", RTLD_NOW) == NULL, "a missing library");
    for (volatile int step = 0; step < 20000; step = step + 1) continue;
    const char* const error = dlerror();
    require(error != NULL && strstr(error, "nowhere") != NULL, "dlerror");
}

// The carry flag, the red zone and two kinds of registers keep their values through the loop.
static void holdRegisters(void) {
    const unsigned long value = 0x0123456789abcdef;
    unsigned long kept[4] = {0};
    errno = EDOM;
    __asm__ volatile(
        "movq %1, %%xmm0; mov %1, %%r11; mov %1, -128(%%rsp); mov $3000000, %%ecx; stc\n"
        "1: dec %%ecx; jnz 1b\n"
        "setc (%0); movq %%xmm0, 8(%0); mov %%r11, 16(%0); mov -128(%%rsp), %%rcx; mov %%rcx, "
        "24(%0)"
        :
        : "r"(kept), "r"(value)
        : "rcx", "r11", "xmm0", "cc", "memory");
    require(kept[0] == 1 && kept[1] == value && kept[2] == value && kept[3] == value, "registers");
    require(errno == EDOM, "errno");
}

static double secondsNow(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void sleepFully(void) {
    const double start = secondsNow();
    const struct timespec time = {0, 200000000};
    if (nanosleep(&time, NULL) == 0)
        require(secondsNow() - start >= 0.2, "the length of a sleep");
    else
        require(errno == EINTR && isAsked, "an interrupted sleep");
}

static void suspend(void) {
    sigset_t none;
    sigset_t blocked;
    sigemptyset(&none);
    sigsuspend(&none);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    require(isAsked && sigismember(&blocked, SIGUSR1) && !sigismember(&blocked, SIGTERM),
            "signals");
}

// A child empties the pipe slowly, and checks the order of the bytes.
static void writeFully(void) {
    enum { kWords = 1 << 17 };
    static unsigned words[kWords];
    int ends[2];
    require(pipe(ends) == 0, "a pipe");
    if (fork() == 0) {
        close(ends[1]);
        FILE* const input = fdopen(ends[0], "r");
        unsigned count = 0;
        for (unsigned word = 0; fread(&word, sizeof word, 1, input) == 1; ++count) {
            if (word != count) _exit(1);
            if (count % 8192 == 0) usleep(20000);
        }
        _exit(0);
    }
    for (unsigned word = 0; word < kWords; ++word) words[word] = word;
    require(write(ends[1], words, sizeof words) == sizeof words || isAsked, "a whole write");
    close(ends[0]);
    close(ends[1]);
    int status = 1;
    require(wait(&status) > 0 && status == 0, "the bytes that were written");
}

int main(int argc, char** argv) {
    const char* const mode = argc > 1 ? argv[1] : "";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // for a kernel with Yama
    signal(SIGUSR1, onQuestion);
    sigset_t question;
    sigemptyset(&question);
    sigaddset(&question, SIGUSR1);
    if (strcmp(mode, "suspend") == 0) sigprocmask(SIG_BLOCK, &question, NULL);
    plugIn = argv[argc - 1];
    void (*const work)(void) = strcmp(mode, "malloc") == 0      ? allocate
                               : strcmp(mode, "loader") == 0    ? load
                               : strcmp(mode, "registers") == 0 ? holdRegisters
                               : strcmp(mode, "suspend") == 0   ? suspend
                               : strcmp(mode, "write") == 0     ? writeFully
                                                                : sleepFully;
    for (;;) {
        if (isAsked) {
            isAsked = 0;
            puts("done");
            fflush(stdout);
        }
        work();
    }
}
