// What the text and the JSON report ask of a job as a whole.
#pragma once

#include <map>
#include <set>

#include "server/analysis/compare/job_peak.hpp"
#include "server/output/report/report.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {

struct JobOptions {
    std::size_t top = 0;
    bool bold = false;
    bool hasSuppressions = false;
    bool groupsByProcess = false;
    // The options for one process. It throws Error if they do not fit that one, as with a pool or a
    // step that it lacks. `peak` is the job's.
    std::function<ReportOptions(std::size_t process, const Capture& capture, Time peak)> optionsFor;
    // What the question is about, where that differs from one process's words for it.
    std::string description;
    std::optional<CombinedPeak> peak;  // if it has been found already
    // If set, only the processes that pass are opened for the question.
    std::function<bool(std::size_t process)> isAsked;
    // The process whose own groups the rows keep.
    std::optional<std::size_t> detailed;
};

// A list whose rows are sums over processes. Those with the same frames, pool and label are one.
struct SummedList {
    struct Row {
        std::vector<StackLine> lines;  // its stack, or only a name
        std::string tag;               // its pool and label
        std::uint64_t bytes = 0;
        std::uint64_t count = 0;
        bool isEstimate = false;
        std::vector<std::size_t> processes;  // the one with the most comes first
        std::uint64_t mostBytes = 0;
        std::string key;                   // the same for this row in other answers
        std::optional<HolderGroup> group;  // the largest that the `detailed` process has in it
    };

    std::vector<Row> rows;    // largest first
    std::uint64_t bytes = 0;  // with what is in no row
    std::uint64_t count = 0;
    std::map<std::size_t, std::uint64_t> bytesByProcess;
    std::set<std::string> caveats;
};

// A sentence that one or more processes' captures have.
struct JobWarning {
    std::string text;
    std::size_t process = 0;  // the first
    std::size_t processes = 0;
};

class JobAnswers {
public:
    struct Opened {
        CapturePtr capture;
        ReportOptions options;
    };

    // Throws Error if the options fit no process.
    JobAnswers(const ProcessList& list, const JobOptions& options);

    const ProcessList& list() const { return list_; }
    const JobOptions& options() const { return options_; }
    const CombinedPeak& peak() const { return peak_; }
    // The largest process that the options fit, and the options as they are for that one.
    std::size_t leader() const { return leader_; }
    const ReportOptions& leaderOptions() const { return leaderOptions_; }
    // Nothing if the options do not fit it.
    std::optional<Opened> open(std::size_t process) const;

    // Of the processes that have ended. Without suppressions, only those that may have leaked the
    // most are opened, and the rest count as their rows say.
    SummedList leaks() const;
    // The answer to the options' question.
    SummedList selection() const;
    // The job's own notices have no processes. `isComplete` tells whether anything is missing.
    std::vector<JobWarning> warnings(bool& isComplete) const;

private:
    const ProcessList& list_;
    const JobOptions& options_;
    CombinedPeak peak_;
    std::size_t leader_ = 0;
    ReportOptions leaderOptions_;
};

// "1 process", "1,200 processes"
std::string formatProcesses(std::uint64_t count);
// "cc1plus (12 processes)", "make and 2 more", or the title of a single one.
std::string describeProcesses(const ProcessList& list, const std::vector<std::size_t>& processes);
// With the process that has it, or with how many do.
std::string describeWarning(const ProcessList& list, const JobWarning& warning);

// For a job of several processes.
void writeTextJob(std::ostream& out, const JobAnswers& answers);
// One object: the main process's report, with `job` and `processes`.
void writeJsonJob(std::ostream& out, const JobAnswers& answers);

}  // namespace tidemark::server
