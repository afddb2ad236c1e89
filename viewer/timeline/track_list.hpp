// Which tracks a capture has, in what order, and how tall each is.
#pragma once

#include <map>

#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

struct PlacedTrack {
    Track* track = nullptr;
    int top = 0;
    int height = 0;
};

class TrackList {
public:
    explicit TrackList(TrackContext context) : context_(std::move(context)) {}

    // Adds the tracks that are new in the capture.
    void discover();
    // Shares out what is left of `room` among the tracks that stretch.
    void layOut(int room);

    const std::vector<PlacedTrack>& placed() const { return placed_; }
    std::span<const PlacedTrack> between(int top, int bottom) const;
    int height() const { return placed_.empty() ? 0 : placed_.back().top + placed_.back().height; }

private:
    // In the order of showing.
    enum class Section { Marks, Steps, Total, Lifetimes, Memory, Streams, Threads, Counters };
    using Key = std::tuple<Section, std::int64_t, std::int64_t>;

    template <class T, class... Arguments>
    T& ensure(const Key& key, const Arguments&... arguments);

    TrackContext context_;
    std::map<Key, std::unique_ptr<Track>> tracks_;
    std::vector<PlacedTrack> placed_;
};

}  // namespace tidemark::viewer
