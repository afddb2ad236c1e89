// The figures that are drawn from a driver's snapshots of a device.
#pragma once

#include "server/model/types.hpp"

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

}  // namespace tidemark::server
