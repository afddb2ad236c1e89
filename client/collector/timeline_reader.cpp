#include "client/collector/timeline_reader.hpp"

#include <algorithm>
#include <bit>

namespace tidemark::client {

using namespace protocol;

void TimelineReader::read(AppThread& thread, const Record& record, Time time) {
    Timeline& timeline = stream_.timeline();
    const Index text = thread.text(record.text);
    switch (record.kind) {
        case RecordKind::ZoneSpan: return readSpan(record, text);
        case RecordKind::ZoneMetric:
            if (pause_.isOn()) return;
            return timeline.metrics.push_back({time, thread.innermostTrack().value_or(thread.id),
                                               dictionary_.textId(thread.zone()),
                                               dictionary_.textId(text),
                                               std::bit_cast<double>(record.first)});
        case RecordKind::Fiber: return fibers_.read(thread, record, time);
        case RecordKind::Step: return timeline.steps.push_back({time, thread.id, ++steps_});
        case RecordKind::Mark:
            return timeline.marks.push_back({time, thread.id, dictionary_.textId(text)});
        case RecordKind::Counter:
        case RecordKind::CounterAdd: return readCounter(record, text, time);
        case RecordKind::Notice:
            return timeline.notices.push_back(
                {time, std::string(dictionary_.textAt(text)),
                 record.first != 0 ? NoticeKind::Missed : NoticeKind::Remark});
        case RecordKind::Pause: {
            pause_.set(record.first != 0);
            const Index mark = dictionary_.text(pause_.isOn() ? "Paused" : "Resumed");
            return timeline.marks.push_back({time, thread.id, dictionary_.textId(mark)});
        }
        case RecordKind::Waited: {
            const Time waited = std::min(time, static_cast<Time>(record.first));
            return timeline.waits.push_back({time - waited, waited, thread.id});
        }
        case RecordKind::GpuDropped: timeline.info.droppedGpuRecords += record.first; return;
        case RecordKind::BadTime:
            return reportAnomaly(AnomalyKind::ImpossibleTime, thread, record, time);
        default: return readScope(thread, record, time);
    }
}

void TimelineReader::readScope(AppThread& thread, const Record& record, Time time) {
    const Index name = thread.text(record.text);
    if (record.kind == RecordKind::ZoneBegin || record.kind == RecordKind::OwnerBegin) {
        const bool kept =
            record.kind == RecordKind::ZoneBegin
                ? thread.beginZoneOn(fibers_.trackForZone(thread), name, time, pause_.isOn())
                : thread.beginOwner(name, dictionary_);
        if (!kept) region_.lostEvents.fetch_add(1);
        return;
    }
    const bool wasOpen = record.kind == RecordKind::ZoneEnd
                             ? thread.endZone(time, dictionary_, stream_.timeline())
                             : thread.endOwner();
    // A forked child ends the scopes that its parent began.
    if (!wasOpen && !forked_) reportAnomaly(AnomalyKind::UnmatchedScopeEnd, thread, record, time);
}

// These need not nest, so they get a thread of their own, and the first row that is free.
void TimelineReader::readSpan(const Record& record, Index name) {
    if (pause_.isOn()) return;
    if (spanThread_ == 0) {
        spanThread_ = dictionary_.thread(~std::uint64_t{0}, 0);
        dictionary_.renameThread(spanThread_, "Timed by the app", true);
    }
    const auto start = static_cast<Time>(record.first - region_.start.ns);
    const auto end = static_cast<Time>(record.second - region_.start.ns);
    auto row = std::ranges::find_if(spanRowEnds_, [=](Time rowEnd) { return rowEnd <= start; });
    if (row == spanRowEnds_.end())
        row = spanRowEnds_.size() < kMaxSpanRows ? spanRowEnds_.insert(row, end)
                                                 : std::ranges::min_element(spanRowEnds_);
    *row = std::max(*row, end);
    stream_.timeline().zones.push_back({start, end - start, dictionary_.threadId(spanThread_),
                                        dictionary_.textId(name),
                                        static_cast<std::uint32_t>(row - spanRowEnds_.begin())});
}

void TimelineReader::readCounter(const Record& record, Index name, Time time) {
    auto value = std::bit_cast<double>(record.first);
    const bool adds = record.kind == RecordKind::CounterAdd;
    if (counters_.size() < kMaxCounters || counters_.contains(name)) {
        Counter& kept = counters_[name];
        kept.sinceReset = adds ? kept.sinceReset.value_or(0) + value : value;
        value = kept.value = adds ? kept.value + value : value;
    } else if (adds) {
        region_.lostEvents.fetch_add(1);
        return;
    }
    stream_.timeline().counters.push_back({time, dictionary_.textId(name), value});
}

void TimelineReader::reportAnomaly(AnomalyKind kind, AppThread& thread, const Record& record,
                                   Time time) {
    stream_.addAnomaly(
        {.kind = kind, .time = time, .stack = dictionary_.stackId(thread.stack(record.stack))});
}

void TimelineReader::markInUse() const {
    fibers_.markInUse();
    dictionary_.markThread(spanThread_);
    for (const auto& [name, value] : counters_) dictionary_.markText(name);
}

}  // namespace tidemark::client
