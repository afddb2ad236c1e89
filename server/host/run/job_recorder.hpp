// Records the processes that connect to one socket: a first process and its descendants. It does
// not matter to it who has started the first.
#pragma once

#include <list>
#include <map>

#include "server/host/run/process_listener.hpp"
#include "server/host/run/process_tree.hpp"
#include "server/host/run/run_result.hpp"
#include "server/host/run/viewer_wait.hpp"

namespace tidemark::server {

struct JobRequest {
    std::string output;  // as for TIDEMARK_OUTPUT; if empty, the program's name and its pid
    bool view = false;
    std::uint64_t sampleBytes = 0;
    std::optional<std::uint64_t> keepBytes;  // for each file; 0 keeps all
    bool scansAtExit = true;
    // Gets the first few lines at once, since a server may never end. Calls do not overlap.
    std::function<void(const std::string&)> complain;
};

// For one thread.
class JobRecorder {
public:
    // `launch` tells of the first process, and must outlive this. A viewer gets its signal state.
    // Throws Error if the capture cannot be saved, and has then changed nothing.
    JobRecorder(const JobRequest& request, const Launch& launch, SymbolWorker& symbols);
    JobRecorder(const JobRecorder&) = delete;
    ~JobRecorder();

    const std::string& socketName() const { return listener_.name(); }
    client::Family& family() { return missed_.family(); }
    // This comes before the calls below.
    void setFirst(pid_t pid, bool isAttached = false);
    // For a first process that is linked statically, and so will not connect.
    void watchFirstFromOutside();
    // For one that is attached to, whose connection has not come through the socket.
    void adoptFirst(File link) {
        record(static_cast<pid_t>(tree_.first()), std::move(link), false);
    }
    // Each process that still runs is scanned, and then goes on unrecorded.
    void leave();

    // Waits until there is something to do, or one of `others` is readable, and does it.
    void serve(std::chrono::milliseconds longest, std::span<const int> others = {});
    // For a child of this process that has ended, before it is reaped.
    void noteChildEnded(pid_t pid, int waitStatus);
    // Whether a process is being recorded, or one may still connect.
    bool hasProcesses();
    std::vector<protocol::JobProcess> runningProcesses() const;
    bool skipLongScans() { return scanControl_.skipLongScans(); }
    void setKeepBytes(std::uint64_t bytes);

    // Both call `whileWaiting` every few milliseconds.
    using Waiting = std::function<void()>;
    // Once the first process has ended: finishes its stream, and goes on with the others.
    RunResult finishFirst(const Waiting& whileWaiting);
    // Processes that still run go on unrecorded. `beforeSymbols` is called once no scan is left.
    RunResult finish(
        const Waiting& whileWaiting, const Waiting& beforeSymbols = [] {});

private:
    using Ending = ProcessRecording::Ending;

    bool isFirst(std::uint32_t pid) const { return tree_.isFirst(pid); }
    void admit();
    void record(pid_t pid, File link, bool hasGoneOn, const Launch* launch = nullptr);
    ProcessRecording::Options optionsFor(pid_t pid);
    void stop(std::uint32_t pid, Ending ending);
    void takeStatusesFromParents();
    void keepFinished();
    void keep(RecordedProcess recorded);
    void awaitFinishing(const Waiting& whileWaiting);
    void finishFirstStream(bool isFinal, bool areAllGone, const Waiting& whileWaiting);
    void saveFirstAsUnrecorded();
    void tidyUp();
    RunResult gatherResult();

    const Launch& launch_;
    ProcessListener listener_;
    SymbolWorker& symbols_;
    Complaints complaints_;
    ScanControl scanControl_;
    MissedProcesses missed_;
    client::Settings settings_ = client::readSettings();
    ViewerWait viewerWait_{complaints_, launch_.signals};
    JobFiles files_{complaints_};
    ProcessTree tree_{settings_, files_};
    JobResident resident_;
    OomWatch oomWatch_;
    std::chrono::steady_clock::time_point tidyingDue_;
    std::size_t mostListening_ = 0;
    bool hasFirstCalledExec_ = false;
    bool isFirstFinished_ = false;
    bool hasLeftAny_ = false;
    bool hasSeenFirstRank_ = false;
    std::optional<int> firstStatus_;
    std::string whyFirstUnrecorded_;  // if that is known
    std::map<std::uint32_t, std::unique_ptr<ProcessRecording>> recordings_;
    std::list<std::unique_ptr<ProcessRecording>> finishing_;
    std::unique_ptr<ProcessRecording> endedFirst_;  // it finishes once `missed_` is closed
    std::shared_ptr<std::vector<std::string>>
        symbolProblems_;  // the worker's, until it is waited for
    RunResult result_;
};

}  // namespace tidemark::server
