// Zones, kernels, devices and allocations that failed.
#include "server/analysis/caveats.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/json_sheet.hpp"

namespace tidemark::server {
namespace {

template <class Summary>
void writeSpanFields(JsonWriter& json, const Summary& summary) {
    json.field("name", summary.name);
    json.field("count", summary.totals.count);
    json.field("total_ns", summary.totals.total);
    json.field("mean_ns", summary.mean());
    json.field("min_ns", summary.totals.min);
    json.field("max_ns", summary.totals.max);
    json.field("allocated_bytes", summary.totals.allocatedBytes);
    json.field("freed_bytes", summary.totals.freedBytes);
    json.field("peak_bytes", summary.totals.peakBytes);
}

std::string_view nameOfWork(protocol::GpuWorkKind kind) {
    using enum protocol::GpuWorkKind;
    return kind == Kernel ? "kernel" : kind == Copy ? "copy" : "memset";
}

void writeSnapshot(JsonWriter& json, const protocol::DeviceSnapshot& snapshot) {
    json.field("time_ns", snapshot.time);
    json.field("free_bytes", snapshot.freeBytes);
    json.field("total_bytes", snapshot.totalBytes);
    json.field("recorded_bytes", snapshot.recordedBytes);
    json.field("reserved_bytes", snapshot.reservedBytes);
    json.field("allocated_bytes", snapshot.allocatedBytes);
    json.field("peak_reserved_bytes", snapshot.peakReservedBytes);
    json.field("peak_allocated_bytes", snapshot.peakAllocatedBytes);
    json.field("device_use", figureOf(snapshot, DeviceFigure::DeviceUse));
    json.field("reserved_use", figureOf(snapshot, DeviceFigure::ReservedUse));
}

void writeBreakdown(JsonWriter& json, std::string_view name,
                    const std::optional<DeviceBreakdown>& breakdown) {
    if (!breakdown) return json.key(name).null();
    const auto writePart = [&](const DevicePart& part) {
        json.field("name", part.name);
        json.field("bytes", part.bytes);
        json.field("is_pool", part.pool != 0);
        json.field("unused_rest", part.unusedRest);
    };
    json.key(name).object([&] {
        writeSnapshot(json, breakdown->snapshot);
        json.field("used_bytes", breakdown->usedBytes);
        json.key("parts").objects(breakdown->parts, writePart, kOneLine);
    });
}

}  // namespace

void JsonSheet::zones(const std::vector<ZoneSummary>& table) const {
    const auto writeZone = [&](const ZoneSummary& zone) {
        writeSpanFields(json, zone);
        json.field("estimated", isEstimate(overview));
    };
    json.key("zones").objects(table, writeZone, kOneLine);
    const auto writeMetric = [&](const MetricSummary& metric) {
        json.field("zone", metric.zone);
        json.field("name", metric.name);
        json.field("count", metric.count);
        json.field("sum", metric.sum);
        json.field("mean", metric.mean());
        json.field("min", metric.min);
        json.field("max", metric.max);
    };
    json.key("metrics").objects(metricsOf(overview, table), writeMetric, kOneLine);
}

void JsonSheet::kernels(const std::vector<KernelSummary>& table) const {
    const auto writeKernel = [&](const KernelSummary& kernel) {
        writeSpanFields(json, kernel);
        json.field("kind", nameOfWork(kernel.kind));
        json.field("moved_bytes", kernel.movedBytes);
    };
    json.key("kernels").objects(table, writeKernel, kOneLine);
}

void JsonSheet::devices(const std::vector<DeviceAnswer>& answers) const {
    json.key("devices").objects(answers, [&](const DeviceAnswer& answer) {
        device(answer.totals.key);
        totals(answer.totals, {Scope::Kind::Place, answer.totals.key});
        writeBreakdown(json, "fullest", answer.fullest);
        writeBreakdown(json, "last", answer.last);
        json.key("snapshots")
            .objects(
                answer.snapshots, [&](const auto& snapshot) { writeSnapshot(json, snapshot); },
                kOneLine);
    });
}

void JsonSheet::failures() const {
    json.key("out_of_memory").objects(overview.failures, [&](const Failure& failure) {
        json.field("time_ns", failure.time);
        json.field("pool", failure.pool.name);
        device(failure.pool.device);
        json.field("thread", describeThread(capture, failure.thread).name);
        json.field("bytes", failure.bytes);
        json.field("live_bytes", failure.liveBytes);
        json.field("reserved_bytes", failure.reservedBytes);
        const bool known = failure.deviceTotalBytes != 0;
        json.fieldOrNull("device_free_bytes", known ? &failure.deviceFreeBytes : nullptr);
        json.fieldOrNull("device_total_bytes", known ? &failure.deviceTotalBytes : nullptr);
        stack("stack", failure.stack);
    });
}

}  // namespace tidemark::server
