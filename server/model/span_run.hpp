// Summaries of zones, GPU work and instants, for drawing many of them in one pixel.
#pragma once

#include <algorithm>
#include <tuple>

#include "server/model/catalog.hpp"
#include "server/model/pyramid.hpp"
#include "server/model/span.hpp"

namespace tidemark::server {

// Spans that are drawn side by side, or instants of one kind.
struct LaneKey {
    enum class Kind { Zones, Waits, Gpu, Steps, Marks, Failures };
    Kind kind = Kind::Zones;
    std::int32_t device = 0;
    std::uint64_t owner = 0;  // a thread's index, or a stream
    std::uint32_t row = 0;

    bool operator<(const LaneKey& other) const {
        return std::tie(kind, device, owner, row) <
               std::tie(other.kind, other.device, other.owner, other.row);
    }
};

// One span or instant of a lane, or several.
struct SpanRun {
    Time begin = 0;
    Time end = 0;
    std::uint64_t count = 1;
    std::uint64_t bytes = 0;
    // These three are the earliest one's.
    std::uint64_t number = 0;  // a step's, or the id of a failure's pool
    TextIndex name = 0;
    Span::Kind kind = Span::Kind::Zone;
    bool mixedNames = false;
    // A leaf is `count` of the spans that `chunk` has for this lane, from the `first` on.
    std::uint32_t chunk = 0;
    std::uint32_t first = 0;

    void absorb(const SpanRun& other) {
        mixedNames = mixedNames || other.mixedNames || name != other.name;
        if (other.begin < begin) {
            begin = other.begin;
            number = other.number;
            name = other.name;
            kind = other.kind;
        }
        end = std::max(end, other.end);
        count += other.count;
        bytes += other.bytes;
    }
};

struct Lane {
    LaneKey key;
    Pyramid<SpanRun> runs;
};

}  // namespace tidemark::server
