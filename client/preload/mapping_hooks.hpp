// What other hooks need from those of mmap and its kin.
#pragma once

#include "client/stacks/unwinder.hpp"

namespace tidemark::client {

// Whether the allocator makes this call, and not the program.
bool isAllocators(const CallSite& from);

// Stands for syscall(SYS_madvise, ...).
long adviseBySystemCall(long number, void* start, std::size_t bytes, int advice);

}  // namespace tidemark::client
