// What other hooks need from those of the malloc family.
#pragma once

#include "client/preload/hook.hpp"

namespace tidemark::client {

// For a block that was allocated on Tidemark's behalf and was not recorded.
void ignoreNextFreeOf(const void* block);

// As recordFree(), for a block that may never have been recorded.
void recordFreeIfLive(const void* block);

[[gnu::always_inline]] inline bool samplingSkips(std::size_t size) {
    ThreadHome* const home = threadHome;
    return home != nullptr && home->recorder.sampler().skips(size);
}

// As recordMalloc(), with no call for a block that sampling leaves out.
[[gnu::always_inline]] inline void* recorded(void* block, std::size_t size) {
    if (block != nullptr && samplingSkips(size))
        lastBlock = block;
    else
        recordMalloc(block, size, callSite());
    return block;
}

// These two enclose a call such as realloc, since another thread can be given the old address
// before that returns. The second is told what the first has returned.
bool beginResize(const void* block, bool mayBeUnrecorded = false);
void endResize(const void* block, bool begun, const void* resized, bool isKeptIfNull);

// The loader gets each binary's description from calloc, before it maps the binary.
void noteIfFromLoader(const void* caller);

// Sampling passes most calls straight to glibc, where a hook would sample them a second time.
void stopCallingGlibcDirectly();

}  // namespace tidemark::client
