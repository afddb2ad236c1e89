#include "client/collector/app_thread.hpp"

namespace tidemark::client {

using namespace protocol;

bool AppThread::uncountAllocation(BlockId block) {
    if (last_.block != block) return false;
    allocatedBytes_ -= last_.size;
    highestNetBytes_ = last_.highestNetBytesBefore;
    last_ = {};
    return true;
}

bool AppThread::beginZone(Index name, Time time, bool paused) {
    last_ = {};
    if (zones_.size() == kMaxDepth) {
        ++zonesTooDeep_;
        return false;
    }
    zones_.push_back({time, name, allocatedBytes_, freedBytes_,
                      std::exchange(highestNetBytes_, netBytes()), paused});
    zone_ = name;
    return true;
}

Zone AppThread::zoneAt(std::size_t depth, Time end, const Dictionary& dictionary) const {
    const OpenZone& open = zones_[depth];
    return {.start = open.start,
            .duration = end - open.start,
            .thread = id,
            .name = dictionary.textId(open.name),
            .depth = static_cast<std::uint32_t>(depth),
            .allocatedBytes = allocatedBytes_ - open.allocatedBefore,
            .freedBytes = freedBytes_ - open.freedBefore};
}

bool AppThread::endZone(Time time, const Dictionary& dictionary, Timeline& timeline) {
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

bool AppThread::beginOwner(Index name, Dictionary& dictionary) {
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

bool AppThread::endOwner() {
    if (ownersTooDeep_ != 0) {
        --ownersTooDeep_;
        return true;
    }
    if (outerOwners_.empty()) return false;
    owner_ = outerOwners_.back();
    outerOwners_.pop_back();
    return true;
}

void AppThread::listOpenZones(Time now, const Dictionary& dictionary,
                              std::vector<Zone>& zones) const {
    for (std::size_t depth = 0; depth < zones_.size() && zones.size() < kMaxRows; ++depth)
        if (!zones_[depth].beganInPause) zones.push_back(zoneAt(depth, now, dictionary));
}

void AppThread::markInUse(Dictionary& dictionary) const {
    dictionary.markThread(index);
    dictionary.markText(owner_);
    for (const Index owner : outerOwners_) dictionary.markText(owner);
    for (const OpenZone& zone : zones_) dictionary.markText(zone.name);
    for (const Index text : texts_) dictionary.markText(text);
    for (const Index stack : stacks_) dictionary.markStack(stack);
}

}  // namespace tidemark::client
