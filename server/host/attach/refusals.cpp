#include "server/host/attach/refusals.hpp"

#include <fmt/core.h>
#include <gelf.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/collector/procfs.hpp"
#include "client/system/seccomp_filter.hpp"
#include "server/host/scan/stopped_process.hpp"

namespace tidemark::server {
namespace {

namespace procfs = client::procfs;

constexpr const char* kUseRun = "start it with 'tidemark run'";

// Empty if there is no such field, or no such process.
std::string statusOfProcess(std::uint32_t pid, std::string_view field) {
    const std::string status = procfs::readFile(fmt::format("/proc/{}/status", pid));
    const std::string label = fmt::format("\n{}:\t", field);
    const std::size_t found = status.find(label);
    if (found == std::string::npos) return "";
    const std::size_t begin = found + label.size();
    return status.substr(begin, status.find('\n', begin) - begin);
}

std::uint64_t numberInStatus(std::uint32_t pid, std::string_view field, int base = 10) {
    return std::strtoull(statusOfProcess(pid, field).c_str(), nullptr, base);
}

TraceRights rightsOver(std::uint32_t pid) {
    const std::string scope = procfs::readFile("/proc/sys/kernel/yama/ptrace_scope");
    const auto self = static_cast<std::uint32_t>(getpid());
    // The kernel gives root the files of a process that is not dumpable.
    struct stat memory {};
    stat(fmt::format("/proc/{}/mem", pid).c_str(), &memory);
    return {scope.empty() ? std::nullopt : std::optional(scope[0] - '0'),
            (numberInStatus(self, "CapEff", 16) >> CAP_SYS_PTRACE & 1) != 0,
            statusOfProcess(pid, "Uid") == statusOfProcess(self, "Uid"),
            memory.st_uid == geteuid()};
}

void checkIsLivingProcess(std::uint32_t pid) {
    const std::uint64_t process = numberInStatus(pid, "Tgid");
    if (process == 0) throw Error("there is no such process; 'ps -e' lists them");
    if (process != pid)
        throw Error(fmt::format("that is the id of a thread; attach to its process, {}", process));
    if (pid == static_cast<std::uint32_t>(getpid())) throw Error("that is this command itself");
    if (procfs::resident(pid).total() == 0)
        throw Error(statusOfProcess(pid, "State").starts_with('Z')
                        ? "it has ended"
                        : "it is a thread of the kernel, and has no memory of its own");
}

void checkIsNotTraced(std::uint32_t pid) {
    if (const std::uint64_t tracer = numberInStatus(pid, "TracerPid"))
        throw Error(
            fmt::format("the debugger or tracer {} (pid {}) is attached to it, and a process can "
                        "have only one. "
                        "Detach that first",
                        procfs::describe(tracer).name, tracer));
    if (statusOfProcess(pid, "State").starts_with('T'))
        throw Error(fmt::format("it is stopped; let it go on with 'kill -CONT {}'", pid));
}

// Returns whether it is to be linked by a loader.
bool checkExecutable(std::uint32_t pid) {
    const auto file = ElfFile::open(fmt::format("/proc/{}/exe", procfs::resident(pid).thread));
    if (file == nullptr) return true;
    GElf_Ehdr header{};
    if (gelf_getehdr(file->elf(), &header) == nullptr || header.e_machine != EM_X86_64 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        throw Error("it is not an x86-64 program; build it as one");
    GElf_Phdr segment{};
    for (int index = 0; gelf_getphdr(file->elf(), index, &segment) != nullptr; ++index)
        if (segment.p_type == PT_INTERP) return true;
    return false;
}

void checkLibraries(Target& target) {
    // A program that has only just started may not have its libraries yet.
    constexpr int kLooks = 100;
    const bool isDynamic = checkExecutable(target.pid());
    target.refresh();
    for (int looks = 1; looks < kLooks && isDynamic && target.libc() == nullptr; ++looks) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        target.refresh();
    }
    const TargetBinary* const libc = target.libc();
    if (libc == nullptr && !isDynamic)
        throw Error(
            "it is linked statically, so it cannot load the recorder. Link it dynamically, or "
            "start "
            "it with 'tidemark run' to see its resident memory");
    if (libc != nullptr && target.loader() != nullptr && !(libc->file() && target.loader()->file()))
        throw Error(
            "its C library has been replaced since it started, and only root can still read that "
            "file. Use sudo, or restart it");
    if (libc == nullptr || target.loader() == nullptr || libc->addressOf("_dl_find_object") == 0)
        throw Error(
            "its C library is not glibc 2.35 or later, which the recorder needs; run it on a newer "
            "glibc");
    for (const TargetBinary* const binary : target.binaries())
        if (binary->definesMalloc() && binary->addressOf("__sanitizer_get_heap_size") != 0)
            throw Error("it has a sanitizer, which brings a heap of its own; build it without one");
    if (statusOfProcess(target.pid(), "x86_Thread_features").find("shstk") != std::string::npos)
        throw Error(
            fmt::format("it has a shadow stack, which forbids a call from outside; {}", kUseRun));
}

// Beside those of client::neededCalls(): the loader's, and those of the routine that calls it.
std::vector<client::SystemCall> callsToLoadRecorder(bool needsMemoryFile) {
    constexpr std::nullopt_t kAnyValue = std::nullopt;
    std::vector<client::SystemCall> calls{{SYS_rt_sigprocmask},
                                          {SYS_rt_sigpending},
                                          {SYS_rt_sigaction},
                                          {SYS_openat},
                                          {SYS_read},
                                          {SYS_pread64},
                                          {SYS_newfstatat},
                                          {SYS_fstat},
                                          {SYS_close},
                                          {SYS_munmap},
                                          {SYS_futex},
                                          {SYS_ppoll},
                                          {SYS_brk},
                                          {SYS_socketpair, {AF_UNIX}}};
    for (const int access : {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE}) {
        calls.push_back({SYS_mmap, {kAnyValue, kAnyValue, access}});
        calls.push_back({SYS_mprotect, {kAnyValue, kAnyValue, access}});
    }
    calls.push_back({SYS_mmap, {kAnyValue, kAnyValue, PROT_READ | PROT_EXEC}});
    if (needsMemoryFile) calls.push_back({SYS_memfd_create});
    return calls;
}

// Returns false if the kernel does not show them, as to anybody but root.
bool addNeedsForbiddenIn(std::uint32_t thread, bool needsMemoryFile, client::Needs& forbidden) {
    for (long index = 0;; ++index) {
        const long steps = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, nullptr);
        if (steps < 0) return errno == ENOENT;
        std::vector<sock_filter> filter(steps);
        ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, filter.data());
        forbidden |= client::needsForbiddenBy(filter);
        for (const client::SystemCall& call : callsToLoadRecorder(needsMemoryFile))
            if (!client::alwaysAllows(filter, call)) forbidden |= client::need::kConnect;
    }
}

// Filters that this process has too are taken to be the same, as in one container.
void checkFiltersOf(std::uint32_t thread, bool needsMemoryFile, client::Needs& forbidden) {
    using namespace client::need;
    const std::uint64_t mode = numberInStatus(thread, "Seccomp");
    if (mode == SECCOMP_MODE_DISABLED) return;
    forbidden |= kUnlisted;
    if (mode == SECCOMP_MODE_FILTER && !addNeedsForbiddenIn(thread, needsMemoryFile, forbidden) &&
        procfs::seccompFilters(thread) > procfs::seccompFilters(getpid()))
        throw Error(
            "it has a seccomp filter, which might kill it for loading the recorder. Only root can "
            "read that filter, so use sudo");
    if (mode == SECCOMP_MODE_STRICT ||
        (forbidden & (kConnect | kMapPages | kMapCode | kSignalMask)) != 0)
        throw Error(fmt::format(
            "its seccomp filter forbids system calls that loading the recorder takes; {}",
            kUseRun));
}

}  // namespace

std::string whyNotTraceable(const TraceRights& rights) {
    const int scope = rights.yamaScope.value_or(0);
    if (scope >= 3)
        return fmt::format(
            "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is 3); {}",
            kUseRun);
    if (rights.hasCapability)
        return fmt::format(
            "a security module such as AppArmor or SELinux forbids tracing it, or it is outside "
            "this "
            "user namespace. Attach from the host, or {}",
            kUseRun);
    const std::string remedy =
        geteuid() == 0
            ? "Give this container CAP_SYS_PTRACE (--cap-add=SYS_PTRACE), or attach from the host"
            : "Use sudo";
    if (!rights.isSameUser) return "it belongs to another user. " + remedy;
    if (!rights.isDumpable)
        return "it is not dumpable, as after a change of user, so it takes CAP_SYS_PTRACE. " +
               remedy;
    if (scope > 0)
        return fmt::format(
            "Yama restricts tracing (kernel.yama.ptrace_scope is {}). {}, or allow it with 'sudo "
            "sysctl kernel.yama.ptrace_scope=0'",
            scope, remedy);
    return "it has privileges that this command lacks, or a security module forbids tracing it. " +
           remedy;
}

Target openTarget(std::uint32_t pid) {
    checkIsLivingProcess(pid);
    std::optional<Target> target;
    try {
        target.emplace(pid);
    } catch (const SystemError& error) {
        if (error.number != EACCES && error.number != EPERM) throw;
        throw Error(whyNotTraceable(rightsOver(pid)));
    }
    checkLibraries(*target);
    return std::move(*target);
}

void checkMayBeStopped(Target& target, bool needsMemoryFile) {
    checkIsNotTraced(target.pid());
    bool hasFilters = false;
    for (const auto& thread :
         std::filesystem::directory_iterator(fmt::format("/proc/{}/task", target.pid())))
        hasFilters |= numberInStatus(std::stoul(thread.path().filename()), "Seccomp") != 0;
    if (!hasFilters) return;
    // Until the filters are known, they might forbid resuming a wait.
    whileStopped(target.pid(), false, [&](const std::vector<ThreadRegisters>& threads) {
        for (const ThreadRegisters& thread : threads)
            checkFiltersOf(thread.id, needsMemoryFile, target.forbidden);
    });
}

void throwTargetIsGone() { throw Error("it has ended, or has become another program"); }

std::uint64_t caughtSignalsOf(std::uint32_t thread) { return numberInStatus(thread, "SigCgt", 16); }

}  // namespace tidemark::server
