// A job's processes as a tree, in which the children of one name share a row.
#pragma once

#include "server/analysis/compare/process_groups.hpp"
#include "server/output/report/job_answers.hpp"
#include "server/output/report/page.hpp"

namespace tidemark::server {

struct ProcessGroupFigures {
    std::uint64_t peakBytes = 0;  // the highest
    std::uint64_t residentPeakBytes = 0;
    std::uint64_t residentAtPeak = 0;  // the sum
    std::uint64_t leakedBytes = 0;
    bool hasSignal = false;
};

ProcessGroupFigures figuresOfGroup(const ProcessList& list, const ProcessGroup& group,
                                   const SummedList& leaks);

// It shows the `rows` that matter most, with their ancestors.
void writeProcessTable(Page& page, const ProcessList& list, const SummedList& leaks,
                       std::size_t rows);

}  // namespace tidemark::server
