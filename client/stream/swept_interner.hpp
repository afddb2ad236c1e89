// Gives each distinct key a dense number, for the collector's dictionary. A sweep forgets the keys
// that were not marked, and their numbers are used again.
#pragma once

#include <xxhash.h>
#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "protocol/paged_vector.hpp"
#include "protocol/protocol.hpp"

namespace tidemark::client {

// The collector's own dense number for a thing, from 1. Unlike a protocol::Id it is used again
// once the thing is forgotten.
using Index = std::uint32_t;

// Keys are strings or plain data, and never move.
template <class Key>
class SweptInterner {
    static constexpr bool kHoldsText = std::is_same_v<Key, std::string>;
    static_assert(kHoldsText || std::has_unique_object_representations_v<Key>);
    using KeyView = std::conditional_t<kHoldsText, std::string_view, const Key&>;

public:
    struct Interned {
        Index index;
        bool isNew;
    };

    SweptInterner() { grow(); }  // for index 0

    Interned intern(KeyView key) {
        const std::uint32_t hash = hashOf(key);
        std::size_t at = hash & (places_.size() - 1);
        for (; places_[at].index != 0; at = (at + 1) & (places_.size() - 1))
            if (places_[at].hash == hash && keys_[places_[at].index] == key)
                return {places_[at].index, false};
        const Index index = add(key);
        places_[at] = {hash, index};
        if (++placed_ * 4 > places_.size() * 3) rehash([](Index placed) { return placed != 0; });
        return {index, true};
    }

    // For a new key that the caller will find by other means: intern() will not.
    Index add(KeyView key) {
        if (unused_.empty()) {
            grow();
            unused_.push_back(static_cast<Index>(ids_.size() - 1));
        }
        const Index index = unused_.back();
        keys_[index] = key;
        unused_.pop_back();
        ids_[index] = ++lastId_;
        oldestFirst_.push_back(index);
        bytes_ += bytesOf(keys_[index]);
        return index;
    }

    const Key& key(Index index) const { return keys_[index]; }
    protocol::Id id(Index index) const { return ids_[index]; }  // 0 for index 0
    std::size_t size() const { return ids_.size() - 1 - unused_.size(); }
    std::size_t bytes() const { return bytes_; }

    template <class Visit>
    void forEach(Visit visit) const {
        for (Index index = 1; index < ids_.size(); ++index)
            if (ids_[index] != 0) visit(index);
    }

    // In the order of their ids.
    const std::vector<Index>& oldestFirst() const { return oldestFirst_; }

    // Returns whether it was unmarked.
    bool mark(Index index) {
        if (index == 0 || marked_[index]) return false;
        marked_[index] = true;
        return true;
    }

    void sweep() {
        forEach([this](Index index) {
            if (marked_[index]) return;
            bytes_ -= bytesOf(std::exchange(keys_[index], {}));
            ids_[index] = 0;
            unused_.push_back(index);
        });
        std::erase_if(oldestFirst_, [this](Index index) { return !marked_[index]; });
        rehash([this](Index index) -> bool { return marked_[index]; });
        marked_.assign(marked_.size(), false);
    }

private:
    static constexpr std::size_t kMinPlaces = 64;

    struct Place {
        std::uint32_t hash;
        Index index;
    };

    static std::uint32_t hashOf(KeyView key) {
        if constexpr (kHoldsText)
            return XXH3_64bits(key.data(), key.size());
        else
            return XXH3_64bits(&key, sizeof key);
    }

    static std::size_t bytesOf(const Key& key) {
        constexpr std::size_t kOverhead =
            sizeof(Key) + sizeof(protocol::Id) + sizeof(Index) + 2 * sizeof(Place);
        if constexpr (kHoldsText)
            return kOverhead + key.size();
        else
            return kOverhead;
    }

    void grow() {
        keys_.growTo(keys_.size() + 1);
        ids_.growTo(keys_.size());
        marked_.push_back(false);
    }

    template <class IsKept>
    void rehash(IsKept isKept) {
        placed_ = std::ranges::count_if(places_, isKept, &Place::index);
        std::vector<Place> places(std::bit_ceil(std::max(kMinPlaces, placed_ * 3 / 2)));
        const std::size_t mask = places.size() - 1;
        for (const Place& place : places_) {
            if (!isKept(place.index)) continue;
            std::size_t at = place.hash & mask;
            while (places[at].index != 0) at = (at + 1) & mask;
            places[at] = place;
        }
        places_ = std::move(places);
    }

    std::vector<Place> places_ = std::vector<Place>(kMinPlaces);
    std::size_t placed_ = 0;
    protocol::PagedVector<Key> keys_;
    protocol::PagedVector<protocol::Id> ids_;
    std::vector<bool> marked_;
    std::vector<Index> oldestFirst_;
    std::vector<Index> unused_;
    protocol::Id lastId_ = 0;
    std::size_t bytes_ = 0;
};

}  // namespace tidemark::client
