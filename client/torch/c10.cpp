#include "client/torch/c10.hpp"

#include <dlfcn.h>
#include <link.h>
#include <tidemark/backend.h>
#include <algorithm>
#include <span>
#include <string_view>

#include "client/preload/allocator_copies.hpp"
#include "client/preload/hook.hpp"

namespace tidemark::client::torch {
namespace {

constinit RealFunctions real{};
constinit std::atomic<bool> realFound = false;

const link_map* binaryAt(const void* address) {
    dl_find_object found{};
    return _dl_find_object(const_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

// Python loads PyTorch with RTLD_LOCAL, out of the reach of RTLD_NEXT. The handle is never closed,
// so the function stays where it is.
void* lookUpFrom(const void* caller, const char* name) {
    const link_map* const binary = binaryAt(caller);
    for (const char* const library : {binary != nullptr ? binary->l_name : "", "libc10.so"})
        if (void* const handle = *library != 0 ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : nullptr)
            if (void* const function = dlsym(handle, name)) return function;
    return dlsym(RTLD_NEXT, name);
}

// Takes no lock: a second thread may come here while it holds the loader's. Both find the same.
// The loader's own blocks are recorded as ever, since it also frees earlier ones.
void findRealFunctions(const void* caller) {
    const ErrnoGuard keepErrno;
    const auto find = [&]<class Function>(Function*& function, const char* name) {
        auto* const found = reinterpret_cast<Function*>(lookUpFrom(caller, name));
        __atomic_store_n(&function, found, __ATOMIC_RELAXED);
    };
    find(real.isEnabled, TIDEMARK_C10_IS_ENABLED);
    find(real.reportUsage, TIDEMARK_C10_REPORT_USAGE);
    find(real.reportFailure, TIDEMARK_C10_REPORT_FAILURE);
    find(real.cpuNew, TIDEMARK_C10_CPU_NEW);
    find(real.cpuDelete, TIDEMARK_C10_CPU_DELETE);
    while (dlerror() != nullptr) continue;
    realFound.store(true, std::memory_order_release);
}

// Whether the binary asks the loader for that function, which then gives it the hook.
bool callsThroughLoader(const link_map& binary, std::string_view function) {
    const auto entry = [&](Elf64_Sxword tag) -> std::uintptr_t {
        for (const Elf64_Dyn* at = binary.l_ld; at->d_tag != DT_NULL; ++at)
            if (at->d_tag == tag) return at->d_un.d_ptr;
        return 0;
    };
    // The loader leaves the addresses in a read-only table as they are in the file.
    const auto table = [&](Elf64_Sxword tag) {
        return entry(tag) + (entry(tag) < binary.l_addr ? binary.l_addr : 0);
    };
    const auto* const symbols = reinterpret_cast<const Elf64_Sym*>(table(DT_SYMTAB));
    const auto* const names = reinterpret_cast<const char*>(table(DT_STRTAB));
    const auto isAmong = [&](Elf64_Sxword relocations, Elf64_Sxword bytes) {
        return std::ranges::any_of(
            std::span(reinterpret_cast<const Elf64_Rela*>(table(relocations)),
                      entry(bytes) / sizeof(Elf64_Rela)),
            [&](const Elf64_Rela& one) {
                return function == names + symbols[ELF64_R_SYM(one.r_info)].st_name;
            });
    };
    return isAmong(DT_JMPREL, DT_PLTRELSZ) || isAmong(DT_RELA, DT_RELASZ);
}

void checkLoadedBinary(const link_map& binary) {
    std::string_view name = binary.l_name;
    name.remove_prefix(name.rfind('/') + 1);
    if (!name.starts_with("libc10.so") && !name.starts_with("libc10-")) return;
    if (!callsThroughLoader(binary, TIDEMARK_C10_REPORT_USAGE))
        tidemark_notice(tidemark_text_of(
            "this PyTorch lacks the hook c10::reportMemoryUsageToProfiler, so its tensors may show "
            "only as malloc and driver blocks"));
}

}  // namespace

const RealFunctions& realFunctions(const void* caller) {
    if (!realFound.load(std::memory_order_acquire)) [[unlikely]]
        findRealFunctions(caller);
    return real;
}

const RealFunctions& realFunctionsOfRedirections() {
    realFound.store(true);
    return real;
}

}  // namespace tidemark::client::torch

// Every library calls this as it starts, if anybody defines it, which only gprof's start-up code
// does. Wrapping dlopen instead would change where that looks for files.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" TIDEMARK_HOOK void __gmon_start__() {
    using namespace tidemark::client;
    if (isSanitized()) return;
    hookNewBinaries();
    if (const link_map* const binary = torch::binaryAt(__builtin_return_address(0)))
        torch::checkLoadedBinary(*binary);
}
