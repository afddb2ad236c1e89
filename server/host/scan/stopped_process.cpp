// Nothing here calls wait(), because the supervisor waits for the same process on another thread.
#include "server/host/scan/stopped_process.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <set>

#include "server/host/scan/partial_write.hpp"
#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {
namespace {

constexpr std::chrono::seconds kStopPatience{5};
constexpr std::size_t kMaxVectorStateWords = 2048;

std::string statusField(pid_t pid, pid_t thread, std::string_view name) {
    std::ifstream status(fmt::format("/proc/{}/task/{}/status", pid, thread));
    for (std::string line; std::getline(status, line);)
        if (line.starts_with(name)) return line.substr(line.find('\t') + 1);
    return "";
}

bool hasEnded(pid_t pid, pid_t thread) {
    const std::string state = statusField(pid, thread, "State:");
    return state.empty() || state[0] == 'Z' || state[0] == 'X';
}

// A service manager's filter may kill a process that calls ptrace, so a child tries it first.
bool survivesPtrace() {
    if (statusField(getpid(), gettid(), "Seccomp:") == "0") return true;
    const pid_t child = _Fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        ptrace(PTRACE_SEIZE, 0, nullptr, nullptr);
        _exit(0);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);
}

void checkMayTrace() {
    static const bool mayTrace = survivesPtrace();
    if (!mayTrace) throw ScanFailure("ptrace is forbidden here, by a seccomp filter");
}

// A process can have only one tracer, so this one's threads take turns.
class TracersTurn {
public:
    explicit TracersTurn(pid_t pid) : pid_(pid) {
        std::unique_lock lock(mutex);
        turnHasEnded.wait(lock, [=] { return traced.insert(pid).second; });
    }
    TracersTurn(const TracersTurn&) = delete;
    ~TracersTurn() {
        const std::scoped_lock lock(mutex);
        traced.erase(pid_);
        turnHasEnded.notify_all();
    }

private:
    static inline std::mutex mutex;
    static inline std::condition_variable turnHasEnded;
    static inline std::set<pid_t> traced;

    pid_t pid_;
};

class Tracer {
public:
    Tracer(pid_t pid, bool mayResumeWaits) : pid_(pid), mayResumeWaits_(mayResumeWaits) {}
    Tracer(const Tracer&) = delete;
    ~Tracer() {
        for (const pid_t thread : seized_) {
            // A thread may have stopped on its way to a signal, which it must still get.
            siginfo_t stop{};
            ptrace(PTRACE_GETSIGINFO, thread, nullptr, &stop);
            const long signal = stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo;
            ptrace(PTRACE_DETACH, thread, nullptr, signal);
        }
    }

    // A thread that still runs can start another, so the list is read until it has no new ones.
    std::vector<ThreadRegisters> stopAll() {
        std::vector<ThreadRegisters> threads;
        for (std::vector<pid_t> fresh = seizeNew(); !fresh.empty(); fresh = seizeNew())
            for (const pid_t thread : fresh)
                if (user_regs_struct registers{}; awaitStop(thread, registers))
                    threads.push_back(describe(thread, registers));
        if (threads.empty()) throw ScanFailure("the process had ended");
        return threads;
    }

private:
    std::vector<pid_t> seizeNew() {
        std::vector<pid_t> fresh;
        std::error_code gone;
        for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/task", pid_), gone),
             end;
             !gone && entry != end; entry.increment(gone)) {
            const pid_t thread = std::stoi(entry->path().filename());
            if (seized_.contains(thread)) continue;
            if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) {
                if (!hasEnded(pid_, thread)) throw refusal(thread);
                continue;
            }
            seized_.insert(thread);
            ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
            fresh.push_back(thread);
        }
        return fresh;
    }

    ScanFailure refusal(pid_t thread) const {
        const std::string tracer = statusField(pid_, thread, "TracerPid:");
        if (tracer != "0")
            return ScanFailure("a debugger or tracer (pid " + tracer +
                               ") was attached to the program");
        return ScanFailure("ptrace is forbidden here, or for this program");
    }

    bool awaitStop(pid_t thread, user_regs_struct& registers) const {
        std::chrono::microseconds nap{10};
        while (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) {
            if (nap > std::chrono::microseconds(500) && hasEnded(pid_, thread)) return false;
            if (std::chrono::steady_clock::now() > deadline_)
                throw ScanFailure(
                    fmt::format("thread {} was busy in the kernel and did not stop", thread));
            std::this_thread::sleep_for(nap);
            nap = std::min<std::chrono::microseconds>(nap * 2, std::chrono::milliseconds(2));
        }
        return true;
    }

    // Calls such as epoll_wait fail with EINTR after any stop. The program must not notice this
    // one.
    void restartInterruptedCall(pid_t thread, user_regs_struct registers) const {
        const auto call = static_cast<long>(registers.orig_rax);
        const auto result = static_cast<long>(registers.rax);
        const bool mustRestart =
            result == -EINTR || (result == restart::kResumeUnlessHandled && !mayResumeWaits_);
        if (!mustRestart || call < 0 || call == SYS_close) return;
        registers.rax = restart::kUnlessHandled;
        ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
    }

    ThreadRegisters describe(pid_t thread, const user_regs_struct& r) const {
        restartInterruptedCall(thread, r);
        resumePartialWrite(thread, r);
        std::vector<std::uint64_t> vectors(kMaxVectorStateWords);
        iovec buffer{vectors.data(), vectors.size() * sizeof vectors[0]};
        if (ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &buffer) != 0)
            ptrace(PTRACE_GETREGSET, thread, NT_PRFPREG, &buffer);
        std::erase(vectors, 0);
        vectors.shrink_to_fit();
        return {static_cast<std::uint32_t>(thread),
                r.fs_base,
                {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11,
                 r.r12, r.r13, r.r14, r.r15, r.rip},
                std::move(vectors)};
    }

    pid_t pid_;
    const TracersTurn turn_{pid_};
    bool mayResumeWaits_;
    std::set<pid_t> seized_;
    std::chrono::steady_clock::time_point deadline_ =
        std::chrono::steady_clock::now() + kStopPatience;
};

}  // namespace

StoppedProcess::StoppedProcess(std::uint32_t pid, bool mayResumeWaits) {
    checkMayTrace();
    std::promise<std::vector<ThreadRegisters>> stopped;
    std::future<std::vector<ThreadRegisters>> threads = stopped.get_future();
    tracer_ =
        std::jthread([=, stopped = std::move(stopped), released = release_.get_future()]() mutable {
            try {
                Tracer tracer(static_cast<pid_t>(pid), mayResumeWaits);
                stopped.set_value(tracer.stopAll());
                released.wait();
            } catch (const std::exception&) {
                stopped.set_exception(std::current_exception());
            }
        });
    threads_ = threads.get();
}

StoppedProcess::~StoppedProcess() { release_.set_value(); }

void whileStopped(std::uint32_t pid, bool mayResumeWaits,
                  const std::function<void(const std::vector<ThreadRegisters>&)>& work) {
    checkMayTrace();
    std::async(std::launch::async, [&] {
        Tracer tracer(static_cast<pid_t>(pid), mayResumeWaits);
        work(tracer.stopAll());
    }).get();
}

}  // namespace tidemark::server
