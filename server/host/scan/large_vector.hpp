// A vector for millions of entries that are visited in no order. Once it is large, it lies in huge
// pages: in a virtual machine, a miss in the TLB costs more than the rest of a scan's work.
#pragma once

#include <vector>

namespace tidemark::server {

// While any of these lives, the pages of large vectors are used again and not given back. Fresh
// pages can cost as much as all the rest of a scan.
class PageReuse {
public:
    PageReuse();
    PageReuse(const PageReuse&) = delete;
    ~PageReuse();

    // Any thread may call these. The first two throw std::bad_alloc.
    // Makes one run of spare pages, and has the kernel provide them on two threads at once.
    static void prepare(std::size_t bytes);
    static void* take(std::size_t bytes);
    static void giveBack(void* pages, std::size_t bytes);
};

template <class T>
struct TableAllocator {
    using value_type = T;

    static constexpr std::size_t kFewestInPages = (std::size_t{1} << 20) / sizeof(T);

    TableAllocator() = default;
    template <class Other>
    explicit TableAllocator(const TableAllocator<Other>& /*other*/) {}

    T* allocate(std::size_t count) {
        if (count < kFewestInPages) return std::allocator<T>().allocate(count);
        return static_cast<T*>(PageReuse::take(count * sizeof(T)));
    }
    void deallocate(T* items, std::size_t count) {
        if (count < kFewestInPages) return std::allocator<T>().deallocate(items, count);
        PageReuse::giveBack(items, count * sizeof(T));
    }
    bool operator==(const TableAllocator&) const = default;
};

template <class T>
using LargeVector = std::vector<T, TableAllocator<T>>;

}  // namespace tidemark::server
