// The Chrome trace format, kept to what Perfetto takes: times that are not negative, thread ids
// that are unique across processes, and counters that are finite.
#pragma once

#include <map>
#include <unordered_set>

#include "server/output/export/fields.hpp"

namespace tidemark::server {

struct TraceTrack {
    std::uint64_t pid = 0;
    std::uint64_t tid = 0;
};

// What the processes of one trace share.
class TraceFile {
public:
    // `origin` is written as time 0.
    TraceFile(Output& output, Time origin);

    void finish();

private:
    friend class TraceEvents;

    // The system's id, unless that cannot be used or is taken. Else it makes one up.
    std::uint64_t claimId(std::uint64_t systemId);

    Output& output_;
    Time origin_;
    std::uint64_t nextId_;
    bool empty_ = true;
    std::unordered_set<std::uint64_t> takenIds_;
};

// The events of one process.
class TraceEvents {
public:
    using AddArguments = std::function<void(Fields&)>;

    TraceEvents(TraceFile& file, const ProcessExport& exported);

    TraceTrack process() const { return {pid_, pid_}; }
    TraceTrack thread(protocol::Id thread);
    // A track that is no thread. It is made at the first call with its name and lane.
    TraceTrack track(std::int32_t device, const std::string& name, std::size_t lane = 0);

    // Spans of one track must nest.
    void span(const TraceTrack& track, std::string_view category, std::string_view name,
              const TimeRange& range, const AddArguments& addArguments);
    void instant(const TraceTrack& track, std::string_view category, std::string_view name,
                 Time time, const AddArguments& addArguments);
    void counter(std::string_view name, std::string_view unit, Time time, double value);

private:
    void begin(char phase, const TraceTrack& track, std::string_view name);
    void addTime(std::string_view key, Time time);
    void end(const AddArguments& addArguments);
    void giveName(std::string_view what, const TraceTrack& track, std::string_view name);

    TraceFile& file_;
    const ProcessExport& exported_;
    Output& output_;
    Fields fields_;
    Time origin_;  // on the process's clock
    std::uint64_t pid_;
    bool hasMainThread_ = false;
    std::vector<std::uint64_t> tids_;  // by thread; 0 until it is used
    std::map<std::int32_t, std::uint64_t> devicePids_;
    std::map<std::tuple<std::int32_t, std::string, std::size_t>, TraceTrack> tracks_;
};

}  // namespace tidemark::server
