// A job's processes as a tree, in which the children of one name share a row.
#pragma once

#include "server/output/report/job_answers.hpp"
#include "server/output/report/page.hpp"

namespace tidemark::server {

// It shows the `rows` that matter most, with their ancestors.
void writeProcessTable(Page& page, const ProcessList& list, const SummedList& leaks,
                       std::size_t rows);

}  // namespace tidemark::server
