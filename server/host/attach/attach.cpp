#include "server/host/attach/attach.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <future>

#include "client/collector/procfs.hpp"
#include "server/base/format.hpp"
#include "server/host/attach/guest_recorder.hpp"
#include "server/host/attach/refusals.hpp"

namespace tidemark::server {
namespace {

using namespace std::chrono_literals;

// The signals that ask this command to leave. It also keeps the terminal from suspending the
// command, which may have the process stopped at that moment.
class LeaveSignals {
public:
    LeaveSignals() : file_(open(), "signals") {}

    const sigset_t& original() const { return original_; }
    int descriptor() const { return file_.descriptor(); }
    // Returns whether one has come since the last call.
    bool take() const {
        signalfd_siginfo signal{};
        return read(descriptor(), &signal, sizeof signal) > 0;
    }

private:
    int open() {
        sigset_t signals;
        sigemptyset(&signals);
        for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) sigaddset(&signals, signal);
        // Under nohup, the recording is meant to outlast the terminal.
        if (struct sigaction hangUp{};
            sigaction(SIGHUP, nullptr, &hangUp) == 0 && hangUp.sa_handler != SIG_IGN)
            sigaddset(&signals, SIGHUP);
        const int descriptor = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
        for (const int signal : {SIGTSTP, SIGTTOU, SIGPIPE}) sigaddset(&signals, signal);
        pthread_sigmask(SIG_BLOCK, &signals, &original_);
        return descriptor;
    }

    sigset_t original_{};
    File file_;
};

// A child process that takes the hooks out if this one is killed.
class Janitor {
public:
    explicit Janitor(GuestRecorder& guest) {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError("make", "a pipe");
        const File awaited(ends[0], "a pipe");
        alive_.emplace(ends[1], "a pipe");
        child_ = fork();
        if (child_ != 0) return;
        alive_.reset();
        setsid();
        const int nothing = ::open("/dev/null", O_RDWR);
        for (const int stream : {0, 1, 2}) dup2(nothing, stream);
        char dismissal = 0;
        if (TEMP_FAILURE_RETRY(read(awaited.descriptor(), &dismissal, 1)) != 0) _exit(0);
        // The kernel may not have let go of the process's threads yet.
        for (int tries = 0; tries < kTries && !tryToLeave(guest); ++tries)
            std::this_thread::sleep_for(50ms);
        _exit(0);
    }
    Janitor(const Janitor&) = delete;
    ~Janitor() {
        if (child_ > 0 && write(alive_->descriptor(), "", 1) == 1) waitpid(child_, nullptr, 0);
    }

private:
    static constexpr int kTries = 40;

    static bool tryToLeave(GuestRecorder& guest) try {
        guest.leave();
        return true;
    } catch (const std::exception&) {
        return false;
    }

    std::optional<File> alive_;
    pid_t child_ = 0;
};

class AttachedSession {
public:
    AttachedSession(const AttachOrder& order, std::string name, SymbolWorker& symbols)
        : order_(order),
          name_(std::move(name)),
          target_(openTarget(order.pid)),
          symbols_(symbols) {}

    // Throws what keeps it from attaching.
    void attach() {
        guest_.claim();
        signals_.emplace();
        janitor_.emplace(guest_);
        launch_ = {.program = name_, .arguments = {name_}, .signals = {signals_->original()}};
        recorder_.emplace(order_.job, launch_, symbols_);
        try {
            guest_.prepare();
            connect();
        } catch (const std::exception&) {
            recorder_.reset();
            takeHooksOut();
            throw;
        }
    }

    AttachResult record() {
        sayThatItRecords();
        waitForEnd();
        AttachResult result{name_};
        if (target_.isGone()) {
            // Its memory is gone a moment before its end can be seen.
            for (int looks = 0; looks < 10 && isRecorded(); ++looks) recorder_->serve(20ms);
            if (isRecorded())
                order_.job.complain(name_ +
                                    " has become another program, which is not recorded; attach "
                                    "again to record that");
        } else {
            recorder_->leave();
            while (guest_.isRecording()) {
                skipScanIfAsked();
                std::this_thread::sleep_for(1ms);
            }
            result.whyStillHooked = takeHooksOut();
        }
        result.run = recorder_->finish([this] { skipScanIfAsked(); });
        return result;
    }

private:
    using Clock = std::chrono::steady_clock;

    bool isRecorded() const { return !recorder_->runningProcesses().empty(); }

    void connect() {
        const auto pid = static_cast<pid_t>(order_.pid);
        recorder_->setFirst(pid, true);
        if (std::optional<File> link = guest_.connectAcrossNetworks())
            recorder_->adoptFirst(std::move(*link));
        std::future<void> started =
            std::async(std::launch::async, [this] { guest_.start(recorder_->socketName()); });
        while (started.wait_for(0s) != std::future_status::ready) recorder_->serve(2ms);
        started.get();
    }

    void sayThatItRecords() const {
        order_.job.complain(fmt::format(
            "recording {} (pid {}) {}; it goes on running afterwards", name_, order_.pid,
            order_.duration
                ? fmt::format("for {} or until Ctrl-C", formatDuration(order_.duration->count()))
                : "until Ctrl-C"));
        if (const std::size_t children = descendantsOf(order_.pid).size())
            order_.job.complain(
                fmt::format("the processes that it has started ({}) are not recorded; 'pgrep -P "
                            "{}' lists those to attach to",
                            children, order_.pid));
    }

    void waitForEnd() {
        constexpr std::chrono::milliseconds kLookInterval{100};
        const Clock::time_point start = Clock::now();
        const std::array others{signals_->descriptor()};
        while (!signals_->take() && guest_.isRecording()) {
            const auto left =
                order_.duration.value_or(std::chrono::nanoseconds::max()) - (Clock::now() - start);
            if (left <= 0s) return;
            recorder_->serve(std::chrono::ceil<std::chrono::milliseconds>(
                                 std::min<std::chrono::nanoseconds>(left, kLookInterval)),
                             others);
            guest_.hookNewBinaries();
        }
    }

    void skipScanIfAsked() {
        if (signals_->take()) recorder_->skipLongScans();
    }

    // Returns why it could not, if so.
    std::string takeHooksOut() try {
        guest_.leave();
        return "";
    } catch (const std::exception& error) {
        return fmt::format(
            "the hooks are still in {}, because {}. They record nothing now, but slow its "
            "allocations. To take them out, run 'tidemark attach {} --duration 0' later",
            name_, error.what(), order_.pid);
    }

    const AttachOrder& order_;
    const std::string name_;
    Target target_;
    GuestRecorder guest_{target_};
    SymbolWorker& symbols_;
    std::optional<LeaveSignals> signals_;
    std::optional<Janitor> janitor_;
    Launch launch_;
    std::optional<JobRecorder> recorder_;
};

}  // namespace

AttachResult attachTo(const AttachOrder& order, SymbolWorker& symbols) {
    const std::string name = client::procfs::describe(order.pid).name;
    std::optional<AttachedSession> session;
    try {
        session.emplace(order, name, symbols);
        session->attach();
    } catch (const std::runtime_error& error) {
        throw Error(fmt::format("cannot attach to {}: {}",
                                name.empty() ? fmt::format("pid {}", order.pid)
                                             : fmt::format("{} (pid {})", name, order.pid),
                                error.what()));
    }
    return session->record();
}

}  // namespace tidemark::server
