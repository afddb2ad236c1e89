// The life of recording in an app that links the client: it starts as the library is loaded, again
// in a forked child at its first event, and ends after the app's static destructors. The collector
// is in a process of its own, so nothing here starts a thread or keeps a descriptor.
#include "client/recorder/host.hpp"

#include <cxxabi.h>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "client/linked/launch.hpp"
#include "client/linked/messages.hpp"
#include "client/linked/redirect.hpp"
#include "client/recorder/connection.hpp"
#include "client/recorder/current_thread.hpp"
#include "client/recorder/memory_locks.hpp"
#include "client/recorder/restrictions.hpp"
#include "client/rings/collector_wait.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/raw_call.hpp"

// Defined by the library that `tidemark run` preloads, which then takes the macros' calls.
extern "C" [[gnu::weak, gnu::visibility("default")]] const bool tidemark_preloaded;

namespace tidemark::client {
namespace {

using Argument = std::uint64_t;

using Prctl = int(int, ...);
using Syscall = long(long, ...);

constinit Prctl* appsPrctl = nullptr;
constinit Syscall* appsSyscall = nullptr;
constinit void* appsMlockall = nullptr;
constinit bool savesToFile = false;

int onPrctl(int option, Argument second, Argument third, Argument fourth, Argument fifth) {
    if (isRestrictingCall(SYS_prctl, option, second, third))
        return restrictByPrctl(option, second, third, fourth, fifth);
    return appsPrctl(option, second, third, fourth, fifth);
}

// The last argument is on the stack, where the caller may have put none.
[[gnu::no_sanitize_address]] long onSyscall(long number, Argument first, Argument second,
                                            Argument third, Argument fourth, Argument fifth,
                                            Argument sixth) {
    if (isRestrictingCall(number, first, second, third))
        return restrictBySystemCall(number, first, second, third, fourth, fifth);
    return appsSyscall(number, first, second, third, fourth, fifth, sixth);
}

bool standsDown() { return &tidemark_preloaded != nullptr || isCollectorProcess(); }

void printMessages(const LinkedChannel::Messages& lines) {
    if (lines[0] != '\0') printOnStandardError({lines.data()});
}

void sayWhyUnrecorded(bool isForkedChild, Obstacle obstacle) {
    // A server may fork thousands of children, whose absence matters only if files are expected.
    if (isForkedChild && !savesToFile) return;
    printOnStandardError({"tidemark: ", isForkedChild ? "a forked child" : "this program",
                          " is not recorded: ", obstacle.cause(), obstacle.error != 0 ? " (" : "",
                          obstacle.error != 0 ? strerrordesc_np(obstacle.error) : "",
                          obstacle.error != 0 ? ")\n" : "\n"});
}

// Events from before this constructor have opened the region already.
[[gnu::constructor]] void startWithTheApp() {
    if (standsDown()) return;
    const ErrnoGuard keepErrno;
    if (processRegion() == nullptr) return;
    const Unrecorded ownAllocations;
    prepareStacks();
    redirectCalls(std::array<CallRedirection, 3>{{
        {"prctl", reinterpret_cast<void*>(onPrctl), reinterpret_cast<void**>(&appsPrctl)},
        {"syscall", reinterpret_cast<void*>(onSyscall), reinterpret_cast<void**>(&appsSyscall)},
        {"mlockall", reinterpret_cast<void*>(lockAllOfTheApp), &appsMlockall},
    }});
}

void finishCapture(void* /*unused*/) {
    constexpr int kNapsAtExit = 30;
    const ErrnoGuard keepErrno;
    Region& region = *openedRegion();
    region.linked.hasCalledExit.store(true);
    region.linked.isEnding.store(true);
    region.wakeCollector();
    const auto isClosed = [&](std::uint32_t /*progress*/) {
        region.hasWaiters.store(true);
        return region.closed.load();
    };
    if (awaitCollector(region, region.progress, isClosed, kNapsAtExit) == ETIMEDOUT)
        return printOnStandardError(
            {"tidemark: the capture may be incomplete, because the collector process has stalled "
             "or was killed\n"});
    printMessages(region.linked.atEnd);
}

// Other libraries' destructors may run after this one. A handler added now runs after them all.
[[gnu::destructor]] void stopWithTheApp() {
    if (openedRegion() == nullptr || isChildOfVfork()) return;
    const Unrecorded ownAllocations;
    abi::__cxa_atexit(finishCapture, nullptr, nullptr);
}

}  // namespace

Region* openHostRegion() {
    static constinit bool hasLaunched = false;
    if (standsDown()) return nullptr;
    const bool isForkedChild = std::exchange(hasLaunched, true);
    if (!isForkedChild) {
        noteStandardError();
        savesToFile = secure_getenv("TIDEMARK_OUTPUT") != nullptr;
        if (const int error = launchCollector()) {
            sayWhyUnrecorded(false, {Obstacle::Kind::Launching, error});
            return nullptr;
        }
    } else if (connectedProcess() == 0) {
        return nullptr;
    }
    const auto [region, obstacle] = connectToCollector();
    if (region == nullptr) {
        sayWhyUnrecorded(isForkedChild, obstacle);
        return nullptr;
    }
    printMessages(region->linked.atStart);
    awaitCollector(*region, region->linked.waitsForViewer,
                   [](std::uint32_t waits) { return waits == 0; });
    return region;
}

void beforeRestriction(Needs /*needs*/) {}

}  // namespace tidemark::client
