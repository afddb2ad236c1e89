#include "server/query/event_stream.hpp"

#include "server/query/columns.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {

Time timeOf(const Event& event) {
    return std::visit([](const auto& record) { return scanTimeOf(record); }, event);
}

std::vector<std::size_t> chunksWith(const Capture& capture, EventKinds kinds,
                                    const TimeRange& range) {
    std::vector<std::size_t> chunks;
    for (std::size_t chunk = 0; chunk < capture.timeline.contents.size(); ++chunk) {
        const ChunkContents& contents = capture.timeline.contents[chunk];
        if ((contents.kinds & kinds) != 0 && contents.times.meets(range.begin, range.end))
            chunks.push_back(chunk);
    }
    return chunks;
}

void visitChunks(const Capture& capture, EventKinds kinds, const TimeRange& range,
                 const std::stop_token& stop, const std::function<void(const Records&)>& visit) {
    for (const std::size_t chunk : chunksWith(capture, kinds, range)) {
        throwIfStopped(stop);
        visit(capture.records(chunk));
    }
}

EventStream::EventStream(const Capture& capture, const TimeRange& range, EventKinds kinds,
                         std::stop_token stop)
    : capture_(capture),
      range_(range),
      kinds_(kinds),
      stop_(std::move(stop)),
      unread_(chunksWith(capture, kinds, range)) {
    std::ranges::sort(unread_, std::greater(), [&](std::size_t chunk) {
        return capture.timeline.contents[chunk].times.low;
    });
    if ((kinds & eventKinds<UnendedZone>()) != 0) addUnendedZones();
    loadWhatIsDue();
}

bool EventStream::comesLater(const Cursor& a, const Cursor& b) {
    return std::pair(a.order.back().first, a.chunk) > std::pair(b.order.back().first, b.chunk);
}

void EventStream::add(Cursor cursor) {
    for (auto index = static_cast<std::uint32_t>(cursor.events.size()); index-- > 0;)
        if (const Time time = timeOf(cursor.events[index]); range_.contains(time))
            cursor.order.emplace_back(time, index);
    if (cursor.order.empty()) return;
    if (!std::ranges::is_sorted(cursor.order, std::greater()))
        std::ranges::sort(cursor.order, std::greater());
    cursors_.push_back(std::move(cursor));
    std::ranges::push_heap(cursors_, comesLater);
}

void EventStream::addUnendedZones() {
    Cursor cursor{capture_.timeline.chunks.size()};
    for (const OpenZone& open : capture_.timeline.openZones) {
        UnendedZone zone{open.zone};
        zone.duration = std::max<Time>(capture_.horizon() - zone.start, 0);
        cursor.events.emplace_back(zone);
    }
    add(std::move(cursor));
}

void EventStream::loadWhatIsDue() {
    while (!unread_.empty() &&
           (done() || capture_.timeline.contents[unread_.back()].times.low <= nextTime())) {
        throwIfStopped(stop_);
        Cursor cursor{unread_.back()};
        unread_.pop_back();
        capture_.records(cursor.chunk)
            .forEachList([&]<class Record>(const std::vector<Record>& list) {
                if ((kinds_ & eventKinds<Record>()) != 0)
                    cursor.events.insert(cursor.events.end(), list.begin(), list.end());
            });
        add(std::move(cursor));
    }
}

Event EventStream::take() {
    std::ranges::pop_heap(cursors_, comesLater);
    Cursor& cursor = cursors_.back();
    Event event = std::move(cursor.events[cursor.order.back().second]);
    cursor.order.pop_back();
    if (cursor.order.empty())
        cursors_.pop_back();
    else
        std::ranges::push_heap(cursors_, comesLater);
    loadWhatIsDue();
    return event;
}

void scanEvents(const Capture& capture, const TimeRange& range, EventKinds kinds,
                const EventVisitor& visit, const std::stop_token& stop) {
    throwIfStopped(stop);
    for (EventStream events(capture, range, kinds, stop); !events.done();) visit(events.take());
}

}  // namespace tidemark::server
