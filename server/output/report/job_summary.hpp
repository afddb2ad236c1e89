// A job as a whole, for a reader that asks again and again and may lose interest: the viewer.
#pragma once

#include "server/analysis/compare/process_groups.hpp"
#include "server/output/report/job_answers.hpp"

namespace tidemark::server {

struct JobSummary {
    CombinedPeak peak;  // its shares are by place in the list
    SummedList leaks;
    std::vector<JobWarning> warnings;
    bool isComplete = false;
    bool isEstimate = false;
};

// These throw Error or Cancelled.
JobSummary summariseJob(const ProcessList& list, const Suppressions& rules,
                        const std::stop_token& stop = {});

struct JobQuestion {
    enum class Kind { Leaks, LiveAtPeak, LiveAtTime, LiveInRunning, Allocated };

    Kind kind = Kind::Leaks;
    Time time = 0;  // the job's
    Suppressions rules;
    std::function<Filter(const Capture&)> filterFor;
    std::optional<std::size_t> detailed;  // as in JobOptions

    // The blocks that it asks for in one process.
    BlockSet blocksIn(const ProcessList& list, const CombinedPeak& peak, std::size_t process) const;
};

// Sums each call site over the processes. Of very many, it opens those with the most, and says so.
SummedList sumOverJob(const ProcessList& list, const CombinedPeak& peak,
                      const JobQuestion& question, const std::stop_token& stop = {});

}  // namespace tidemark::server
