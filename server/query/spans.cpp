#include "server/query/spans.hpp"

#include "server/model/capture.hpp"
#include "server/query/decode_plan.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kSpanDecodeBudget = 400'000;

// Reads lanes at the viewport's resolution. They share one budget for decoding.
class LaneReader {
public:
    LaneReader(const Capture& capture, const Viewport& view, const std::vector<const Lane*>& lanes,
               const std::stop_token& stop)
        : capture_(capture), columns_(view), stop_(stop) {
        for (const Lane* lane : lanes) {
            throwIfStopped(stop);
            if (columns_.empty() || cuts_.contains(lane)) continue;
            cuts_[lane] =
                lane->runs.cut([this](const SpanRun& run) { return columns_.splits(run); });
            for (const SpanRun* run : cuts_[lane])
                if (isBlurred(*run))
                    plan_.want(run->chunk, capture.timeline.chunks[run->chunk],
                               {run->begin, run->end});
        }
        plan_.settle(kSpanDecodeBudget);
    }

    // By time.
    std::vector<SpanRun> read(const Lane& lane) {
        std::vector<SpanRun> runs;
        for (const SpanRun* run : cuts_[&lane]) {
            if (!isBlurred(*run) || !plan_.includes(run->chunk)) {
                append(*run, runs);
                continue;
            }
            throwIfStopped(stop_);
            const auto detail = capture_.timelineDetail(run->chunk);
            for (const SpanRun& span :
                 std::span(detail->lanes.at(lane.key)).subspan(run->first, run->count))
                append(span, runs);
        }
        if (std::ranges::is_sorted(runs, {}, &SpanRun::begin)) return runs;
        std::ranges::stable_sort(runs, {}, &SpanRun::begin);
        std::vector<SpanRun> merged;
        for (const SpanRun& run : runs) append(run, merged);
        return merged;
    }

    bool shows(const SpanRun& run) const {
        return !columns_.empty() && run.end >= columns_.range().begin &&
               run.begin <= columns_.range().end;
    }

private:
    bool isBlurred(const SpanRun& run) const { return run.count > 1 && columns_.splits(run); }

    bool isNarrow(const SpanRun& run) const {
        return static_cast<double>(run.end - run.begin) < columns_.width();
    }

    // Narrow spans that start in one column become one. That grows to two columns at most.
    void append(const SpanRun& run, std::vector<SpanRun>& runs) const {
        if (!shows(run)) return;
        if (!runs.empty() && isNarrow(run) && (runs.back().count > 1 || isNarrow(runs.back())) &&
            columns_.of(run.begin) == columns_.of(runs.back().begin))
            runs.back().absorb(run);
        else
            runs.push_back(run);
    }

    const Capture& capture_;
    Columns columns_;
    const std::stop_token& stop_;
    DecodePlan plan_{columns_};
    std::unordered_map<const Lane*, std::vector<const SpanRun*>> cuts_;
};

Span spanOf(const Capture& capture, const SpanRun& run, std::uint32_t row) {
    return {run.kind,
            {run.begin, run.end},
            static_cast<int>(row),
            capture.catalog.texts[run.mixedNames ? 0 : run.name],
            run.count,
            run.bytes};
}

std::vector<Span> spansOf(const Capture& capture, std::size_t index, LaneReader& reader) {
    const Track& track = capture.timeline.tracks[index];
    std::vector<Span> spans;
    const auto addLane = [&](const Lane& lane) {
        for (const SpanRun& run : reader.read(lane))
            spans.push_back(spanOf(capture, run, lane.key.row));
    };
    for (const Lane& lane : track.rows) addLane(lane);
    for (OpenZone zone : capture.timeline.openZones) {
        zone.span.end = std::max(zone.span.begin, capture.horizon());
        if (zone.track != index || !reader.shows(zone.span)) continue;
        Span span = spanOf(capture, zone.span, zone.row);
        const auto placeOf = [](const Span& other) {
            return std::pair(other.row, other.range.begin);
        };
        const auto place = std::ranges::upper_bound(spans, placeOf(span), {}, placeOf);
        spans.insert(place, std::move(span));
    }
    addLane(track.waits);
    return spans;
}

std::vector<Instant> instantsOf(const Capture& capture, const Lane& lane, const Viewport& view,
                                const std::stop_token& stop) {
    std::vector<Instant> instants;
    for (const SpanRun& run : LaneReader(capture, view, {&lane}, stop).read(lane)) {
        if (lane.key.kind == LaneKey::Kind::Failures)
            instants.push_back(
                {run.begin, run.count, 0, capture.catalog.poolName(run.number), run.bytes});
        else
            instants.push_back({run.begin, run.count, run.number, capture.catalog.texts[run.name]});
    }
    return instants;
}

}  // namespace

std::vector<SpanTrack> spanTracks(const Capture& capture) {
    std::vector<SpanTrack> tracks(capture.timeline.tracks.size());
    for (std::size_t track = 0; track < tracks.size(); ++track)
        tracks[track] = capture.timeline.tracks[track].info;
    return tracks;
}

std::vector<TrackGroup> trackGroups(const Capture& capture) {
    std::map<std::int32_t, std::vector<std::size_t>> byDevice;
    for (const protocol::Totals& place : capture.overview.places) byDevice[place.key];
    for (const protocol::DeviceSnapshot& last : capture.overview.snapshots) byDevice[last.device];
    const std::vector<SpanTrack> tracks = spanTracks(capture);
    for (std::size_t index = 0; index < tracks.size(); ++index) {
        const bool onHost = tracks[index].kind == SpanTrack::Kind::Thread;
        byDevice[onHost ? protocol::kHost : tracks[index].device].push_back(index);
    }
    std::vector<TrackGroup> groups{{protocol::kHost, byDevice[protocol::kHost]}};
    for (auto& [device, members] : byDevice) {
        if (device == protocol::kHost) continue;
        std::ranges::sort(members, {}, [&](std::size_t index) { return tracks[index].stream; });
        groups.push_back({device, std::move(members)});
    }
    return groups;
}

std::vector<std::vector<Span>> findSpans(const Capture& capture,
                                         const std::vector<std::size_t>& tracks,
                                         const Viewport& view, const std::stop_token& stop) {
    const SharedVector<Track>& known = capture.timeline.tracks;
    std::vector<const Lane*> lanes;
    for (const std::size_t track : tracks) {
        if (track >= known.size()) continue;
        for (const Lane& row : known[track].rows) lanes.push_back(&row);
        lanes.push_back(&known[track].waits);
    }
    LaneReader reader(capture, view, lanes, stop);
    std::vector<std::vector<Span>> spans(tracks.size());
    for (std::size_t index = 0; index < tracks.size(); ++index)
        if (tracks[index] < known.size()) spans[index] = spansOf(capture, tracks[index], reader);
    return spans;
}

std::vector<Instant> findSteps(const Capture& capture, const Viewport& view,
                               const std::stop_token& stop) {
    return instantsOf(capture, capture.timeline.steps, view, stop);
}

std::vector<Instant> findMarks(const Capture& capture, const Viewport& view,
                               const std::stop_token& stop) {
    return instantsOf(capture, capture.timeline.marks, view, stop);
}

std::vector<Instant> findFailures(const Capture& capture, const Viewport& view,
                                  const std::stop_token& stop) {
    return instantsOf(capture, capture.timeline.failures, view, stop);
}

std::vector<StepRange> listSteps(const Capture& capture, const std::stop_token& stop) {
    std::vector<protocol::Step> marked(capture.timeline.stepList.size());
    for (std::size_t index = 0; index < marked.size(); ++index)
        marked[index] = capture.timeline.stepList[index];
    std::ranges::stable_sort(marked, {}, &protocol::Step::time);
    std::vector<StepRange> steps;
    for (const protocol::Step& step : marked) {
        throwIfStopped(stop);
        const Time begin = steps.empty() ? 0 : steps.back().range.end + 1;
        StepRange& added =
            steps.emplace_back(StepRange{step.number, {std::min(begin, step.time), step.time}});
        for (const TimeRange& spot : capture.blindSpots) {
            if (spot.end < added.range.begin || spot.end > step.time) continue;
            added.range.begin = spot.end;
            added.whole = false;
        }
    }
    return steps;
}

}  // namespace tidemark::server
