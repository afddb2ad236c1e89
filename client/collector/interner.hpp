#pragma once

#include <xxhash.h>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "protocol/protocol.hpp"

namespace tidemark::client {

// The collector's own dense number for a thing, from 1. Unlike a protocol::Id it is used again
// once the thing is forgotten.
using Index = std::uint32_t;

// Hashes a key that is plain data, or a string.
struct BytesHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const {
        return XXH3_64bits(text.data(), text.size());
    }
    template <class Key>
    requires std::has_unique_object_representations_v<Key> && std::is_trivial_v<Key> std::size_t
    operator()(const Key& key) const {
        return XXH3_64bits(&key, sizeof key);
    }
};

// Numbers distinct keys, and forgets those that a sweep finds unmarked.
template <class Key>
class Interner {
public:
    struct Interned {
        Index index;
        bool isNew;
    };

    template <class KeyLike>
    Interned intern(const KeyLike& key) {
        if (const auto known = indexes_.find(key); known != indexes_.end())
            return {known->second, false};
        if (unused_.empty()) {
            unused_.push_back(static_cast<Index>(entries_.size()));
            entries_.emplace_back();
        }
        const Index index = unused_.back();
        unused_.pop_back();
        entries_[index] = {&indexes_.emplace(key, index).first->first, ++lastId_};
        bytes_ += bytesOf(*entries_[index].key);
        return {index, true};
    }

    const Key& key(Index index) const { return *entries_[index].key; }
    protocol::Id id(Index index) const { return entries_[index].id; }  // 0 for index 0
    std::size_t size() const { return indexes_.size(); }
    std::size_t bytes() const { return bytes_; }

    template <class Visit>
    void forEach(Visit visit) const {
        for (Index index = 1; index < entries_.size(); ++index)
            if (entries_[index].key != nullptr) visit(index);
    }

    // Returns whether it was unmarked.
    bool mark(Index index) { return index != 0 && !std::exchange(entries_[index].marked, true); }

    void sweep() {
        forEach([this](Index index) {
            if (std::exchange(entries_[index].marked, false)) return;
            bytes_ -= bytesOf(key(index));
            indexes_.erase(indexes_.find(key(index)));
            entries_[index] = {};
            unused_.push_back(index);
        });
    }

private:
    struct Entry {
        const Key* key = nullptr;
        protocol::Id id = 0;
        bool marked = false;
    };

    static std::size_t bytesOf(const Key& key) {
        constexpr std::size_t kOverhead = sizeof(Key) + sizeof(Entry) + 48;
        if constexpr (std::is_same_v<Key, std::string>)
            return kOverhead + key.size();
        else
            return kOverhead;
    }

    std::unordered_map<Key, Index, BytesHash, std::equal_to<>> indexes_;
    std::vector<Entry> entries_{1};
    std::vector<Index> unused_;
    protocol::Id lastId_ = 0;
    std::size_t bytes_ = 0;
};

}  // namespace tidemark::client
