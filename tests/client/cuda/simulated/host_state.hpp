// The host memory that NVIDIA's libraries keep for themselves until the process ends. Each
// simulated library has its own copy of this code, so that the blocks' stacks name that library.
#pragma once

#include <sys/mman.h>
#include <cstdlib>
#include <cstring>
#include <future>
#include <thread>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "places.hpp"

namespace simulated {
namespace {

// No pointer to it is kept, as when a library hands its only one to the kernel or the GPU.
// NOLINTNEXTLINE(misc-definitions-in-headers)
void keepHostState() {
    constexpr std::size_t kBlocks = 8;
    constexpr std::size_t kBlockBytes = kHostStateBytes / 2 / kBlocks;
    for (std::size_t count = 0; count < kBlocks; ++count) {
        [[maybe_unused]] void* const block = std::memset(std::malloc(kBlockBytes), 1, kBlockBytes);
#ifdef __SANITIZE_ADDRESS__
        __lsan_ignore_object(block);
#endif
    }
    std::memset(mmap(nullptr, kHostStateBytes / 2, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                1, kHostStateBytes / 2);
}

// Returns once the thread has its memory. The thread lasts as long as the process.
// NOLINTNEXTLINE(misc-definitions-in-headers)
void keepHostStateOnAThread() {
    std::promise<void> kept;
    const std::future<void> ready = kept.get_future();
    std::thread([kept = std::move(kept)]() mutable {
        keepHostState();
        kept.set_value();
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }).detach();
    ready.wait();
}

}  // namespace
}  // namespace simulated
