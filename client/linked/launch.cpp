#include "client/linked/launch.hpp"

#include <alloca.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <charconv>

#include "client/recorder/connection.hpp"
#include "client/rings/rendezvous.hpp"
#include "client/stacks/earlier_call.hpp"
#include "client/stacks/modules.hpp"
#include "client/system/raw_call.hpp"
#include "client/system/signals_blocked.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument);

namespace tidemark::client {
namespace {

// The children borrow the app's memory, and a piece of the stack of its thread, which stands still.
struct Launch {
    const char* loader;
    std::array<const char*, 4> arguments;
    const char** environment;
    int listener;
    bool appAdoptsOrphans;
    int error;
};

// The loader's variables would put the app's preloaded libraries and debugging into the collector.
// A setuid program's caller must not choose what the collector writes or serves.
bool isPassedOn(std::string_view entry) {
    return getauxval(AT_SECURE) == 0 &&
           (!entry.starts_with("LD_") || entry.starts_with("LD_LIBRARY_PATH="));
}

// Through glibc's other name for clone(), which sanitizers do not take for a fork.
template <std::size_t StackBytes>
int startChild(int (*body)(void*), int flags, Launch& launch) {
    alignas(16) char stack[StackBytes];
    const int child = __clone(body, stack + StackBytes, flags, &launch);
    if (child < 0) launch.error = errno;
    return child;
}

int becomeCollector(void* argument) {
    Launch& launch = *static_cast<Launch*>(argument);
    rawCall(SYS_setsid);
    rawCall(SYS_fcntl, launch.listener, F_SETFD, 0);
    launch.error = static_cast<int>(
        -rawCall(SYS_execve, launch.loader, launch.arguments.data(), launch.environment));
    return 1;
}

// After exec, any child signals its parent and shows in wait(). So the collector's parent is this
// go-between, which does neither. It ends at once, unless the app would then adopt the collector.
int goBetween(void* argument) {
    Launch& launch = *static_cast<Launch*>(argument);
    const int collector =
        startChild<2048>(becomeCollector, CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    if (launch.appAdoptsOrphans) {
        rawCall(SYS_close_range, 0, ~0U, 0);
        rawCall(SYS_prctl, PR_SET_NAME, "tidemark");
    }
    if (launch.appAdoptsOrphans || launch.error != 0) rawCall(SYS_wait4, collector, 0, 0, 0);
    return 0;
}

bool adoptsOrphans() {
    int isSubreaper = 0;
    rawCall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &isSubreaper);
    return isSubreaper != 0 || getpid() == 1;
}

// After unshare(CLONE_NEWPID), the first child is the new namespace's init. Once that has ended,
// the app could start no other.
bool wouldStartInit() {
    struct stat own {};
    struct stat ofChildren {};
    return stat("/proc/self/ns/pid", &own) == 0 &&
           (stat("/proc/self/ns/pid_for_children", &ofChildren) != 0 ||
            ofChildren.st_ino != own.st_ino);
}

const char* pathOfBinaryAt(std::uintptr_t address) {
    return findModule(address).value_or(LoadedModule{}).path;
}

int startOn(int listener) {
    std::size_t variables = 0;
    while (environ != nullptr && environ[variables] != nullptr) ++variables;
    auto** const environment = static_cast<const char**>(alloca((variables + 1) * sizeof(char*)));
    *std::copy_if(environ, environ + variables, environment, isPassedOn) = nullptr;
    std::array<char, 16> number{};
    std::to_chars(number.begin(), number.end(), listener);

    Launch launch{pathOfBinaryAt(_r_debug.r_ldbase),
                  {"tidemark-collector", pathOfBinaryAt(ownLibrary().begin), number.data()},
                  environment,
                  listener,
                  adoptsOrphans()};
    // They stay blocked in the collector, which ends when the app does, and not before.
    const SignalsBlocked blocked;
    const int child =
        startChild<6144>(goBetween, launch.appAdoptsOrphans ? 0 : CLONE_VM | CLONE_VFORK, launch);
    if (child > 0 && !launch.appAdoptsOrphans) rawCall(SYS_wait4, child, 0, __WALL, 0);
    return launch.error;
}

}  // namespace

int launchCollector() {
    if (wouldStartInit()) return EINVAL;
    std::array<char, 32> name{"tidemark-"};
    std::uint64_t random = 0;
    arc4random_buf(&random, sizeof random);
    std::to_chars(std::ranges::find(name, '\0'), name.end(), random, 16);
    const int listener = rendezvous::listenOn(name.data());
    if (listener < 0) return errno;
    const int error = startOn(listener);
    rawCall(SYS_close, listener);
    if (error == 0) setCollectorName(name.data());
    return error;
}

bool isCollectorProcess() { return isOwnCode(getauxval(AT_ENTRY)); }

}  // namespace tidemark::client
