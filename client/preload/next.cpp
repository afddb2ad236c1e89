#include "client/preload/next.hpp"

#include <dlfcn.h>

namespace tidemark::client {
namespace {

template <class Function>
void find(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

constinit std::atomic<const NextFunctions*> foundNextFunctions = nullptr;

// All at the first call of any. glibc's dlsym allocates nothing when it succeeds, but it frees the
// last error: a later look-up could come from inside the code that is using that error.
const NextFunctions& findNextFunctions() {
    static constinit NextFunctions functions{};
    find(functions.malloc, "malloc");
    find(functions.calloc, "calloc");
    find(functions.realloc, "realloc");
    find(functions.free, "free");
    find(functions.alignedAlloc, "aligned_alloc");
    find(functions.memalign, "memalign");
    find(functions.posixMemalign, "posix_memalign");
    find(functions.valloc, "valloc");
    find(functions.pvalloc, "pvalloc");
    find(functions.mmap, "mmap");
    find(functions.munmap, "munmap");
    find(functions.mprotect, "mprotect");
    find(functions.mremap, "mremap");
    find(functions.sbrk, "sbrk");
    find(functions.usableSize, "malloc_usable_size");
    find(functions.sigaction, "sigaction");
    find(functions.signal, "signal");
    find(functions.sysvSignal, "sysv_signal");
    find(functions.sigset, "sigset");
    find(functions.raise, "raise");
    find(functions.kill, "kill");
    find(functions.startMain, "__libc_start_main");
    find(functions.exit, "exit");
    find(functions.exitAtOnce, "_exit");
    find(functions.makecontext, "makecontext");
    find(functions.sigaltstack, "sigaltstack");
    find(functions.prctl, "prctl");
    find(functions.dlopen, "dlopen");
    find(functions.dlclose, "dlclose");
    find(functions.syscall, "syscall");
    foundNextFunctions.store(&functions, std::memory_order_release);
    return functions;
}

}  // namespace tidemark::client
