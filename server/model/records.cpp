#include "server/model/records.hpp"

#include "server/model/checks.hpp"
#include "server/model/resident.hpp"

namespace tidemark::server {
namespace {

using protocol::Id;

class Resolver {
public:
    explicit Resolver(const Catalog& catalog) : catalog_(catalog) {}

    template <class Record>
    void all(std::vector<Record>& records) const {
        for (Record& record : records) one(record);
    }

    // For the members that many records share, and then the rest.
    template <class Record>
    void one(Record& record) const {
        if constexpr (requires { record.time; }) checkedTime(record.time);
        if constexpr (requires { record.duration; }) checkSpan(record.start, record.duration);
        if constexpr (requires { record.thread; })
            record.thread = catalog_.threadIds.at(record.thread);
        if constexpr (requires { record.stack; }) record.stack = catalog_.stackIds.at(record.stack);
        if constexpr (requires { record.name; }) text(record.name);
        if constexpr (requires { record.zone; }) text(record.zone);
        rest(record);
    }

private:
    static void checkSpan(Time start, Time duration) {
        require(duration >= 0, "a span ends before it starts");
        checkedTime(checkedTime(start) + checkedTime(duration));
    }
    void text(Id& id) const { id = catalog_.textIds.at(id); }

    template <class Record>
    void rest(Record& /*record*/) const {}
    void rest(protocol::Mark& mark) const { text(mark.text); }
    void rest(protocol::FreeLabel& label) const { text(label.label); }
    void rest(protocol::DeviceSnapshot& snapshot) const {
        require(snapshot.device >= 0, "a snapshot is of no device");
    }
    // A pool with no blocks need not have been defined.
    void rest(protocol::Access& access) const {
        if (!catalog_.hasPool(access.pool)) access.pool = 0;
    }
    void rest(protocol::OutOfMemory& failure) const {
        require(catalog_.hasPool(failure.pool), "an undefined pool is out of memory");
    }
    void rest(protocol::Reservation& change) const {
        require(catalog_.hasPool(change.pool), "an undefined pool reserves memory");
    }
    void rest(protocol::PoolReserved& reserved) const {
        require(catalog_.hasPool(reserved.pool), "an undefined pool reserves memory");
    }
    void rest(protocol::Anomaly& anomaly) const {
        anomaly.earlierStack = catalog_.stackIds.at(anomaly.earlierStack);
    }
    void rest(ResidentSample& sample) const { checkResident(sample); }
    void rest(protocol::GpuWork& work) const { one(work.launch); }

    const Catalog& catalog_;
};

template <class... Lists>
void resolveAll(const Catalog& catalog, Lists&... lists) {
    (Resolver(catalog).all(lists), ...);
}

}  // namespace

Records resolve(Records records, const Catalog& catalog) {
    protocol::Timeline& t = records.timeline;
    checkedTime(t.info.end);
    resolveAll(catalog, t.zones, t.openZones, t.counters, t.steps, t.marks, t.accesses,
               t.reservations, t.waits, t.losses, t.anomalies, t.metrics, t.freeLabels, t.snapshots,
               t.failures, t.notices, t.resident, records.gpu.work);
    return records;
}

void checkRecords(const protocol::CheckpointEnd& checkpoint, const Catalog& catalog) {
    protocol::CheckpointEnd copy = checkpoint;
    resolveAll(catalog, copy.zones, copy.anomalies, copy.reserved, copy.openZones, copy.metrics,
               copy.snapshots, copy.failures, copy.notices);
}

protocol::Zone resolve(protocol::Zone zone, const Catalog& catalog) {
    Resolver(catalog).one(zone);
    return zone;
}

ChunkContents::ChunkContents(const Records& records) {
    records.forEachList([this]<class Record>(const std::vector<Record>& list) {
        if (!list.empty()) kinds |= eventKinds<Record>();
        for (const Record& record : list) {
            times.add(scanTimeOf(record));
            if constexpr (requires { record.correlation; })
                if (record.correlation != 0) correlations.add(record.correlation);
        }
    });
}

}  // namespace tidemark::server
