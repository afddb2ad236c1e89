#include "client/system/pages.hpp"

#include <sys/mman.h>

namespace tidemark::client {

void* mapPages(std::size_t bytes, PageUse use) {
    void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    if (use == PageUse::WipedOnFork) {
        madvise(pages, bytes, MADV_WIPEONFORK);
    } else if (use == PageUse::LargeTable) {
        madvise(pages, bytes, MADV_HUGEPAGE);
        madvise(pages, bytes, MADV_DONTFORK);
    }
    return pages;
}

void* growPages(void* pages, std::size_t bytes, std::size_t newBytes) {
    void* const grown = mremap(pages, bytes, newBytes, MREMAP_MAYMOVE);
    return grown == MAP_FAILED ? nullptr : grown;
}

void unmapPages(void* pages, std::size_t bytes) { munmap(pages, bytes); }

}  // namespace tidemark::client
