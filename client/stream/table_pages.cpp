#include "client/stream/table_pages.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>

namespace tidemark::client {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::size_t tableBytes(std::size_t bytes) {
    return bytes < kHugePage / 2 ? bytes : (bytes + kHugePage - 1) / kHugePage * kHugePage;
}

void* mapTable(std::size_t bytes) {
    const std::size_t slack = bytes < kHugePage ? 0 : kHugePage;
    void* const pages = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    auto* table = static_cast<char*>(pages);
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
