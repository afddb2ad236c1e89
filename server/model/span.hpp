// Zones, GPU work and waits, and the tracks that they lie on.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

struct SpanTrack {
    enum class Kind { Thread, GpuStream };
    Kind kind = Kind::Thread;
    ThreadIndex thread = 0;
    std::int32_t device = 0;
    std::uint64_t stream = 0;
    int rows = 1;  // the deepest nesting so far
};

struct Span {
    enum class Kind { Zone, OpenZone, Kernel, Copy, Wait, Memset };
    Kind kind = Kind::Zone;
    TimeRange range;
    int row = 0;
    std::string name;         // empty if spans of several names were merged
    std::uint64_t count = 1;  // more if merged
    std::uint64_t bytes = 0;  // allocated in a zone, copied or set
};

}  // namespace tidemark::server
