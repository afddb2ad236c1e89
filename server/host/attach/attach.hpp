// Records a process that is already running, and leaves it running. See docs/internals/attach.md.
#pragma once

#include "server/host/run/job_recorder.hpp"

namespace tidemark::server {

struct AttachOrder {
    std::uint32_t pid = 0;
    std::optional<std::chrono::nanoseconds> duration;  // nothing: until a signal asks it to leave
    JobRequest job;
};

struct AttachResult {
    std::string program;  // its name
    RunResult run;
    // If the hooks could not be taken out, a sentence that says why, and what to do.
    std::string whyStillHooked;
};

// Returns once the process is left or has ended, and its capture has its symbols. If it throws
// Error, the process is not hooked. It blocks signals and forks, so no other thread may be running.
AttachResult attachTo(const AttachOrder& order, SymbolWorker& symbols);

}  // namespace tidemark::server
