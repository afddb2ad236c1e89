#pragma once

#include "server/leaks/suppressions.hpp"

namespace tidemark::server {

// "leaked 1.41 MiB in 90 blocks, most by printReceipt (shop.cpp:14); the runtimes keep 75.0 KiB",
// or "no leaks". It reads only from the last checkpoint on, and uses the symbols that the file
// has. Throws Error.
std::string summariseLeaks(const std::filesystem::path& path, const Suppressions& rules = {});

}  // namespace tidemark::server
