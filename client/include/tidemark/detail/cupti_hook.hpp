// Tells <tidemark/cuda.hpp> what is recorded without it.
#ifndef TIDEMARK_DETAIL_CUPTI_HOOK_HPP
#define TIDEMARK_DETAIL_CUPTI_HOOK_HPP

#include <dlfcn.h>
#include <tidemark/tidemark.h>

namespace tidemark::detail {

template <class Function>
Function* loadedFunction(const char* library, const char* name) {
    void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<Function*>(handle != nullptr ? dlsym(handle, name) : nullptr);
}

// Tidemark's CUPTI hook. The driver loads it as it starts, so ask only after a CUDA call.
struct CuptiHook {
    static constexpr const char* kFile = "libtidemark-cuda.so";
    bool (*memory)() = loadedFunction<bool()>(kFile, "tidemark_cuda_records_memory");
    bool (*work)() = loadedFunction<bool()>(kFile, "tidemark_cuda_records_work");
    void (*setLabel)(tidemark_text) =
        loadedFunction<void(tidemark_text)>(kFile, "tidemark_cuda_set_label");

    static const CuptiHook& get() {
        static const CuptiHook hook;
        return hook;
    }
    static bool recordsMemory() { return get().memory != nullptr && get().memory(); }
    static bool recordsWork() { return get().work != nullptr && get().work(); }
};

}  // namespace tidemark::detail

#endif
