// The functions that the program would call without Tidemark.
#pragma once

#include <dlfcn.h>
#include <sys/types.h>
#include <atomic>
#include <csignal>
#include <cstdint>

namespace tidemark::client {

struct NextFunctions {
    void* (*malloc)(size_t);
    void* (*calloc)(size_t, size_t);
    void* (*realloc)(void*, size_t);
    void (*free)(void*);
    void* (*alignedAlloc)(size_t, size_t);
    void* (*memalign)(size_t, size_t);
    int (*posixMemalign)(void**, size_t, size_t);
    void* (*valloc)(size_t);
    void* (*pvalloc)(size_t);
    void* (*mmap)(void*, size_t, int, int, int, off_t);
    int (*munmap)(void*, size_t);
    int (*mprotect)(void*, size_t, int);
    void* (*mremap)(void*, size_t, size_t, int, ...);
    int (*madvise)(void*, size_t, int);
    void* (*shmat)(int, const void*, int);
    int (*shmdt)(const void*);
    void* (*sbrk)(intptr_t);
    size_t (*usableSize)(void*);
    int (*sigaction)(int, const struct sigaction*, struct sigaction*);
    sighandler_t (*signal)(int, sighandler_t);
    sighandler_t (*sysvSignal)(int, sighandler_t);
    sighandler_t (*sigset)(int, sighandler_t);
    int (*raise)(int);
    int (*kill)(pid_t, int);
    // Trampolines jump to these.
    void* startMain;
    void* exit;
    void* exitAtOnce;
    void* makecontext;
    void* getcontext;
    void* setcontext;
    void* swapcontext;
    void* longjmp;
    void* bsdLongjmp;
    void* siglongjmp;
    void* checkedLongjmp;
    void* sigaltstack;
    void* prctl;
    void* dlopen;
    void* syscall;
};

template <class Function>
void findNext(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

extern constinit std::atomic<const NextFunctions*> foundNextFunctions;
const NextFunctions& findNextFunctions();

inline const NextFunctions& next() {
    const NextFunctions* const found = foundNextFunctions.load(std::memory_order_acquire);
    return found != nullptr ? *found : findNextFunctions();
}

}  // namespace tidemark::client
