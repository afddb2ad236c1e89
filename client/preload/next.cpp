#include "client/preload/next.hpp"

namespace tidemark::client {

constinit std::atomic<const NextFunctions*> foundNextFunctions = nullptr;

// All at the first call of any. glibc's dlsym allocates nothing when it succeeds, but it frees the
// last error: a later look-up could come from inside the code that is using that error.
const NextFunctions& findNextFunctions() {
    static constinit NextFunctions functions{};
    findNext(functions.malloc, "malloc");
    findNext(functions.calloc, "calloc");
    findNext(functions.realloc, "realloc");
    findNext(functions.free, "free");
    findNext(functions.alignedAlloc, "aligned_alloc");
    findNext(functions.memalign, "memalign");
    findNext(functions.posixMemalign, "posix_memalign");
    findNext(functions.valloc, "valloc");
    findNext(functions.pvalloc, "pvalloc");
    findNext(functions.mmap, "mmap");
    findNext(functions.munmap, "munmap");
    findNext(functions.mprotect, "mprotect");
    findNext(functions.mremap, "mremap");
    findNext(functions.madvise, "madvise");
    findNext(functions.shmat, "shmat");
    findNext(functions.shmdt, "shmdt");
    findNext(functions.sbrk, "sbrk");
    findNext(functions.usableSize, "malloc_usable_size");
    findNext(functions.sigaction, "sigaction");
    findNext(functions.signal, "signal");
    findNext(functions.sysvSignal, "sysv_signal");
    findNext(functions.sigset, "sigset");
    findNext(functions.raise, "raise");
    findNext(functions.kill, "kill");
    findNext(functions.startMain, "__libc_start_main");
    findNext(functions.exit, "exit");
    findNext(functions.exitAtOnce, "_exit");
    findNext(functions.makecontext, "makecontext");
    findNext(functions.getcontext, "getcontext");
    findNext(functions.setcontext, "setcontext");
    findNext(functions.swapcontext, "swapcontext");
    findNext(functions.longjmp, "longjmp");
    findNext(functions.bsdLongjmp, "_longjmp");
    findNext(functions.siglongjmp, "siglongjmp");
    findNext(functions.checkedLongjmp, "__longjmp_chk");
    findNext(functions.sigaltstack, "sigaltstack");
    findNext(functions.prctl, "prctl");
    findNext(functions.dlopen, "dlopen");
    findNext(functions.syscall, "syscall");
    foundNextFunctions.store(&functions, std::memory_order_release);
    return functions;
}

}  // namespace tidemark::client
