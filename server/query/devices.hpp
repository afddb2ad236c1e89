// What the drivers said of their devices. Overview::snapshots tells which devices have any.
#pragma once

#include "server/model/device_figure.hpp"
#include "server/query/curves.hpp"

namespace tidemark::server {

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
