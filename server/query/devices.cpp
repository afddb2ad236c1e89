#include "server/query/devices.hpp"

#include "server/query/columns.hpp"
#include "server/query/event_stream.hpp"
#include "server/query/stages.hpp"

namespace tidemark::server {
namespace {

using protocol::DeviceSnapshot;

std::optional<DeviceSnapshot> snapshotAt(const Capture& capture, std::int32_t device, Time time,
                                         const std::stop_token& stop) {
    if (capture.timeline.find(device) == nullptr) return std::nullopt;
    std::optional<DeviceSnapshot> latest;
    const auto consider = [&](const std::vector<DeviceSnapshot>& snapshots) {
        for (const DeviceSnapshot& snapshot : snapshots)
            if (snapshot.device == device && snapshot.time <= time &&
                (!latest || snapshot.time >= latest->time))
                latest = snapshot;
    };
    consider(capture.overview.snapshots);
    std::vector<std::size_t> chunks =
        chunksWith(capture, eventKinds<DeviceSnapshot>(), {kAllTime.begin, time});
    for (; !latest && !chunks.empty(); chunks.pop_back()) {
        throwIfStopped(stop);
        consider(capture.records(chunks.back()).timeline.snapshots);
    }
    return latest;
}

bool liesInManagedMemory(const std::vector<PoolInfo>& pools, PoolId id) {
    for (std::size_t depth = 0; depth < pools.size(); ++depth) {
        const auto pool =
            std::ranges::find(pools, id, [](const PoolInfo& one) { return one.definition.id; });
        if (pool == pools.end()) break;
        if (pool->definition.isLeftOutOfSnapshots()) return true;
        id = pool->definition.parent;
    }
    return false;
}

std::vector<DevicePart> idleReservesAt(const Capture& capture, const DeviceSnapshot& snapshot,
                                       const std::stop_token& stop) {
    const TimeRange instant{snapshot.time, snapshot.time};
    std::vector<DevicePart> parts;
    for (const PoolInfo& info : capture.overview.pools) {
        const protocol::PoolDef& pool = info.definition;
        if (pool.device != snapshot.device || !info.reserved) continue;
        const double reserved = reservedCurve(capture, pool.id, {instant}, stop).at(0).last;
        if (reserved > static_cast<double>(protocol::kMaxBlockBytes)) continue;
        const Scope scope{Scope::Kind::Pool, static_cast<std::int32_t>(pool.id)};
        const BlockSet live{BlockSet::Kind::LiveAtTime, instant, scope};
        const std::uint64_t unused =
            pool.idleReserve(static_cast<std::uint64_t>(reserved),
                             findHolders(capture, live, Grouping::Pool, stop).bytes);
        if (unused != 0)
            parts.push_back({pool.id, pool.name, static_cast<std::int64_t>(unused), true});
    }
    return parts;
}

std::vector<DevicePart> poolsAt(const Capture& capture, const DeviceSnapshot& snapshot,
                                const std::stop_token& stop) {
    if (isBlindAt(capture, snapshot.time))
        return {{0, "All pools", static_cast<std::int64_t>(snapshot.recordedBytes)}};
    const BlockSet set{BlockSet::Kind::LiveAtTime,
                       {snapshot.time, snapshot.time},
                       {Scope::Kind::Place, snapshot.device}};
    std::vector<DevicePart> parts = idleReservesAt(capture, snapshot, stop);
    for (const HolderGroup& pool : findHolders(capture, set, Grouping::Pool, stop).groups)
        parts.push_back(
            {pool.pool, pool.name, static_cast<std::int64_t>(pool.bytes), pool.unusedRest});
    std::erase_if(parts, [&](const DevicePart& part) {
        return liesInManagedMemory(capture.overview.pools, part.pool);
    });
    std::ranges::stable_sort(parts, std::greater(), &DevicePart::bytes);
    return parts;
}

}  // namespace

std::optional<DeviceBreakdown> breakdownAt(const Capture& capture, std::int32_t device, Time time,
                                           const std::stop_token& stop) {
    const std::optional<DeviceSnapshot> snapshot = snapshotAt(capture, device, time, stop);
    if (!snapshot) return std::nullopt;
    DeviceBreakdown breakdown{*snapshot, usedBytesOf(*snapshot), poolsAt(capture, *snapshot, stop)};
    std::uint64_t remainder = breakdown.usedBytes;
    for (const DevicePart& part : breakdown.parts) remainder -= part.bytes;
    breakdown.parts.push_back(
        {0, "Context, libraries and other processes", static_cast<std::int64_t>(remainder)});
    return breakdown;
}

}  // namespace tidemark::server
