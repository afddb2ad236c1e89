#include "server/host/run/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/outputs/advert_file.hpp"
#include "client/system/own_limits.hpp"
#include "server/base/error.hpp"
#include "server/host/run/environment.hpp"
#include "server/host/run/exit_status.hpp"
#include "server/host/run/signal_relay.hpp"

namespace tidemark::server {
namespace {

// Helpers often end just after their program. The run waits this long for them, and so does a
// recording in the background that is told to end along with its processes.
constexpr std::chrono::milliseconds kGrace{1000};

File allSignals() {
    sigset_t all;
    sigfillset(&all);
    return {signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), "signals"};
}

class Supervisor {
public:
    Supervisor(const RunRequest& request, Launch launch, RunLink link, SymbolWorker& symbols)
        : request_(request),
          launch_(std::move(launch)),
          link_(std::move(link)),
          recorder_(request, launch_, symbols) {}

    void run() {
        startProgram();
        while (!hasProgramEnded_ && !link_.isClosed()) serve(OomWatch::kRest);
        serveOthersFor(kGrace);
        if (request_.waitsForAll && goesOn()) awaitOthers();
        const auto whileWaiting = [this] { answerQuestions(); };
        if (!goesOn()) {
            const RunResult result = recorder_.finish(whileWaiting, [this] { releaseSignals(); });
            if (!link_.isClosed()) request_.summarise(result, {});
            return;
        }
        const RunResult result = recorder_.finishFirst(whileWaiting);
        recordInBackground(result);
    }

private:
    using Clock = std::chrono::steady_clock;
    using Kind = RunMessage::Kind;

    void startProgram() {
        launch_.variables = recordingVariables(recorder_.socketName());
        // A daemon then stays a descendant, which may be scanned and whose status can be had.
        if (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0) recorder_.family().adopter = getpid();
        program_ = start(launch_);
        recorder_.setFirst(program_);
        link_.send(Kind::Started, program_);
        letGoOfInheritedStreams();
        if (isLinkedStatically(launch_.program)) recorder_.watchFirstFromOutside();
    }

    bool goesOn() {
        return (isInBackground_ || !link_.isClosed()) && Clock::now() < stopTime_ &&
               recorder_.hasProcesses();
    }

    void serve(std::chrono::milliseconds longest) {
        recorder_.serve(longest, std::array{signals_.descriptor(), link_.descriptor()});
        readSignals();
        followChildren();
        answerQuestions();
    }

    // Nothing tells when a forked child ends that has never connected.
    void serveOthersFor(std::chrono::nanoseconds duration) {
        const Clock::time_point start = Clock::now();
        for (std::chrono::milliseconds rest{1}; Clock::now() - start < duration && goesOn();
             rest = std::min(2 * rest, OomWatch::kRest))
            serve(rest);
    }

    void awaitOthers() {
        request_.complain(
            "the program has ended; waiting for its other processes. Ctrl-C stops the recording");
        serveOthersUntilStopped();
    }

    void serveOthersUntilStopped() {
        mayBeStopped_ = true;
        serveOthersFor(std::chrono::nanoseconds::max());
        if (Clock::now() >= stopTime_) recorder_.leave();
    }

    void recordInBackground(const RunResult& result) {
        recorder_.setKeepBytes(request_.keepBytes.value_or(kDefaultBackgroundBytes));
        const std::optional<client::AdvertFile> advert = advertise(result);
        std::vector<protocol::JobProcess> running = recorder_.runningProcesses();
        if (running.empty()) running.push_back({.name = "a child that has not allocated yet"});
        request_.summarise(result, running);
        prctl(PR_SET_PDEATHSIG, 0);
        setsid();
        dup2(File(open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null").descriptor(),
             STDERR_FILENO);
        readSignals();
        isInBackground_ = true;
        link_.send(Kind::GoesOnInBackground);
        serveOthersUntilStopped();
        recorder_.finish([] {});
    }

    std::optional<client::AdvertFile> advertise(const RunResult& result) const {
        protocol::Advert advert =
            client::advertOf(describe(launch_, getpid()), {}, "", result.saved.path);
        advert.startUnixNs = client::procfs::startUnixNs(getpid());
        advert.collector = advert.pid;
        advert.isBackground = true;
        try {
            return std::optional<client::AdvertFile>(std::in_place, protocol::advertDirectory(),
                                                     advert);
        } catch (const std::system_error& error) {
            request_.complain(error.what() + std::string("; tidemark list will not show this run"));
            return std::nullopt;
        }
    }

    // While the program runs, the signals are its own. `tidemark stop` queues its signal.
    void readSignals() {
        for (signalfd_siginfo info{}; read(signals_.descriptor(), &info, sizeof info) > 0;) {
            if (!mayBeStopped_ || (info.ssi_signo != SIGTERM && info.ssi_signo != SIGINT)) continue;
            stopTime_ =
                std::min(stopTime_, Clock::now() + (info.ssi_code == SI_QUEUE ? 0 : 1) * kGrace);
        }
    }

    // Each is looked at before it is reaped. A scan stops a process too, from another thread, and
    // that stop is not the user's.
    void followChildren() {
        while (true) {
            siginfo_t change{};
            waitid(P_ALL, 0, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WNOTHREAD);
            const pid_t child = change.si_pid;
            if (child == 0 || change.si_code == CLD_TRAPPED) return;
            if (change.si_code == CLD_STOPPED) {
                waitid(P_PID, child, &change, WSTOPPED | WNOHANG);
                if (change.si_pid == program_ && change.si_code == CLD_STOPPED)
                    link_.send(Kind::Stopped, change.si_status);
                continue;
            }
            const int status = waitStatusIn(change);
            if (child == program_ && !std::exchange(hasProgramEnded_, true))
                link_.send(Kind::Ended, status);
            recorder_.noteChildEnded(child, status);
            waitid(P_PID, child, &change, WEXITED | WNOHANG);
        }
    }

    void answerQuestions() {
        while (const std::optional<RunMessage> question = link_.receive(false)) {
            if (question->kind == Kind::CatchUp) followChildren();
            const bool hasSkipped = question->kind == Kind::Interrupt && recorder_.skipLongScans();
            link_.send(Kind::Answer, hasSkipped ? 1 : 0);
        }
    }

    void releaseSignals() {
        link_.send(Kind::ScansAreOver);
        SignalRelay::release();
    }

    const RunRequest& request_;
    Launch launch_;
    RunLink link_;
    const File signals_ = allSignals();
    JobRecorder recorder_;
    pid_t program_ = 0;
    bool hasProgramEnded_ = false;
    bool isInBackground_ = false;
    bool mayBeStopped_ = false;
    Clock::time_point stopTime_ = Clock::time_point::max();
};

}  // namespace

int runProgram(const RunRequest& request) {
    constexpr rlim_t kLeastAddressSpace = rlim_t{64} << 20;
    constexpr std::size_t kThreadStackBytes = std::size_t{2} << 20;
    if (client::fitIntoAddressSpace(kThreadStackBytes) < kLeastAddressSpace)
        throw Error(
            "cannot record with less than 64 MiB of address space; raise ulimit -v, or limit the "
            "program alone, as in 'tidemark run -- prlimit --as=BYTES PROGRAM'");
    Launch launch{findRecordableProgram(request.command.at(0)), request.command};
    launch.standIn = getpid();
    SignalRelay relay;
    launch.signals = relay.original();
    std::optional<RunLink> link = relay.forkCollector();
    if (!link) {
        letGoOfInheritedStreams();
        return relay.standInForProgram();
    }
    SymbolWorker symbols;  // outlives the run, so that no time goes to freeing its binaries
    Supervisor(request, std::move(launch), std::move(*link), symbols).run();
    std::exit(0);
}

}  // namespace tidemark::server
