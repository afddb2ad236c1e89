#include "viewer/timeline/track_list.hpp"

#include "viewer/timeline/counter_track.hpp"
#include "viewer/timeline/instant_track.hpp"
#include "viewer/timeline/lifetime_track.hpp"
#include "viewer/timeline/memory_track.hpp"
#include "viewer/timeline/span_track.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kCollapsedHeight = 24;
constexpr int kMostStretch = 160;

int leastHeight(const Track& track) {
    return track.collapsed() ? kCollapsedHeight : track.height();
}
bool stretches(const Track& track) { return track.stretches() && !track.collapsed(); }

}  // namespace

template <class T, class... Arguments>
T& TrackList::ensure(const Key& key, const Arguments&... arguments) {
    std::unique_ptr<Track>& track = tracks_[key];
    if (!track) track = std::make_unique<T>(context_, arguments...);
    return static_cast<T&>(*track);
}

void TrackList::discover() {
    using Kind = server::Scope::Kind;
    const server::Capture& capture = *context_.workspace.document.capture();
    const server::Overview& overview = server::overviewOf(capture);

    if (overview.counts.marks > 0)
        ensure<InstantTrack>({Section::Marks, 0, 0}, InstantTrack::Kind::Marks);
    if (overview.counts.steps > 0)
        ensure<InstantTrack>({Section::Steps, 0, 0}, InstantTrack::Kind::Steps);
    ensure<MemoryTrack>({Section::Total, 0, 0}, server::Scope{});
    ensure<LifetimeTrack>({Section::Lifetimes, 0, 0});

    // A graph that would only repeat another is left out.
    std::map<std::int32_t, int> poolsByPlace;
    for (const server::PoolInfo& pool : overview.pools) {
        const protocol::PoolDef& definition = pool.definition;
        if (overview.pools.size() > 1) {
            ensure<MemoryTrack>(
                {Section::Memory, definition.device, definition.id},
                server::Scope{Kind::Pool, static_cast<std::int32_t>(definition.id)});
        }
        if (++poolsByPlace[definition.device] > 1 && overview.places.size() > 1) {
            ensure<MemoryTrack>({Section::Memory, definition.device, -1},
                                server::Scope{Kind::Place, definition.device});
        }
    }

    for (std::size_t index = 0; const server::SpanTrack& source : server::spanTracks(capture)) {
        const bool thread = source.kind == server::SpanTrack::Kind::Thread;
        // System ids run in the order in which threads were started.
        const Key key = thread ? Key{Section::Threads,
                                     server::describeThread(capture, source.thread).systemId, index}
                               : Key{Section::Streams, source.device, source.stream};
        ensure<SpanTrack>(key, index++).setSource(source);
    }
    for (std::size_t index = 0; const std::string& name : server::counterNames(capture)) {
        ensure<CounterTrack>({Section::Counters, 0, index}, index, name);
        ++index;
    }
}

void TrackList::layOut(int room) {
    int stretching = 0;
    for (const auto& [key, track] : tracks_) {
        room -= leastHeight(*track);
        stretching += stretches(*track) ? 1 : 0;
    }
    const int extra = std::clamp(room / std::max(stretching, 1), 0, kMostStretch);
    placed_.clear();
    for (const auto& [key, track] : tracks_) {
        placed_.push_back(
            {track.get(), height(), leastHeight(*track) + (stretches(*track) ? extra : 0)});
    }
}

std::span<const PlacedTrack> TrackList::between(int top, int bottom) const {
    const auto first = std::ranges::partition_point(
        placed_, [top](const PlacedTrack& at) { return at.top + at.height <= top; });
    return {first, std::partition_point(first, placed_.end(), [bottom](const PlacedTrack& at) {
                return at.top < bottom;
            })};
}

}  // namespace tidemark::viewer
