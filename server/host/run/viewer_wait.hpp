// Holds a process at its start until a viewer has joined, and starts that viewer for `--view`.
#pragma once

#include "server/host/run/complaints.hpp"
#include "server/host/run/process_recording.hpp"
#include "server/host/run/program.hpp"

namespace tidemark::server {

class ViewerWait {
public:
    ViewerWait(Complaints& complaints, SignalState signals)
        : complaints_(complaints), signals_(signals) {}

    // Throws Error if the viewer is not installed.
    void useOwnViewer() { viewer_ = besideThisCommand("tidemark-viewer"); }
    // Makes the process of these options wait, if the user has asked for a viewer.
    void applyTo(ProcessRecording::Options& options);
    // For a child of this process that has ended.
    bool isViewer(pid_t pid);

private:
    void holdForAnyViewer(ProcessRecording::Options& options);
    void holdForOwnViewer(ProcessRecording::Options& options);

    Complaints& complaints_;
    SignalState signals_;
    std::filesystem::path viewer_;
    std::atomic<pid_t> viewerPid_ = 0;
    std::mutex mutex_;
    std::set<pid_t> viewers_;
};

}  // namespace tidemark::server
