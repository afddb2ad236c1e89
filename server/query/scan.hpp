// Forward scans of a capture, for analyses and exports. They need little memory beyond the live
// blocks. Visitors run on the calling thread, and may throw to end the scan.
#pragma once

#include <functional>
#include <variant>

#include "server/query/types.hpp"

namespace tidemark::server {

struct BlockEvent {
    // The first three bring a block, and the others take one away.
    enum class Kind : std::uint8_t {
        Allocate,
        Continue,  // no allocation: what remains of the block of the Cut before it, under a new id
        // Live where the scan begins, or born in a gap and live after it, oldest first; or made
        // before an imported history.
        Present,
        Free,
        Cut,     // no free: the next event is a Continue
        Vanish,  // ended somewhere in the gap that begins at `time`
    };

    Time time = 0;
    // When the block was allocated. It carries over from a Cut to its Continue.
    Time start = 0;
    BlockId block = 0;
    std::uint64_t size = 0;  // of all `weight` blocks together
    std::uint64_t address = 0;
    SiteIndex site = 0;
    ThreadIndex thread = 0;            // of this event; 0 for a Vanish
    ThreadIndex allocatingThread = 0;  // of the block
    std::uint32_t weight = 1;          // the blocks that it stands for
    Kind kind = Kind::Allocate;
    bool temporary = false;      // a Free before the allocating thread made any other allocation
    std::uint64_t position = 0;  // as in protocol::Access

    bool adds() const { return kind <= Kind::Present; }
};

// A batch is never empty, and lasts until the visitor returns.
using BlockVisitor = std::function<void(std::span<const BlockEvent>)>;

// The blocks that are live just before `range`, and then every memory event in it, in order. A
// block is always brought before it is taken away.
void scanBlocks(const Capture& capture, const TimeRange& range, const BlockVisitor& visit,
                const std::stop_token& stop = {});

// A zone that had not ended by the end of the capture; its duration runs to there.
struct UnendedZone : protocol::Zone {};

// Every text, stack and thread in these is the capture's TextIndex, StackIndex or ThreadIndex.
using Event = std::variant<protocol::Zone, UnendedZone, protocol::ZoneMetric,
                           protocol::CounterSample, protocol::Step, protocol::Mark,
                           protocol::Access, protocol::FreeLabel, protocol::DeviceSnapshot,
                           protocol::OutOfMemory, protocol::Notice, protocol::Reservation,
                           protocol::Wait, protocol::Loss, protocol::Anomaly, protocol::GpuWork>;

// Where it stands in a scan: zones and waits at their end, GPU work at its start.
Time timeOf(const Event& event);

// A set of Event's alternatives. Chunks that have none of them are not read.
using EventKinds = std::uint32_t;
inline constexpr EventKinds kAllEvents = ~EventKinds{0};

template <class... Records>
EventKinds eventKinds() {
    return (... | (EventKinds{1} << Event(std::in_place_type<Records>).index()));
}

using EventVisitor = std::function<void(const Event&)>;

// Everything but blocks, by timeOf().
void scanEvents(const Capture& capture, const TimeRange& range, EventKinds kinds,
                const EventVisitor& visit, const std::stop_token& stop = {});

// Both, merged by time, with block events first among equals. Block times are rounded down, so
// within one kBlockTimeStep an Access stands at its position; one with none, and a FreeLabel, come
// before their block's free. Accesses of older captures, which name no block, get the one that is
// live at their address.
void scanAll(const Capture& capture, const TimeRange& range, EventKinds kinds,
             const BlockVisitor& visitBlocks, const EventVisitor& visitEvent,
             const std::stop_token& stop = {});

}  // namespace tidemark::server
