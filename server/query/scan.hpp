// Forward scans of a capture, for analyses and exports. They need little memory beyond the live
// blocks. Visitors run on the calling thread, and may throw to end the scan.
#pragma once

#include <functional>

#include "server/model/events.hpp"

namespace tidemark::server {

// A batch is never empty, and lasts until the visitor returns.
using BlockVisitor = std::function<void(std::span<const BlockEvent>)>;

// The blocks that are live just before `range`, and then every memory event in it, in order. A
// block is always brought before it is taken away.
void scanBlocks(const Capture& capture, const TimeRange& range, const BlockVisitor& visit,
                const std::stop_token& stop = {});

// Where it stands in a scan: zones and waits at their end, GPU work at its start.
Time timeOf(const Event& event);

using EventVisitor = std::function<void(const Event&)>;

// Everything but blocks, by timeOf().
void scanEvents(const Capture& capture, const TimeRange& range, EventKinds kinds,
                const EventVisitor& visit, const std::stop_token& stop = {});

// Both, merged by time, with block events first among equals. Block times are rounded down, so
// within one kBlockTimeStep an Access stands at its position, and a FreeLabel comes before its
// block's free.
void scanAll(const Capture& capture, const TimeRange& range, EventKinds kinds,
             const BlockVisitor& visitBlocks, const EventVisitor& visitEvent,
             const std::stop_token& stop = {});

}  // namespace tidemark::server
