// A hash table keyed by address, for the live set: open addressing, so that a look-up is one cache
// miss, which can be prefetched.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include "client/system/pages.hpp"

namespace tidemark::client {

// Entry has `address` and `used()`, which is false for all zeros. Any address is a valid key.
template <class Entry>
class AddressTable {
public:
    std::size_t size() const { return size_; }

    void prefetch(std::uint64_t address) const {
        const Entry* const entry = entries_.get() + homeOf(address);
        __builtin_prefetch(entry);
        __builtin_prefetch(reinterpret_cast<const char*>(entry) + 64);
    }

    Entry* find(std::uint64_t address) {
        if (size_ == 0) return nullptr;
        Entry& entry = probe(address);
        return entry.used() ? &entry : nullptr;
    }

    // The address must not be present.
    void insert(const Entry& entry) { fill(placeFor(entry.address), entry); }

    // The entry with this address, or an unused one for fill(). Needs room for one more.
    Entry& placeFor(std::uint64_t address) {
        if (isCrowded()) [[unlikely]]
            grow([] {});
        return probe(address);
    }
    void fill(Entry& unused, const Entry& entry) {
        unused = entry;
        ++size_;
    }

    // Moves later entries of the same run back, so that no tombstones pile up.
    void erase(Entry& entry) {
        std::size_t hole = static_cast<std::size_t>(&entry - entries_.get());
        for (std::size_t next = (hole + 1) & mask_; entries_[next].used();
             next = (next + 1) & mask_) {
            if (((next - homeOf(entries_[next].address)) & mask_) < ((next - hole) & mask_))
                continue;
            entries_[hole] = entries_[next];
            hole = next;
        }
        entries_[hole] = {};
        --size_;
    }

    // Going through a large table takes seconds, so these call `keepAlive` now and then.
    template <class Visit, class KeepAlive>
    void forEach(Visit visit, KeepAlive keepAlive) const {
        visitAll(slots(), visit, keepAlive);
    }
    bool isCrowded() const { return size_ >= (mask_ + 1) / 8 * 5; }
    template <class KeepAlive>
    void grow(KeepAlive keepAlive) {
        resize(std::max(kMinSlots, slots().size() * 2), keepAlive);
    }
    template <class KeepAlive>
    void shrinkIfSparse(KeepAlive keepAlive) {
        const std::size_t enough = std::bit_ceil(std::max(kMinSlots, size_ * 4));
        if (enough * sizeof(Entry) * 2 < slots().size_bytes() && slots().size_bytes() > kKeepBytes)
            resize(enough, keepAlive);
    }

private:
    static constexpr std::size_t kMinSlots = 64;
    static constexpr std::size_t kKeepBytes = std::size_t{16} << 20;

    struct Unmap {
        std::size_t bytes;
        void operator()(Entry* entries) const { unmapPages(entries, bytes); }
    };
    using Storage = std::unique_ptr<Entry[], Unmap>;

    std::span<const Entry> slots() const { return {entries_.get(), entries_ ? mask_ + 1 : 0}; }

    // Two rounds: with one, allocators' regular strides pile up in some table sizes.
    std::size_t homeOf(std::uint64_t address) const {
        const std::uint64_t mixed = address * 0x9E3779B97F4A7C15U;
        return (((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U) >> 32) & mask_;
    }

    Entry& probe(std::uint64_t address) {
        std::size_t slot = homeOf(address);
        while (entries_[slot].used() && entries_[slot].address != address)
            slot = (slot + 1) & mask_;
        return entries_[slot];
    }

    template <class Visit, class KeepAlive>
    static void visitAll(std::span<const Entry> entries, Visit visit, KeepAlive keepAlive) {
        for (std::size_t slot = 0; slot < entries.size(); ++slot) {
            if (entries[slot].used()) visit(entries[slot]);
            if (slot % 16384 == 16383) keepAlive();
        }
    }

    template <class KeepAlive>
    void resize(std::size_t count, KeepAlive keepAlive) {
        const std::size_t bytes = count * sizeof(Entry);
        Storage other(static_cast<Entry*>(mapPages(bytes, PageUse::LargeTable)), Unmap{bytes});
        if (!other) throw std::bad_alloc();
        const std::span<const Entry> old = slots();
        entries_.swap(other);
        mask_ = count - 1;
        visitAll(
            old, [this](const Entry& entry) { probe(entry.address) = entry; }, keepAlive);
    }

    Storage entries_{nullptr, Unmap{0}};
    std::size_t mask_ = 0;
    std::size_t size_ = 0;
};

}  // namespace tidemark::client
