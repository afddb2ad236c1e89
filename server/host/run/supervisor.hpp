// Runs a program with the recorder preloaded, and records it and all its descendants.
//
// That takes two processes, because the user's shell is to get the program's status while the
// recording of a daemon goes on. The one that the shell has started stands in for the program; see
// signal_relay.hpp. Its child, the collector, starts the program, adopts the orphans and records.
#pragma once

#include "server/host/run/job_recorder.hpp"

namespace tidemark::server {

// What a recording in the background may take on disk, unless it is told otherwise.
inline constexpr std::uint64_t kDefaultBackgroundBytes = std::uint64_t{1} << 30;

struct RunRequest : JobRequest {
    std::vector<std::string> command;
    bool waitsForAll = false;
    // It is called once, in the collector, with the processes that are still being recorded.
    std::function<void(const RunResult&, const std::vector<protocol::JobProcess>& running)>
        summarise;
};

// Returns the program's wait status, once the summary is given. Error is thrown if nothing was run,
// perhaps in the collector alone: this process then returns the collector's status. It blocks
// signals and forks, so no other thread may be running.
int runProgram(const RunRequest& request);

}  // namespace tidemark::server
