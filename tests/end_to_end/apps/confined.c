// A program that runs under limits, or sandboxes itself. The first argument says how. It is built
// alone, for `tidemark run`, and with the client, whose macros then record the same blocks.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <tidemark/query.h>
#include <tidemark/tidemark.h>
#include <unistd.h>

enum { kLostBytes = 12345, kChildBytes = 50003, kPairs = 300000, kThreads = 3, kNobody = 65534 };

static void* volatile sink;
static atomic_int stage;
static atomic_int threadsStarted;

static void require(int holds) {
    if (!holds) abort();
}

static void* take(size_t bytes) {
    void* const block = malloc(bytes);
    TIDEMARK_ALLOC(block, bytes);
    return block;
}

static void churn(long pairs) {
    for (; pairs != 0; --pairs) {
        void* const block = take(24);
        TIDEMARK_FREE(block);
        free(block);
    }
}

// The array puts the call on pages of the stack that the thread has not been on.
__attribute__((noinline)) static void loseFromDeepDown(size_t bytes) {
    char untouched[100000];
    sink = untouched;
    sink = take(bytes);
    sink = NULL;
}

static long figureInStatus(const char* name) {
    char text[8192] = "";
    FILE* const status = fopen("/proc/self/status", "r");
    require(fread(text, 1, sizeof text - 1, status) != 0);
    fclose(status);
    return atol(strstr(text, name) + strlen(name));
}

// Applies `listed` to the calls in the list, which ends with -1, and `others` to the rest.
static void filter(const int* calls, unsigned listed, unsigned others, unsigned flags) {
    struct sock_filter steps[100] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    unsigned short count = 1;
    for (; *calls >= 0; ++calls) {
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    const struct sock_fprog program = {count, steps};
    // By name, as a library that is loaded later would find it.
    long (*call)(long, ...) = NULL;
    *(void**)&call = dlsym(RTLD_DEFAULT, "syscall");
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(flags == 0 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0
                       : call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
}

#define ALLOW_ONLY(flags, ...) \
    filter((int[]){__VA_ARGS__, -1}, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, flags)
#define FORBID(...) filter((int[]){__VA_ARGS__, -1}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 0)
// What glibc itself needs for the heap, and for threads that end.
#define THREADED                                                                                   \
    SYS_exit_group, SYS_exit, SYS_futex, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_brk, \
        SYS_rt_sigprocmask, SYS_getrandom, SYS_clock_nanosleep

static void* churnAcrossStages(void* isLate) {
    atomic_fetch_add(&threadsStarted, 1);
    while (isLate != NULL && atomic_load(&stage) == 0) continue;
    churn(kPairs);
    while (atomic_load(&stage) == 0) continue;
    loseFromDeepDown(kLostBytes);
    return NULL;
}

static void* sleepLong(void* unused) {
    atomic_fetch_add(&threadsStarted, 1);
    sleep(1000);
    return unused;
}

// One thread makes its first call only after the filter. The others are in the midst of theirs.
static void filterAllThreads(void) {
    pthread_t threads[kThreads + 1];
    pthread_create(&threads[kThreads], NULL, sleepLong, NULL);
    for (int index = 0; index < kThreads; ++index)
        pthread_create(&threads[index], NULL, churnAcrossStages, index == 0 ? threads : NULL);
    // A thread that is still starting makes calls that the filter forbids.
    do usleep(1000);
    while (atomic_load(&threadsStarted) != kThreads + 1);
    ALLOW_ONLY(SECCOMP_FILTER_FLAG_TSYNC, THREADED);
    atomic_store(&stage, 1);
    for (int index = 0; index < kThreads; ++index) pthread_join(threads[index], NULL);
}

static void* workInStrictMode(void* allocates) {
    churn(1);
    sink = malloc(kLostBytes);  // so that the heap need not grow
    free(sink);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) _exit(77);
    if (allocates != NULL) {
        churn(kPairs);
        loseFromDeepDown(kLostBytes);
    }
    require(write(1, "done", 4) == 4);
    syscall(SYS_exit, 0);
    return NULL;
}

static void runOnThread(void* (*work)(void*), void* argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    pthread_join(thread, NULL);
}

static void* churnOnce(void* unused) {
    churn(1);
    return unused;
}

static void forkAndWait(char** program) {
    const pid_t child = fork();
    if (child == 0 && program != NULL) execv(program[0], program);
    if (child == 0) {
        loseFromDeepDown(kChildBytes);
        exit(0);
    }
    int status = -1;
    require(wait(&status) == child && status == 0);
}

// All are alive at once.
static void forkWorkers(void) {
    enum { kWorkers = 20 };
    int started[2];
    int ending[2];
    char byte = 0;
    require(pipe(started) == 0 && pipe(ending) == 0);
    for (int worker = 0; worker < kWorkers; ++worker) {
        if (fork() != 0) continue;
        loseFromDeepDown(kChildBytes);
        require(write(started[1], &byte, 1) == 1 && close(ending[1]) == 0);
        exit((int)read(ending[0], &byte, 1));
    }
    for (int worker = 0; worker < kWorkers; ++worker) require(read(started[0], &byte, 1) == 1);
    close(ending[1]);
    while (wait(NULL) > 0) continue;
}

static void recordInHandler(int signal) {
    (void)signal;
    TIDEMARK_STEP();
}

// With a limit that has a megabyte to spare for the program as it is without Tidemark.
static void lockAll(long ownKibibytes) {
    const rlim_t limit = (ownKibibytes + 1024) << 10;
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit, limit}) != 0) _exit(77);
    require(geteuid() != 0 || seteuid(kNobody) == 0);
    require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    churn(kPairs);
    printf("locked=%ld\n", figureInStatus("VmLck:"));
    printf("small_fits=%d\n", (sink = malloc(512 << 10)) != NULL);
    printf("large_fits=%d\n", (sink = malloc(2 << 20)) != NULL);
    require(munlockall() == 0 && (sink = malloc(2 << 20)) != NULL);
    printf("locks_too_much=%d\n", mlockall(MCL_CURRENT) == 0 || errno != ENOMEM);
}

static void fillAddressSpace(void) {
    int mebibytes = 0;
    printf("filled=");
    while ((sink = take(1 << 20)) != NULL) ++mebibytes;
    printf("%d\n", mebibytes);
}

static void waitForAllChildren(void) {
    sigset_t pending;
    sigpending(&pending);
    require(!sigismember(&pending, SIGCHLD) && wait(NULL) < 0 && errno == ECHILD);
    forkAndWait(NULL);
    require(wait(NULL) < 0 && errno == ECHILD);
}

int main(int count, char** words) {
    if (count < 2) return 2;
#define MODE(name) if (strcmp(words[1], name) == 0)
    churn(1);
    MODE("printsSize") printf("size=%ld\n", figureInStatus("VmSize:"));
    MODE("fills") fillAddressSpace();
    MODE("fillsWithSmallBlocks") while (take(16) != NULL) continue;
    MODE("locksAll") {
        if (count > 3) FORBID(SYS_mount);
        lockAll(atol(words[2]));
    }
    MODE("waitsForAll") waitForAllChildren();
    MODE("forks") forkAndWait(NULL);
    MODE("forksMany") forkWorkers();
    MODE("forksAsNobody") {
        require(setuid(kNobody) == 0);
        forkAndWait(NULL);
    }
    MODE("capturesAsNobody") {
        require(chdir(words[2]) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
        printf("closed=%d\n", tidemark_start_capture("../closed.tide"));
        printf("open=%d\n", tidemark_start_capture("open.tide"));
        loseFromDeepDown(kLostBytes);
    }
    MODE("crashes") {
        churn(kPairs);
        raise(SIGKILL);
    }
    MODE("becomesSubreaper") {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        execv(words[2], &words[2]);
    }
    MODE("unshares") {
        if (unshare(CLONE_NEWUSER) != 0) return errno;
        loseFromDeepDown(kLostBytes);
    }
    MODE("allowsOnlyExit") {
        sink = malloc(kLostBytes);
        free(sink);
        ALLOW_ONLY(0, SYS_exit_group);
        churn(kPairs);
        loseFromDeepDown(kLostBytes);
    }
    MODE("isInterruptedUnderAFilter") {
        static char otherStack[1 << 16];
        sigaltstack(&(stack_t){.ss_sp = otherStack, .ss_size = sizeof otherStack}, NULL);
        sigaction(SIGALRM,
                  &(struct sigaction){.sa_handler = recordInHandler, .sa_flags = SA_ONSTACK}, NULL);
        ualarm(200, 200);
        ALLOW_ONLY(0, SYS_exit_group, SYS_rt_sigreturn);
        churn(kPairs);
    }
    MODE("filtersAllThreads") filterAllThreads();
    MODE("isStrict") workInStrictMode(words);
    MODE("hasAStrictThread") runOnThread(workInStrictMode, count > 2 ? words : NULL);
    MODE("forbidsMadvise") {
        filter((int[]){SYS_madvise, -1}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW, 0);
        runOnThread(churnOnce, NULL);
    }
    MODE("forbidsMount") {
        FORBID(SYS_mount);
        forkAndWait(count > 2 ? &words[2] : NULL);
    }
    MODE("startsAService") {
        FORBID(SYS_sched_setaffinity, SYS_setpriority, SYS_ptrace, SYS_mount, SYS_setresuid);
        execv(words[2], &words[2]);
    }
    MODE("churns") churn(10L * kPairs);
    MODE("forbidsSockets") {
        FORBID(SYS_socket, SYS_gettid);
        forkAndWait(count > 2 ? &words[2] : NULL);
    }
    MODE("passesBadFilters") {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) < 0 && errno == EFAULT);
        const struct sock_fprog nowhere = {4, (struct sock_filter*)4096};
        require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &nowhere) < 0 && errno == EFAULT);
        forkAndWait(NULL);
    }
    return 0;
}
