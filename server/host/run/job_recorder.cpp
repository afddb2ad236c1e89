#include "server/host/run/job_recorder.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

#include "client/collector/procfs.hpp"
#include "client/system/own_limits.hpp"
#include "server/host/run/exit_status.hpp"
#include "server/host/run/ranks.hpp"

namespace tidemark::server {
namespace {

// A recording that takes longer to finish, as for a slow viewer, does so beside the others.
constexpr std::chrono::milliseconds kUsualFinish{20};

// A port for viewers takes six descriptors, and recording matters more.
std::size_t affordablePorts() {
    constexpr rlim_t kDescriptorsPerPort = 16;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur / kDescriptorsPerPort;
}

}  // namespace

JobRecorder::JobRecorder(const JobRequest& request, const Launch& launch, SymbolWorker& symbols)
    : launch_(launch),
      symbols_(symbols),
      complaints_(request.complain),
      scanControl_(request.scansAtExit,
                   [this](const std::string& line) { complaints_.tellAlways(line); }),
      symbolProblems_(std::make_shared<std::vector<std::string>>()) {
    settings_.output =
        request.output.empty() ? launch_.program.filename().string() + ".%p.tide" : request.output;
    checkCanRecordTo(client::outputPath(settings_, 0, 0), true);
    if (request.view) viewerWait_.useOwnViewer();
    settings_.sampleBytes = request.sampleBytes;
    settings_.keepBytes = request.keepBytes.value_or(0);
    for (const std::string& line : settings_.complaints) complaints_.add(line);
}

JobRecorder::~JobRecorder() { missed_.close(true, false); }

void JobRecorder::setFirst(pid_t pid, bool isAttached) {
    tree_.setFirst(pid, isAttached);
    client::raiseOwnLimits();  // the program has started, so it keeps its own
    mostListening_ = affordablePorts();
    // This starts its thread, for which there may be no room once many processes have come.
    symbols_.post([](const std::stop_token&) {});
    listener_.reserveDescriptor();
}

void JobRecorder::watchFirstFromOutside() {
    record(static_cast<pid_t>(tree_.first()), File(-1, ""), false, &launch_);
}

void JobRecorder::leave() {
    hasLeftAny_ |= !recordings_.empty();
    while (!recordings_.empty()) stop(recordings_.begin()->first, Ending::Left);
}

bool JobRecorder::hasProcesses() {
    return !recordings_.empty() || missed_.expectsMore() || listener_.hasWaiting();
}

std::vector<protocol::JobProcess> JobRecorder::runningProcesses() const {
    std::vector<protocol::JobProcess> rows;
    rows.reserve(recordings_.size());
    for (const auto& [pid, recording] : recordings_) rows.push_back(recording->entry().row());
    return rows;
}

void JobRecorder::setKeepBytes(std::uint64_t bytes) {
    settings_.keepBytes = bytes;
    files_.setKeepBytes(bytes);
}

void JobRecorder::serve(std::chrono::milliseconds longest, std::span<const int> others) {
    std::vector<pollfd> watched;
    std::vector<std::uint32_t> pids;
    for (const auto& [pid, recording] : recordings_) {
        watched.push_back({recording->exitSignal(), POLLIN});
        pids.push_back(pid);
    }
    watched.push_back({listener_.descriptor(), POLLIN});
    for (const int descriptor : others) watched.push_back({descriptor, POLLIN});
    longest = std::min(longest, finishing_.empty() ? OomWatch::kRest : kUsualFinish);
    poll(watched.data(), watched.size(), static_cast<int>(longest.count()));
    keepFinished();
    // Children go first, since a wrapper such as timeout passes its child's signal on to itself.
    for (std::size_t index = pids.size(); index-- > 0;)
        if (watched[index].revents != 0) stop(pids[index], Ending::Exited);
    takeStatusesFromParents();
    if (watched[pids.size()].revents != 0) admit();
    if (std::chrono::steady_clock::now() >= tidyingDue_) tidyUp();
}

void JobRecorder::tidyUp() {
    oomWatch_.look();
    if (isFirstFinished_ && files_.first())
        for (std::string& line : missed_.takeNew(false)) files_.first()->addNotice(std::move(line));
    for (const JobFiles::FilePtr& file : files_.all()) file->flushTable();
    tidyingDue_ = std::chrono::steady_clock::now() + OomWatch::kRest;
}

void JobRecorder::takeStatusesFromParents() {
    family().takeEndings([this](const client::Family::Ending& ending) {
        if (recordings_.contains(ending.pid)) stop(ending.pid, Ending::Exited);
        tree_.noteStatus(ending.pid, ending.parent, ending.waitStatus,
                         missed_.programOf(static_cast<std::int32_t>(ending.pid)));
    });
}

void JobRecorder::noteChildEnded(pid_t pid, int waitStatus) {
    if (viewerWait_.isViewer(pid)) return;
    if (isFirst(pid)) firstStatus_ = waitStatus;
    serve({});
    if (recordings_.contains(pid)) stop(pid, Ending::Exited);
    if (isFirst(pid))
        tree_.noteFirstReaped();
    else
        tree_.noteStatus(pid, tree_.first(), waitStatus, missed_.programOf(pid));
}

void JobRecorder::admit() {
    std::optional<ProcessListener::Arrival> arrival = listener_.accept(
        [this](pid_t pid) { return tree_.includes(pid); },
        [this] {
            complaints_.add("some processes were not recorded: too many open files; see ulimit -n");
            missed_.add("Some processes were not recorded: tidemark had too many open files.");
        });
    if (!arrival) return;
    if (const auto earlier = recordings_.extract(arrival->pid)) {
        earlier.mapped()->stop(Ending::Replaced);
        RecordedProcess before = earlier.mapped()->result();
        if (before.isFirst && !before.whyUnrecorded.empty())
            missed_.add(unrecordedNotice(before.process.name, before.whyUnrecorded));
        hasFirstCalledExec_ |= std::exchange(before.isFirst, false);
        keep(std::move(before));
    }
    const bool hasGoneOn = arrival->hasGivenUpWaiting();
    record(arrival->pid, std::move(arrival->link), hasGoneOn);
}

void JobRecorder::record(pid_t pid, File link, bool hasGoneOn, const Launch* launch) {
    try {
        ProcessRecording::Options options = optionsFor(pid);
        options.launch = launch;
        options.limitBytes = oomWatch_.watch(pid);
        recordings_[pid] =
            std::make_unique<ProcessRecording>(std::move(link), pid, symbols_, std::move(options));
    } catch (const std::exception& error) {
        oomWatch_.noteEnd(pid, false);
        missed_.noteArrival(pid, false);
        // One that was killed while it waited for an answer has done nothing.
        if (!hasGoneOn && kill(pid, 0) != 0 && errno == ESRCH) return;
        if (isFirst(pid)) {
            whyFirstUnrecorded_ = explain(error);
            return;
        }
        std::string name = client::procfs::describe(pid).name;
        if (name.empty()) name = std::to_string(pid);
        complaints_.add(name + " was not recorded: " + explain(error));
        missed_.add(unrecordedNotice("The child process " + name, explain(error)));
    }
}

ProcessRecording::Options JobRecorder::optionsFor(pid_t pid) {
    ProcessRecording::Options options{
        .settings = settings_,
        .complain = [this](const std::string& line) { complaints_.add(line); },
        .scanControl = &scanControl_,
        .missed = &missed_,
        .jobResident = &resident_,
        .isFirst = isFirst(pid),
        .isAttached = tree_.isFirstAttached()};
    client::Settings& settings = options.settings;
    options.entry = tree_.add(pid, settings);
    resident_.addFile(files_.first());
    resident_.addFile(options.entry->file());
    settings.tryLaterPorts |= !options.isFirst || settings.rank.number > 0;
    if (!options.isFirst && !settings.holdsRank) {
        // The ports next to the program's may be ones that it is about to take.
        if (settings.listen) settings.listen->port = 0;
        if (recordings_.size() >= mostListening_) settings.listen.reset();
    }
    if (options.isFirst || (settings.holdsRank && settings.rank.number == 0 &&
                            !std::exchange(hasSeenFirstRank_, true)))
        viewerWait_.applyTo(options);
    return options;
}

void JobRecorder::stop(std::uint32_t pid, Ending ending) {
    std::unique_ptr<ProcessRecording> recording = std::move(recordings_.extract(pid).mapped());
    const std::optional<int> status =
        waitStatusOf(static_cast<pid_t>(pid), recording->exitSignal());
    const bool mayBeKilled =
        status ? WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL : !recording->hasCalledExit();
    if (const auto kill = oomWatch_.noteEnd(pid, ending == Ending::Exited && mayBeKilled))
        recording->noteOomKill(*kill);
    // The kernel's peak for a process covers all the programs that it has been.
    const bool isPeakItsOwn = isFirst(pid) && !hasFirstCalledExec_ && !tree_.isFirstAttached();
    recording->stop(ending, status,
                    isPeakItsOwn ? peakResidentOfZombie(static_cast<pid_t>(pid)) : 0);
    tree_.noteEnd(pid);
    if (isFirst(pid) && !isFirstFinished_)
        endedFirst_ = std::move(recording);
    else if (finishing_.emplace_back(std::move(recording))->finishesWithin(kUsualFinish))
        keepFinished();
}

void JobRecorder::keepFinished() {
    finishing_.remove_if([this](const std::unique_ptr<ProcessRecording>& recording) {
        if (!recording->finishesWithin({})) return false;
        keep(recording->result());
        return true;
    });
}

void JobRecorder::keep(RecordedProcess recorded) {
    // The outlet lives until the worker has given it the last of its symbols.
    if (recorded.outlet)
        symbols_.post(
            [outlet = std::move(recorded.outlet),
             problems = recorded.isFirst ? symbolProblems_ : nullptr](const std::stop_token&) {
                if (problems) *problems = outlet->finishSymbols();
            });
    if (recorded.isFirst && !recorded.whyUnrecorded.empty())
        whyFirstUnrecorded_ = recorded.whyUnrecorded;
    else if (recorded.entry->file() &&
             recorded.entry->row().state != protocol::JobProcess::State::Dropped)
        result_.add(std::move(recorded));
}

// A scan may still be at work there, which Ctrl-C skips.
void JobRecorder::awaitFinishing(const Waiting& whileWaiting) {
    while (!finishing_.empty()) {
        if (!finishing_.front()->finishesWithin(kUsualFinish)) whileWaiting();
        keepFinished();
    }
}

// It comes after those of the others that have ended, since it tells of what they have missed.
void JobRecorder::finishFirstStream(bool isFinal, bool areAllGone, const Waiting& whileWaiting) {
    awaitFinishing(whileWaiting);
    missed_.close(isFinal, areAllGone);
    if (std::exchange(isFirstFinished_, true)) return;
    if (endedFirst_) finishing_.push_back(std::move(endedFirst_));
    awaitFinishing(whileWaiting);
    if (!result_.program) saveFirstAsUnrecorded();
}

// So that no earlier capture of that name is taken for this run's.
void JobRecorder::saveFirstAsUnrecorded() {
    const protocol::Process process = describe(launch_, tree_.first());
    if (whyFirstUnrecorded_.empty()) whyFirstUnrecorded_ = explainAbsenceOf(launch_.program);
    complaints_.add(process.name + " was not recorded: " + whyFirstUnrecorded_);
    try {
        saveUnrecorded(*tree_.addFirst(), process, firstStatus_, whyFirstUnrecorded_, symbols_);
    } catch (const std::exception& error) {
        complaints_.add(error.what());
    }
}

RunResult JobRecorder::gatherResult() {
    std::promise<void> named;
    symbols_.post([&](const std::stop_token&) { named.set_value(); });
    named.get_future().wait();
    tidyUp();
    complaints_.countUntoldAndStartAnew();
    RunResult result = result_;
    result.waitStatus = firstStatus_.value_or(0);
    result.symbolProblems = *symbolProblems_;
    result.rankPattern = rankPattern(settings_);
    if (files_.first()) result.saved.path = files_.first()->path();
    for (const JobFiles::FilePtr& file : files_.ofRanks()) result.rankFiles.push_back(file->path());
    return result;
}

RunResult JobRecorder::finishFirst(const Waiting& whileWaiting) {
    finishFirstStream(false, false, whileWaiting);
    return gatherResult();
}

RunResult JobRecorder::finish(const Waiting& whileWaiting, const Waiting& beforeSymbols) {
    takeStatusesFromParents();
    // The children of an attached process were never to be recorded.
    const bool areAllGone = recordings_.empty() && !hasLeftAny_ && !tree_.isFirstAttached();
    while (!recordings_.empty()) stop(recordings_.begin()->first, Ending::GoesOn);
    finishFirstStream(true, areAllGone, whileWaiting);
    if (files_.first())
        for (std::string& line : missed_.takeNew(true)) files_.first()->addNotice(std::move(line));
    beforeSymbols();
    RunResult result = gatherResult();
    for (const JobFiles::FilePtr& file : files_.all()) {
        const bool isFirstFile = file == files_.first();
        const SavedCapture saved = file->close(isFirstFile && !result.program);
        if (!saved.failure.empty()) complaints_.add(saved.failure);
        for (const std::string& warning : saved.warnings) complaints_.add("warning: " + warning);
        if (!saved.earlier.empty())
            complaints_.add("the earlier " + saved.path + " is kept as " + saved.earlier);
        if (isFirstFile) result.saved = saved;
    }
    complaints_.countUntoldAndStartAnew();
    return result;
}

}  // namespace tidemark::server
