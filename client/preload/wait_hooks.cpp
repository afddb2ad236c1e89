#include "client/preload/wait_hooks.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client/preload/hook.hpp"
#include "client/recorder/connection.hpp"
#include "client/system/ids.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

constinit bool sharesPids = false;
constinit pid_t firstProcess = 0;  // whose parent the collector has always been

struct NextWaiters {
    pid_t (*wait4)(pid_t, int*, int, rusage*);
    int (*waitid)(idtype_t, id_t, siginfo_t*, int);
};
constinit NextWaiters nextWaiters{};

// A signal handler may wait, so this is done as the library is loaded. Another library's
// constructor may need it sooner.
[[gnu::constructor]] void findWaiters() {
    const ErrnoGuard keepErrno;
    findNext(nextWaiters.waitid, "waitid");
    findNext(nextWaiters.wait4, "wait4");
}

const NextWaiters& waiters() {
    if (nextWaiters.wait4 == nullptr) findWaiters();
    return nextWaiters;
}

// A tracer also waits for threads, and for other processes' children.
void noteChange(pid_t child, int status, int options) {
    if (!sharesPids || (options & (__WALL | __WCLONE | WNOWAIT)) != 0 ||
        !(WIFEXITED(status) || WIFSIGNALED(status)))
        return;
    sharedFamily()->addEnding({static_cast<std::uint32_t>(child),
                               static_cast<std::uint32_t>(processIdIfAllowed()), status});
}

pid_t waitNoted(pid_t wanted, int* status, int options, rusage* usage) {
    int unwanted = 0;
    if (status == nullptr) status = &unwanted;
    const pid_t child = waiters().wait4(wanted, status, options, usage);
    if (child > 0) noteChange(child, *status, options);
    return child;
}

}  // namespace

void notePlaceInJob(const Region& region) {
    sharesPids = region.scans.sharesPids;
    if (region.scans.isFirst) firstProcess = connectedProcess();
}

}  // namespace tidemark::client

using namespace tidemark::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {

TIDEMARK_HOOK pid_t wait(int* status) { return waitNoted(-1, status, 0, nullptr); }

TIDEMARK_HOOK pid_t waitpid(pid_t wanted, int* status, int options) {
    return waitNoted(wanted, status, options, nullptr);
}

TIDEMARK_HOOK pid_t wait3(int* status, int options, rusage* usage) noexcept {
    return waitNoted(-1, status, options, usage);
}

TIDEMARK_HOOK pid_t wait4(pid_t wanted, int* status, int options, rusage* usage) noexcept {
    return waitNoted(wanted, status, options, usage);
}

TIDEMARK_HOOK int waitid(idtype_t type, id_t wanted, siginfo_t* change, int options) {
    const int result = waiters().waitid(type, wanted, change, options);
    if (result != 0 || change == nullptr || change->si_pid == 0) return result;
    if (change->si_code == CLD_EXITED)
        noteChange(change->si_pid, W_EXITCODE(change->si_status, 0), options);
    else if (change->si_code == CLD_KILLED || change->si_code == CLD_DUMPED)
        noteChange(change->si_pid, W_EXITCODE(0, change->si_status), options);
    return result;
}

// Programs learn that they are orphans from the parent 1.
TIDEMARK_HOOK pid_t getppid() noexcept {
    const auto parent = static_cast<pid_t>(rawCall(SYS_getppid));
    if (!sharesPids || parent != sharedFamily()->adopter) return parent;
    const pid_t self = processIdIfAllowed();
    return self == 0 || self == firstProcess ? parent : 1;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
