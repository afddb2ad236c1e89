// The records of Timeline and Gpu chunks, checked and with dense indexes in place of ids.
#pragma once

#include "server/model/catalog.hpp"
#include "server/model/events.hpp"

namespace tidemark::server {

// One of the two is empty.
struct Records {
    protocol::Timeline timeline;
    protocol::Gpu gpu;

    // Calls `visit` with each list of records that Event has.
    template <class Visit>
    void forEachList(Visit visit) const {
        const protocol::Timeline& t = timeline;
        const auto each = [&](const auto&... lists) { (visit(lists), ...); };
        each(t.reservations, t.accesses, t.freeLabels, t.metrics, t.counters, t.marks, t.zones,
             t.waits, t.steps, t.snapshots, t.failures, t.notices, t.losses, t.anomalies, gpu.work,
             t.resident);
    }
};

// These throw FormatError.
Records resolve(Records records, const Catalog& catalog);
// Only to check it: the Tally goes on with the stream's ids.
void checkRecords(const protocol::CheckpointEnd& checkpoint, const Catalog& catalog);
protocol::Zone resolve(protocol::Zone zone, const Catalog& catalog);

// Where a record stands in a scan.
template <class Record>
Time scanTimeOf(const Record& record) {
    if constexpr (std::is_same_v<Record, protocol::GpuWork>)
        return record.start;
    else if constexpr (requires { record.duration; })
        return record.start + record.duration;
    else
        return record.time;
}

// The least and the greatest of some values.
template <class T>
struct Bounds {
    T low = std::numeric_limits<T>::max();
    T high = std::numeric_limits<T>::min();

    void add(T value) {
        low = std::min(low, value);
        high = std::max(high, value);
    }
    bool meets(T first, T last) const { return low <= last && first <= high; }
};

// Tells a query whether it needs to read a chunk.
struct ChunkContents {
    ChunkContents() = default;
    explicit ChunkContents(const Records& records);

    EventKinds kinds = 0;
    Bounds<Time> times;                  // as in a scan
    Bounds<std::uint64_t> correlations;  // but for 0
};

}  // namespace tidemark::server
