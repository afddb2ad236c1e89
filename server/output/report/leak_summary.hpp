// The line on leaks that ends `tidemark run`.
#pragma once

#include "server/analysis/leaks/suppressions.hpp"
#include "server/source/session/job_listing.hpp"

namespace tidemark::server {

// "103 KiB lost in 101 blocks, most by link (shop.cpp:14); 1.39 MiB still reachable; the runtimes
// keep 75.0 KiB", or "no leaks". It reads only from the last checkpoint on, and uses the symbols
// that the file has. Throws Error.
std::string summariseLeaks(const StreamInFile& stream, const Suppressions& rules = {});

}  // namespace tidemark::server
