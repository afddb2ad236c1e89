// The calls that start a program, each of which leaves a note in rings/family.hpp. They may run in
// a signal handler or after vfork, so they take no lock and allocate nothing.
#include "client/preload/exec_hooks.hpp"

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "client/preload/hook.hpp"
#include "client/preload/scan_request.hpp"
#include "client/preload/signal_hooks.hpp"
#include "client/recorder/connection.hpp"
#include "client/rings/rendezvous.hpp"
#include "client/system/ids.hpp"

namespace tidemark::client {
namespace {

using Strings = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  Strings, Strings);

// A program that is signalled later than this has had the time to connect.
constexpr std::int64_t kLongestStartNs = 1'000'000'000;

struct NextStarters {
    int (*execve)(const char*, Strings, Strings);
    int (*execv)(const char*, Strings);
    int (*execvp)(const char*, Strings);
    int (*execvpe)(const char*, Strings, Strings);
    int (*fexecve)(int, Strings, Strings);
    int (*execveat)(int, const char*, Strings, Strings, int);
    Spawn* spawn;
    Spawn* spawnFromPath;
    int (*system)(const char*);
    FILE* (*popen)(const char*, const char*);
    int (*killpg)(pid_t, int);
};

// Found as the library is loaded, unless another library's constructor needs them before that.
const NextStarters& nextStarters() {
    static constinit NextStarters starters{};
    static constinit std::atomic<bool> areFound = false;
    if (areFound.load()) return starters;
    const ErrnoGuard keepErrno;
    findNext(starters.execve, "execve");
    findNext(starters.execv, "execv");
    findNext(starters.execvp, "execvp");
    findNext(starters.execvpe, "execvpe");
    findNext(starters.fexecve, "fexecve");
    findNext(starters.execveat, "execveat");
    findNext(starters.spawn, "posix_spawn");
    findNext(starters.spawnFromPath, "posix_spawnp");
    findNext(starters.system, "system");
    findNext(starters.popen, "popen");
    findNext(starters.killpg, "killpg");
    areFound.store(true);
    if (!isSanitized()) processRegion();
    return starters;
}

[[gnu::constructor]] void findStarters() { nextStarters(); }

// This library's entry in the LD_PRELOAD that the loader will go by, or nothing.
std::span<char> ownPreloadIn(Strings environment) {
    constexpr std::string_view kPreload = "LD_PRELOAD=";
    std::span<char> found;
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view entry = *environment;
        if (!entry.starts_with(kPreload)) continue;
        found = {};
        const std::size_t name = entry.find("libtidemark-preload");
        if (name == std::string_view::npos) continue;
        const std::size_t begin = std::max(entry.find_last_of(": ", name) + 1, kPreload.size());
        found = {*environment + begin,
                 *environment + std::min(entry.find_first_of(": ", name), entry.size())};
    }
    return found;
}

bool namesThisRun(Strings environment) {
    const std::string_view variable = rendezvous::kVariable;
    for (; environment != nullptr && *environment != nullptr; ++environment)
        if (const std::string_view entry = *environment; entry.starts_with(variable) &&
                                                         entry.data()[variable.size()] == '=' &&
                                                         entry.ends_with(collectorName()))
            return true;
    return false;
}

// A program inherits the seccomp filter, but cannot read it. So unless the filter allows all that
// the recorder does, the program must start without this library.
Obstacle::Kind prepareEnvironment(Strings environment) {
    const std::span<char> preload = ownPreloadIn(environment);
    if (!isAllowed(need::kListed & ~need::kPrint)) {
        std::ranges::fill(preload, ':');
        return Obstacle::Kind::SeccompOfStarter;
    }
    return !preload.empty() && namesThisRun(environment) ? Obstacle::Kind::None
                                                         : Obstacle::Kind::Environment;
}

class Start {
public:
    Start(const char* program, Strings environment, std::int32_t pid) : family_(sharedFamily()) {
        if (family_ == nullptr) return;
        const Obstacle obstacle{prepareEnvironment(environment)};
        ticket_ = family_->add(program != nullptr ? program : "", pid, obstacle,
                               readClock(CLOCK_MONOTONIC));
    }

    void hasFailed() const {
        if (family_ != nullptr) family_->strikeOut(ticket_);
    }
    void hasPid(pid_t pid) const {
        if (family_ != nullptr) family_->notes[ticket_.index].pid.store(pid);
    }

private:
    Family* family_;
    Family::Ticket ticket_;
};

template <class Exec, class... Arguments>
auto execNoted(const char* program, Strings environment, Exec* exec, Arguments... arguments) {
    waitIfDying();
    askForScan(ScanCause::PagesGo, {});
    pid_t process = processIdIfAllowed();
    if (process == 0) process = openedRegion() != nullptr ? connectedProcess() : StartNote::kAnyPid;
    const Start start(program, environment, process);
    const auto result = exec(arguments...);
    start.hasFailed();
    return result;
}

int spawnNoted(Spawn* spawn, pid_t* child, const char* program,
               const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
               Strings arguments, Strings environment) {
    const Start start(program, environment, StartNote::kPidToCome);
    pid_t unwanted = 0;
    if (child == nullptr) child = &unwanted;
    const int error = spawn(child, program, actions, attributes, arguments, environment);
    if (error == 0)
        start.hasPid(*child);
    else
        start.hasFailed();
    return error;
}

// For execl and its kin. Calls `exec` with the arguments as an array, and `rest` is then past them.
template <class Exec>
int withArgumentArray(const char* first, va_list& rest, Exec exec) {
    std::size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
    va_end(counted);
    auto** const words = static_cast<char**>(alloca(count * sizeof(char*)));
    words[0] = const_cast<char*>(first);
    for (std::size_t index = 1; index < count; ++index) words[index] = va_arg(rest, char*);
    return exec(words);
}

// For a program that is given by its descriptor.
const char* nameIn(Strings arguments) { return arguments != nullptr ? arguments[0] : nullptr; }

}  // namespace

long execBySystemCall(long number, const char* path, Strings arguments, Strings environment) {
    const auto call = reinterpret_cast<long (*)(long, ...)>(const_cast<void*>(next().syscall));
    return execNoted(path, environment, call, number, path, arguments, environment);
}

// A target that is not positive is a group of processes.
int noteSignal(int result, pid_t target, int signal) {
    if (result != 0 || signal == 0 || sharedFamily() == nullptr) return result;
    const std::int64_t now = readClock(CLOCK_MONOTONIC);
    sharedFamily()->forEachNote([&](StartNote& note, Family::Ticket /*unused*/) {
        if ((target <= 0 || target == note.pid.load()) && now - note.startedNs < kLongestStartNs)
            note.wasSignalled.store(true);
    });
    return result;
}

}  // namespace tidemark::client

using namespace tidemark::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {

TIDEMARK_HOOK int execve(const char* path, Strings arguments, Strings environment) noexcept {
    return execNoted(path, environment, nextStarters().execve, path, arguments, environment);
}

TIDEMARK_HOOK int execv(const char* path, Strings arguments) noexcept {
    return execNoted(path, environ, nextStarters().execv, path, arguments);
}

TIDEMARK_HOOK int execvp(const char* name, Strings arguments) noexcept {
    return execNoted(name, environ, nextStarters().execvp, name, arguments);
}

TIDEMARK_HOOK int execvpe(const char* name, Strings arguments, Strings environment) noexcept {
    return execNoted(name, environment, nextStarters().execvpe, name, arguments, environment);
}

TIDEMARK_HOOK int fexecve(int file, Strings arguments, Strings environment) noexcept {
    return execNoted(nameIn(arguments), environment, nextStarters().fexecve, file, arguments,
                     environment);
}

TIDEMARK_HOOK int execveat(int folder, const char* path, Strings arguments, Strings environment,
                           int flags) noexcept {
    return execNoted(nameIn(arguments), environment, nextStarters().execveat, folder, path,
                     arguments, environment, flags);
}

TIDEMARK_HOOK int execl(const char* path, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = withArgumentArray(first, rest, [&](Strings arguments) {
        return execNoted(path, environ, nextStarters().execv, path, arguments);
    });
    va_end(rest);
    return result;
}

TIDEMARK_HOOK int execlp(const char* name, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = withArgumentArray(first, rest, [&](Strings arguments) {
        return execNoted(name, environ, nextStarters().execvp, name, arguments);
    });
    va_end(rest);
    return result;
}

TIDEMARK_HOOK int execle(const char* path, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = withArgumentArray(first, rest, [&](Strings arguments) {
        const Strings environment = va_arg(rest, Strings);
        return execNoted(path, environment, nextStarters().execve, path, arguments, environment);
    });
    va_end(rest);
    return result;
}

TIDEMARK_HOOK int posix_spawn(pid_t* child, const char* path,
                              const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, Strings arguments,
                              Strings environment) {
    return spawnNoted(nextStarters().spawn, child, path, actions, attributes, arguments,
                      environment);
}

TIDEMARK_HOOK int posix_spawnp(pid_t* child, const char* name,
                               const posix_spawn_file_actions_t* actions,
                               const posix_spawnattr_t* attributes, Strings arguments,
                               Strings environment) {
    return spawnNoted(nextStarters().spawnFromPath, child, name, actions, attributes, arguments,
                      environment);
}

TIDEMARK_HOOK int system(const char* command) {
    const NextStarters& starters = nextStarters();
    const Start start("/bin/sh", environ, StartNote::kAnyPid);
    const int status = starters.system(command);
    if (status == -1) start.hasFailed();
    return status;
}

TIDEMARK_HOOK FILE* popen(const char* command, const char* mode) {
    const NextStarters& starters = nextStarters();
    const Start start("/bin/sh", environ, StartNote::kAnyPid);
    FILE* const pipe = starters.popen(command, mode);
    if (pipe == nullptr) start.hasFailed();
    return pipe;
}

TIDEMARK_HOOK int killpg(pid_t group, int signal) noexcept {
    return noteSignal(nextStarters().killpg(group, signal), 0, signal);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
