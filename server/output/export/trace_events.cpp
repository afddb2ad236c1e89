#include "server/output/export/trace_events.hpp"

#include <cmath>

#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

// Above any that Linux gives out.
constexpr std::uint64_t kFirstMadeUpId = 100'000'000;

bool isUsableId(std::uint64_t id) { return id != 0 && id < kFirstMadeUpId; }

}  // namespace

TraceEvents::TraceEvents(const Capture& capture, Output& output, Time origin)
    : capture_(capture),
      output_(output),
      fields_(capture, output.buffer()),
      origin_(origin),
      pid_(isUsableId(capture.overview.process.pid) ? capture.overview.process.pid
                                                    : kFirstMadeUpId),
      nextId_(kFirstMadeUpId + 1),
      tids_(capture.catalog.threads.size()) {
    output_.buffer() += "{\"traceEvents\":[";
    giveName("process_name", process(), capture.overview.programName());
}

TraceTrack TraceEvents::thread(protocol::Id thread) {
    std::uint64_t& tid = tids_[thread];
    if (tid != 0) return {pid_, tid};
    const protocol::ThreadDef& known = capture_.catalog.threads[thread];
    const bool own =
        isUsableId(known.systemId) && threadsByTid_.emplace(known.systemId, thread).second;
    tid = own ? known.systemId : nextId_++;
    if (!known.name.empty()) giveName("thread_name", {pid_, tid}, known.name);
    return {pid_, tid};
}

TraceTrack TraceEvents::track(std::int32_t device, const std::string& name, std::size_t lane) {
    const auto [track, isNew] = tracks_.try_emplace({device, name, lane}, process());
    if (!isNew) return track->second;
    if (device != protocol::kHost) {
        const auto [pid, isNewDevice] = devicePids_.try_emplace(device, nextId_++);
        if (isNewDevice) giveName("process_name", {pid->second, pid->second}, formatPlace(device));
        track->second.pid = pid->second;
    }
    track->second.tid = nextId_++;
    giveName("thread_name", track->second, name);
    return track->second;
}

void TraceEvents::span(const TraceTrack& track, std::string_view category, std::string_view name,
                       const TimeRange& range, const AddArguments& addArguments) {
    begin('X', track, name);
    fields_.text("cat", category);
    addTime("ts", range.begin - origin_);
    addTime("dur", range.length());
    end(addArguments);
}

void TraceEvents::instant(const TraceTrack& track, std::string_view category, std::string_view name,
                          Time time, const AddArguments& addArguments) {
    begin('i', track, name);
    fields_.text("cat", category);
    fields_.text("s", "t");
    addTime("ts", time - origin_);
    end(addArguments);
}

void TraceEvents::counter(std::string_view name, std::string_view unit, Time time, double value) {
    if (!std::isfinite(value)) return;
    begin('C', process(), name);
    addTime("ts", time - origin_);
    end([&](Fields& out) { out.real(unit, value); });
}

void TraceEvents::finish() { output_.buffer() += "\n]}\n"; }

void TraceEvents::begin(char phase, const TraceTrack& track, std::string_view name) {
    output_.flushIfFull();
    output_.buffer() += std::exchange(empty_, false) ? "\n{" : ",\n{";
    fields_.text("ph", {&phase, 1});
    fields_.text("name", name);
    fields_.number("pid", track.pid);
    fields_.number("tid", track.tid);
}

void TraceEvents::addTime(std::string_view key, Time time) {
    time = std::max<Time>(time, 0);
    fields_.json().key(key).literal(fmt::format("{}.{:03}", time / 1000, time % 1000));
}

void TraceEvents::end(const AddArguments& addArguments) {
    fields_.json().key("args").open('{');
    if (addArguments) addArguments(fields_);
    output_.buffer() += "}}";
}

void TraceEvents::giveName(std::string_view what, const TraceTrack& track, std::string_view name) {
    begin('M', track, what);
    end([&](Fields& out) { out.text("name", name); });
}

}  // namespace tidemark::server
