#include "server/host/attach/remote_call.hpp"

#include <fmt/core.h>
#include <gelf.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <algorithm>
#include <csignal>
#include <cstring>

#include "client/outputs/settings.hpp"
#include "server/host/attach/refusals.hpp"
#include "server/host/attach/thread_places.hpp"
#include "server/host/hooks/binary_contents.hpp"
#include "server/host/scan/root_areas.hpp"

// The routine that the thread runs. rbx points to its CallFrameInTarget, and rsp to zeroed room for
// its vector registers. It is copied into the process, and never runs here.
asm(R"(
    .pushsection .rodata
    .hidden tidemarkRoutineBegin, tidemarkRoutineEnd
    .globl tidemarkRoutineBegin, tidemarkRoutineEnd
    .set .Lfunction, 0
    .set .Larguments, 8
    .set .Lmailbox, 40
    .set .Lserial, 48
    .set .LerrnoLocation, 56
    .set .LdlerrorFromErrno, 64
    .set .Ldlerror, 72
    .set .LloaderLock, 80
    .set .Ltimedlock, 88
    .set .Lunlock, 96
    .set .Ldeadline, 104
    .set .LallSignals, 120
    .set .LblockedSignals, 128
    .set .LinterruptingSignals, 136
    .set .LrestartFlag, 144
    .set .Lregisters, 152
    .set .Lrax, .Lregisters + 14 * 8
    .set .Lrip, .Lregisters + 16 * 8
tidemarkRoutineBegin:
    lea .LallSignals(%rbx), %rsi
    call 8f
    mov $0xE7, %eax
    xor %edx, %edx
    xsave64 (%rsp)
    call *.LerrnoLocation(%rbx)
    mov %rax, %r12
    mov (%r12), %r13d
    mov .LdlerrorFromErrno(%rbx), %r14
    add %r12, %r14
    xor %r15d, %r15d
    xchg %r15, (%r14)
    mov .Lmailbox(%rbx), %rbp

    mov .LloaderLock(%rbx), %rdi
    test %rdi, %rdi
    jz 1f
    lea .Ldeadline(%rbx), %rsi
    call *.Ltimedlock(%rbx)
    mov %eax, 28(%rbp)
    test %eax, %eax
    jnz 3f
1:  mov .Larguments(%rbx), %rdi
    mov .Larguments + 8(%rbx), %rsi
    mov .Larguments + 16(%rbx), %rdx
    mov .Larguments + 24(%rbx), %rcx
    call *.Lfunction(%rbx)
    mov %rax, 8(%rbp)
    mov (%r12), %ecx
    mov %ecx, 24(%rbp)
    cmpq $0, .LloaderLock(%rbx)
    je 3f
    call *.Ldlerror(%rbx)
    test %rax, %rax
    jz 2f
    mov %rax, 16(%rbp)
2:  mov .LloaderLock(%rbx), %rdi
    call *.Lunlock(%rbx)
3:  mov .Lserial(%rbx), %rax
    mov %rax, (%rbp)

    mov %r15, (%r14)
    mov %r13d, (%r12)
    mov $0xE7, %eax
    xor %edx, %edx
    xrstor64 (%rsp)

    # A signal that has come meanwhile ends the thread's system call as it would have.
    mov $127, %eax  # rt_sigpending
    mov %rsp, %rdi
    mov $8, %esi
    syscall
    mov (%rsp), %rdi
    and .LinterruptingSignals(%rbx), %rdi
    jz 4f
    bsf %rdi, %rdi
    inc %edi
    mov $13, %eax  # rt_sigaction
    xor %esi, %esi
    mov %rsp, %rdx
    mov $8, %r10d
    syscall
    mov 8(%rsp), %rax
    test %rax, .LrestartFlag(%rbx)
    jnz 4f
    movq $-4, .Lrax(%rbx)  # EINTR
    addq $2, .Lrip(%rbx)
4:  lea .LblockedSignals(%rbx), %rsi
    call 8f
    lea .Lregisters(%rbx), %rsp
    .irp saved, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\saved
    .endr
    popfq
    ret $128

8:  mov $14, %eax  # rt_sigprocmask(SIG_SETMASK, rsi)
    mov $2, %edi
    xor %edx, %edx
    mov $8, %r10d
    syscall
    ret
tidemarkRoutineEnd:
    .popsection
)");
extern "C" const std::uint8_t tidemarkRoutineBegin[];
extern "C" const std::uint8_t tidemarkRoutineEnd[];

namespace tidemark::server {
namespace {

using namespace std::chrono_literals;
using CallClock = std::chrono::steady_clock;

// It ends just below the thread's red zone. The routine above has its offsets.
struct CallFrameInTarget {
    std::uint64_t function;
    std::array<std::uint64_t, 4> arguments;
    std::uint64_t mailbox;
    std::uint64_t serial;
    std::uint64_t errnoLocation;
    // Where the thread's state for dlerror lies, which the program may be about to ask for.
    std::uint64_t dlerrorFromErrno;
    std::uint64_t dlerror;
    std::uint64_t loaderLock;  // 0 unless the call needs it
    std::uint64_t timedlock;
    std::uint64_t unlock;
    timespec deadline;
    std::uint64_t allSignals;
    std::uint64_t blockedSignals;
    std::uint64_t interruptingSignals;
    std::uint64_t restartFlag;  // SA_RESTART, if that lets the system call go on after a signal
    std::array<std::uint64_t, 15> registers;
    std::uint64_t flags;
    std::uint64_t instruction;
};
static_assert(offsetof(CallFrameInTarget, registers) == 152);

struct Mailbox {
    std::uint64_t serial;  // is written last
    std::uint64_t value;
    std::uint64_t output;
    std::int32_t error;
    std::int32_t lockError;
};

constexpr std::uint64_t kVectorRoomBytes = 3072;  // up to the end of AVX-512's registers
constexpr std::uint64_t kStackNeededBytes = 48 << 10;
constexpr std::chrono::seconds kPatienceForWholeStack{2};
constexpr std::chrono::seconds kPatienceForResult{40};
constexpr std::chrono::milliseconds kPatienceForLoaderLock{30};
// A child that another thread forks during dlopen would have a loader that is half-way through its
// work, so the other threads stay stopped. They may hold a lock that it needs, so not for long.
constexpr std::chrono::milliseconds kOthersStayStopped{10};

// The loader maps whole pages, so the end of a segment's last page is in no use.
std::uint64_t findSpareRoom(const Target& target, std::uint32_t access, std::uint64_t bytes) {
    std::vector<const TargetBinary*> binaries = target.binaries();
    // The first two are never unloaded. The loader uses the room after its own variables.
    std::ranges::stable_sort(binaries, {}, [&](const TargetBinary* binary) {
        return binary == target.libc() ? 0 : target.isExecutable(*binary) ? 1 : 2;
    });
    if (access == PF_X) binaries.insert(binaries.begin() + 1, target.loader());
    if (access == PF_W) std::erase(binaries, target.loader());
    for (const TargetBinary* const binary : binaries) {
        std::vector<GElf_Phdr> segments;
        GElf_Phdr header;
        for (int index = 0; binary->file() && gelf_getphdr(binary->file()->elf(), index, &header);
             ++index)
            if (header.p_type == PT_LOAD) segments.push_back(header);
        for (const GElf_Phdr& segment : segments) {
            const std::uint64_t used = segment.p_vaddr + segment.p_memsz;
            const std::uint64_t end = ((used - 1) | (ProcessMemory::kPageBytes - 1)) + 1;
            const MemoryArea* const area = target.areaAt(binary->bias + end - 1);
            const auto sharesPage = [&](const GElf_Phdr& other) {
                return other.p_vaddr >= used && other.p_vaddr < end;
            };
            if ((segment.p_flags & access) != 0 && end - used >= bytes && area != nullptr &&
                (access == PF_X ? area->isExecutable : area->isWritable) &&
                std::ranges::none_of(segments, sharesPage))
                return binary->bias + end - bytes;
        }
    }
    throw Error("its binaries leave no room for Tidemark's code; start it with 'tidemark run'");
}

// It has no symbol. It is the first of three recursive mutexes in a row in the loader's state.
std::uint64_t findLoaderLock(const Target& target) {
    constexpr std::size_t kSearchedBytes = 8192;
    const TargetBinary& loader = *target.loader();
    const std::uint64_t state = loader.addressOf("_rtld_global");
    protocol::Bytes bytes(std::min<std::uint64_t>(kSearchedBytes, loader.end - state));
    if (state != 0 && target.read(state, bytes.data(), bytes.size()))
        for (std::size_t at = 0; at + 3 * sizeof(pthread_mutex_t) <= bytes.size(); at += 8) {
            std::array<pthread_mutex_t, 3> locks{};
            std::memcpy(locks.data(), &bytes[at], sizeof locks);
            if (std::ranges::all_of(locks, [](const pthread_mutex_t& lock) {
                    return lock.__data.__kind == PTHREAD_MUTEX_RECURSIVE &&
                           lock.__data.__list.__prev == nullptr &&
                           lock.__data.__list.__next == nullptr;
                }))
                return state + at;
        }
    return 0;
}

class RemoteCaller {
public:
    RemoteCaller(Target& target, const RemoteCall& call) : target_(target), call_(call) {}

    RemoteResult run() {
        for (int attempts = 0;; ++attempts) {
            if (attempts % kAttemptsPerRefresh == 0) prepare();
            if (sendSomeThread()) {
                const Mailbox answer = awaitAnswer();
                if (answer.lockError == 0) return {answer.value, answer.output, answer.error};
                wasLoaderBusy_ = true;
            }
            if (CallClock::now() > start_ + call_.patience) throw Error(whyNoThread());
            std::this_thread::sleep_for(
                std::min<std::chrono::microseconds>(500us * (attempts + 1), 10ms));
        }
    }

private:
    static constexpr int kAttemptsPerRefresh = 16;

    struct Candidate {
        const ThreadRegisters* thread;
        user_regs_struct registers;
    };

    void prepare() {
        target_.refresh();
        const TargetBinary* const libc = target_.libc();
        if (target_.isGone() || libc == nullptr || target_.loader() == nullptr) throwTargetIsGone();
        const auto routineBytes =
            static_cast<std::size_t>(tidemarkRoutineEnd - tidemarkRoutineBegin);
        routine_ = findSpareRoom(target_, PF_X, routineBytes);
        if (!target_.write(routine_, tidemarkRoutineBegin, routineBytes))
            throw Error(
                "the kernel does not let Tidemark write to its code (see proc_mem.force_override); "
                "start it with 'tidemark run'");
        const bool loads = call_.kind == RemoteCall::Kind::Loads;
        frame_ = {
            .function = call_.function,
            .mailbox = findSpareRoom(target_, PF_W, sizeof(Mailbox)),
            .errnoLocation = libc->addressOf("__errno_location"),
            .dlerrorFromErrno = libc->addressOf("__libc_dlerror_result") - libc->addressOf("errno"),
            .dlerror = libc->addressOf("dlerror"),
            .loaderLock = loads ? findLoaderLock(target_) : 0,
            .timedlock = libc->addressOf("pthread_mutex_timedlock"),
            .unlock = libc->addressOf("pthread_mutex_unlock"),
            .allSignals = ~std::uint64_t{0}};
        if (libc->addressOf("__libc_dlerror_result") == 0 || (loads && frame_.loaderLock == 0))
            throw Error(
                "Tidemark does not know this version of glibc; start it with 'tidemark run'");
        if (call_.kind != RemoteCall::Kind::SignalSafe) safePoints_.emplace(target_);
    }

    std::string whyNoThread() const {
        if (wasLoaderBusy_)
            return fmt::format(
                "one of its threads stayed inside the dynamic loader for {} s, as in a library's "
                "constructor; try again later",
                call_.patience / 1s);
        return fmt::format(
            "for {} s, none of its threads was at a point where it could safely load the recorder. "
            "Each was in an allocator, the loader or a signal handler, or waited for a mutex. Try "
            "again later, or start it with 'tidemark run'",
            call_.patience / 1s);
    }

    bool sendSomeThread() {
        bool isSent = false;
        whileStopped(target_.pid(), target_.mayResumeWaits(), [&](const auto& threads) {
            if (target_.isGone()) throwTargetIsGone();
            const std::vector<Candidate> candidates = candidatesAmong(threads);
            isSent = std::ranges::any_of(candidates, [&](const Candidate& candidate) {
                return isAtRightPoint(candidate) && send(candidate);
            });
            if (isSent && call_.kind == RemoteCall::Kind::Loads && threads.size() > 1)
                answerWithin(kOthersStayStopped);
        });
        return isSent;
    }

    // A thread that waits is missed least. The first thread is most likely to serve requests.
    std::vector<Candidate> candidatesAmong(const std::vector<ThreadRegisters>& threads) const {
        std::vector<Candidate> candidates;
        for (const ThreadRegisters& thread : threads) {
            Candidate candidate{&thread};
            siginfo_t stop{};
            // Any other stop is for a signal.
            if (ptrace(PTRACE_GETSIGINFO, thread.id, nullptr, &stop) == 0 &&
                stop.si_code == (SIGTRAP | PTRACE_EVENT_STOP << 8) &&
                ptrace(PTRACE_GETREGS, thread.id, nullptr, &candidate.registers) == 0 &&
                hasRoomOnStack(candidate.registers))
                candidates.push_back(candidate);
        }
        std::ranges::stable_sort(candidates, {}, [&](const Candidate& one) {
            return std::pair(!isInInterruptedCall(one.registers), one.thread->id == target_.pid());
        });
        return candidates;
    }

    // A coroutine's stack may be of any size, so the thread must be on its own.
    bool hasRoomOnStack(const user_regs_struct& registers) const {
        const MemoryArea* const area = target_.areaAt(registers.rsp);
        if (area == nullptr) return false;
        return area->name == "[stack]" ||
               (area->span.contains(registers.fs_base) && registers.rsp < registers.fs_base &&
                registers.rsp - area->span.begin >= kStackNeededBytes);
    }

    bool isAtRightPoint(const Candidate& candidate) const {
        if (!safePoints_) return true;
        const SafePoints::Verdict verdict =
            safePoints_->judge(*candidate.thread, candidate.registers);
        return verdict == SafePoints::Verdict::Safe ||
               (verdict == SafePoints::Verdict::Likely &&
                CallClock::now() > start_ + kPatienceForWholeStack);
    }

    // The routine returns to the instruction that made the system call, as the kernel would have.
    void saveState(const Candidate& candidate) {
        user_regs_struct r = candidate.registers;
        const std::uint32_t thread = candidate.thread->id;
        ptrace(PTRACE_GETSIGMASK, thread, sizeof frame_.blockedSignals, &frame_.blockedSignals);
        frame_.interruptingSignals = frame_.restartFlag = 0;
        if (isInInterruptedCall(r)) {
            const auto code = static_cast<long>(r.rax);
            if (code != restart::kAlways)
                frame_.interruptingSignals = caughtSignalsOf(thread) & ~frame_.blockedSignals;
            if (code == restart::kUnlessHandlerForbids) frame_.restartFlag = SA_RESTART;
            r.rax = code == restart::kResumeUnlessHandled ? SYS_restart_syscall : r.orig_rax;
            r.rip -= 2;
        }
        frame_.registers = {r.r15, r.r14, r.r13, r.r12, r.rbp, r.rbx, r.r11, r.r10,
                            r.r9,  r.r8,  r.rdi, r.rsi, r.rdx, r.rcx, r.rax};
        frame_.flags = r.eflags;
        frame_.instruction = r.rip;
    }

    bool send(const Candidate& candidate) {
        constexpr std::uint64_t kDirectionFlag = 1 << 10;
        constexpr std::uint64_t kAlignment = 64;
        user_regs_struct registers = candidate.registers;
        const std::uint64_t top = registers.rsp - kRedZoneBytes;
        const std::uint64_t frame = top - sizeof frame_;
        const std::uint64_t payload = (frame - call_.payload.size()) & -kAlignment;
        const std::uint64_t bottom = payload - kVectorRoomBytes;

        saveState(candidate);
        frame_.serial = client::randomNumber() | 1;
        frame_.arguments = call_.arguments;
        std::ranges::replace(frame_.arguments, RemoteCall::kPayload, payload);
        std::ranges::replace(frame_.arguments, RemoteCall::kOutput,
                             frame_.mailbox + offsetof(Mailbox, output));
        const std::chrono::nanoseconds deadline =
            std::chrono::system_clock::now().time_since_epoch() + kPatienceForLoaderLock;
        frame_.deadline = {deadline / 1s, (deadline % 1s).count()};
        protocol::Bytes stack(top - bottom);
        std::ranges::copy(call_.payload, &stack[payload - bottom]);
        std::memcpy(&stack[frame - bottom], &frame_, sizeof frame_);

        registers.rip = routine_;
        registers.rsp = bottom;
        registers.rbx = frame;
        registers.orig_rax = ~std::uint64_t{0};  // so that the kernel restarts nothing
        registers.eflags &= ~kDirectionFlag;
        const std::uint32_t thread = candidate.thread->id;
        if (!target_.write(bottom, stack.data(), stack.size()) ||
            !target_.write(frame_.mailbox, Mailbox{}) ||
            ptrace(PTRACE_SETREGS, thread, nullptr, &registers) != 0)
            return false;
        // The routine does this too, but would miss a signal that has come during the stop.
        ptrace(PTRACE_SETSIGMASK, thread, sizeof frame_.allSignals, &frame_.allSignals);
        ptrace(PTRACE_DETACH, thread, nullptr, nullptr);
        return true;
    }

    std::optional<Mailbox> answerWithin(std::chrono::nanoseconds patience) const {
        const CallClock::time_point limit = CallClock::now() + patience;
        for (std::chrono::nanoseconds nap = 50us;;
             nap = std::min<std::chrono::nanoseconds>(nap * 2, 1ms)) {
            if (target_.read<std::uint64_t>(frame_.mailbox) == frame_.serial)
                return target_.read<Mailbox>(frame_.mailbox);
            if (target_.isGone()) throwTargetIsGone();
            if (CallClock::now() > limit) return std::nullopt;
            std::this_thread::sleep_for(nap);
        }
    }

    Mailbox awaitAnswer() const {
        if (const std::optional<Mailbox> answer = answerWithin(kPatienceForResult)) return *answer;
        throw Error(fmt::format("it did not answer within {} s, so it may be stopped or frozen",
                                kPatienceForResult.count()));
    }

    Target& target_;
    const RemoteCall& call_;
    const CallClock::time_point start_ = CallClock::now();
    std::uint64_t routine_ = 0;
    CallFrameInTarget frame_{};
    std::optional<SafePoints> safePoints_;
    bool wasLoaderBusy_ = false;
};

}  // namespace

RemoteResult callInTarget(Target& target, const RemoteCall& call) {
    return RemoteCaller(target, call).run();
}

}  // namespace tidemark::server
