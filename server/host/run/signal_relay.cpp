#include "server/host/run/signal_relay.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <bit>
#include <fstream>
#include <utility>

namespace tidemark::server {
namespace {

// With signal 0, it has no answer: the witness then watches `process` until the next question.
struct Question {
    int signal;
    pid_t process;
};

// For a sender that goes through the processes one by one, as a service manager does.
constexpr timespec kWitnessPatience{.tv_nsec = 20'000'000};
constexpr int kWatchIntervalMs = 20;
constexpr int kAnswerTimeoutMs = 2000;

sigset_t setOf(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

bool awaitInput(int descriptor, int timeoutMs) {
    pollfd watched{descriptor, POLLIN};
    return poll(&watched, 1, timeoutMs) > 0;
}

bool isStopped(pid_t process) {
    std::string stat;
    std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), stat, '\0');
    return stat.substr(stat.rfind(')') + 1).starts_with(" T");
}

bool hasNewStop(pid_t child) {
    siginfo_t info{};
    return waitid(P_PID, child, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == child &&
           info.si_code == CLD_STOPPED;
}

void passOn(const signalfd_siginfo& info, pid_t program) {
    const auto signal = static_cast<int>(info.ssi_signo);
    if (info.ssi_code == SI_QUEUE)
        sigqueue(program, signal, std::bit_cast<sigval>(info.ssi_ptr));
    else
        kill(program, signal);
}

[[noreturn]] void beWitness(int link) {
    prctl(PR_SET_NAME, "signal-witness");  // out of the reach of `killall tidemark`
    dup2(link, 0);
    closefrom(1);
    for (Question question{}; recv(0, &question, sizeof question, 0) > 0;) {
        if (question.signal == 0) {
            while (question.process != 0 && !awaitInput(0, kWatchIntervalMs))
                if (!isStopped(question.process)) kill(getppid(), SIGCONT);
            continue;
        }
        const sigset_t wanted = setOf(question.signal);
        siginfo_t got{};
        bool reached = false;
        while (!reached && sigtimedwait(&wanted, &got, &kWitnessPatience) > 0)
            reached = got.si_pid == question.process;
        send(0, &reached, sizeof reached, 0);
    }
    _exit(0);
}

File blockSignals(SignalState& original) {
    sigset_t all;
    sigfillset(&all);
    original.ignoresChildren = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    sigprocmask(SIG_BLOCK, &all, &original.mask);
    return {signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), "signals"};
}

File startWitness(pid_t& witness) {
    std::array<int, 2> ends{-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    File ours(ends[0], "the witness");
    const File theirs(ends[1], "the witness");
    if (!ours.isOpen() || (witness = fork()) < 0) throwSystemError("start", "a process");
    if (witness == 0) {
        close(ours.descriptor());
        beWitness(theirs.descriptor());
    }
    return ours;
}

}  // namespace

SignalRelay::SignalRelay()
    : signals_(blockSignals(original_)), witnessLink_(startWitness(witness_)) {}

std::optional<int> SignalRelay::handleNext(pid_t program,
                                           const std::function<bool()>& takeInterrupt) {
    signalfd_siginfo info{};
    if (read(signals_.descriptor(), &info, sizeof info) <= 0) return std::nullopt;
    const auto signal = static_cast<int>(info.ssi_signo);
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    if (signal == SIGCHLD) return followProgram(program);
    const bool isTaken = signal == SIGINT && takeInterrupt();

    const bool reachedGroup = reachedWitness(signal, sender) && getpgid(program) == getpgrp();
    // Of the kernel's signals, only a hangup comes here in the program's place.
    const bool isForProgram = !isTaken && sender != program && sender != getpid() &&
                              sender != witness_ && (info.ssi_code <= SI_USER || signal == SIGHUP);
    const int deferredStop = signal == SIGCONT ? std::exchange(deferredStop_, 0) : 0;
    const bool missedResume =
        signal == SIGCONT && deferredStop == 0 && isStopped(program) && !hasNewStop(program);
    if (isForProgram && (!reachedGroup || missedResume))
        passOn(info, program);
    else if (deferredStop != 0 && isStopped(program))
        stopWith(deferredStop, program);
    return std::nullopt;
}

void SignalRelay::discardNext(const std::function<bool()>& takeInterrupt) const {
    signalfd_siginfo info{};
    if (read(signals_.descriptor(), &info, sizeof info) > 0 && info.ssi_signo == SIGINT)
        takeInterrupt();
}

void SignalRelay::release() const {
    constexpr timespec kAtOnce{};
    for (const int signal : {SIGINT, SIGTERM, SIGTSTP}) {
        const sigset_t set = setOf(signal);
        sigtimedwait(&set, nullptr, &kAtOnce);  // one that was meant for the program
        sigprocmask(SIG_UNBLOCK, &set, nullptr);
    }
}

std::optional<int> SignalRelay::followProgram(pid_t program) {
    // A scan stops the program too, from another thread. That stop is not the user's.
    siginfo_t change{};
    waitid(P_PID, program, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    if (change.si_pid != program || change.si_code == CLD_TRAPPED) return std::nullopt;
    int status = 0;
    if (waitpid(program, &status, WNOHANG | WUNTRACED) != program) return std::nullopt;
    if (!WIFSTOPPED(status)) return status;
    // Stopping would discard a SIGCONT that is yet to be passed on.
    sigset_t pending;
    sigpending(&pending);
    if (sigismember(&pending, SIGCONT) == 0)
        stopWith(WSTOPSIG(status), program);
    else
        deferredStop_ = WSTOPSIG(status);
    return std::nullopt;
}

void SignalRelay::stopWith(int signal, pid_t program) {
    const auto watch = [&](pid_t process) {
        const Question question{0, process};
        return send(witnessLink_.descriptor(), &question, sizeof question, MSG_NOSIGNAL) > 0;
    };
    if (!watch(program)) return;
    const sigset_t set = setOf(signal);
    std::raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    watch(0);
}

bool SignalRelay::reachedWitness(int signal, pid_t sender) {
    const int link = witnessLink_.descriptor();
    bool reached = false;
    while (recv(link, &reached, sizeof reached, MSG_DONTWAIT) > 0) continue;  // came too late
    const Question question{signal, sender};
    return send(link, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
           awaitInput(link, kAnswerTimeoutMs) && recv(link, &reached, sizeof reached, 0) > 0 &&
           reached;
}

}  // namespace tidemark::server
