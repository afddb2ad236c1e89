// operator new and delete. A C++ runtime's own go through malloc and are seen there, but jemalloc,
// tcmalloc and mimalloc bring some that do not. These are recorded here unless the allocator's own
// functions are hooked.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <new>

#include "client/preload/hook.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {
namespace {

struct Operator {
    const char* name;
    void* next = nullptr;
    bool belongsToAllocator = false;
};

enum Form : std::size_t {
    // clang-format off
    New, NewArray, NewQuiet, NewArrayQuiet,
    NewAligned, NewArrayAligned, NewAlignedQuiet, NewArrayAlignedQuiet,
    Delete, DeleteArray, DeleteSized, DeleteArraySized, DeleteQuiet, DeleteArrayQuiet,
    DeleteAligned, DeleteArrayAligned, DeleteSizedAligned, DeleteArraySizedAligned,
    DeleteAlignedQuiet, DeleteArrayAlignedQuiet,
    Forms
    // clang-format on
};

// clang-format off
constinit std::array<Operator, Forms> operators{{
    {"_Znwm"}, {"_Znam"}, {"_ZnwmRKSt9nothrow_t"}, {"_ZnamRKSt9nothrow_t"},
    {"_ZnwmSt11align_val_t"}, {"_ZnamSt11align_val_t"},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t"}, {"_ZnamSt11align_val_tRKSt9nothrow_t"},
    {"_ZdlPv"}, {"_ZdaPv"}, {"_ZdlPvm"}, {"_ZdaPvm"},
    {"_ZdlPvRKSt9nothrow_t"}, {"_ZdaPvRKSt9nothrow_t"},
    {"_ZdlPvSt11align_val_t"}, {"_ZdaPvSt11align_val_t"},
    {"_ZdlPvmSt11align_val_t"}, {"_ZdaPvmSt11align_val_t"},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t"}, {"_ZdaPvSt11align_val_tRKSt9nothrow_t"},
}};
// clang-format on
constinit std::atomic<bool> operatorsFound = false;

std::uintptr_t binaryOf(const void* function) {
    return findModule(reinterpret_cast<std::uintptr_t>(function)).value_or(LoadedModule{}).begin;
}

const Operator& operatorOf(Form form) {
    if (!operatorsFound.load(std::memory_order_acquire)) [[unlikely]]
        findNewAndDelete();
    return operators[form];
}

// A C program, such as Python, has no operators to forward to, and its plugins must get their own.
// The loader passes over a symbol that is local.
void hideUnforwardedOperators() {
    const auto tableOf = [](Elf64_Sxword tag) {
        const Elf64_Dyn* entry = _DYNAMIC;
        while (entry->d_tag != tag) ++entry;
        return entry->d_un.d_ptr;
    };
    // The linker puts the names right after the symbols, in pages that hold no code.
    const std::uintptr_t symbols = tableOf(DT_SYMTAB);
    const std::uintptr_t names = tableOf(DT_STRTAB);
    const std::uintptr_t start = symbols - symbols % getpagesize();
    const auto protect = [&](int access) {
        return next().mprotect(reinterpret_cast<void*>(start), names - start, access) == 0;
    };
    if (!protect(PROT_READ | PROT_WRITE)) return;
    for (Elf64_Sym& symbol :
         std::span(reinterpret_cast<Elf64_Sym*>(symbols), (names - symbols) / sizeof(Elf64_Sym)))
        for (const Operator& form : operators)
            if (form.next == nullptr &&
                std::string_view(form.name) == reinterpret_cast<char*>(names + symbol.st_name))
                symbol.st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    protect(PROT_READ);
}

// The next one may throw, so nothing here may need undoing.
template <Form Which, class... Extra>
[[gnu::always_inline]] inline void* forwardNew(std::size_t size, Extra... extra) {
    const Operator& form = operatorOf(Which);
    const auto allocate = reinterpret_cast<void* (*)(std::size_t, Extra...)>(form.next);
    if (!form.belongsToAllocator || scanFacts.hasHookedMalloc) return allocate(size, extra...);
    lastBlock = nullptr;
    void* const block = allocate(size, extra...);
    if (block == lastBlock) return block;
    clearNewBlock(block, size);
    recordMalloc(block, size, callSite());
    return block;
}

template <Form Which, class... Extra>
void forwardDelete(void* block, Extra... extra) {
    const Operator& form = operatorOf(Which);
    const auto release = reinterpret_cast<void (*)(void*, Extra...)>(form.next);
    if (!form.belongsToAllocator || scanFacts.hasHookedMalloc) return release(block, extra...);
    recordFree(block);
    insideAllocator([&] { release(block, extra...); });
}

}  // namespace

// All at once and at the start, while the loader's lock cannot be held by another thread.
void findNewAndDelete() {
    if (operatorsFound.load()) return;
    const ErrnoGuard keepErrno;
    const Unrecorded ownAllocations;
    const std::uintptr_t allocator = binaryOf(reinterpret_cast<void*>(next().malloc));
    for (Operator& form : operators) {
        form.next = dlsym(RTLD_NEXT, form.name);
        form.belongsToAllocator = form.next != nullptr && binaryOf(form.next) == allocator;
    }
    while (dlerror() != nullptr) continue;
    hideUnforwardedOperators();
    operatorsFound.store(true);
}

}  // namespace tidemark::client

using namespace tidemark::client;
using Align = std::align_val_t;
using Quiet = const std::nothrow_t&;

// clang-format off
void* operator new(size_t size) { return forwardNew<New>(size); }
void* operator new[](size_t size) { return forwardNew<NewArray>(size); }
void* operator new(size_t size, Quiet quiet) noexcept { return forwardNew<NewQuiet, Quiet>(size, quiet); }
void* operator new[](size_t size, Quiet quiet) noexcept { return forwardNew<NewArrayQuiet, Quiet>(size, quiet); }
void* operator new(size_t size, Align align) { return forwardNew<NewAligned>(size, align); }
void* operator new[](size_t size, Align align) { return forwardNew<NewArrayAligned>(size, align); }
void* operator new(size_t size, Align align, Quiet quiet) noexcept { return forwardNew<NewAlignedQuiet, Align, Quiet>(size, align, quiet); }
void* operator new[](size_t size, Align align, Quiet quiet) noexcept { return forwardNew<NewArrayAlignedQuiet, Align, Quiet>(size, align, quiet); }

void operator delete(void* block) noexcept { forwardDelete<Delete>(block); }
void operator delete[](void* block) noexcept { forwardDelete<DeleteArray>(block); }
void operator delete(void* block, size_t size) noexcept { forwardDelete<DeleteSized>(block, size); }
void operator delete[](void* block, size_t size) noexcept { forwardDelete<DeleteArraySized>(block, size); }
void operator delete(void* block, Quiet quiet) noexcept { forwardDelete<DeleteQuiet, Quiet>(block, quiet); }
void operator delete[](void* block, Quiet quiet) noexcept { forwardDelete<DeleteArrayQuiet, Quiet>(block, quiet); }
void operator delete(void* block, Align align) noexcept { forwardDelete<DeleteAligned>(block, align); }
void operator delete[](void* block, Align align) noexcept { forwardDelete<DeleteArrayAligned>(block, align); }
void operator delete(void* block, size_t size, Align align) noexcept { forwardDelete<DeleteSizedAligned>(block, size, align); }
void operator delete[](void* block, size_t size, Align align) noexcept { forwardDelete<DeleteArraySizedAligned>(block, size, align); }
void operator delete(void* block, Align align, Quiet quiet) noexcept { forwardDelete<DeleteAlignedQuiet, Align, Quiet>(block, align, quiet); }
void operator delete[](void* block, Align align, Quiet quiet) noexcept { forwardDelete<DeleteArrayAlignedQuiet, Align, Quiet>(block, align, quiet); }
// clang-format on
