// Devices, and allocations that failed.
#include <fmt/core.h>

#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;

// One failure tends to bring others.
constexpr std::size_t kRowsPerFailure = 2;

void writeParts(const Sheet& sheet, const DeviceBreakdown& breakdown) {
    Table table({{Right}, {Right}, {Elastic}});
    for (const DevicePart& part : breakdown.parts) {
        const auto bytes = static_cast<std::uint64_t>(part.bytes);
        table.add({part.bytes < 0 ? formatByteChange(part.bytes) : formatBytes(bytes),
                   part.bytes < 0 ? "" : formatShare(bytes, breakdown.usedBytes),
                   part.unusedRest ? "unused in " + part.name : part.name});
    }
    sheet.page.table(table);
}

std::string stateAt(const Sheet& sheet, const Failure& failure) {
    const Scope pool{Scope::Kind::Pool, static_cast<std::int32_t>(failure.pool.id)};
    std::string state = "The pool held " + sheet.bytes(failure.liveBytes, pool);
    if (failure.reservedBytes != 0)
        state += " of " + formatBytes(failure.reservedBytes) + " reserved";
    if (failure.deviceTotalBytes != 0)
        state += fmt::format("; the device had {} of {} free", formatBytes(failure.deviceFreeBytes),
                             formatBytes(failure.deviceTotalBytes));
    return state + ".";
}

}  // namespace

void writeDevice(Sheet& sheet, const DeviceAnswer& device) {
    if (!device.fullest || !device.last) return;
    const protocol::DeviceSnapshot& fullest = device.fullest->snapshot;
    const protocol::DeviceSnapshot& last = device.last->snapshot;
    sheet.page.heading(fmt::format("Device {}", device.totals.key),
                       fmt::format("{} of {} in use at {}, the most in the driver's {}",
                                   formatBytes(device.fullest->usedBytes),
                                   formatBytes(fullest.totalBytes), formatDuration(fullest.time),
                                   formatCount(device.snapshots.size(), "snapshot")));
    writeParts(sheet, *device.fullest);
    sheet.page.paragraph(
        fmt::format("Allocated of reserved: {} of {} then, {} of {} at most, {} of {} at the end.",
                    formatBytes(fullest.allocatedBytes), formatBytes(fullest.reservedBytes),
                    formatBytes(last.peakAllocatedBytes), formatBytes(last.peakReservedBytes),
                    formatBytes(last.allocatedBytes), formatBytes(last.reservedBytes)));
}

void writeFailures(Sheet& sheet) {
    const std::vector<Failure>& failures = sheet.overview.failures;
    if (failures.empty()) return;
    const std::size_t all = std::max<std::size_t>(sheet.overview.counts.failures, failures.size());
    sheet.page.heading("Out of memory", formatCount(all, "failed allocation"));
    const auto shown = firstOf(failures, std::max<std::size_t>(sheet.top / kRowsPerFailure, 1));
    for (const Failure& failure : shown) {
        sheet.page.paragraph(fmt::format("{} in {} at {}. {}", formatBytes(failure.bytes),
                                         failure.pool.name, formatDuration(failure.time),
                                         stateAt(sheet, failure)));
        Table table({{Right}, {Elastic}, {Left}});
        if (failure.stack != 0)
            addStack(table, "  by", {sheet.capture, failure.stack}, kShortStack);
        sheet.page.table(table);
    }
    sheet.countTheRest(all, shown.size());
}

}  // namespace tidemark::server
