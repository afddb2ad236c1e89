// A hash table keyed by address, for the live set.
//
// The collector's time goes to cache misses and mispredicted branches here. So a bucket is one
// cache line with a tag byte for each of twelve entries, all compared at once; nothing moves on
// erasure; and both the bucket and the entry can be prefetched.
#pragma once

#include <array>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "client/stream/slab.hpp"

namespace tidemark::client {

// The product's halves are folded: with the lower alone, allocators' regular strides pile up in
// some table sizes.
class AddressHash {
public:
    AddressHash() = default;
    explicit AddressHash(std::uint64_t address) {
        const auto product = __extension__ static_cast<unsigned __int128>(address ^ kSalt) * kOdd;
        bits_ = static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
        bits_ += tag() == 0 ? 1 : 0;
    }

    std::size_t home() const { return bits_ >> 32; }
    std::uint8_t tag() const { return bits_; }  // never 0
    std::size_t stride() const { return tag() | 1; }

private:
    static constexpr std::uint64_t kSalt = 0xD6E8FEB86659FD93U;
    static constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15U;

    std::uint64_t bits_;
};

// Entry has `address` and `used()`, which is false if the rest is zeros. Any address is a valid
// key. Entries move only in insert(), grow() and shrinkIfSparse().
template <class Entry>
class AddressTable {
    struct Bucket;

public:
    struct Found {
        Entry* entry = nullptr;
        Bucket* bucket = nullptr;
        unsigned place = 0;
        bool isDisplaced = false;
    };

    std::size_t size() const { return size_; }

    // Call the first well ahead of a look-up, and the second nearer to it; neither while it is
    // empty. GCC drops a call that only prefetches, unless it is inlined.
    [[gnu::always_inline]] void prefetchBucket(AddressHash hash) const {
        __builtin_prefetch(&buckets_[hash.home() & mask_]);
    }
    [[gnu::always_inline]] void prefetchEntry(AddressHash hash) const {
        const Bucket& bucket = buckets_[hash.home() & mask_];
        // Without a branch: with no match this fetches the last place's entry, which is mostly 0.
        const unsigned place = __builtin_ctz(bucket.placesOf(hash.tag()) | 1U << (kPlaces - 1));
        const Entry& entry = entries_[bucket.numbers[place]];
        __builtin_prefetch(&entry);
        __builtin_prefetch(reinterpret_cast<const char*>(&entry + 1) - 1);
    }

    [[gnu::always_inline]] Found search(std::uint64_t address) const {
        return size_ == 0 ? Found{} : search(AddressHash(address), address);
    }
    // This and tryInsert() are for a table that has had an entry.
    [[gnu::always_inline]] Found search(AddressHash hash, std::uint64_t address) const {
        Bucket* bucket = &buckets_[hash.home() & mask_];
        for (std::size_t step = 0;;) {
            for (unsigned places = bucket->placesOf(hash.tag()); places != 0;
                 places &= places - 1) {
                const unsigned place = __builtin_ctz(places);
                Entry& entry = entries_[bucket->numbers[place]];
                if (entry.address == address) [[likely]]
                    return {&entry, bucket, place, step != 0};
            }
            if (bucket->passedBy == 0 || step++ == mask_) return {};
            bucket = &buckets_[(hash.home() + step * hash.stride()) & mask_];
        }
    }
    Entry* find(std::uint64_t address) const { return search(address).entry; }

    // Does nothing if the address is present, or the table is crowded.
    [[gnu::always_inline]] bool tryInsert(AddressHash hash, const Entry& entry) {
        if (isCrowded()) [[unlikely]]
            return false;
        Bucket& bucket = buckets_[hash.home() & mask_];
        const unsigned empty = bucket.placesOf(0);
        if ((bucket.placesOf(hash.tag()) | bucket.passedBy) != 0 && isPresent(entry.address))
            [[unlikely]]
            return false;
        const std::uint32_t number = entries_.add(entry);
        ++size_;
        if (empty != 0) [[likely]]
            bucket.fill(__builtin_ctz(empty), hash.tag(), number);
        else
            link(entry.address, number);
        return true;
    }

    // The address must not be present.
    Entry& insert(const Entry& entry) {
        if (isCrowded()) [[unlikely]]
            grow();
        const std::uint32_t number = entries_.add(entry);
        link(entry.address, number);
        ++size_;
        return entries_[number];
    }

    [[gnu::always_inline]] void erase(const Found& found) {
        if (found.isDisplaced) [[unlikely]]
            forgetPassing(found.entry->address, found.bucket);
        entries_.remove(found.bucket->numbers[found.place]);
        --size_;
        found.bucket->tags[found.place] = 0;
    }

    // Removes the entry and returns it; one that is not used() if there is none.
    Entry take(std::uint64_t address) {
        const Found found = search(address);
        if (found.entry == nullptr) return {};
        const Entry taken = *found.entry;
        erase(found);
        return taken;
    }

    template <class Visit>
    void forEach(Visit visit) const {
        forEachNumber([&](std::uint32_t number) { visit(entries_[number]); });
    }

    // Growing a large table takes seconds, so a caller may want to know, and do it itself.
    bool isCrowded() const { return size_ == limit_; }

    void grow() {
        const std::size_t count = limit_ == 0 ? kMinBuckets : (mask_ + 1) * 2;
        entries_.reserve(count * kEntriesPerBucket);
        buckets_ = {};
        buckets_.grow(count);
        mask_ = count - 1;
        limit_ = count * kEntriesPerBucket;
        forEachNumber([this](std::uint32_t number) {
            const Entry& later = entries_[std::min(number + kGrowthLead, entries_.end() - 1)];
            prefetchBucket(AddressHash(later.address));
            link(entries_[number].address, number);
        });
    }

    void shrinkIfSparse() {
        if (entries_.end() < kKeepEntries || size_ > entries_.end() / 8) return;
        AddressTable smaller;
        forEach([&](const Entry& entry) { smaller.insert(entry); });
        *this = std::move(smaller);
    }

private:
    static constexpr unsigned kPlaces = 12;
    static constexpr std::size_t kEntriesPerBucket = 7;  // any fuller, and overflow is common
    static constexpr std::uint32_t kGrowthLead = 32;
    static constexpr std::size_t kMinBuckets = 64;
    static constexpr std::size_t kKeepEntries = std::size_t{1} << 18;

    struct alignas(64) Bucket {
        std::array<std::uint8_t, kPlaces> tags;  // 0 where the place is empty
        std::uint32_t passedBy;                  // entries that found it full and went on
        std::array<std::uint32_t, kPlaces> numbers;

        void fill(unsigned place, std::uint8_t tag, std::uint32_t number) {
            numbers[place] = number;
            tags[place] = tag;
        }

        // A bit for each place with this tag.
        [[gnu::always_inline]] unsigned placesOf(std::uint8_t tag) const {
#ifdef __SSE2__
            const __m128i all = _mm_load_si128(reinterpret_cast<const __m128i*>(this));
            const __m128i equal =
                _mm_cmpeq_epi8(all, _mm_set1_epi32(static_cast<int>(tag * 0x01010101U)));
            return static_cast<unsigned>(_mm_movemask_epi8(equal)) & ((1U << kPlaces) - 1);
#else
            unsigned places = 0;
            for (unsigned place = 0; place < kPlaces; ++place)
                places |= unsigned{tags[place] == tag} << place;
            return places;
#endif
        }
    };

    [[gnu::noinline]] bool isPresent(std::uint64_t address) const {
        return find(address) != nullptr;
    }

    [[gnu::noinline]] void forgetPassing(std::uint64_t address, const Bucket* resting) {
        const AddressHash hash(address);
        for (std::size_t at = hash.home(); &buckets_[at & mask_] != resting; at += hash.stride())
            --buckets_[at & mask_].passedBy;
    }

    void link(std::uint64_t address, std::uint32_t number) {
        const AddressHash hash(address);
        for (std::size_t at = hash.home();; at += hash.stride()) {
            Bucket& bucket = buckets_[at & mask_];
            if (const unsigned empty = bucket.placesOf(0)) [[likely]]
                return bucket.fill(__builtin_ctz(empty), hash.tag(), number);
            ++bucket.passedBy;
        }
    }

    template <class Visit>
    void forEachNumber(Visit visit) const {
        for (std::uint32_t number = 1; number != entries_.end(); ++number)
            if (entries_[number].used()) visit(number);
    }

    PageArray<Bucket> buckets_;
    std::size_t mask_ = 0;
    std::size_t size_ = 0;
    std::size_t limit_ = 0;
    Slab<Entry> entries_;
};

}  // namespace tidemark::client
