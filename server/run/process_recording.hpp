// Collects one preloaded process's events, from outside it. The rings are shared memory, so even a
// process that is killed is read up to its last event.
#pragma once

#include <functional>
#include <thread>

#include "client/outputs/outputs.hpp"
#include "protocol/records.hpp"
#include "server/record/outlet.hpp"
#include "server/run/shared_region.hpp"

namespace tidemark::server {

struct RecordedProcess {
    protocol::Process process;
    std::string path;
    bool ended = false;
    protocol::Totals total;
    std::uint64_t lostEvents = 0;
    std::uint64_t peakAnonymousBytes = 0;  // resident
    std::string laterProgram;              // that it was seen to exec
    std::vector<std::string> complaints;
    std::vector<protocol::Notice> notices;
    std::uint64_t hostPeakBytes = 0;
    std::uint64_t failures = 0;  // allocations that failed
    std::uint64_t lastFailedBytes = 0;
    bool trimmed = false;    // by --keep
    bool endsEarly = false;  // its file does, since writing failed
    std::vector<std::string> symbolProblems;
    std::shared_ptr<Outlet> outlet;  // until the capture is closed
};

class ProcessRecording {
public:
    struct Options {
        client::Settings settings;
        // If set, it is called with the address for viewers, and the process is held until one has
        // joined or `isViewerComing` says that none will.
        std::function<void(const protocol::Endpoint&)> startViewer;
        std::function<bool()> isViewerComing;
    };

    // `link` is the process's connection; see client/rings/rendezvous.hpp. Throws Error.
    ProcessRecording(File link, std::uint32_t pid, SymbolWorker& symbols, Options options);
    ~ProcessRecording();

    // A descriptor that becomes readable when the process is gone.
    int exitSignal() const { return process_.descriptor(); }
    // Reads what is left; the outlet stays open. A process that has not `ended` goes on
    // unrecorded.
    const RecordedProcess& finish(bool ended);

private:
    void run();
    void collect(client::Outputs& outputs);
    void awaitViewer(const protocol::Endpoint& endpoint) const;

    File link_;
    File process_;
    SharedRegion region_;
    const Options options_;
    const std::shared_ptr<Outlet> outlet_;
    RecordedProcess result_;
    std::atomic<bool> viewerJoined_ = false;
    std::atomic<bool> ended_ = false;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

}  // namespace tidemark::server
