// Programs of several processes. The argument names one.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, Page = 4096, Workers = 3 };

static char** arguments;
static void* volatile sink;

static void* written(size_t bytes) { return memset(malloc(bytes), 1, bytes); }

// Later calls overwrite the stack, where the pointer could otherwise be found.
__attribute__((noinline)) static void lose(size_t bytes) {
    sink = written(bytes);
    sink = NULL;
    free(written(Page));
}

static void awaitByte(int pipeEnd) {
    char byte = 0;
    if (read(pipeEnd, &byte, 1) < 0) abort();
}

static void sendByte(int pipeEnd) {
    if (write(pipeEnd, "", 1) != 1) abort();
}

static void awaitChildren(void) {
    while (wait(NULL) > 0) continue;
}

// Each child loses 1,000 bytes at one line, and they run in turn.
static void leaks(void) {
    for (int worker = 0; worker < Workers; ++worker) {
        if (fork() == 0) {
            lose(1000);
            exit(0);
        }
        awaitChildren();
    }
}

static void endings(void) {
    const struct rlimit noCore = {0, 0};
    setrlimit(RLIMIT_CORE, &noCore);
    if (fork() == 0) _exit(5);  // it never allocates
    if (fork() == 0) {
        free(written(10));
        exit(3);
    }
    for (int crash = 0; crash < 2; ++crash)
        if (fork() == 0) {
            free(written(10));
            raise(SIGSEGV);
        }
    const pid_t parent = fork();
    if (parent == 0) {
        const pid_t self = getpid();
        if (fork() != 0) _exit(0);
        free(written(10));
        while (getppid() == self) usleep(1000);
        exit(getppid() == 1 ? 7 : 8);
    }
    awaitChildren();
}

static long proportionalBytesOf(pid_t process) {
    char text[2048] = "";
    snprintf(text, sizeof text, "/proc/%d/smaps_rollup", process);
    const int file = open(text, O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0) abort();
    close(file);
    return strtol(strstr(text, "\nPss:") + strlen("\nPss:"), NULL, 10) << 10;
}

// The workers map one table of 40 MiB, share 30 MiB with their parent, copy a third of that, and
// have 5 MiB each of their own.
static void sharing(void) {
    const int table = memfd_create("table", 0);
    int ready[2];
    int done[2];
    if (ftruncate(table, 40L * MIB) != 0 || pipe(ready) != 0 || pipe(done) != 0) abort();
    char* const inherited = written(30L * MIB);
    pid_t workers[Workers];
    for (int worker = 0; worker < Workers; ++worker) {
        if ((workers[worker] = fork()) != 0) continue;
        void* const own = written(5L * MIB);
        memset(mmap(NULL, 40L * MIB, PROT_WRITE, MAP_SHARED, table, 0), 1, 40L * MIB);
        memset(inherited, 2, 10L * MIB);
        sendByte(ready[1]);
        close(done[1]);
        awaitByte(done[0]);
        free(own);
        _exit(0);
    }
    for (int worker = 0; worker < Workers; ++worker) awaitByte(ready[0]);
    usleep(600000);
    long bytes = proportionalBytesOf(getpid());
    for (int worker = 0; worker < Workers; ++worker) bytes += proportionalBytesOf(workers[worker]);
    printf("pss=%ld\n", bytes);
    close(done[1]);
    awaitChildren();
    free(inherited);
}

// Each has 8 MiB while the other has none, and then both have 5 MiB.
static void turns(void) {
    int toChild[2];
    int toParent[2];
    if (pipe(toChild) != 0 || pipe(toParent) != 0) abort();
    free(written(8L * MIB));
    if (fork() == 0) {
        free(written(8L * MIB));
        void* const block = written(5L * MIB);
        sendByte(toParent[1]);
        awaitByte(toChild[0]);
        free(block);
        _exit(0);
    }
    awaitByte(toParent[0]);
    usleep(2000);
    free(written(5L * MIB));
    usleep(2000);
    sendByte(toChild[1]);
    awaitChildren();
}

// It works until the named pipe that is its second argument has a byte.
static void serves(void) {
    printf("started\n");
    fflush(stdout);
    if (daemon(0, 0) != 0) abort();
    lose(2000);
    awaitByte(open(arguments[2], O_RDWR));
    lose(30000);
    exit(4);
}

static void crashesEarly(void) {
    free(written(10));
    if (fork() == 0) raise(SIGKILL);
    wait(NULL);
}

// Its child has not allocated when it ends.
static void leavesIdleChild(void) {
    free(written(10));
    if (fork() == 0) awaitByte(open(arguments[2], O_RDWR));
}

// In a pid namespace of its own, it gives a grandchild the pid that it had.
static void reusesItsPid(void) {
    const pid_t first = getpid();
    lose(100);
    if (fork() != 0) return;
    lose(20);
    while (kill(first, 0) == 0) usleep(1000);
    for (pid_t child = 0; child != first; wait(NULL)) {
        const int last = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        if (dprintf(last, "%d", first - 1) < 0) abort();
        close(last);
        if ((child = fork()) != 0) continue;
        if (getpid() == first) lose(3);
        exit(0);
    }
}

// Two workers make many events, while short children come and go.
static void busy(void) {
    for (unsigned worker = 0; worker < 2; ++worker) {
        if (fork() != 0) continue;
        lose(7000 + worker);
        for (unsigned step = 0, seed = worker; step < 700000; ++step) {
            free(malloc((size_t)rand_r(&seed) % 60000));
            if (step % 500 == 0) usleep(1000);
        }
        exit(0);
    }
    for (int child = 0; child < 250; ++child) {
        const pid_t pid = fork();
        if (pid == 0) {
            if (child == 3) lose(5000);
            free(written(10));
            _exit(0);
        }
        waitpid(pid, NULL, 0);
    }
    awaitChildren();
}

int main(int count, char** words) {
    static const struct {
        const char* name;
        void (*run)(void);
    } kScenarios[] = {{"leaks", leaks},
                      {"endings", endings},
                      {"sharing", sharing},
                      {"turns", turns},
                      {"serves", serves},
                      {"busy", busy},
                      {"crashesEarly", crashesEarly},
                      {"leavesIdleChild", leavesIdleChild},
                      {"reusesItsPid", reusesItsPid}};
    arguments = words;
    for (size_t index = 0; count >= 2 && index < sizeof kScenarios / sizeof *kScenarios; ++index) {
        if (strcmp(words[1], kScenarios[index].name) != 0) continue;
        kScenarios[index].run();
        return 0;
    }
    return 2;
}
