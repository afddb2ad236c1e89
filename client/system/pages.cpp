#include "client/system/pages.hpp"

#include <sys/mman.h>

#include "client/system/permits.hpp"

namespace tidemark::client {
namespace {

constinit std::atomic<bool> unlocksNewPages = false;

}  // namespace

void* mapPages(std::size_t bytes, PageUse use) {
    const Permit permit(need::kMapPages);
    if (!permit) return nullptr;
    void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    if (use == PageUse::WipedOnFork) madvise(pages, bytes, MADV_WIPEONFORK);
    if (unlocksNewPages.load() && isAllowed(need::kLockMemory)) munlock(pages, bytes);
    return pages;
}

// If the place that is asked for is taken, the kernel chooses one, which is often near enough too.
std::uintptr_t mapCodeNear(std::uintptr_t begin, std::uintptr_t end, std::size_t bytes) {
    constexpr std::uintptr_t kReach = std::uintptr_t{3} << 29;
    const Permit permit(need::kMapCode);
    for (std::uintptr_t below = bytes; permit && below < begin && below < kReach; below *= 2) {
        void* const pages = mmap(reinterpret_cast<void*>(begin - below), bytes,
                                 PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) break;
        const auto address = reinterpret_cast<std::uintptr_t>(pages);
        if (address + kReach > end && address < begin + kReach) return address;
        munmap(pages, bytes);
    }
    return 0;
}

void unmapPages(void* pages, std::size_t bytes) {
    if (const Permit permit{need::kMapPages}) munmap(pages, bytes);
}

void keepNewPagesUnlocked() { unlocksNewPages.store(true); }

}  // namespace tidemark::client
