// A vector for millions of entries that are visited in no order. Once it is large, it lies in huge
// pages: in a virtual machine, a miss in the TLB costs more than the rest of a scan's work.
#pragma once

#include <new>
#include <vector>

#include "client/system/pages.hpp"

namespace tidemark::server {

template <class T>
struct TableAllocator {
    using value_type = T;

    static constexpr std::size_t kFewestInPages = (std::size_t{1} << 20) / sizeof(T);

    TableAllocator() = default;
    template <class Other>
    explicit TableAllocator(const TableAllocator<Other>& /*other*/) {}

    T* allocate(std::size_t count) {
        if (count < kFewestInPages) return std::allocator<T>().allocate(count);
        void* const pages = client::growTable(nullptr, 0, count * sizeof(T));
        return pages != nullptr ? static_cast<T*>(pages) : throw std::bad_alloc();
    }
    void deallocate(T* items, std::size_t count) {
        if (count < kFewestInPages) return std::allocator<T>().deallocate(items, count);
        client::unmapTable(items, count * sizeof(T));
    }
    bool operator==(const TableAllocator&) const = default;
};

template <class T>
using LargeVector = std::vector<T, TableAllocator<T>>;

}  // namespace tidemark::server
