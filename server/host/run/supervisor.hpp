// Runs a program with the recorder preloaded, and records it and all its descendants.
#pragma once

#include "server/host/run/process_recording.hpp"

namespace tidemark::server {

struct RunRequest {
    std::vector<std::string> command;
    std::string output;  // as for TIDEMARK_OUTPUT; if empty, the program's name and its pid
    bool view = false;
    std::uint64_t sampleBytes = 0;
    std::uint64_t keepBytes = 0;  // for each capture
    bool scansAtExit = true;
    // Gets the first few lines at once, since a server may never end. Calls do not overlap.
    std::function<void(const std::string&)> complain;
};

struct RunResult {
    int waitStatus = 0;
    std::optional<RecordedProcess> program;  // nothing if it never loaded the recorder
    std::vector<RecordedProcess> others;
    std::vector<RecordedProcess> ranks;    // of those two, one for each rank, in order
    std::vector<std::string> rankPattern;  // see rankPattern()
};

// Returns once the program has ended and every capture has its symbols. If it throws Error, nothing
// was run. It blocks signals and forks, so no other thread may be running.
RunResult runProgram(const RunRequest& request, SymbolWorker& symbols);

}  // namespace tidemark::server
