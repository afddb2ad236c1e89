// Small programs with fibers. Each block has a size of its own, by which the tests find it.
#undef _FORTIFY_SOURCE  // which forbids longjmp to another stack
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include <tracy/TracyC.h>
#include <tracy/Tracy.hpp>

#include "scenario.hpp"

namespace {

using Stack = std::array<char, 128 << 10>;
ucontext_t home, first, second;
Stack firstStack, secondStack;
void* volatile lastBlock;

[[gnu::noinline]] void allocate(std::size_t size) { lastBlock = std::malloc(size); }

void make(ucontext_t& context, Stack& stack, void (*function)(), ucontext_t* link = nullptr) {
    getcontext(&context);
    context.uc_stack = {stack.data(), 0, stack.size()};
    context.uc_link = link;
    makecontext(&context, function, 0);
}

void takeTurns(const char* name, std::size_t size, ucontext_t& own, ucontext_t& other) {
    TIDEMARK_ZONE(name);
    TIDEMARK_OWNER(name);
    for (int turn = 0; turn < 10; ++turn) {
        allocate(size);
        swapcontext(&own, &other);
    }
}

// The first fiber starts before any zone has begun.
SCENARIO(twoFibers) {
    make(
        first, firstStack, [] { takeTurns("A", 1001, first, second); }, &second);
    make(
        second, secondStack, [] { takeTurns("B", 7, second, first); }, &home);
    swapcontext(&home, &first);
}

// One returns to a fiber that has not started, and that one to a context from getcontext.
SCENARIO(links) {
    TIDEMARK_ZONE("main");
    make(
        first, firstStack,
        [] {
            TIDEMARK_ZONE_BEGIN("left open");
            allocate(101);
        },
        &second);
    make(
        second, secondStack, [] { allocate(102); }, &home);
    static volatile bool hasRun = false;
    getcontext(&home);
    if (!hasRun) {
        hasRun = true;
        setcontext(&first);
    }
    allocate(103);
}

void suspendInZone(const char* name, std::size_t size, ucontext_t& own) {
    TIDEMARK_ZONE(name);
    swapcontext(&own, &home);
    allocate(size);
}

// The fibers take turns on one stack, which is saved and put back.
SCENARIO(sharedStack) {
    make(
        first, firstStack, [] { suspendInZone("A", 101, first); }, &home);
    swapcontext(&home, &first);
    secondStack = firstStack;
    make(
        second, firstStack, [] { suspendInZone("B", 102, second); }, &home);
    swapcontext(&home, &second);
    firstStack.swap(secondStack);
    swapcontext(&home, &first);
    firstStack = secondStack;
    swapcontext(&home, &second);
}

// Both are made in one variable, and copied from it.
SCENARIO(copiedContexts) {
    static ucontext_t model;
    make(
        model, firstStack, [] { suspendInZone("A", 101, first); }, &home);
    first = model;
    swapcontext(&home, &first);
    make(
        model, secondStack, [] { suspendInZone("B", 102, second); }, &home);
    second = model;
    swapcontext(&home, &second);
    swapcontext(&home, &first);
    swapcontext(&home, &second);
}

SCENARIO(abandoned) {
    make(first, firstStack, [] { suspendInZone("replaced", 1, first); });
    swapcontext(&home, &first);
    make(first, firstStack, [] {
        allocate(101);
        suspendInZone("never resumed", 1, first);
    });
    swapcontext(&home, &first);
    make(
        second, firstStack, [] { allocate(102); }, &home);
    swapcontext(&home, &second);
}

SCENARIO(leftByLongjmp) {
    static sigjmp_buf inMain;
    static jmp_buf inFiber;
    TIDEMARK_ZONE("main");
    make(first, firstStack, [] {
        TIDEMARK_ZONE_BEGIN("fiber");
        if (setjmp(inFiber) == 0) longjmp(inFiber, 1);
        allocate(101);
        siglongjmp(inMain, 1);
    });
    if (sigsetjmp(inMain, 0) == 0) swapcontext(&home, &first);
    allocate(102);
}

// Another thread runs the code that began on the first thread's stack.
SCENARIO(mainMoves) {
    static ucontext_t worker;
    static std::thread thread;
    TIDEMARK_ZONE("main");
    make(
        first, firstStack,
        [] {
            thread = std::thread([] {
                TIDEMARK_ZONE("worker");
                swapcontext(&worker, &home);
                allocate(102);
            });
            thread.join();
        },
        &home);
    swapcontext(&home, &first);
    allocate(101);
    swapcontext(&home, &worker);
    allocate(103);
}

SCENARIO(forkWithFibers) {
    make(
        first, firstStack, [] { takeTurns("A", 1001, first, second); }, &second);
    make(
        second, secondStack, [] { takeTurns("B", 7, second, first); }, &home);
    if (fork() == 0) swapcontext(&home, &first);
    wait(nullptr);
}

// Prints what a hook could disturb.
SCENARIO(undisturbed) {
    TIDEMARK_ZONE("main");
    getcontext(&first);
    first.uc_stack = {firstStack.data(), 0, firstStack.size()};
    first.uc_link = &home;
    sigaddset(&first.uc_sigmask, SIGUSR1);
    static const auto tellState = [] {
        const int error = errno;
        sigset_t blocked;
        sigprocmask(SIG_BLOCK, nullptr, &blocked);
        std::printf("errno=%d blocked=%d upward=%d\n", error, sigismember(&blocked, SIGUSR1),
                    std::fegetround() == FE_UPWARD);
    };
    const auto function = [](int a, int b, int c, int d, int e, int f, int g, int h) {
        tellState();
        std::printf("%d%d%d%d%d%d%d%d\n", a, b, c, d, e, f, g, h);
        std::fesetround(FE_UPWARD);
        try {
            TIDEMARK_ZONE("throws");
            errno = EDOM;
            swapcontext(&first, &home);
            throw 5;
        } catch (const int thrown) {
            tell("caught", thrown);
        }
        allocate(101);
        errno = ERANGE;
        tellState();
        errno = EILSEQ;
    };
    makecontext(&first, reinterpret_cast<void (*)()>(+function), 8, 1, 2, 3, 4, 5, 6, 7, 8);
    errno = EINTR;
    swapcontext(&home, &first);
    tellState();
    swapcontext(&home, &first);
    tellState();

    // A context may be resumed more than once.
    static volatile int resumptions = 0;
    make(second, secondStack, [] { setcontext(&home); });
    swapcontext(&home, &second);
    resumptions = resumptions + 1;
    tell("resumptions", resumptions);
    if (resumptions < 3) setcontext(&home);
}

[[gnu::noinline]] void loseBlockInFiber() {
    void* volatile block = std::malloc(104);
    TIDEMARK_FIBER_ENTER(block);
    block = nullptr;
}

// One block is held only by a suspended fiber, and another only serves as a fiber's id.
SCENARIO(fiberRoots) {
    make(first, firstStack, [] {
        TIDEMARK_ZONE("holds");
        void* volatile held = std::malloc(105);
        swapcontext(&first, &home);
        std::free(held);
    });
    swapcontext(&home, &first);
    loseBlockInFiber();
}

// These need no stacks: to Tidemark, a fiber is whatever lies between the macros.
SCENARIO(manyFibers) {
    for (std::uint64_t fiber = 0; fiber < number + 10; ++fiber) {
        if (fiber < number) {
            TIDEMARK_FIBER_ENTER(fiber);
            TIDEMARK_ZONE_BEGIN("request");
        }
        if (fiber < 10) continue;
        TIDEMARK_FIBER_ENTER(fiber - 10);
        TIDEMARK_ZONE_END();
    }
}

SCENARIO(manyAbandoned) {
    TIDEMARK_ZONE("main");
    for (std::uint64_t fiber = 0; fiber < number; ++fiber) {
        TIDEMARK_FIBER_ENTER_NAMED(fiber, "fiber " + std::to_string(fiber));
        TIDEMARK_ZONE_BEGIN("request");
    }
    TIDEMARK_FIBER_LEAVE();
}

const char* const kLoader = "loader";
TracyCZoneCtx loading;

void beginLoading() {
    TracyCFiberEnter(kLoader);
    TracyCZoneN(zone, "load", 1);
    loading = zone;
    TracyCAlloc(kHeap, 101);
}

void finishLoading() {
    ZoneScopedN("worker");
    TracyFiberEnterHint(kLoader, 1);
    TracyAlloc(kHeap + 4096, 102);
    TIDEMARK_ZONE_METRIC("rows", 1);
    TracyCZoneEnd(loading);
    TracyCFiberLeave;
    TracyAlloc(kHeap + 8192, 103);
}

// A zone begins in one thread, which ends, and goes on in another.
SCENARIO(tracyFiberMoves) {
    std::thread(beginLoading).join();
    std::thread(finishLoading).join();
}

}  // namespace
