#include "client/stream/scopes.hpp"

namespace tidemark::client {

using namespace protocol;

bool Scopes::uncountAllocation(BlockId block) {
    if (last_.block != block) return false;
    allocatedBytes_ -= last_.size;
    highestNetBytes_ = last_.highestNetBytesBefore;
    last_ = {};
    return true;
}

bool Scopes::beginZoneOn(Id track, Index name, Time time, bool paused) {
    last_ = {};
    if (zones_.size() == kMaxDepth) {
        ++zonesTooDeep_;
        return false;
    }
    zones_.push_back({time, track, name, allocatedBytes_, freedBytes_,
                      std::exchange(highestNetBytes_, netBytes()), paused});
    zone_ = name;
    return true;
}

Zone Scopes::zoneAt(std::size_t depth, Time end, const Dictionary& dictionary) const {
    const OpenZone& open = zones_[depth];
    return {.start = open.start,
            .duration = end - open.start,
            .thread = open.track,
            .name = dictionary.textId(open.name),
            .depth = static_cast<std::uint32_t>(depth),
            .allocatedBytes = allocatedBytes_ - open.allocatedBefore,
            .freedBytes = freedBytes_ - open.freedBefore};
}

bool Scopes::endZone(Time time, const Dictionary& dictionary, Timeline& timeline) {
    if (zonesTooDeep_ != 0) {
        --zonesTooDeep_;
        return true;
    }
    if (zones_.empty()) return false;
    const OpenZone& open = zones_.back();
    if (!open.beganInPause) {
        timeline.zones.push_back(zoneAt(zones_.size() - 1, time, dictionary));
        timeline.zones.back().peakBytes = static_cast<std::uint64_t>(highestNetBytes_) -
                                          (open.allocatedBefore - open.freedBefore);
    }
    last_ = {};
    highestNetBytes_ = std::max(highestNetBytes_, open.outerHighestNetBytes);
    zones_.pop_back();
    zone_ = zones_.empty() ? 0 : zones_.back().name;
    return true;
}

void Scopes::endAllZones(Time time, const Dictionary& dictionary, Timeline& timeline) {
    zonesTooDeep_ = 0;
    while (endZone(time, dictionary, timeline)) continue;
}

bool Scopes::beginOwner(Index name, Dictionary& dictionary) {
    if (outerOwners_.size() == kMaxDepth) {
        ++ownersTooDeep_;
        return false;
    }
    outerOwners_.push_back(owner_);
    const std::string_view outer = dictionary.textAt(owner_);
    if (owner_ == 0)
        owner_ = name;
    else if (name != 0 && outer.size() < kMaxTextBytes)
        owner_ = dictionary.text(std::string(outer).append("/").append(dictionary.textAt(name)));
    return true;
}

bool Scopes::endOwner() {
    if (ownersTooDeep_ != 0) {
        --ownersTooDeep_;
        return true;
    }
    if (outerOwners_.empty()) return false;
    owner_ = outerOwners_.back();
    outerOwners_.pop_back();
    return true;
}

void Scopes::listOpenZones(Time now, const Dictionary& dictionary, std::vector<Zone>& zones) const {
    for (std::size_t depth = 0; depth < zones_.size() && zones.size() < kMaxRows; ++depth)
        if (!zones_[depth].beganInPause) zones.push_back(zoneAt(depth, now, dictionary));
}

void Scopes::markNames(Dictionary& dictionary) const {
    dictionary.markText(owner_);
    for (const Index owner : outerOwners_) dictionary.markText(owner);
    for (const OpenZone& zone : zones_) dictionary.markText(zone.name);
}

}  // namespace tidemark::client
