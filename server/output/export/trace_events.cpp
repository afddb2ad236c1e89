#include "server/output/export/trace_events.hpp"

#include <cmath>

#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

// Above any that Linux gives out.
constexpr std::uint64_t kFirstMadeUpId = 100'000'000;

bool isUsableId(std::uint64_t id) { return id != 0 && id < kFirstMadeUpId; }

}  // namespace

TraceFile::TraceFile(Output& output, Time origin)
    : output_(output), origin_(origin), nextId_(kFirstMadeUpId) {
    output_.buffer() += "{\"traceEvents\":[";
}

void TraceFile::finish() { output_.buffer() += "\n]}\n"; }

std::uint64_t TraceFile::claimId(std::uint64_t systemId) {
    return isUsableId(systemId) && takenIds_.insert(systemId).second ? systemId : nextId_++;
}

TraceEvents::TraceEvents(TraceFile& file, const ProcessExport& exported)
    : file_(file),
      exported_(exported),
      output_(file.output_),
      fields_(exported.capture, output_.buffer(), exported.offset),
      origin_(file.origin_ - exported.offset),
      pid_(file.claimId(exported.listed.row.pid)),
      tids_(exported.capture.catalog.threads.size()) {
    const ListedProcess& listed = exported.listed;
    giveName("process_name", process(),
             !exported.run.isJob()    ? exported.capture.overview.programName()
             : pid_ == listed.row.pid ? listed.row.name
                                      : listed.title());
}

TraceTrack TraceEvents::thread(protocol::Id thread) {
    std::uint64_t& tid = tids_[thread];
    if (tid != 0) return {pid_, tid};
    const protocol::ThreadDef& known = exported_.capture.catalog.threads[thread];
    const bool isMain = isUsableId(known.systemId) && known.systemId == exported_.listed.row.pid &&
                        !std::exchange(hasMainThread_, true);
    tid = isMain ? pid_ : file_.claimId(known.systemId);
    if (!known.name.empty()) giveName("thread_name", {pid_, tid}, known.name);
    return {pid_, tid};
}

TraceTrack TraceEvents::track(std::int32_t device, const std::string& name, std::size_t lane) {
    const auto [track, isNew] = tracks_.try_emplace({device, name, lane}, process());
    if (!isNew) return track->second;
    if (device != protocol::kHost) {
        const auto [pid, isNewDevice] = devicePids_.try_emplace(device, file_.nextId_++);
        if (isNewDevice)
            giveName("process_name", {pid->second, pid->second},
                     formatPlace(device) +
                         (exported_.run.isJob() ? " of " + exported_.listed.title() : ""));
        track->second.pid = pid->second;
    }
    track->second.tid = file_.nextId_++;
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

void TraceEvents::begin(char phase, const TraceTrack& track, std::string_view name) {
    output_.flushIfFull();
    output_.buffer() += std::exchange(file_.empty_, false) ? "\n{" : ",\n{";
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
