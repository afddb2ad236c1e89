#include "server/host/run/supervisor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "client/collector/procfs.hpp"
#include "client/system/own_limits.hpp"
#include "server/base/error.hpp"
#include "server/host/run/environment.hpp"
#include "server/host/run/exit_status.hpp"
#include "server/host/run/process_listener.hpp"
#include "server/host/run/ranks.hpp"
#include "server/host/run/run_captures.hpp"
#include "server/host/run/signal_relay.hpp"
#include "server/host/run/viewer_wait.hpp"

namespace tidemark::server {
namespace {

// Descendants that outlive the program by more go on unrecorded.
constexpr std::chrono::milliseconds kGrace{1000};
// A recording that takes longer to finish, as for a slow viewer, does so beside the others.
constexpr std::chrono::milliseconds kUsualFinish{20};

using Ending = ProcessRecording::Ending;

class Supervisor {
public:
    Supervisor(const RunRequest& request, SymbolWorker& symbols)
        : launch_{findRecordableProgram(request.command.at(0)), request.command},
          symbols_(symbols),
          complaints_(request.complain),
          scanControl_(request.scansAtExit,
                       [this](const std::string& line) { complaints_.tellAlways(line); }) {
        settings_.output = request.output.empty() ? launch_.program.filename().string() + ".%p.tide"
                                                  : request.output;
        checkCanRecordTo(client::outputPath(settings_, 0, 0), true);
        if (request.view) viewerWait_.useOwnViewer();
        settings_.sampleBytes = request.sampleBytes;
        settings_.keepBytes = request.keepBytes;
        launch_.variables = recordingVariables(listener_.name());
        launch_.signals = signals_.original();
        for (const std::string& line : settings_.complaints) complaints_.add(line);
    }

    Supervisor(const Supervisor&) = delete;
    ~Supervisor() { missed_.close(false); }

    RunResult run() {
        program_ = start(launch_);
        captures_.setProgram(program_);
        client::raiseOwnLimits();  // the program has started, so it keeps its own
        // This starts its thread, for which there may be no room once many processes have come.
        symbols_.post([](const std::stop_token&) {});
        letGoOfInheritedStreams();
        listener_.reserveDescriptor();
        if (isLinkedStatically(launch_.program)) {
            ProcessRecording::Options options = optionsFor(program_);
            options.launch = &launch_;
            record(program_, File(-1, ""), std::move(options), false);
        }
        while (!waitStatus_) handleNext(OomWatch::kRest.count());
        const auto limit = std::chrono::steady_clock::now() + kGrace;
        while (hasDescendants() && std::chrono::steady_clock::now() < limit)
            handleNext(recordings_.empty() ? 2 : 20);
        finishRecordings();
        signals_.release();
        RunResult result = captures_.settle();
        result.waitStatus = *waitStatus_;
        return result;
    }

private:
    bool hasDescendants() {
        return !recordings_.empty() || missed_.expectsMore() || listener_.hasWaiting();
    }

    bool isProgram(std::uint32_t pid) const { return pid == static_cast<std::uint32_t>(program_); }

    // The program's own comes last, since it tells of what the others have missed.
    void finishRecordings() {
        const bool areAllGone = recordings_.empty();
        while (!recordings_.empty()) stop(recordings_.begin()->first, Ending::GoesOn);
        while (!finishing_.empty()) awaitOldestFinishing();
        if (endedProgram_) endedProgram_->addRemarks(std::move(killedChildren_));
        missed_.close(areAllGone);
        if (endedProgram_) finishing_.push_back(std::move(endedProgram_));
        while (!finishing_.empty()) awaitOldestFinishing();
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
        // Children go first, since a wrapper such as timeout passes its child's signal on to
        // itself.
        for (std::size_t index = pids.size(); index-- > 0;)
            if (watched[index + 2].revents != 0) stop(pids[index], Ending::Exited);
        if (watched[1].revents != 0) admit();
        if (watched[0].revents != 0) handleSignal();
        if (const auto now = std::chrono::steady_clock::now(); now >= oomLookDue_) {
            oomWatch_.look();
            oomLookDue_ = now + OomWatch::kRest;
        }
    }

    void handleSignal() {
        const auto skipScans = [this] { return scanControl_.skipLongScans(); };
        if (waitStatus_) return signals_.discardNext(skipScans);
        waitStatus_ = signals_.handleNext(program_, skipScans);
    }

    void admit() {
        std::optional<ProcessListener::Arrival> arrival = listener_.accept(program_, [this] {
            complaints_.add("some processes were not recorded: too many open files; see ulimit -n");
            missed_.add("Some processes were not recorded: tidemark had too many open files.");
        });
        if (!arrival) return;
        const auto pid = static_cast<std::uint32_t>(arrival->pid);
        std::optional<RecordedProcess> before;
        if (const auto earlier = recordings_.extract(pid)) {
            earlier.mapped()->stop(Ending::Replaced);
            before = earlier.mapped()->result();
            hasProgramCalledExec_ |= isProgram(pid);
        }
        ranks_.release(pid, before.has_value());
        ProcessRecording::Options options = optionsFor(arrival->pid);
        if (before) captures_.setAside(std::move(*before), options.settings);
        const bool hasGoneOn = arrival->hasGivenUpWaiting();
        record(arrival->pid, std::move(arrival->link), std::move(options), hasGoneOn);
    }

    void record(pid_t pid, File link, ProcessRecording::Options options, bool hasGoneOn) {
        const std::string name = client::procfs::describe(pid).name;
        try {
            recordings_[pid] = std::make_unique<ProcessRecording>(std::move(link), pid, symbols_,
                                                                  std::move(options));
            oomWatch_.watch(pid);
        } catch (const std::exception& error) {
            missed_.noteArrival(pid, false);
            // One that was killed while it waited for an answer has done nothing.
            if (!hasGoneOn && kill(pid, 0) != 0 && errno == ESRCH) return;
            captures_.noteRefusal(pid, name.empty() ? std::to_string(pid) : name, explain(error));
        }
    }

    ProcessRecording::Options optionsFor(pid_t pid) {
        ProcessRecording::Options options{
            settings_, [this](const std::string& line) { complaints_.add(line); }, &scanControl_,
            &missed_, pid == program_};
        client::Settings& settings = options.settings;
        ranks_.admit(pid, pid == program_, settings);
        settings.tryLaterPorts |= pid != program_ || settings.rank.number > 0;
        // The ports next to the program's may be ones that it is about to take.
        if (settings.listen && pid != program_ && !settings.holdsRank) settings.listen->port = 0;
        const bool isFirstRank = settings.holdsRank && settings.rank.number == 0;
        if (pid == program_ || (isFirstRank && !settings.besideOutput))
            viewerWait_.applyTo(options);
        return options;
    }

    std::optional<int> waitStatusOf(pid_t pid, int pidDescriptor) const {
        if (pid != program_) return waitStatusOfOther(pid, pidDescriptor);
        if (waitStatus_) return waitStatus_;
        // Its exit can show before its SIGCHLD is handled, which must still find it to reap.
        siginfo_t end{};
        waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT);
        return end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0)
                                         : W_EXITCODE(0, end.si_status);
    }

    void stop(std::uint32_t pid, Ending ending) {
        std::unique_ptr<ProcessRecording> recording = std::move(recordings_.extract(pid).mapped());
        const std::optional<int> status =
            waitStatusOf(static_cast<pid_t>(pid), recording->exitSignal());
        const bool mayBeKilled = status ? WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL
                                        : !recording->hasCalledExit();
        if (const auto kill = oomWatch_.noteEnd(pid, ending == Ending::Exited && mayBeKilled))
            recording->noteOomKill(*kill);
        // The kernel's peak for a process covers all the programs that it has been.
        const bool isPeakItsOwn = isProgram(pid) && !hasProgramCalledExec_;
        recording->stop(ending, status, isPeakItsOwn ? peakResidentOfZombie(program_) : 0);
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

    // People open the first process's capture, and would not know which other one to look at.
    void noteIfChildWasKilled(const RecordedProcess& recorded) {
        constexpr std::size_t kMostTold = 5;
        if (recorded.residentLast.info.endsInOomKill && !isProgram(recorded.process.pid) &&
            killedChildren_.size() < kMostTold)
            killedChildren_.push_back(fmt::format(
                "The OOM killer ended the child process {} (pid {}). Its capture is {}.",
                recorded.process.name, recorded.process.pid, recorded.path));
    }

    void keepFinished() {
        finishing_.remove_if([this](const std::unique_ptr<ProcessRecording>& recording) {
            if (!recording->finishesWithin({})) return false;
            noteIfChildWasKilled(recording->result());
            captures_.keep(recording->result());
            return true;
        });
    }

    Launch launch_;
    ProcessListener listener_;
    SignalRelay signals_;
    SymbolWorker& symbols_;
    Complaints complaints_;
    ScanControl scanControl_;
    Ranks ranks_;
    MissedProcesses missed_;
    client::Settings settings_ = client::readSettings();
    ViewerWait viewerWait_{complaints_, signals_.original()};
    RunCaptures captures_{launch_, settings_, symbols_, missed_, complaints_};
    OomWatch oomWatch_;
    std::chrono::steady_clock::time_point oomLookDue_;
    std::vector<std::string> killedChildren_;  // a sentence for each
    pid_t program_ = 0;
    bool hasProgramCalledExec_ = false;
    std::optional<int> waitStatus_;  // of the program, once it has ended
    std::map<std::uint32_t, std::unique_ptr<ProcessRecording>> recordings_;
    std::list<std::unique_ptr<ProcessRecording>> finishing_;
    std::unique_ptr<ProcessRecording> endedProgram_;  // it finishes once `missed_` is closed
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
