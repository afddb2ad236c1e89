// What the drivers said of their devices. Overview::snapshots tells which devices have any.
#pragma once

#include "server/query/curves.hpp"

namespace tidemark::server {

enum class DeviceFigure {
    Used,  // the driver's total less its free bytes: what nvidia-smi shows
    Total,
    Reserved,
    Allocated,
    PeakReserved,
    PeakAllocated,
    DeviceUse,    // used over total, from 0 to 1
    ReservedUse,  // allocated over reserved, from 0 to 1
};
inline constexpr std::size_t kDeviceFigures = 8;

inline std::uint64_t usedBytesOf(const protocol::DeviceSnapshot& snapshot) {
    return snapshot.totalBytes > snapshot.freeBytes ? snapshot.totalBytes - snapshot.freeBytes : 0;
}

inline double figureOf(const protocol::DeviceSnapshot& snapshot, DeviceFigure figure) {
    const auto over = [](std::uint64_t part, std::uint64_t whole) {
        return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
    };
    switch (figure) {
        case DeviceFigure::Used: return over(usedBytesOf(snapshot), 1);
        case DeviceFigure::Total: return over(snapshot.totalBytes, 1);
        case DeviceFigure::Reserved: return over(snapshot.reservedBytes, 1);
        case DeviceFigure::Allocated: return over(snapshot.allocatedBytes, 1);
        case DeviceFigure::PeakReserved: return over(snapshot.peakReservedBytes, 1);
        case DeviceFigure::PeakAllocated: return over(snapshot.peakAllocatedBytes, 1);
        case DeviceFigure::DeviceUse: return over(usedBytesOf(snapshot), snapshot.totalBytes);
        case DeviceFigure::ReservedUse: break;
    }
    return over(snapshot.allocatedBytes, snapshot.reservedBytes);
}

Curve deviceCurve(const Capture& capture, std::int32_t device, DeviceFigure figure,
                  const Viewport& view, const std::stop_token& stop = {});

struct DevicePart {
    PoolId pool = 0;  // 0 for the remainder, and for all pools together in a gap
    std::string name;
    // Only the remainder can be negative: when more is allocated than the device has backed.
    std::int64_t bytes = 0;
    bool unusedRest = false;  // of a pool whose blocks hold another's
};

struct DeviceBreakdown {
    protocol::DeviceSnapshot snapshot;
    std::uint64_t usedBytes = 0;
    std::vector<DevicePart> parts;  // largest first, then the remainder; they add up to `usedBytes`
};

// At the device's last snapshot up to `time`, if there is one.
std::optional<DeviceBreakdown> breakdownAt(const Capture& capture, std::int32_t device, Time time,
                                           const std::stop_token& stop = {});

}  // namespace tidemark::server
