// Allocates from deep stacks, and from stacks that begin or end in unusual ways. It is built twice:
// plain, for `tidemark run`, and with the client linked.
#define _GNU_SOURCE
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidemark/tidemark.h>
#include <ucontext.h>

#define OWN_FRAME __attribute__((noinline))

static void* volatile lastBlock;
static void* frames[40000];
static int printsDepth;
static volatile int turnedLeft;
static volatile int turnedRight;

// Prints the block's size, and how many frames the C library finds in its stack.
OWN_FRAME static void allocate(size_t bytes) {
    lastBlock = malloc(bytes);
    TIDEMARK_ALLOC(lastBlock, bytes);
    if (printsDepth) printf("%zu %d\n", bytes, backtrace(frames, sizeof frames / sizeof *frames));
}

OWN_FRAME static void descend(int levels, size_t bytes) {
    if (levels > 0)
        descend(levels - 1, bytes);
    else
        allocate(bytes);
}

OWN_FRAME static void readSettings(int levels) { descend(levels, 1001); }
OWN_FRAME static void serveClient(int levels) { descend(levels, 50001); }

// Each level allocates, and goes on from one of two lines.
OWN_FRAME static void wander(int levels, uint64_t random) {
    allocate(77);
    random = random * 6364136223846793005U + 1442695040888963407U;
    if (levels == 1) return;
    // The stores keep the compiler from joining the two calls.
    if (random >> 63) {
        wander(levels - 1, random);
        turnedLeft = 1;
    } else {
        wander(levels - 1, random);
        turnedRight = 1;
    }
}

// Keeps a block from each of 2^levels stacks, in a list.
OWN_FRAME static void branch(int levels, void** list) {
    if (levels > 0) {
        branch(levels - 1, list);
        branch(levels - 1, list);
        return;
    }
    void** const block = malloc(sizeof *block);
    *block = *list;
    *list = block;
}

static void useManyStacks(int levels) {
    void* list = NULL;
    readSettings(3);
    branch(levels, &list);
    for (void* next = NULL; list != NULL; list = next) {
        next = *(void**)list;
        free(list);
    }
    serveClient(3);
    static void* volatile kept;
    kept = lastBlock;
    (void)kept;
}

// Calls `function` from code with no unwind tables, which has this in its frame pointer.
void callWithoutTables(void (*function)(void), uintptr_t framePointer);
// Runs `function` on another stack, as fiber libraries do: it returns to an address that no call
// has left there.
void startByJump(void (*function)(void), void* stackTop);
__asm__(
    ".pushsection .text\n"
    "callWithoutTables:\n"
    "push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret\n"
    "startByJump:\n"
    "push %rbx; mov %rsp, %rbx; mov %rsi, %rsp\n"
    "lea 1f(%rip), %rax; push %rax; jmp *%rdi\n"
    ".fill 8, 1, 0x90\n"
    "1: mov %rbx, %rsp; pop %rbx; ret\n"
    ".popsection");

static void belowNoTables(void) { allocate(2001); }
static void inFiber(void) { allocate(3001); }
static void inHandler(int signal) { allocate(3000 + (size_t)signal); }
static void* inThread(void* levels) {
    descend(*(int*)levels, 3002);
    return NULL;
}
static void atExit(void) { allocate(3003); }

static void useEveryEntry(int levels) {
    static _Alignas(16) char stack[1 << 18];
    ucontext_t caller;
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, inFiber, 0);
    swapcontext(&caller, &fiber);
    startByJump(inFiber, stack + sizeof stack);

    sigaltstack(&fiber.uc_stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = inHandler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inHandler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    raise(SIGUSR2);

    pthread_t thread;
    pthread_create(&thread, NULL, inThread, &levels);
    pthread_join(thread, NULL);
    atexit(atExit);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const int levels = atoi(argv[2]);
    if (strcmp(argv[1], "two-callers") == 0) {
        printsDepth = 1;
        readSettings(levels);
        serveClient(levels);
    } else if (strcmp(argv[1], "wander") == 0) {
        wander(levels, 1);
    } else if (strcmp(argv[1], "many") == 0) {
        useManyStacks(levels);
    } else if (strcmp(argv[1], "no-tables") == 0) {
        callWithoutTables(belowNoTables, 0);
        callWithoutTables(belowNoTables, 1);
    } else {
        useEveryEntry(levels);
    }
    lastBlock = NULL;
    return 0;
}
