// Names the hooks to the CUDA driver and to NVTX. That costs an app that uses neither nothing: each
// loads its hook only when it is first used. It is part of both hosts, so it needs libc alone.
#include <dlfcn.h>
#include <libgen.h>
#include <unistd.h>
#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>

#include "client/injected/switches.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client {
namespace {

// `tidemark run` has set the variables, so all that is left to its preloaded library is a
// placeholder that a script has set since. That library lies beside the hooks.
constexpr bool kIsPreloaded = TIDEMARK_IS_PRELOADED;
constexpr const char* kHookFolder = kIsPreloaded ? "" : "/tidemark";

using EnvironmentEntry = std::array<char, PATH_MAX + 64>;

// Writes "VARIABLE=PATH", and returns whether the hook is there.
bool writeEntry(const Injection& injection, EnvironmentEntry& entry) {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(writeEntry), &self);
    std::array<char, PATH_MAX> path{};
    if (realpath(self.dli_fname, path.data()) == nullptr) return false;
    const int length = std::snprintf(entry.data(), entry.size(), "%s=%s%s/%s", injection.variable,
                                     dirname(path.data()), kHookFolder, injection.library);
    return length < static_cast<int>(entry.size()) &&
           access(std::strchr(entry.data(), '=') + 1, R_OK) == 0;
}

// Not setenv, which may free the old array while another thread reads it. Returns the new array,
// if it needed one.
char** putInEnvironment(char* entry) {
    const std::size_t nameLength = std::strcspn(entry, "=") + 1;
    std::size_t count = 0;
    for (; environ != nullptr && environ[count] != nullptr; ++count) {
        if (std::strncmp(environ[count], entry, nameLength) != 0) continue;
        __atomic_store_n(&environ[count], entry, __ATOMIC_RELEASE);
        return nullptr;
    }
    auto* const longer = static_cast<char**>(std::calloc(count + 2, sizeof(char*)));
    if (longer == nullptr) return nullptr;
    *std::copy_n(environ, count, longer) = entry;
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
    return longer;
}

// It runs before the constructor of unseen_cuda.cpp, which reads the variable.
[[gnu::constructor(101)]] void offerHooks() {
    const ErrnoGuard keepErrno;
    static constinit std::array<EnvironmentEntry, kInjections.size()> entries{};
    // Kept although they are never read again, so that leak checkers can reach them.
    [[gnu::used]] static constinit std::array<char**, kInjections.size()> arrays{};
    for (std::size_t index = 0; index < kInjections.size(); ++index) {
        const Injection& injection = kInjections[index];
        if (kIsPreloaded && injection.isUnset()) continue;
        if (injection.isWanted() && writeEntry(injection, entries[index]))
            arrays[index] = putInEnvironment(entries[index].data());
    }
}

}  // namespace
}  // namespace tidemark::client
