#pragma once

#include <string_view>
#include <vector>

#include "server/model/shared_log.hpp"

namespace tidemark::server {

// Keeps each value in a log once. T is a string, a vector of integers, or a struct of them.
template <class T>
class Interner {
public:
    // Gives index 0 to the default value.
    explicit Interner(SharedLog<T, false>& log) : log_(log), slots_(16) { indexOf(T{}); }

    std::uint32_t indexOf(T value) {
        const std::string_view bytes = bytesOf(value);
        const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(bytes));
        Slot& slot = probe(hash, [&](const Slot& taken) {
            return taken.hash == hash && bytesOf(log_[taken.index]) == bytes;
        });
        if (slot.index != kFree) return slot.index;
        const auto index = static_cast<std::uint32_t>(log_.size());
        slot = {hash, index};
        log_.push(std::move(value));
        if (log_.size() * 2 > slots_.size()) grow();
        return index;
    }

private:
    static constexpr std::uint32_t kFree = ~std::uint32_t{0};

    struct Slot {
        std::uint32_t hash = 0;
        std::uint32_t index = kFree;
    };

    static std::string_view bytesOf(const T& value) {
        if constexpr (std::has_unique_object_representations_v<T>)
            return {reinterpret_cast<const char*>(&value), sizeof value};
        else
            return {reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]};
    }

    // The first slot that is free or `matches`.
    template <class Predicate>
    Slot& probe(std::size_t hash, Predicate matches) {
        for (;; ++hash) {
            Slot& slot = slots_[hash & (slots_.size() - 1)];
            if (slot.index == kFree || matches(slot)) return slot;
        }
    }

    void grow() {
        for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2)))
            if (slot.index != kFree) probe(slot.hash, [](const Slot&) { return false; }) = slot;
    }

    SharedLog<T, false>& log_;
    std::vector<Slot> slots_;
};

}  // namespace tidemark::server
