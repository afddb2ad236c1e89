// A small capture in memory that has only the end of a larger one. The summary of `tidemark run`
// reads it, and so need not index the stacks of all the blocks that were freed.
#pragma once

#include "server/source/session/job_listing.hpp"

namespace tidemark::server {

// Joins the process and the symbols of `stream` with `ending`, which is from
// Collector::restateEnding().
StreamInFile makeEndingCapture(const StreamInFile& stream, protocol::ByteView ending);

}  // namespace tidemark::server
