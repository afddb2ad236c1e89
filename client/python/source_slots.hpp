// Which Python lines a thread has told the collector of; see stacks/source_payload.hpp.
#pragma once

#include <optional>

#include "client/stacks/source_payload.hpp"

namespace tidemark::client::python {

// Remembers, by 64-bit hash, what a thread's source slots hold. All zeros is empty. Unlike with a
// SlotCache, a slot that it returns outlasts the rest of the same record's frames.
class SourceSlots {
public:
    // On a miss, `define(slot)` fills a slot and says whether it could.
    template <class Define>
    std::optional<std::size_t> find(std::uint64_t hash, Define define) {
        Entry& entry = entries_[hash % entries_.size()];
        if (entry.hash != (hash | 1) || filled_ - entry.turn > kSourceSlots - kFramesPerRecord) {
            if (!define(filled_ % kSourceSlots)) return std::nullopt;
            entry = {hash | 1, filled_++};
        }
        return entry.turn % kSourceSlots;
    }

private:
    struct Entry {
        std::uint64_t hash;
        std::uint64_t turn;
    };

    std::uint64_t filled_;
    std::array<Entry, kSourceSlots> entries_;
};

}  // namespace tidemark::client::python
