// An array that grows a page at a time. Its items never move, and growing never holds them twice.
#pragma once

#include <cstddef>
#include <vector>

namespace tidemark::protocol {

template <class T>
class PagedVector {
public:
    std::size_t size() const { return size_; }
    T& operator[](std::size_t index) { return pages_[index / kPageItems][index % kPageItems]; }
    const T& operator[](std::size_t index) const {
        return pages_[index / kPageItems][index % kPageItems];
    }

    // New items have their default values.
    void growTo(std::size_t size) {
        while (pages_.size() * kPageItems < size) pages_.emplace_back(kPageItems);
        if (size > size_) size_ = size;
    }

private:
    static constexpr std::size_t kPageItems = 512;

    std::vector<std::vector<T>> pages_;
    std::size_t size_ = 0;
};

}  // namespace tidemark::protocol
