#include "client/system/seccomp_filter.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <csignal>
#include <cstddef>

namespace tidemark::client {
namespace {

constexpr std::nullopt_t kAny = std::nullopt;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

constexpr NeededCall kNeededCalls[] = {
    {need::kWake, {SYS_futex, {kAny, FUTEX_WAKE}}},
    {need::kWait, {SYS_futex, {kAny, FUTEX_WAIT}}},
    {need::kRestart, {SYS_restart_syscall}},
    {need::kProbeByFutex, {SYS_futex, {kAny, FUTEX_WAIT_PRIVATE}}},
    {need::kSignalMask | need::kRaiseSignal | need::kPrint, {SYS_rt_sigprocmask}},
    {need::kMapPages,
     {SYS_mmap, {0, kAny, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}}},
    {need::kMapPages, {SYS_madvise, {kAny, kAny, MADV_WIPEONFORK}}},
    {need::kMapCode, {SYS_mmap, {kAny, kAny, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS}}},
    {need::kMapPages | need::kMapPiece | need::kMapCode, {SYS_munmap}},
    {need::kMapPiece, {SYS_mremap, {kAny, 0, kAny, MREMAP_MAYMOVE}}},
    {need::kIds | need::kConnect | need::kRaiseSignal, {SYS_getpid}},
    {need::kIds | need::kRaiseSignal, {SYS_gettid}},
    {need::kThreadName, {SYS_prctl, {PR_GET_NAME}}},
    {need::kClock, {SYS_clock_gettime, {CLOCK_MONOTONIC}}},
    {need::kConnect, {SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0}}},
    {need::kConnect, {SYS_fcntl, {kAny, F_DUPFD_CLOEXEC}}},
    {need::kConnect, {SYS_setsockopt, {kAny, SOL_SOCKET}}},
    {need::kConnect, {SYS_getsockopt, {kAny, SOL_SOCKET, SO_PEERCRED}}},
    {need::kConnect, {SYS_connect}},
    {need::kConnect, {SYS_geteuid}},
    {need::kConnect, {SYS_sendto}},
    {need::kConnect, {SYS_recvmsg}},
    {need::kConnect | need::kLockMemory, {SYS_close}},
    {need::kConnect | need::kDescribeFile, {SYS_readlink}},
    {need::kConnect, {SYS_mmap, {0, kAny, kReadWrite, MAP_SHARED}}},
    {need::kConnect, {SYS_madvise, {kAny, kAny, MADV_DONTDUMP}}},
    {need::kConnect, {SYS_madvise, {kAny, kAny, MADV_DONTFORK}}},
    {need::kRaiseSignal, {SYS_rt_sigaction}},
    {need::kRaiseSignal, {SYS_rt_sigreturn}},
    {need::kRaiseSignal, {SYS_tgkill}},
    {need::kLockMemory, {SYS_openat, {kAny, kAny, O_RDONLY | O_CLOEXEC}}},
    {need::kLockMemory, {SYS_read}},
    {need::kLockMemory, {SYS_prlimit64, {0, RLIMIT_MEMLOCK, 0}}},
    {need::kLockMemory, {SYS_mlock2}},
    {need::kLockMemory, {SYS_munlock}},
    {need::kLockMemory, {SYS_mlockall}},
    {need::kPrint | need::kDescribeFile, {SYS_fstat}},
    {need::kPrint, {SYS_write, {2}}},
    {need::kPrint, {SYS_rt_sigtimedwait}},
    {need::kFindResident, {SYS_mincore}},
    {need::kDescribeFile, {SYS_fstatfs}},
    {need::kDescribeSegment, {SYS_shmctl, {kAny, IPC_STAT}}},
};

// Those of client/files/destination.cpp, behind need::kWriteFile.
constexpr int kCallsToWriteFile[] = {SYS_close,     SYS_faccessat, SYS_faccessat2, SYS_fchmod,
                                     SYS_fcntl,     SYS_flock,     SYS_fstat,      SYS_fstatfs,
                                     SYS_ftruncate, SYS_geteuid,   SYS_getrandom,  SYS_newfstatat,
                                     SYS_openat,    SYS_pread64,   SYS_readlinkat, SYS_renameat,
                                     SYS_renameat2, SYS_statx,     SYS_unlinkat,   SYS_write};

// Runs a classic BPF program on a call whose arguments are known in part. Where a jump depends on
// an unknown one, it goes both ways.
class FilterWalk {
public:
    FilterWalk(std::span<const sock_filter> filter, const SystemCall& call)
        : filter_(filter), call_(call) {}

    bool allows() { return allowsFrom(0, {0, 0}, 0); }

private:
    static constexpr int kMostOpenJumps = 16;  // each takes a frame of the app's stack
    static constexpr int kMostSteps = 1 << 16;

    using Word = std::optional<std::uint32_t>;  // nothing if it is unknown
    struct Machine {
        Word a;
        Word x;
        std::array<Word, BPF_MEMWORDS> memory;
    };

    Word wordOfCall(std::uint32_t offset) const {
        if (offset == offsetof(seccomp_data, nr)) return call_.number;
        if (offset == offsetof(seccomp_data, arch)) return AUDIT_ARCH_X86_64;
        const std::size_t inArguments = offset - offsetof(seccomp_data, args);
        if (inArguments >= sizeof(seccomp_data::args)) return kAny;
        const std::optional<std::uint64_t> argument = call_.arguments[inArguments / 8];
        return argument ? Word(*argument >> inArguments % 8 * 8) : kAny;
    }

    Word loaded(const sock_filter& step, const Machine& machine) const {
        switch (BPF_MODE(step.code)) {
            case BPF_ABS: return wordOfCall(step.k);
            case BPF_IMM: return step.k;
            case BPF_LEN: return sizeof(seccomp_data);
            case BPF_MEM: return machine.memory[step.k % BPF_MEMWORDS];
            default: return kAny;
        }
    }

    static Word computed(unsigned operation, Word left, Word right) {
        if (operation == BPF_AND && (left == 0U || right == 0U)) return 0;
        if (!left || !right) return kAny;
        switch (operation) {
            case BPF_ADD: return *left + *right;
            case BPF_SUB: return *left - *right;
            case BPF_MUL: return *left * *right;
            case BPF_DIV: return *right != 0 ? Word(*left / *right) : kAny;
            case BPF_AND: return *left & *right;
            case BPF_OR: return *left | *right;
            case BPF_XOR: return *left ^ *right;
            case BPF_LSH: return *left << *right % 32;
            case BPF_RSH: return *left >> *right % 32;
            case BPF_NEG: return 0 - *left;
            default: return kAny;
        }
    }

    static std::optional<bool> holds(unsigned comparison, Word left, Word right) {
        if (!left || !right) return kAny;
        switch (comparison) {
            case BPF_JEQ: return *left == *right;
            case BPF_JGT: return *left > *right;
            case BPF_JGE: return *left >= *right;
            default: return (*left & *right) != 0;
        }
    }

    static bool letsThrough(Word verdict) {
        const std::uint32_t action = verdict.value_or(0) & SECCOMP_RET_ACTION_FULL;
        return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
    }

    bool allowsFrom(std::size_t at, Machine machine, int openJumps) {
        while (at < filter_.size() && openJumps <= kMostOpenJumps && ++steps_ <= kMostSteps) {
            const sock_filter& step = filter_[at++];
            const unsigned operation = BPF_OP(step.code);
            const Word operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
            switch (BPF_CLASS(step.code)) {
                case BPF_LD: machine.a = loaded(step, machine); break;
                case BPF_LDX: machine.x = loaded(step, machine); break;
                case BPF_ST: machine.memory[step.k % BPF_MEMWORDS] = machine.a; break;
                case BPF_STX: machine.memory[step.k % BPF_MEMWORDS] = machine.x; break;
                case BPF_ALU: machine.a = computed(operation, machine.a, operand); break;
                case BPF_RET: return letsThrough(BPF_RVAL(step.code) == BPF_A ? machine.a : step.k);
                case BPF_MISC:
                    machine.a = machine.x =
                        BPF_MISCOP(step.code) == BPF_TAX ? machine.a : machine.x;
                    break;
                default: {
                    if (operation == BPF_JA) {
                        at += step.k;
                        break;
                    }
                    const std::optional<bool> isTaken = holds(operation, machine.a, operand);
                    if (!isTaken && !allowsFrom(at + step.jt, machine, openJumps + 1)) return false;
                    at += isTaken.value_or(false) ? step.jt : step.jf;
                }
            }
        }
        return false;
    }

    std::span<const sock_filter> filter_;
    const SystemCall& call_;
    int steps_ = 0;
};

}  // namespace

bool alwaysAllows(std::span<const sock_filter> filter, const SystemCall& call) {
    return FilterWalk(filter, call).allows();
}

std::span<const NeededCall> neededCalls() { return kNeededCalls; }

Needs needsForbiddenBy(std::span<const sock_filter> filter) {
    Needs forbidden = need::kUnlisted;
    for (const NeededCall& needed : kNeededCalls)
        if (!alwaysAllows(filter, needed.call)) forbidden |= needed.by;
    for (const int number : kCallsToWriteFile)
        if (!alwaysAllows(filter, {number})) forbidden |= need::kWriteFile;
    return forbidden;
}

}  // namespace tidemark::client
