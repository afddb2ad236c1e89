// A small capture in memory that has only the end of a larger one. The summary of `tidemark run`
// reads it, and so need not index the stacks of all the blocks that were freed.
#pragma once

#include "server/base/file.hpp"

namespace tidemark::server {

// Joins the process and the symbols of the capture at `path` with `ending`, which is from
// Collector::restateEnding(). The result can be opened by its name for as long as it lives.
File makeEndingCapture(const std::filesystem::path& path, protocol::ByteView ending);

}  // namespace tidemark::server
