#include "client/system/pages.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>

#include "client/system/permits.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

constinit std::atomic<bool> unlocksNewPages = false;

std::size_t tableBytes(std::size_t bytes) {
    return bytes < kHugePage / 2 ? bytes : (bytes + kHugePage - 1) / kHugePage * kHugePage;
}

void* mapTable(std::size_t bytes) {
    const std::size_t slack = bytes < kHugePage ? 0 : kHugePage;
    auto* table = static_cast<char*>(mapPages(bytes + slack, PageUse::Plain));
    if (table == nullptr) return nullptr;
    if (slack != 0) {
        const std::size_t before = (0 - reinterpret_cast<std::uintptr_t>(table)) % kHugePage;
        if (before != 0) munmap(table, before);
        table += before;
        munmap(table + bytes, slack - before);
        madvise(table, bytes, MADV_HUGEPAGE);
    }
    madvise(table, bytes, MADV_DONTFORK);
    return table;
}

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

void* growTable(void* table, std::size_t bytes, std::size_t newBytes) {
    bytes = tableBytes(bytes);
    newBytes = tableBytes(newBytes);
    if (newBytes == bytes) return table;
    void* const grown = mapTable(newBytes);
    if (grown == nullptr || table == nullptr) return grown;
    if (bytes < kHugePage) {
        std::memcpy(grown, table, bytes);
        munmap(table, bytes);
    } else if (mremap(table, bytes, newBytes, MREMAP_MAYMOVE | MREMAP_FIXED, grown) != grown) {
        return nullptr;  // `grown` may be another's by now, so it is left
    }
    return grown;
}

void unmapTable(void* table, std::size_t bytes) { munmap(table, tableBytes(bytes)); }

}  // namespace tidemark::client
