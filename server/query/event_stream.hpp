// Reads Timeline and Gpu chunks again.
#pragma once

#include "server/model/capture.hpp"

namespace tidemark::server {

// The chunks that may have events of `kinds` in `range`, in the stream's order.
std::vector<std::size_t> chunksWith(const Capture& capture, EventKinds kinds,
                                    const TimeRange& range);
void visitChunks(const Capture& capture, EventKinds kinds, const TimeRange& range,
                 const std::stop_token& stop, const std::function<void(const Records&)>& visit);

// Gives their events by time. A chunk is held from its first event to its last.
class EventStream {
public:
    EventStream(const Capture& capture, const TimeRange& range, EventKinds kinds,
                std::stop_token stop);

    bool done() const { return cursors_.empty(); }
    Time nextTime() const { return cursors_.front().order.back().first; }
    Event take();

private:
    struct Cursor {
        std::size_t chunk = 0;
        std::vector<Event> events;
        std::vector<std::pair<Time, std::uint32_t>> order;  // of those left, the next one last
    };

    static bool comesLater(const Cursor& a, const Cursor& b);
    void add(Cursor cursor);
    void addUnendedZones();
    void loadWhatIsDue();

    const Capture& capture_;
    TimeRange range_;
    EventKinds kinds_;
    std::stop_token stop_;
    std::vector<std::size_t> unread_;  // the earliest last
    std::vector<Cursor> cursors_;      // a heap
};

}  // namespace tidemark::server
