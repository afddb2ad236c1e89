// Arrays of plain data that grow without being copied, for the hash tables of blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include "client/stream/table_pages.hpp"

namespace tidemark::client {

// An array of plain data that starts as zeros, costs memory only where it is written, and grows
// without being copied.
template <class T>
class PageArray {
public:
    T& operator[](std::size_t index) const { return items_[index]; }
    std::size_t size() const { return items_.get_deleter().size; }

    void grow(std::size_t size) {
        void* const pages = growTable(items_.get(), this->size() * sizeof(T), size * sizeof(T));
        if (pages == nullptr) throw std::bad_alloc();
        [[maybe_unused]] const T* const moved = items_.release();
        items_ = {static_cast<T*>(pages), Unmap{size}};
    }

private:
    struct Unmap {
        std::size_t size;
        void operator()(T* items) const { unmapTable(items, size * sizeof(T)); }
    };

    std::unique_ptr<T[], Unmap> items_{nullptr, Unmap{0}};
};

// Entries numbered from 1. The last one freed is used next, while it is still in the cache.
// Entry has an `address`, which links the free ones.
template <class Entry>
class Slab {
public:
    Entry& operator[](std::uint32_t number) const { return entries_[number]; }

    // Makes room for `count` entries in all, which may move those that there are.
    void reserve(std::size_t count) {
        if (count >= UINT32_MAX) throw std::bad_alloc();
        entries_.grow(count + 1);
    }
    // There must be room.
    [[gnu::always_inline]] std::uint32_t add(const Entry& entry) {
        std::uint32_t number = firstFree_;
        if (number != 0)
            firstFree_ = static_cast<std::uint32_t>(entries_[number].address);
        else
            number = end_++;
        entries_[number] = entry;
        return number;
    }

    void remove(std::uint32_t number) {
        entries_[number] = {.address = firstFree_};
        firstFree_ = number;
    }

    // Free entries are among those before this, and are zeros but for their address.
    std::uint32_t end() const { return end_; }

private:
    PageArray<Entry> entries_;
    std::uint32_t end_ = 1;
    std::uint32_t firstFree_ = 0;
};

}  // namespace tidemark::client
