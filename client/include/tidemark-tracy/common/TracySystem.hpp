// Tracy's calls about threads, which programs make with or without TRACY_ENABLE.
#ifndef TIDEMARK_TRACY_SYSTEM_HPP
#define TIDEMARK_TRACY_SYSTEM_HPP

#include <stdlib.h>

#include "../../tidemark/tidemark.h"

namespace tracy {

[[gnu::always_inline]] inline void SetThreadName(const char* name) { TIDEMARK_THREAD_NAME(name); }

[[gnu::always_inline]] inline void SetThreadNameWithHint(const char* name, int32_t /*group*/) {
    SetThreadName(name);
}

// It differs for each thread, but is not the system's id.
inline uint32_t GetThreadHandle() {
    static uint32_t threads = 0;
    static thread_local const uint32_t handle = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
    return handle;
}

// The names are kept outside the app.
inline const char* GetThreadName(uint32_t /*handle*/) { return ""; }

inline const char* GetEnvVar(const char* name) { return getenv(name); }

}  // namespace tracy

#endif
