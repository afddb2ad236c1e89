// Zones, GPU work, steps and marks in view. What is too narrow to tell apart is merged, so that a
// result grows with the columns and not with the events.
#pragma once

#include "server/query/types.hpp"

namespace tidemark::server {

struct SpanTrack {
    enum class Kind { Thread, GpuStream };
    Kind kind = Kind::Thread;
    ThreadIndex thread = 0;
    std::int32_t device = 0;
    std::uint64_t stream = 0;
    int rows = 1;  // the deepest nesting so far
};

// In order of first use. The list only grows; a track is known by its place in it.
std::vector<SpanTrack> spanTracks(const Capture& capture);

struct Span {
    enum class Kind { Zone, OpenZone, Kernel, Copy, Wait };
    Kind kind = Kind::Zone;
    TimeRange range;
    int row = 0;
    std::string name;         // empty if spans of several names were merged
    std::uint64_t count = 1;  // more if merged
    std::uint64_t bytes = 0;  // allocated in a zone, or copied
};

// For each of `tracks`, its spans by row and then by time. Waits come last, in row 0.
std::vector<std::vector<Span>> findSpans(const Capture& capture,
                                         const std::vector<std::size_t>& tracks,
                                         const Viewport& view, const std::stop_token& stop = {});

struct Instant {
    Time time = 0;
    std::uint64_t count = 1;  // more if merged; the other members are then the first one's
    std::uint64_t stepNumber = 0;
    std::string text;  // of a mark
};

std::vector<Instant> findSteps(const Capture& capture, const Viewport& view,
                               const std::stop_token& stop = {});
std::vector<Instant> findMarks(const Capture& capture, const Viewport& view,
                               const std::stop_token& stop = {});

}  // namespace tidemark::server
