#include "client/in_app/isolation.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <string>

#include "client/system/signals_blocked.hpp"

namespace tidemark::client {
namespace {

// A sanitizer needs the standard error for its report.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr unsigned kFirstClosed = STDERR_FILENO + 1;
#else
constexpr unsigned kFirstClosed = 0;
#endif

using FileIdentity = std::pair<dev_t, ino_t>;
constinit FileIdentity standardError;

FileIdentity identityOfStandardError() {
    struct stat status {};
    fstat(STDERR_FILENO, &status);
    return {status.st_dev, status.st_ino};
}

}  // namespace

std::thread startWithSignalsBlocked(std::function<void()> body) {
    const SignalsBlocked inherited;
    return std::thread(std::move(body));
}

void takePrivateDescriptors() {
    if (close_range(kFirstClosed, ~0U, CLOSE_RANGE_UNSHARE) != 0) return;
    // Tools in the process, such as ThreadSanitizer, take a number for one file in all threads. So
    // use up the low numbers, which are the app's, with calls that they do not watch.
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const auto lowest = static_cast<long>(std::min<rlim_t>(limit.rlim_cur / 2, 400));
    long filler = syscall(SYS_openat, AT_FDCWD, "/", O_PATH);
    while (filler >= 0 && filler < lowest) filler = syscall(SYS_dup, filler);
}

bool usesSystemAllocator() {
    const auto binaryOf = [](const char* function) {
        Dl_info found{};
        dladdr(dlsym(RTLD_DEFAULT, function), &found);
        return found.dli_fbase;
    };
    const void* const glibc = binaryOf("gnu_get_libc_version");
    return binaryOf("calloc") == glibc && binaryOf("free") == glibc;
}

void noteStandardError() { standardError = identityOfStandardError(); }

void printMessage(std::string_view message) {
    if (identityOfStandardError() != standardError) return;
    const std::string line = std::string("tidemark: ").append(message).append("\n");
    const SignalsBlocked blocked;
    if (write(STDERR_FILENO, line.data(), line.size()) >= 0) return;
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
    const timespec noWait{};
    sigtimedwait(&raised, nullptr, &noWait);
}

}  // namespace tidemark::client
