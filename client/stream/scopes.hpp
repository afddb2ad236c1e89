// The open zones and owners of one thread or fiber, and the bytes that its zones count.
#pragma once

#include <optional>

#include "client/stream/dictionary.hpp"

namespace tidemark::client {

class Scopes {
public:
    Index zone() const { return zone_; }
    Index owner() const { return owner_; }
    std::size_t openCount() const { return zones_.size() + outerOwners_.size(); }
    // The thread of the stream that the open zones are written on.
    std::optional<protocol::Id> innermostTrack() const {
        return zones_.empty() ? std::nullopt : std::optional(zones_.back().track);
    }

    void countAllocation(protocol::BlockId block, std::uint64_t size) {
        last_ = {block, size, highestNetBytes_};
        allocatedBytes_ += size;
        highestNetBytes_ = std::max(highestNetBytes_, netBytes());
    }
    // The same for the allocations of a run of events, before its frees are counted. During the
    // run, the net bytes rose by at most `rise`; and by at most `riseBeforeLast` before
    // `lastBlock`.
    void countAllocations(std::uint64_t bytes, std::int64_t rise, protocol::BlockId lastBlock,
                          std::uint64_t lastSize, std::int64_t riseBeforeLast) {
        last_ = {lastBlock, lastSize, std::max(highestNetBytes_, netBytes() + riseBeforeLast)};
        highestNetBytes_ = std::max(highestNetBytes_, netBytes() + rise);
        allocatedBytes_ += bytes;
    }
    // For a block that was allocated only to be handed on by another pool. It works, and returns
    // true, if that was the last allocation here and no zone has begun or ended since.
    bool uncountAllocation(protocol::BlockId block);
    void countFree(std::uint64_t size) { freedBytes_ += size; }

    // These return false for a scope that is nested too deeply to be kept.
    bool beginZoneOn(protocol::Id track, Index name, protocol::Time time, bool paused);
    bool beginOwner(Index name, Dictionary& dictionary);
    // These return false if none is open.
    bool endZone(protocol::Time time, const Dictionary& dictionary, protocol::Timeline& timeline);
    bool endOwner();
    void endAllZones(protocol::Time time, const Dictionary& dictionary,
                     protocol::Timeline& timeline);

    void listOpenZones(protocol::Time now, const Dictionary& dictionary,
                       std::vector<protocol::Zone>& zones) const;
    void markNames(Dictionary& dictionary) const;

private:
    // Bounds the memory taken by an app that begins scopes and never ends them.
    static constexpr std::size_t kMaxDepth = 4096;

    struct OpenZone {
        protocol::Time start;
        protocol::Id track;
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
};

}  // namespace tidemark::client
