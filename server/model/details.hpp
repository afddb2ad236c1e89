// The events of one chunk, checked, and with dense indexes in place of ids. Indexing and queries
// decode through the same functions, so that a position in a chunk means the same to both.
#pragma once

#include <map>

#include "protocol/memory_codec.hpp"
#include "server/model/device_figure.hpp"
#include "server/model/records.hpp"
#include "server/model/series.hpp"
#include "server/model/span_run.hpp"

namespace tidemark::server {

using protocol::MemoryEvent;

struct MemoryDetail {
    // Each event's `site` and `thread` are the catalog's indexes.
    protocol::MemoryBatch batch;
    std::vector<SiteIndex> sites;  // those that the events have; some maybe twice
};

// Lists of items by key, in order of first use.
template <class Key, class Item>
class Groups {
public:
    std::vector<Item>& of(const Key& key) {
        const auto [entry, isNew] = indexes_.try_emplace(key, groups_.size());
        if (isNew) groups_.emplace_back(key, std::vector<Item>());
        return groups_[entry->second].second;
    }
    const std::vector<Item>& at(const Key& key) const { return groups_[indexes_.at(key)].second; }

    std::size_t size() const { return groups_.size(); }
    auto begin() const { return groups_.begin(); }
    auto end() const { return groups_.end(); }

private:
    std::map<Key, std::size_t> indexes_;
    std::vector<std::pair<Key, std::vector<Item>>> groups_;
};

// Of a Timeline or a Gpu chunk.
struct TimelineDetail {
    Groups<LaneKey, SpanRun> lanes;  // each by start
    Groups<TextIndex, Sample> counters;
    Groups<PoolId, Sample> reservations;
    Groups<std::int32_t, protocol::DeviceSnapshot> snapshots;  // by device
    std::vector<protocol::ResidentSample> resident;
    std::size_t items = 0;
};

// Gives a decoded batch the catalog's indexes, and returns its sites. Throws FormatError.
std::vector<SiteIndex> resolve(protocol::MemoryBatch& batch, const Catalog& catalog);

// These take resolved records.
TimelineDetail detailOf(const Records& records);
std::pair<LaneKey, SpanRun> placeZone(const protocol::Zone& zone);
SpanRun placeFailure(const protocol::OutOfMemory& failure);
std::vector<Sample> samplesOf(std::span<const protocol::DeviceSnapshot> snapshots,
                              DeviceFigure figure);

}  // namespace tidemark::server
