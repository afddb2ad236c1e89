#pragma once

namespace tidemark::client {

[[gnu::always_inline]] inline void prefetchForWriting(const void* address) {
#ifdef __x86_64__
    // The builtin only fetches for reading, unless all code is built for newer processors.
    asm volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

}  // namespace tidemark::client
