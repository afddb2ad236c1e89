// Zones, GPU work, steps and marks in view. What is too narrow to tell apart is merged, so that a
// result grows with the columns and not with the events.
#pragma once

#include "server/model/span.hpp"

namespace tidemark::server {

// In order of first use. The list only grows; a track is known by its place in it.
std::vector<SpanTrack> spanTracks(const Capture& capture);

struct TrackGroup {
    std::int32_t device = protocol::kHost;
    std::vector<std::size_t> tracks;  // threads in order of first use; streams by number
};

// The host, then each device that has GPU work, blocks or snapshots.
std::vector<TrackGroup> trackGroups(const Capture& capture);

// For each of `tracks`, its spans by row and then by time. Waits come last, in row 0.
std::vector<std::vector<Span>> findSpans(const Capture& capture,
                                         const std::vector<std::size_t>& tracks,
                                         const Viewport& view, const std::stop_token& stop = {});

struct Instant {
    Time time = 0;
    std::uint64_t count = 1;  // more if merged; the other members are then the first one's
    std::uint64_t stepNumber = 0;
    std::string text;         // of a mark; the pool of a failure
    std::uint64_t bytes = 0;  // that failures asked for, all together
};

std::vector<Instant> findSteps(const Capture& capture, const Viewport& view,
                               const std::stop_token& stop = {});
std::vector<Instant> findMarks(const Capture& capture, const Viewport& view,
                               const std::stop_token& stop = {});
// Out-of-memory events. Overview::failures has their details.
std::vector<Instant> findFailures(const Capture& capture, const Viewport& view,
                                  const std::stop_token& stop = {});

struct StepRange {
    std::uint64_t number = 0;
    TimeRange range;    // from just after the step before it, or from 0
    bool whole = true;  // false if a gap hides part of it, or its start
};

// Every step that the capture holds in detail, by time.
std::vector<StepRange> listSteps(const Capture& capture, const std::stop_token& stop = {});

}  // namespace tidemark::server
