// The records of docs/reference/jsonl.md that stand for one of the protocol's each.
#pragma once

#include "server/model/sum_limit.hpp"
#include "server/source/import/formats/event_clock.hpp"
#include "server/source/import/formats/record_names.hpp"

namespace tidemark::server::importing {

class RecordFields {
public:
    RecordFields(CaptureBuilder& builder, RecordNames& names)
        : builder_(builder), names_(names), clock_(builder) {}

    // If it has none, that of the last record that had one.
    Time time(const Value& record, Time duration = 0);

    protocol::Zone zone(const Value& record);
    protocol::GpuWork gpuWork(protocol::GpuWorkKind kind, const Value& record);
    protocol::DeviceSnapshot snapshot(const Value& record);
    protocol::OutOfMemory failure(const Value& record);
    protocol::Anomaly anomaly(const Value& record);
    protocol::Notice notice(const Value& record);
    protocol::ScanInfo scanInfo(const Value& record);
    protocol::Holder holder(const Value& record);
    protocol::HeldShare heldShare(const Value& record);
    static protocol::HeldRun heldRun(const Value& record);
    protocol::ResidentSample residentSample(const Value& record);
    protocol::ResidentBreakdown residentBreakdown(const Value& record);

    protocol::SiteState siteState(const Value& record);
    protocol::CheckpointEnd checkpointEnd(const Value& record);

private:
    protocol::Totals totals(const Value& record, std::int32_t key);
    std::vector<protocol::OutlineRun> outline(const Value& list);

    CaptureBuilder& builder_;
    RecordNames& names_;
    EventClock clock_;
    Time lastTime_ = 0;
};

// Adds the fields of an `uncounted` record to a TimelineInfo or to EventCounts.
template <class Counts>
void addUncounted(const Value& record, Counts& counts) {
    const auto add = [&](std::uint64_t& sum, std::string_view key) {
        addWithinLimit(sum, record[key].countOr(0), "its uncounted events");
    };
    add(counts.inheritedFrees, "inherited_frees");
    add(counts.pausedAllocations, "paused_allocations");
    add(counts.pausedFrees, "paused_frees");
    add(counts.droppedGpuRecords, "dropped_gpu_records");
}

}  // namespace tidemark::server::importing
