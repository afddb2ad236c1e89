// In an app that links the client, names the hooks to the CUDA driver and to NVTX. That costs an
// app that uses neither nothing: each loads its hook only when it is first used.
#include <dlfcn.h>
#include <libgen.h>
#include <unistd.h>
#include <array>
#include <climits>
#include <deque>
#include <string>
#include <vector>

#include "client/injected/switches.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client {
namespace {

// Never destroyed, since the environment points into it.
struct Environment {
    std::deque<std::string> added;
    std::vector<char*> entries;

    // A variable that is already set belongs to another tool.
    void offer(const char* variable, const std::string& hook) {
        if (std::getenv(variable) == nullptr && access(hook.c_str(), R_OK) == 0)
            added.push_back(variable + ("=" + hook));
    }

    // Not setenv, which may free the old array while another thread reads it.
    void publish() {
        if (added.empty()) return;
        for (char** old = environ; old != nullptr && *old != nullptr; ++old)
            entries.push_back(*old);
        for (std::string& entry : added) entries.push_back(entry.data());
        entries.push_back(nullptr);
        __atomic_store_n(&environ, entries.data(), __ATOMIC_RELEASE);
    }
};

[[gnu::constructor]] void offerHooks() {
    const ErrnoGuard keepErrno;
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(offerHooks), &self);
    // Not std::filesystem, which would free with our malloc what realpath takes from the app's.
    std::array<char, PATH_MAX> path{};
    if (realpath(self.dli_fname, path.data()) == nullptr) return;
    const std::string folder = std::string(dirname(path.data())) + "/tidemark/";
    // Kept although it is never read again, so that leak checkers can reach it.
    [[gnu::used]] static auto* const environment = new Environment;
    if (!isSwitchedOff(kCudaSwitch))
        environment->offer("CUDA_INJECTION64_PATH", folder + "libtidemark-cuda.so");
    if (!isSwitchedOff(kNvtxSwitch))
        environment->offer("NVTX_INJECTION64_PATH", folder + "libtidemark-nvtx.so");
    environment->publish();
}

}  // namespace
}  // namespace tidemark::client
