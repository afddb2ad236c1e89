// What other hooks need from those of mmap and its kin.
#pragma once

#include "client/stacks/unwinder.hpp"

namespace tidemark::client {

// Whether the allocator makes this call, and not the program.
bool isAllocators(const CallSite& from);

}  // namespace tidemark::client
