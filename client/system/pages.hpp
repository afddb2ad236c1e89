// Zero-filled memory straight from the kernel, which no allocator of the app's sees.
#pragma once

#include <cstddef>

namespace tidemark::client {

enum class PageUse {
    Plain,
    WipedOnFork,  // a forked child finds zeros, and so knows that it must start afresh
    LargeTable,   // in huge pages if possible, and absent from a forked child
};

// These return null if the kernel refuses.
void* mapPages(std::size_t bytes, PageUse use);
void* growPages(void* pages, std::size_t bytes, std::size_t newBytes);
void unmapPages(void* pages, std::size_t bytes);

}  // namespace tidemark::client
