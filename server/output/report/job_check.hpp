// The gate for a job. Each process is checked by itself, and then the limits hold for their sum.
#pragma once

#include <set>

#include "server/analysis/compare/process_list.hpp"
#include "server/output/report/check.hpp"

namespace tidemark::server {

struct ProcessCheck {
    std::size_t process = 0;
    CapturePtr capture;
    ReportOptions options;
    CheckResult result;
};

struct JobCheck {
    // A limit, with the job's figure.
    struct Sum {
        CheckPart part = CheckPart::Leaks;
        std::uint64_t bytes = 0;
        std::uint64_t limit = 0;
    };

    bool passed() const;

    Limits limits;
    ProcessCheck main;
    std::vector<ProcessCheck> worst;  // a few of those that fail or are in doubt, worst first
    std::vector<std::size_t> failed;  // all that fail by themselves, likewise
    std::vector<Sum> sums;
    std::vector<Doubt> doubts;         // of the job as a whole
    std::set<CheckPart> broken;        // by a process or by a sum
    std::vector<Doubt> processDoubts;  // one of each kind
};

// Checks one process. `usesTimes` tells whether the limits' warm-up and range are to apply; if they
// do not fit the process, it then throws Error.
using ProcessChecker =
    std::function<ProcessCheck(std::size_t process, const Limits& limits, bool usesTimes)>;

// Throws Error if the times fit no process.
JobCheck checkJob(const ProcessList& list, const Limits& limits, const ProcessChecker& checker);

void writeTextJobCheck(std::ostream& out, const ProcessList& list, const JobCheck& check);
// The main process's object, whose `passed` and `verdict` are the job's.
void writeJsonJobCheck(std::ostream& out, const ProcessList& list, const JobCheck& check);

}  // namespace tidemark::server
