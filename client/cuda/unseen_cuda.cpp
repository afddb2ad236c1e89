// Says why a CUDA program is not recorded, in the cases where no hook is loaded that could say so.
// It is part of both hosts, so it needs libc alone.
#include <tidemark/backend.h>

#include <fcntl.h>
#include <link.h>
#include <unistd.h>
#include <array>
#include <cstring>

#include "client/injected/switches.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client::cuda {
namespace {

template <class Value>
bool readAt(int file, std::uint64_t offset, Value& value) {
    return pread(file, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

// nvcc links the runtime statically, so the sign is the section that holds the GPU's code.
bool hasGpuCode(int file) {
    constexpr std::array<char, 11> kSection{".nv_fatbin"};
    ElfW(Ehdr) header;
    std::array<ElfW(Shdr), 96> sections;
    if (!readAt(file, 0, header) || header.e_shnum > sections.size() ||
        header.e_shstrndx >= header.e_shnum)
        return false;
    const auto bytes = static_cast<ssize_t>(header.e_shnum * sizeof sections[0]);
    if (pread(file, sections.data(), bytes, static_cast<off_t>(header.e_shoff)) != bytes)
        return false;
    std::array<char, 4096> names;
    const ssize_t read = pread(file, names.data(), names.size(),
                               static_cast<off_t>(sections[header.e_shstrndx].sh_offset));
    return read > 0 && memmem(names.data(), read, kSection.data(), kSection.size()) != nullptr;
}

bool programHasGpuCode() {
    const int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const bool found = hasGpuCode(file);
    close(file);
    return found;
}

bool isLoaded(const char* name) {
    const auto hasName = [](dl_phdr_info* library, std::size_t /*size*/, void* wanted) {
        return std::strstr(library->dlpi_name, static_cast<const char*>(wanted)) != nullptr ? 1 : 0;
    };
    return dl_iterate_phdr(hasName, const_cast<char*>(name)) != 0;
}

bool runtimeIsLoaded() { return isLoaded("/libcudart.so"); }

// Loading the driver's library to see could pick another copy than the app would.
bool machineHasDriver() {
    for (const char* sign : {"/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg", "/dev/nvmap"})
        if (access(sign, F_OK) == 0) return true;
    return false;
}

const char* whyUnseen() {
    if (!TIDEMARK_HAS_CUDA_HOOK)
        return "CUDA is not recorded: Tidemark was built without the CUDA toolkit";
    // The program may have changed the variable since, for its children.
    if (isLoaded(kCudaInjection.library)) return nullptr;
    if (kCudaInjection.isUnset() || kCudaInjection.hasPlaceholder())
        return "CUDA is not recorded: CUDA_INJECTION64_PATH names no library, because the "
               "program changed it or libtidemark-cuda.so is not installed";
    if (!valueOf(kCudaInjection.variable).ends_with(kCudaInjection.library))
        return "CUDA is not recorded: CUDA_INJECTION64_PATH names a library other than Tidemark's; "
               "unset it to record CUDA";
    return nullptr;
}

constinit pid_t processToWatch = 0;

void explainCuda() {
    processToWatch = 0;
    // Without a driver, the program has no memory on a device that could be missed.
    if (!machineHasDriver())
        tidemark_notice(
            tidemark_text_of("CUDA is not recorded: this machine has no NVIDIA driver"));
    else if (const char* const line = whyUnseen())
        tidemark_notice_missed(tidemark_text_of(line));
}

[[gnu::constructor]] void lookAtTheStart() {
    if (isSwitchedOff(kCudaSwitch)) return;
    const ErrnoGuard keepErrno;
    processToWatch = getpid();
    if (runtimeIsLoaded() || programHasGpuCode()) explainCuda();
}

// Python loads the runtime long after the start.
[[gnu::destructor]] void lookAtTheEnd() {
    const ErrnoGuard keepErrno;
    if (runtimeIsLoaded() && processToWatch == getpid()) explainCuda();
}

}  // namespace
}  // namespace tidemark::client::cuda
