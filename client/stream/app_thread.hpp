// The collector's state for one of the app's threads: its slots, and the open zones and owners of
// the fiber that it is running.
#pragma once

#include "client/stream/scopes.hpp"

namespace tidemark::client {

// Stands for the pool `malloc`, as 0 does for `default`. Neither exists until it is used.
inline constexpr protocol::PoolId kMallocPool = protocol::kMaxPools;

class AppThread : public Scopes {
public:
    // Slots are masked, not trusted: a wild write by the app must not crash the collector.
    protocol::PoolId& pool(Slot slot) { return pools_[slot % kPoolSlots]; }
    Index& text(Slot slot) { return texts_[slot % kTextSlots]; }
    Index& stack(Slot slot) { return stacks_[slot % kStackSlots]; }

    Index index = 0;  // in the dictionary
    protocol::Id id = 0;
    std::uint64_t systemId = 0;
    bool recordedLately = false;

    // The stack that it defined last, as the stacks on the way to it, outermost first.
    std::vector<Index> lastStack;

    // The keys of the fiber that it is running, and of its own. Both are 0 until its first switch.
    std::uint64_t fiber = 0;
    std::uint64_t ownFiber = 0;

    Scopes& scopes() { return *this; }
    bool beginZone(Index name, protocol::Time time, bool paused) {
        return beginZoneOn(id, name, time, paused);
    }

    void markInUse(Dictionary& dictionary) const {
        markNames(dictionary);
        dictionary.markThread(index);
        for (const Index text : texts_) dictionary.markText(text);
        for (const Index stack : stacks_) dictionary.markStack(stack);
        if (!lastStack.empty()) dictionary.markStack(lastStack.back());
    }

private:
    std::array<protocol::PoolId, kPoolSlots> pools_{0, kMallocPool};
    std::array<Index, kTextSlots> texts_{};
    std::array<Index, kStackSlots> stacks_{};
};

}  // namespace tidemark::client
