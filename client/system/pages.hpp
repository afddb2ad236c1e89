// Zero-filled memory straight from the kernel, which no allocator of the app's sees.
#pragma once

#include <cstddef>

namespace tidemark::client {

enum class PageUse {
    Plain,
    WipedOnFork,  // a forked child finds zeros, and so knows that it must start afresh
};

// These return null if the kernel refuses, or if seccomp forbids asking.
void* mapPages(std::size_t bytes, PageUse use);
void unmapPages(void* pages, std::size_t bytes);
// For a process that has called mlockall() with MCL_FUTURE.
void keepNewPagesUnlocked();

}  // namespace tidemark::client
