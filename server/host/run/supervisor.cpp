#include "server/host/run/supervisor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "client/collector/procfs.hpp"
#include "client/rings/rendezvous.hpp"
#include "client/system/own_limits.hpp"
#include "server/base/error.hpp"
#include "server/host/run/environment.hpp"
#include "server/host/run/exit_status.hpp"
#include "server/host/run/ranks.hpp"
#include "server/host/run/signal_relay.hpp"

namespace tidemark::server {
namespace {

// What a process did before exec is kept only past one of these, which shells stay far below.
constexpr std::uint64_t kAllocationsWorthKeeping = 20'000;
constexpr std::uint64_t kPeakWorthKeeping = std::uint64_t{8} << 20;
// Descendants that outlive the program by more go on unrecorded.
constexpr std::chrono::milliseconds kGrace{1000};
// A recording that takes longer to finish, as for a slow viewer, does so beside the others.
constexpr std::chrono::milliseconds kUsualFinish{20};
// Each child may have one, and a pipe that they fill would hold up the program.
constexpr std::size_t kMaxComplaints = 10;

using Ending = ProcessRecording::Ending;

File listenForProcesses(const std::string& name) {
    File listener(client::rendezvous::listenOn(name), "a socket");
    if (!listener.isOpen()) throwSystemError("listen on", listener.name());
    return listener;
}

// A child's capture is closed when the child ends, and the program may remove it after that.
void noticeIfRemoved(SavedCapture& capture, const protocol::Process& process) {
    if (capture.path.empty() || !capture.failure.empty()) return;
    const std::optional<protocol::Process> writer = client::writerOf(capture.path);
    if (writer && writer->recordingId == process.recordingId) return;
    capture = {.failure = fmt::format("the capture of {} is lost: {} was removed or replaced",
                                      process.name, capture.path)};
}

class Supervisor {
public:
    Supervisor(const RunRequest& request, SymbolWorker& symbols)
        : launch_{findPreloadableProgram(request.command.at(0)), request.command},
          socketName_(fmt::format("tidemark-{:016x}", client::randomNumber())),
          listener_(listenForProcesses(socketName_)),
          symbols_(symbols),
          complain_(request.complain),
          scanControl_(request.scansAtExit, [this](const std::string& line) {
              const std::scoped_lock lock(complaining_);
              complain_(line);
          }) {
        settings_.output = request.output.empty() ? launch_.program.filename().string() + ".%p.tide"
                                                  : request.output;
        checkCanRecordTo(client::outputPath(settings_, 0, 0), true);
        if (request.view) viewer_ = besideThisCommand("tidemark-viewer");
        settings_.sampleBytes = request.sampleBytes;
        settings_.keepBytes = request.keepBytes;
        launch_.variables = recordingVariables(socketName_);
        launch_.signals = signals_.original();
        for (const std::string& line : settings_.complaints) complain(line);
    }

    Supervisor(const Supervisor&) = delete;
    ~Supervisor() { missed_.close(false); }

    RunResult run() {
        program_ = start(launch_);
        client::raiseOwnLimits();  // the program has started, so it keeps its own
        // This starts its thread, for which there may be no room once many processes have come.
        symbols_.post([](const std::stop_token&) {});
        letGoOfInheritedStreams();
        spare_.emplace(fcntl(listener_.descriptor(), F_DUPFD_CLOEXEC, 0), "spare");
        while (!programEnded_) handleNext(-1);
        const auto limit = std::chrono::steady_clock::now() + kGrace;
        while (hasDescendants() && std::chrono::steady_clock::now() < limit)
            handleNext(recordings_.empty() ? 2 : 20);
        finishRecordings();
        signals_.release();
        if (!result_.program) saveProgramAsUnrecorded();
        settle();
        return std::move(result_);
    }

private:
    bool hasDescendants() {
        pollfd waiting{listener_.descriptor(), POLLIN};
        return !recordings_.empty() || missed_.expectsMore() || poll(&waiting, 1, 0) > 0;
    }

    bool isProgram(std::uint32_t pid) const { return pid == static_cast<std::uint32_t>(program_); }

    // The program's own comes last, since it tells of what the others have missed.
    void finishRecordings() {
        const bool areAllGone = recordings_.empty();
        while (!recordings_.empty()) stop(recordings_.begin()->first, Ending::GoesOn);
        while (!finishing_.empty()) awaitOldestFinishing();
        missed_.close(areAllGone);
        if (endedProgram_) finishing_.push_back(std::move(endedProgram_));
        while (!finishing_.empty()) awaitOldestFinishing();
    }

    void saveProgramAsUnrecorded() {
        protocol::Process process = client::procfs::describe(program_);
        process.name = launch_.program.filename();
        process.commandLine = fmt::format("{}", fmt::join(launch_.arguments, " "));
        if (whyUnrecorded_.empty()) whyUnrecorded_ = explainAbsenceOf(launch_.program);
        complain(process.name + " was not recorded: " + whyUnrecorded_);
        client::Settings settings = settings_;
        settings.nameByRank = settings.rank.number >= 0 && !settings.rank.isAlone;
        const std::string path = client::outputPath(settings, program_, 0);
        try {
            const std::string earlier = saveUnrecorded(path, process, whyUnrecorded_, symbols_);
            if (!earlier.empty()) complain("the earlier " + path + " is kept as " + earlier);
        } catch (const std::exception& error) {
            complain(error.what());
        }
    }

    void settle() {
        symbols_.finish();
        std::vector<RecordedProcess*> all;
        if (result_.program) all.push_back(&*result_.program);
        for (RecordedProcess& other : result_.others) all.push_back(&other);
        countUntoldAndStartAnew();
        for (RecordedProcess* const recorded : all) {
            Outlet::Outcome& outcome = closed_[recorded->path];
            noticeIfRemoved(outcome.capture, recorded->process);
            recorded->path = outcome.capture.path;
            recorded->trimmed = outcome.capture.trimmed;
            recorded->endsEarly = !outcome.capture.failure.empty();
            recorded->symbolProblems = outcome.symbolProblems;
            if (!outcome.capture.failure.empty()) complain(outcome.capture.failure);
            for (const std::string& warning : outcome.capture.warnings)
                complain("warning: " + warning);
        }
        countUntoldAndStartAnew();
        std::erase_if(all, [](const RecordedProcess* recorded) { return recorded->path.empty(); });
        result_.ranks = settleRanks(all, settings_);
        std::erase_if(result_.others, [](const RecordedProcess& one) { return one.path.empty(); });
        result_.rankPattern = rankPattern(settings_);
    }

    void handleNext(int timeoutMs) {
        std::vector<pollfd> watched{{signals_.descriptor(), POLLIN},
                                    {listener_.descriptor(), POLLIN}};
        std::vector<std::uint32_t> pids;
        for (const auto& [pid, recording] : recordings_) {
            watched.push_back({recording->exitSignal(), POLLIN});
            pids.push_back(pid);
        }
        poll(watched.data(), watched.size(), finishing_.empty() ? timeoutMs : kUsualFinish.count());
        keepFinished();
        for (std::size_t index = 0; index < pids.size(); ++index)
            if (watched[index + 2].revents != 0) stop(pids[index], Ending::Exited);
        if (watched[1].revents != 0) admit();
        if (watched[0].revents != 0) handleSignal();
    }

    void handleSignal() {
        const auto skipScans = [this] { return scanControl_.skipLongScans(); };
        if (programEnded_) return signals_.discardNext(skipScans);
        const std::optional<int> status = signals_.handleNext(program_, skipScans);
        programEnded_ = status.has_value();
        result_.waitStatus = status.value_or(0);
    }

    // With no descriptor left, a process must still hear that it will not be recorded.
    void turnAway() {
        spare_.reset();
        close(accept(listener_.descriptor(), nullptr, nullptr));
        spare_.emplace(dup(listener_.descriptor()), "spare");
        complain("some processes were not recorded: too many open files; see ulimit -n");
        missed_.add("Some processes were not recorded: tidemark had too many open files.");
    }

    // From any thread.
    void complain(const std::string& line) {
        const std::scoped_lock lock(complaining_);
        if (complaints_.contains(line)) return;
        if (complaints_.size() == kMaxComplaints) {
            ++untold_;
        } else {
            complaints_.insert(line);
            complain_(line);
        }
    }

    void countUntoldAndStartAnew() {
        if (untold_ != 0) complain_(fmt::format("and {} more such lines", untold_));
        untold_ = 0;
        complaints_.clear();
    }

    void admit() {
        File link(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC), "a process");
        if (!link.isOpen()) return turnAway();
        ucred peer{};
        socklen_t size = sizeof peer;
        // Root's programs may change user; anybody else's processes are not ours.
        if (getsockopt(link.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
            (peer.uid != geteuid() && !descendsFromProgram(peer.pid)))
            return;
        const auto pid = static_cast<std::uint32_t>(peer.pid);
        std::optional<RecordedProcess> before;
        if (const auto earlier = recordings_.extract(pid)) {
            earlier.mapped()->stop(Ending::Replaced);
            before = earlier.mapped()->result();
        }
        ranks_.release(pid, before.has_value());
        ProcessRecording::Options options = optionsFor(peer.pid);
        if (before) setAside(std::move(*before), options.settings);
        const std::string name = client::procfs::describe(pid).name;
        const bool hasGoneOn = hasGivenUpWaiting(link);
        try {
            recordings_[pid] = std::make_unique<ProcessRecording>(std::move(link), pid, symbols_,
                                                                  std::move(options));
        } catch (const std::exception& error) {
            missed_.noteArrival(peer.pid, false);
            // One that was killed while it waited for an answer has done nothing.
            if (!hasGoneOn && kill(peer.pid, 0) != 0 && errno == ESRCH) return;
            noteRefusal(pid, name.empty() ? std::to_string(pid) : name, explain(error));
        }
    }

    void noteRefusal(std::uint32_t pid, const std::string& name, const std::string& cause) {
        if (isProgram(pid)) {
            whyUnrecorded_ = cause;
        } else {
            complain(name + " was not recorded: " + cause);
            missed_.add(unrecordedNotice("The child process " + name, cause));
        }
    }

    // Then it has sent more than its Hello.
    static bool hasGivenUpWaiting(const File& link) {
        int unread = 0;
        return ioctl(link.descriptor(), FIONREAD, &unread) == 0 &&
               static_cast<std::size_t>(unread) > sizeof(client::rendezvous::Hello);
    }

    bool descendsFromProgram(pid_t pid) const {
        while (pid > 1 && pid != program_) pid = static_cast<pid_t>(client::procfs::parentOf(pid));
        return pid == program_;
    }

    ProcessRecording::Options optionsFor(pid_t pid) {
        ProcessRecording::Options options{settings_,
                                          [this](const std::string& line) { complain(line); },
                                          &scanControl_, &missed_, pid == program_};
        client::Settings& settings = options.settings;
        ranks_.admit(pid, pid == program_, settings);
        settings.tryLaterPorts |= pid != program_ || settings.rank.number > 0;
        // The ports next to the program's may be ones that it is about to take.
        if (settings.listen && pid != program_ && !settings.holdsRank) settings.listen->port = 0;
        const bool isFirstRank = settings.holdsRank && settings.rank.number == 0;
        if (pid != program_ && (!isFirstRank || settings.besideOutput)) return options;
        if (!viewer_.empty())
            holdForOwnViewer(options);
        else if (settings.waitForViewer)
            holdForAnyViewer(options);
        return options;
    }

    void holdForAnyViewer(ProcessRecording::Options& options) {
        options.startViewer = [this](const protocol::Process& held,
                                     const protocol::Endpoint& endpoint) {
            const std::scoped_lock lock(complaining_);
            complain_(fmt::format("waiting for a viewer on {}, holding {} (pid {})",
                                  toString(endpoint), held.name, held.pid));
        };
        options.isViewerComing = [] { return true; };
    }

    void holdForOwnViewer(ProcessRecording::Options& options) {
        // A wrapper that execs, or a launcher, gives up its viewer for one on the real program.
        options.startViewer = [this](const protocol::Process&, const protocol::Endpoint& endpoint) {
            if (const pid_t earlier = viewerPid_; earlier != 0) kill(earlier, SIGTERM);
            viewerPid_ = start({viewer_, {viewer_, toString(endpoint)}, {}, launch_.signals, true});
        };
        options.isViewerComing = [this] {
            if (waitpid(viewerPid_, nullptr, WNOHANG) != 0) viewerPid_ = 0;
            return viewerPid_ != 0;
        };
    }

    std::optional<int> waitStatusOf(pid_t pid, int pidDescriptor) const {
        if (pid != program_) return waitStatusOfOther(pid, pidDescriptor);
        if (programEnded_) return result_.waitStatus;
        // Its exit can show before its SIGCHLD is handled, which must still find it to reap.
        siginfo_t end{};
        waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT);
        return end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0)
                                         : W_EXITCODE(0, end.si_status);
    }

    void stop(std::uint32_t pid, Ending ending) {
        std::unique_ptr<ProcessRecording> recording = std::move(recordings_.extract(pid).mapped());
        recording->stop(ending, waitStatusOf(static_cast<pid_t>(pid), recording->exitSignal()));
        ranks_.release(pid, false);
        if (isProgram(pid))
            endedProgram_ = std::move(recording);
        else if (finishing_.emplace_back(std::move(recording))->finishesWithin(kUsualFinish))
            keepFinished();
    }

    // A scan may still be at work there, which Ctrl-C skips.
    void awaitOldestFinishing() {
        if (!finishing_.front()->finishesWithin(kUsualFinish)) handleSignal();
        keepFinished();
    }

    void keepFinished() {
        finishing_.remove_if([this](const std::unique_ptr<ProcessRecording>& recording) {
            if (!recording->finishesWithin({})) return false;
            keep(recording->result());
            return true;
        });
    }

    void keep(RecordedProcess recorded) {
        if (isProgram(recorded.process.pid) && !recorded.whyUnrecorded.empty()) {
            whyUnrecorded_ = recorded.whyUnrecorded;
            if (!recorded.path.empty()) recorded.outlet->discard();
            return;
        }
        if (recorded.path.empty()) return;
        closeCapture(recorded);
        if (isProgram(recorded.process.pid))
            result_.program = std::move(recorded);
        else
            result_.others.push_back(std::move(recorded));
    }

    // On the worker's thread, after the last of its symbols.
    void closeCapture(RecordedProcess& recorded) {
        symbols_.post([this, path = recorded.path,
                       outlet = std::move(recorded.outlet)](const std::stop_token&) {
            try {
                closed_[path] = outlet->close();
            } catch (const std::exception& error) {
                closed_[path].capture = {.path = path, .failure = error.what()};
            }
        });
    }

    // The process has become another program, which has `next` for its settings.
    void setAside(RecordedProcess recorded, const client::Settings& next) {
        if (isProgram(recorded.process.pid) && !recorded.whyUnrecorded.empty())
            missed_.add(unrecordedNotice(recorded.process.name, recorded.whyUnrecorded));
        if (recorded.path.empty()) return;
        if (recorded.total.allocations < kAllocationsWorthKeeping &&
            recorded.total.peakBytes < kPeakWorthKeeping)
            return recorded.outlet->discard();
        try {
            const std::string aside = client::outputPath(next, recorded.process.pid, ++execs_ + 1);
            recorded.outlet->moveTo(aside);
            recorded.path = aside;
        } catch (const client::WriteError& error) {
            complain(error.what());
        }
        closeCapture(recorded);
        result_.others.push_back(std::move(recorded));
    }

    Launch launch_;
    std::string socketName_;
    File listener_;
    SignalRelay signals_;
    SymbolWorker& symbols_;
    std::function<void(const std::string&)> complain_;
    std::mutex complaining_;
    ScanControl scanControl_;
    std::set<std::string> complaints_;
    std::uint64_t untold_ = 0;
    std::map<std::string, Outlet::Outcome> closed_;  // by path; the worker's until it has finished
    Ranks ranks_;
    MissedProcesses missed_;
    std::string whyUnrecorded_;  // the program, if that is known
    std::optional<File> spare_;
    client::Settings settings_ = client::readSettings();
    std::filesystem::path viewer_;
    std::atomic<pid_t> viewerPid_ = 0;
    pid_t program_ = 0;
    bool programEnded_ = false;
    unsigned execs_ = 0;
    std::map<std::uint32_t, std::unique_ptr<ProcessRecording>> recordings_;
    std::list<std::unique_ptr<ProcessRecording>> finishing_;
    std::unique_ptr<ProcessRecording> endedProgram_;  // it finishes once `missed_` is closed
    RunResult result_;
};

}  // namespace

RunResult runProgram(const RunRequest& request, SymbolWorker& symbols) {
    constexpr rlim_t kLeastAddressSpace = rlim_t{64} << 20;
    constexpr std::size_t kThreadStackBytes = std::size_t{2} << 20;
    if (client::fitIntoAddressSpace(kThreadStackBytes) < kLeastAddressSpace)
        throw Error(
            "cannot record with less than 64 MiB of address space; raise ulimit -v, or limit the "
            "program alone, as in 'tidemark run -- prlimit --as=BYTES PROGRAM'");
    return Supervisor(request, symbols).run();
}

}  // namespace tidemark::server
