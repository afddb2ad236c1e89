// The most that a job's processes held at one time, by their recorded blocks.
#pragma once

#include "server/analysis/compare/job.hpp"
#include "server/analysis/compare/process_list.hpp"

namespace tidemark::server {

// `shares` are by place in the list. The rows tell at which times the sum could be highest, and
// only the processes that ran then are opened. If those are very many, `upperBound` covers the
// rest. With a `limit`, the search goes on until it is known on which side of that the peak is.
CombinedPeak findJobPeak(const ProcessList& list, std::optional<std::uint64_t> limit = {});

// The kernel's figure. For a lone process that is its own peak. Nothing if it was not measured.
std::optional<protocol::JobPeak> residentPeakOf(const ProcessList& list);

}  // namespace tidemark::server
