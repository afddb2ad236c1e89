// Collects one preloaded process's events, from outside it. The rings are shared memory, so even a
// process that is killed is read up to its last event.
#pragma once

#include <functional>
#include <future>

#include "client/collector/collector.hpp"
#include "client/collector/shared_memory.hpp"
#include "client/outputs/outputs.hpp"
#include "protocol/records.hpp"
#include "server/base/file.hpp"
#include "server/host/record/outlet.hpp"
#include "server/host/resident/job_resident.hpp"
#include "server/host/run/held_stream.hpp"
#include "server/host/run/missed_processes.hpp"
#include "server/host/run/oom_watch.hpp"
#include "server/host/run/program.hpp"
#include "server/host/run/scan_control.hpp"

namespace tidemark::server {

struct RecordedProcess {
    std::string path() const { return entry->file() ? entry->file()->path() : ""; }
    // "python3 train.py (rank 2)"
    std::string title() const;

    protocol::Process process;
    JobEntryPtr entry;
    bool isFirst = false;
    std::string whyUnrecorded;  // if the recorder could not start in it
    bool ended = false;
    bool tellsOfSignal = false;  // in a notice
    protocol::Totals total;
    std::uint64_t lostEvents = 0;
    std::uint64_t lostBytes = 0;               // by the scan alone, before any suppression
    protocol::ResidentBreakdown residentPeak;  // both have no parts if it was never seen
    protocol::ResidentBreakdown residentLast;
    protocol::ResidentBreakdown residentMostFree;  // most runs have none, and so no parts
    std::vector<protocol::Notice> notices;
    std::uint64_t hostPeakBytes = 0;
    std::uint64_t failures = 0;  // allocations that failed
    std::uint64_t lastFailedBytes = 0;
    protocol::Bytes ending;          // see Collector::restateEnding()
    std::shared_ptr<Outlet> outlet;  // until it has its last symbols; null if it was dropped
};

// Writes the stream of a program in which the recorder never started. Throws.
void saveUnrecorded(JobEntry& entry, protocol::Process process, std::optional<int> waitStatus,
                    const std::string& cause, SymbolWorker& symbols);

class ProcessRecording {
public:
    enum class Ending {
        Exited,
        Replaced,  // by another program, which waits to be recorded
        GoesOn,    // unrecorded
        Left,      // by `tidemark attach`, as was asked. It is scanned first.
    };

    struct Options {
        client::Settings settings;
        std::function<void(const std::string&)> complain;  // on the recording's thread
        ScanControl* scanControl = nullptr;
        MissedProcesses* missed = nullptr;
        JobResident* jobResident = nullptr;
        JobEntryPtr entry;
        std::uint64_t limitBytes = 0;  // of its control group
        // The first process's capture is finished last, once `missed` is closed.
        bool isFirst = false;
        bool isAttached = false;
        // Of a program that has no link. The kernel may still be starting it, and cannot name it
        // yet.
        const Launch* launch = nullptr;
        // If set, it is called with the address for viewers, and the process is held until one has
        // joined or `isViewerComing` says that none will.
        std::function<void(const protocol::Process&, const protocol::Endpoint&)> startViewer;
        std::function<bool()> isViewerComing;
    };

    // `link` is the process's connection; see client/rings/rendezvous.hpp. A statically linked
    // program has none, and only its resident memory is recorded. Throws Error.
    ProcessRecording(File link, std::uint32_t pid, SymbolWorker& symbols, Options options);
    ~ProcessRecording();

    // A descriptor that becomes readable when the process is gone.
    int exitSignal() const { return process_.descriptor(); }
    const JobEntry& entry() const { return *options_.entry; }
    bool hasCalledExit() const { return region_->scans.hasReachedEnd; }
    // Before stop().
    void noteOomKill(const OomKill& kill) { oomKill_ = kill; }
    // Has it read what is left, and see its viewers off. Only the first call counts.
    // `waitStatus` tells how the process ended, and `peakBytes` its highest RSS, if those are
    // known.
    void stop(Ending ending, std::optional<int> waitStatus = std::nullopt,
              std::uint64_t peakBytes = 0);
    // These two come after stop(). The outlet stays open.
    bool finishesWithin(std::chrono::milliseconds patience) const;
    const RecordedProcess& result() const;

private:
    void run();
    void readHello();
    void collect();
    void openOutputs(bool listens);
    void refreshName();
    void finishRow();
    void readObstacle();
    // Returns whether the process became a program that was not recorded.
    bool tellOfLaterProgram(client::Collector& collector);
    void tellOfMissed(client::Collector& collector);
    void tellFirstProcess(const std::string& what) const;
    void watchForTrouble();
    void summarise(const client::Collector& collector);
    void awaitViewer(const protocol::Endpoint& endpoint) const;

    File link_;
    File process_;
    client::SharedRegion region_;
    const Options options_;
    SymbolWorker& symbols_;
    HeldStream stream_;
    // These two are there once the stream is not held.
    std::optional<client::Outputs> outputs_;
    std::shared_ptr<Outlet> outlet_;
    RecordedProcess result_;
    std::int32_t ownPid_;        // in its own pid namespace
    std::uint64_t arrival_ = 0;  // its turn in `options_.missed`
    bool hasHandedOver_ = false;
    bool savingHasStopped_ = false;
    std::atomic<bool> viewerJoined_ = false;
    std::atomic<Ending> ending_ = Ending::GoesOn;
    std::optional<int> waitStatus_;     // set before `stopping_`
    std::uint64_t finalPeakBytes_ = 0;  // likewise
    std::optional<OomKill> oomKill_;    // likewise
    protocol::Time duration_ = 0;
    std::optional<std::uint64_t> mostLeakedBytes_;  // nothing if it has no leaks
    std::atomic<bool> stopping_ = false;
    std::future<void> work_;
};

}  // namespace tidemark::server
