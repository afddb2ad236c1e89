// The collector's state for one of the app's threads: its slots, and its open zones and owners.
#pragma once

#include <optional>

#include "client/collector/dictionary.hpp"

namespace tidemark::client {

// Stands for the pool `malloc`, as 0 does for `default`. Neither exists until it is used.
inline constexpr protocol::PoolId kMallocPool = protocol::kMaxPools;

class AppThread {
public:
    // Slots are masked, not trusted: a wild write by the app must not crash the collector.
    protocol::PoolId& pool(Slot slot) { return pools_[slot % kPoolSlots]; }
    Index& text(Slot slot) { return texts_[slot % kTextSlots]; }
    Index& stack(Slot slot) { return stacks_[slot % kStackSlots]; }

    Index index = 0;  // in the dictionary
    protocol::Id id = 0;
    std::uint64_t systemId = 0;
    bool recordedLately = false;

    // For the second half of an mremap.
    std::optional<MappingUse> remapped;
    std::uint64_t mappingsBeforeRemap = 0;

    Index zone() const { return zone_; }
    Index owner() const { return owner_; }

    void countAllocation(protocol::BlockId block, std::uint64_t size) {
        last_ = {block, size, highestNetBytes_};
        allocatedBytes_ += size;
        highestNetBytes_ = std::max(highestNetBytes_, netBytes());
    }
    // For a block that was allocated only to be handed on by another pool. It works, and returns
    // true, if that was the thread's last allocation and no zone has begun or ended since.
    bool uncountAllocation(protocol::BlockId block);
    void countFree(std::uint64_t size) { freedBytes_ += size; }

    // These return false for a scope that is nested too deeply to be kept.
    bool beginZone(Index name, protocol::Time time, bool paused);
    bool beginOwner(Index name, Dictionary& dictionary);
    // These return false if none is open.
    bool endZone(protocol::Time time, const Dictionary& dictionary, protocol::Timeline& timeline);
    bool endOwner();

    void listOpenZones(protocol::Time now, const Dictionary& dictionary,
                       std::vector<protocol::Zone>& zones) const;
    void markInUse(Dictionary& dictionary) const;

private:
    // Bounds the memory taken by an app that begins scopes and never ends them.
    static constexpr std::size_t kMaxDepth = 4096;

    struct OpenZone {
        protocol::Time start;
        Index name;
        std::uint64_t allocatedBefore;
        std::uint64_t freedBefore;
        std::int64_t outerHighestNetBytes;
        bool beganInPause;
    };
    struct LastAllocation {
        protocol::BlockId block = 0;
        std::uint64_t size = 0;
        std::int64_t highestNetBytesBefore = 0;
    };

    std::int64_t netBytes() const {
        return static_cast<std::int64_t>(allocatedBytes_ - freedBytes_);
    }
    protocol::Zone zoneAt(std::size_t depth, protocol::Time end,
                          const Dictionary& dictionary) const;

    Index zone_ = 0;
    Index owner_ = 0;
    std::uint64_t allocatedBytes_ = 0;
    std::uint64_t freedBytes_ = 0;
    std::int64_t highestNetBytes_ = 0;  // since the innermost zone began
    LastAllocation last_;
    std::vector<OpenZone> zones_;
    std::vector<Index> outerOwners_;
    std::uint64_t zonesTooDeep_ = 0;
    std::uint64_t ownersTooDeep_ = 0;
    std::array<protocol::PoolId, kPoolSlots> pools_{0, kMallocPool};
    std::array<Index, kTextSlots> texts_{};
    std::array<Index, kStackSlots> stacks_{};
};

}  // namespace tidemark::client
