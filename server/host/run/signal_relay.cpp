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

std::optional<RunLink> SignalRelay::forkCollector() {
    std::array<int, 2> ends{-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    File ours(ends[0], "the collector");
    File theirs(ends[1], "the collector");
    if (!ours.isOpen() || (collector_ = fork()) < 0) throwSystemError("start", "a process");
    if (collector_ != 0) {
        link_.emplace(std::move(ours));
        return std::nullopt;
    }
    witnessLink_.reset();
    // Whoever kills the command means the recording. An earlier capture of its name then stays.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return RunLink(std::move(theirs));
}

int SignalRelay::standInForProgram() {
    while (!link_->isClosed() && !areScansOver_ && !goesOnInBackground_) {
        // Signals wait until there is a program to pass them to.
        std::array<pollfd, 2> watched{
            {{link_->descriptor(), POLLIN}, {program_ != 0 ? signals_.descriptor() : -1, POLLIN}}};
        poll(watched.data(), watched.size(), -1);
        while (const std::optional<RunMessage> message = link_->receive(false)) take(*message);
        followStop();
        if (watched[1].revents != 0 && !areScansOver_) handleSignal();
        followStop();
    }
    if (goesOnInBackground_) return *waitStatus_;
    release();
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(collector_, &status, 0));
    return waitStatus_ && WIFEXITED(status) ? *waitStatus_ : status;
}

void SignalRelay::take(const RunMessage& message) {
    using enum RunMessage::Kind;
    if (message.kind == Started) program_ = message.value;
    if (message.kind == Stopped) newStop_ = message.value;
    if (message.kind == Ended) waitStatus_ = message.value;
    areScansOver_ |= message.kind == ScansAreOver;
    goesOnInBackground_ |= message.kind == GoesOnInBackground;
}

bool SignalRelay::ask(RunMessage::Kind question) {
    link_->send(question);
    while (!areScansOver_ && !goesOnInBackground_) {
        const std::optional<RunMessage> message = link_->receive(true);
        if (!message) break;
        if (message->kind == RunMessage::Kind::Answer) return message->value != 0;
        take(*message);
    }
    return false;
}

void SignalRelay::handleSignal() {
    signalfd_siginfo info{};
    if (read(signals_.descriptor(), &info, sizeof info) <= 0) return;
    const auto signal = static_cast<int>(info.ssi_signo);
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    if (signal == SIGCHLD) return;
    // A SIGSTOP for the whole group has stopped the collector too.
    if (signal == SIGCONT) kill(collector_, SIGCONT);
    const bool isTaken = signal == SIGINT && ask(RunMessage::Kind::Interrupt);
    if (waitStatus_) {
        // These end a wait for the program's other processes.
        if (!isTaken && (signal == SIGINT || signal == SIGTERM)) kill(collector_, signal);
        return;
    }

    const bool reachedGroup = reachedWitness(signal, sender) && getpgid(program_) == getpgrp();
    // Of the kernel's signals, only a hangup comes here in the program's place.
    const bool isForProgram = !isTaken && sender != program_ && sender != getpid() &&
                              sender != witness_ && (info.ssi_code <= SI_USER || signal == SIGHUP);
    const int deferredStop = signal == SIGCONT ? std::exchange(deferredStop_, 0) : 0;
    bool missedResume = signal == SIGCONT && deferredStop == 0 && isStopped(program_);
    if (missedResume) {
        ask(RunMessage::Kind::CatchUp);
        missedResume = newStop_ == 0;
    }
    if (isForProgram && (!reachedGroup || missedResume))
        passOn(info, program_);
    else if (deferredStop != 0 && isStopped(program_))
        stopWith(deferredStop);
}

void SignalRelay::release() {
    constexpr timespec kAtOnce{};
    for (const int signal : {SIGINT, SIGTERM, SIGTSTP}) {
        const sigset_t set = setOf(signal);
        sigtimedwait(&set, nullptr, &kAtOnce);  // one that was meant for the program
        sigprocmask(SIG_UNBLOCK, &set, nullptr);
    }
}

void SignalRelay::followStop() {
    const int signal = std::exchange(newStop_, 0);
    if (signal == 0 || waitStatus_ || !isStopped(program_)) return;
    // Stopping would discard a SIGCONT that is yet to be passed on.
    sigset_t pending;
    sigpending(&pending);
    if (sigismember(&pending, SIGCONT) == 0)
        stopWith(signal);
    else
        deferredStop_ = signal;
}

void SignalRelay::stopWith(int signal) {
    const auto watch = [&](pid_t process) {
        const Question question{0, process};
        return send(witnessLink_->descriptor(), &question, sizeof question, MSG_NOSIGNAL) > 0;
    };
    if (!watch(program_)) return;
    const sigset_t set = setOf(signal);
    std::raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    watch(0);
}

bool SignalRelay::reachedWitness(int signal, pid_t sender) {
    const int link = witnessLink_->descriptor();
    bool reached = false;
    while (recv(link, &reached, sizeof reached, MSG_DONTWAIT) > 0) continue;  // came too late
    const Question question{signal, sender};
    return send(link, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
           awaitInput(link, kAnswerTimeoutMs) && recv(link, &reached, sizeof reached, 0) > 0 &&
           reached;
}

}  // namespace tidemark::server
