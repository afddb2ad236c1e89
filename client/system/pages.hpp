// Zero-filled memory straight from the kernel, which no allocator of the app's sees.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark::client {

enum class PageUse {
    Plain,
    WipedOnFork,  // a forked child finds zeros, and so knows that it must start afresh
};

// These return null if the kernel refuses, or if seccomp forbids asking.
void* mapPages(std::size_t bytes, PageUse use);
// Pages that can be read and run, within reach of a 32-bit jump from all of [begin, end). Returns
// their address, or 0.
std::uintptr_t mapCodeNear(std::uintptr_t begin, std::uintptr_t end, std::size_t bytes);
void unmapPages(void* pages, std::size_t bytes);
// For a process that has called mlockall() with MCL_FUTURE.
void keepNewPagesUnlocked();

}  // namespace tidemark::client
