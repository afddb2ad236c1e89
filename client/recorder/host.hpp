// What the recorder asks of the library that it is built into.
#pragma once

#include "client/rings/region.hpp"

namespace tidemark::client {

// Returns an opened Region that a collector reads; null if there can be none. It is called once in
// each process, forked children included, and maybe from inside the app's allocator.
Region* openHostRegion();

// Called just before seccomp forbids these.
void beforeRestriction(Needs needs);

}  // namespace tidemark::client
