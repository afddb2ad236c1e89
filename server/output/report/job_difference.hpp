// What changed from one job to another, or between two moments of one, by kind of process.
#pragma once

#include <array>

#include "server/analysis/compare/process_pairs.hpp"
#include "server/output/report/diff_report.hpp"
#include "server/output/report/job_answers.hpp"

namespace tidemark::server {

// Of one process, or the sums of several.
struct ProcessSums {
    using Figure = std::uint64_t ProcessSums::*;

    ProcessSums& operator+=(const ProcessSums& other);

    std::uint64_t processes = 0;  // with a question, only those that it fits
    std::uint64_t peakBytes = 0;
    std::uint64_t residentPeakBytes = 0;
    std::uint64_t leakedBytes = 0;
    // The answer to a question, which takes the place of the three above.
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
};

// It opens the processes that it must, one at a time, and keeps their figures.
class JobDiffSide {
public:
    // It refers to `jobAnswers`. `fileName` is for the text.
    JobDiffSide(const JobAnswers& jobAnswers, std::string fileName);

    // Nothing if the options do not fit the process.
    std::optional<DiffSide> open(std::size_t process) const;
    // Whether there is neither a question nor a filter, so that the job's peaks are an answer.
    bool isWhole() const;

    const JobAnswers& answers;
    const ProcessList& list;
    std::string name;
    std::vector<ProcessSums> processes;  // by place in the list
    std::vector<bool> fitsOptions;       // likewise; false for a process with no events
    ProcessSums total;
    std::set<std::string> caveats;
    bool isComplete = false;
    std::vector<JobWarning> warnings;

private:
    void measure(std::size_t process);
};

struct KindChange {
    std::int64_t changeOf(ProcessSums::Figure figure) const {
        return static_cast<std::int64_t>(after.*figure - before.*figure);
    }
    // "came", "went", "grew", "shrank" or "same"
    std::string_view verdict() const;

    PairedKind members;
    ProcessSums before;
    ProcessSums after;
    ProcessSums::Figure leading = nullptr;  // the figure that changed most
};

struct JobDifference {
    JobDifference(const JobDiffSide& earlier, const JobDiffSide& later);

    const JobDiffSide& before;
    const JobDiffSide& after;
    std::vector<KindChange> kinds;  // the largest change first
    // The places of the two processes that differ most. Nothing if no process has a partner.
    std::optional<std::pair<std::size_t, std::size_t>> mostChanged;
};

void writeTextJobDiff(std::ostream& out, const JobDifference& difference);
// One object: the diff of the first processes, with `job`.
void writeJsonJobDiff(std::ostream& out, const JobDifference& difference);

}  // namespace tidemark::server
