// In an app that links the client, names the hooks to the CUDA driver and to NVTX. That costs an
// app that uses neither nothing: each loads its hook only when it is first used.
#include <dlfcn.h>
#include <unistd.h>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "client/cuda/switches.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client::cuda {
namespace {

// Never destroyed, since the environment points into it.
struct Environment {
    std::deque<std::string> added;
    std::vector<char*> entries;

    // A variable that is already set belongs to another tool.
    void offer(const char* variable, const std::filesystem::path& hook) {
        if (std::getenv(variable) == nullptr && access(hook.c_str(), R_OK) == 0)
            added.push_back(variable + ("=" + hook.string()));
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
    std::error_code error;
    const auto folder =
        std::filesystem::canonical(self.dli_fname, error).parent_path() / "tidemark";
    if (error) return;
    static auto* const environment = new Environment;
    if (!isSwitchedOff(kCudaSwitch))
        environment->offer("CUDA_INJECTION64_PATH", folder / "libtidemark-cuda.so");
    if (!isSwitchedOff(kNvtxSwitch))
        environment->offer("NVTX_INJECTION64_PATH", folder / "libtidemark-nvtx.so");
    environment->publish();
}

}  // namespace
}  // namespace tidemark::client::cuda
