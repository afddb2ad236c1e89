#include "client/linked/messages.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <utility>

#include "client/system/raw_call.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client {
namespace {

using FileIdentity = std::pair<dev_t, ino_t>;
constinit FileIdentity standardError;

FileIdentity identityOfStandardError() {
    struct stat status {};
    rawCall(SYS_fstat, STDERR_FILENO, &status);
    return {status.st_dev, status.st_ino};
}

// A failed write raises one of these, which would end the app.
void discardSignalFor(long error) {
    const std::uint64_t raised = std::uint64_t{1} << ((error == EPIPE ? SIGPIPE : SIGXFSZ) - 1);
    const timespec noWait{};
    rawCall(SYS_rt_sigtimedwait, &raised, 0, &noWait, sizeof raised);
}

}  // namespace

void noteStandardError() { standardError = identityOfStandardError(); }

void printOnStandardError(std::initializer_list<std::string_view> parts) {
    const Permit permit(need::kPrint);
    if (!permit || identityOfStandardError() != standardError) return;
    const SignalsBlocked blocked;
    for (const std::string_view part : parts) {
        if (part.empty()) continue;
        const long written = rawCall(SYS_write, STDERR_FILENO, part.data(), part.size());
        if (written < 0) return discardSignalFor(-written);
    }
}

}  // namespace tidemark::client
