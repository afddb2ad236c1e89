// A capture's events, as readers see them.
#pragma once

#include <variant>

#include "server/model/types.hpp"

namespace tidemark::server {

struct BlockEvent {
    // The first three bring a block, and the others take one away.
    enum class Kind : std::uint8_t {
        Allocate,
        Continue,  // no allocation: the block of the Cut before it, with a new id and size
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

// A zone that had not ended by the end of the capture; its duration runs to there.
struct UnendedZone : protocol::Zone {};

// Every text, stack and thread in these is the capture's TextIndex, StackIndex or ThreadIndex.
using Event =
    std::variant<protocol::Zone, UnendedZone, protocol::ZoneMetric, protocol::CounterSample,
                 protocol::Step, protocol::Mark, protocol::Access, protocol::FreeLabel,
                 protocol::DeviceSnapshot, protocol::OutOfMemory, protocol::Notice,
                 protocol::Reservation, protocol::Wait, protocol::Loss, protocol::Anomaly,
                 protocol::GpuWork, protocol::ResidentSample>;

// A set of Event's alternatives. Chunks that have none of them are not read.
using EventKinds = std::uint32_t;
inline constexpr EventKinds kAllEvents = ~EventKinds{0};

template <class... Records>
EventKinds eventKinds() {
    return (... | (EventKinds{1} << Event(std::in_place_type<Records>).index()));
}

}  // namespace tidemark::server
