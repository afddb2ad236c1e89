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

void unmapPages(void* pages, std::size_t bytes) {
    if (const Permit permit{need::kMapPages}) munmap(pages, bytes);
}

void keepNewPagesUnlocked() { unlocksNewPages.store(true); }

}  // namespace tidemark::client
