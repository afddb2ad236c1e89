// A program that makes recording hard: it jumps out of malloc, uses up its descriptors, or starts
// other programs in every way. The first argument says which.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { kJumps = 60, kMarkedBytes = 7001, kChildBytes = 50003 };

static void* volatile sink;
static sigjmp_buf landing;
static ucontext_t resumed;
static int leavesByContext;

static void keepOne(size_t bytes) { sink = malloc(bytes); }

static void churn(long pairs) {
    for (; pairs != 0; --pairs) free(sink = malloc(24));
}

// The array leaves the frames of the abandoned call as they were.
__attribute__((noinline)) static void keepOneFromDeepDown(void) {
    char untouched[20000];
    sink = untouched;
    keepOne(kMarkedBytes);
    sink = NULL;
}

static void leaveHandler(int signal) {
    if (leavesByContext) setcontext(&resumed);
    siglongjmp(landing, signal);
}

// glibc serves the churn from the thread's cache, where a jump can spoil only the list of that one
// size. So each round has a size of its own.
static void jump(const char* how) {
    static char otherStack[1 << 16];
    static volatile int jumps;
    leavesByContext = strcmp(how, "setcontext") == 0;
    if (strcmp(how, "altstack") == 0)
        sigaltstack(&(stack_t){.ss_sp = otherStack, .ss_size = sizeof otherStack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = leaveHandler, .sa_flags = SA_ONSTACK},
              NULL);
    if (leavesByContext)
        getcontext(&resumed);
    else
        sigsetjmp(landing, 1);
    if (jumps % 2 == 0)
        keepOne(kMarkedBytes);
    else
        keepOneFromDeepDown();
    if (++jumps == kJumps) return;
    const size_t bytes = (size_t)jumps * 16;
    free(sink = malloc(bytes));
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50 + jumps}}, NULL);
    for (;;) free(sink = malloc(bytes));
}

static void forkWithoutDescriptors(rlim_t limit) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit});
    while (open("/dev/null", O_RDONLY) >= 0) continue;
    if (fork() == 0) {
        keepOne(kChildBytes);
        _exit(fcntl(0, F_GETFD) < 0 || fcntl(1, F_GETFD) < 0 || dup(0) >= 0);
    }
    int status = 0;
    wait(&status);
    exit(status != 0);
}

static void execAs(const char* how, char** words) {
    if (strcmp(how, "execl") == 0) execl(words[0], words[0], "a", NULL);
    if (strcmp(how, "execlp") == 0) execlp(words[0], words[0], "a", NULL);
    if (strcmp(how, "execle") == 0) execle(words[0], words[0], "a", NULL, environ);
    if (strcmp(how, "execv") == 0) execv(words[0], words);
    if (strcmp(how, "execvp") == 0) execvp(words[0], words);
    if (strcmp(how, "execvpe") == 0) execvpe(words[0], words, environ);
    if (strcmp(how, "execveat") == 0) execveat(AT_FDCWD, words[0], words, environ, 0);
    if (strcmp(how, "fexecve") == 0) fexecve(open(words[0], O_RDONLY), words, environ);
    if (strcmp(how, "syscall") == 0) syscall(SYS_execve, words[0], words, environ);
}

// Runs `program a`, and waits for it.
static void start(const char* how, char* program) {
    char* words[] = {program, "a", NULL};
    char command[4096];
    snprintf(command, sizeof command, "%s a", program);
    pid_t child = 0;
    if (strcmp(how, "system") == 0) {
        sink = system(command) == 0 ? NULL : program;
    } else if (strcmp(how, "popen") == 0) {
        pclose(popen(command, "w"));
    } else if (strcmp(how, "posix_spawn") == 0) {
        posix_spawn(NULL, program, NULL, NULL, words, environ);
    } else if (strcmp(how, "posix_spawnp") == 0) {
        posix_spawnp(&child, program, NULL, NULL, words, environ);
    } else if (strcmp(how, "vfork") == 0) {
        if (vfork() == 0) {  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
            execve(program, words, environ);
            _exit(1);
        }
    } else if (fork() == 0) {
        execAs(how, words);
        _exit(1);
    }
    wait(NULL);
}

static void killAsTheyStart(void) {
    for (int round = 0; round < 30; ++round) {
        pid_t child = 0;
        if (posix_spawnp(&child, "sleep", NULL, NULL, (char*[]){"sleep", "9", NULL}, environ) != 0)
            exit(1);
        usleep(round * 50);
        kill(child, SIGKILL);
        wait(NULL);
    }
}

static void printAddressSpace(void) {
    long pages = 0;
    FILE* const sizes = fopen("/proc/self/statm", "r");
    if (fscanf(sizes, "%ld", &pages) == 1) printf("%ld\n", pages * getpagesize());
    fclose(sizes);
}

int main(int count, char** words) {
    if (count < 2) return 2;
    const char* const mode = words[1];
    if (strcmp(mode, "jumps") == 0) jump(words[2]);
    if (strcmp(mode, "forksWithoutDescriptors") == 0) forkWithoutDescriptors(atoi(words[2]));
    if (strcmp(mode, "starts") == 0) start(words[2], words[3]);
    if (strcmp(mode, "startsWithoutVariables") == 0) {
        environ = &words[count];
        start(words[2], words[3]);
    }
    if (strcmp(mode, "killsAsTheyStart") == 0) killAsTheyStart();
    if (strcmp(mode, "printsAddressSpace") == 0) printAddressSpace();
    if (strcmp(mode, "churns") == 0) churn(atol(words[2]));
    if (strcmp(mode, "churnsWithNoRoom") == 0) {
        churn(1);
        setrlimit(RLIMIT_AS, &(struct rlimit){1, 1});
        churn(atol(words[2]));
    }
    return 0;
}
