// Which tracks a capture has, in what order, and how tall each is.
#pragma once

#include <map>

#include "server/query/spans.hpp"
#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

struct PlacedTrack {
    Track* track = nullptr;
    int top = 0;
    int height = 0;
};

class TrackList {
public:
    TrackList(Workspace& workspace, std::function<void()> repaint)
        : context_{workspace, std::move(repaint), bandColors_} {}

    // Adds the tracks that are new in the capture, and drops those that no longer belong. Lay out
    // after it.
    void discover();
    // Shares out what is left of `room` among the tracks that stretch.
    void layOut(int room);
    void setAllCollapsed(bool collapsed);
    // Those that show what is picked, the best first. They may be hidden.
    std::vector<Track*> showingPick() const;
    // Expands a track and its group.
    void uncover(const Track& track);

    // Without those of collapsed groups.
    const std::vector<PlacedTrack>& placed() const { return placed_; }
    std::span<const PlacedTrack> between(int top, int bottom) const;
    int height() const { return placed_.empty() ? 0 : placed_.back().top + placed_.back().height; }

private:
    // In the order of showing, within a group.
    enum class Section {
        Header,
        Marks,
        Steps,
        Failures,
        Job,
        Total,
        Resident,
        Lifetimes,
        Memory,
        Rows,
        MoreRows,
        Parts
    };
    struct Key {
        std::int64_t group = 0;  // a device, or the host
        Section section = Section::Header;
        std::uint64_t order = 0;
        std::uint64_t index = 0;

        auto operator<=>(const Key&) const =
            default;  // NOLINT(modernize-use-nullptr): a false alarm
    };
    using Tracks = std::map<Key, std::unique_ptr<Track>>;

    template <class T, class... Arguments>
    T& ensure(const Key& key, const Arguments&... arguments);
    void discoverTop(bool hasDevices);
    void discoverMemory(std::int32_t place, bool hasDevices);
    void discoverSpans(const server::TrackGroup& group);
    void discoverCounters(bool hasDevices);

    BandColors bandColors_;
    TrackContext context_;
    Tracks tracks_;
    Tracks earlier_;  // while discovering, those not yet met again
    std::vector<PlacedTrack> placed_;
};

}  // namespace tidemark::viewer
