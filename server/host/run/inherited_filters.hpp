// A process cannot read the seccomp filters that it has started under, and one of those may kill it
// for a system call that the hooks on mappings make.
#pragma once

#include "client/system/permits.hpp"

namespace tidemark::server {

// The part of need::kInspect that a process which has just connected must do without.
client::Needs needsInDoubtFor(std::uint32_t pid);

}  // namespace tidemark::server
