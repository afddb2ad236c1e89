#include "client/collector/device_reports.hpp"

#include <algorithm>

namespace tidemark::client {

using namespace protocol;

void DeviceReports::writeFailure(const BlockEvent& event, std::uint64_t size,
                                 DevicePayload device) {
    const PoolId pool = event.pool.definition.id;
    stream_.timeline().failures.push_back(
        {event.time, event.thread.id, pool, dictionary_.stackId(event.stack), size,
         blocks_.ledger().pool(pool).liveBytes(), event.pool.reservedBytes, device.freeBytes,
         device.totalBytes});
}

void DeviceReports::writeSnapshot(Time time, std::int32_t device, DevicePayload memory) {
    DeviceSnapshot snapshot{time, device, memory.freeBytes, memory.totalBytes};
    const Totals place = blocks_.ledger().place(device);
    snapshot.recordedBytes = place.liveBytes();
    for (const Pool& pool : blocks_.pools()) {
        if (pool.definition.device == device && pool.definition.isLeftOutOfSnapshots())
            snapshot.recordedBytes -= blocks_.ledger().pool(pool.definition.id).liveBytes();
        if (pool.definition.device != device || pool.peakReservedBytes == 0 ||
            (pool.parent != nullptr && pool.parent->peakReservedBytes != 0))
            continue;
        const Totals& totals = blocks_.ledger().pool(pool.definition.id);
        snapshot.recordedBytes +=
            pool.definition.idleReserve(pool.reservedBytes, totals.liveBytes());
        snapshot.reservedBytes += pool.reservedBytes;
        snapshot.allocatedBytes += totals.liveBytes();
        snapshot.peakReservedBytes += pool.peakReservedBytes;
        snapshot.peakAllocatedBytes += totals.peakBytes;
    }
    // What lies outside the caching pools is both reserved and allocated.
    const std::uint64_t outside =
        snapshot.recordedBytes - std::min(snapshot.recordedBytes, snapshot.reservedBytes);
    snapshot.reservedBytes += outside;
    snapshot.allocatedBytes += outside;
    const bool caches = snapshot.peakReservedBytes != 0;
    snapshot.peakReservedBytes =
        std::max({snapshot.peakReservedBytes, snapshot.reservedBytes, place.peakBytes});
    snapshot.peakAllocatedBytes =
        std::max(caches ? snapshot.peakAllocatedBytes : place.peakBytes, snapshot.allocatedBytes);
    for (const DeviceSnapshot& last : stream_.tally().snapshots())
        if (last.device == device) {
            snapshot.peakReservedBytes =
                std::max(snapshot.peakReservedBytes, last.peakReservedBytes);
            snapshot.peakAllocatedBytes =
                std::max(snapshot.peakAllocatedBytes, last.peakAllocatedBytes);
        }
    stream_.timeline().snapshots.push_back(snapshot);
}

}  // namespace tidemark::client
