#include "server/source/import/formats/torch_trace_file.hpp"

#include <algorithm>

#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/formats/python_frame.hpp"
#include "server/source/import/syntax/json.hpp"

namespace tidemark::server::importing {
namespace {

using EventKind = TraceEvent::Kind;

constexpr std::string_view kModulePrefix = "nn.Module: ";

std::optional<protocol::GpuWorkKind> workKindOf(std::string_view category) {
    if (category == "kernel") return protocol::GpuWorkKind::Kernel;
    if (category == "gpumemcpy" || category == "memcpy") return protocol::GpuWorkKind::Copy;
    if (category == "gpumemset" || category == "memset") return protocol::GpuWorkKind::Memset;
    return std::nullopt;
}

std::int32_t deviceNumberOf(const Value& number) {
    const std::int64_t device = number.integerOr(0);
    if (device >= std::int64_t{protocol::kMaxPools})
        failAtLimit(fmt::format("device {}", device), "{} devices", protocol::kMaxPools);
    return static_cast<std::int32_t>(std::max<std::int64_t>(device, 0));
}

class TraceLoader {
public:
    TraceLoader(Input& input, CaptureBuilder& builder) : json_(input), builder_(builder) {}

    TorchTrace load() {
        if (json_.take('[')) {
            readEvents();
        } else {
            json_.expect('{');
            json_.forEachUntil('}', [this] { readMember(); });
        }
        if (!json_.atEnd()) fail("more follows the end of the trace");
        nameThreadsAndProcess();
        dropWhatIsOffTheClock();
        // An outer span comes before those inside it, and a span before an instant.
        std::ranges::stable_sort(trace_.events, {}, [](const TraceEvent& event) {
            return std::tuple(event.time, !event.isSpan(), -event.end);
        });
        return std::move(trace_);
    }

private:
    void readMember() {
        const std::string key(json_.value("a key").text());
        json_.expect(':');
        if (key == "traceEvents") {
            json_.expect('[');
            return readEvents();
        }
        const Decoration value(json_.value(key), builder_);
        if (key == "baseTimeNanoseconds") trace_.baseUnixNs = value.number<Time>();
        if (key == "host_name") builder_.process().host = value.text();
        if (key == "distributedInfo")
            builder_.process().rank = value["rank"].number(protocol::kNoRank);
    }

    void readEvents() {
        json_.forEachUntil(']', [this] { readEvent({json_.value("an event"), builder_}); });
    }

    void readEvent(const Decoration& event) {
        const std::string phase = event["ph"].text();
        if (phase == "X") return readSpan(event);
        if (phase == "i" || phase == "I") return readInstant(event);
        if (phase == "M") return readMetadata(event);
        // Flows only draw what correlations say.
        if (phase != "s" && phase != "t" && phase != "f")
            builder_.count(fmt::format("Skipped events of phase {}", excerpt(phase)));
    }

    static std::pair<std::string, std::string> threadKeyOf(const Decoration& event) {
        return {identifier(event["pid"].text()), identifier(event["tid"].text())};
    }

    Id threadOf(const Decoration& event) {
        const auto [entry, isNew] = threads_.try_emplace(threadKeyOf(event));
        if (!isNew) return entry->second;
        if (pid_.empty()) pid_ = entry->first.first;
        const auto systemId = digitsValue(entry->first.second);
        return entry->second =
                   builder_.addThread(systemId.value_or(0), systemId ? "" : entry->first.second);
    }

    void readMetadata(const Decoration& event) {
        const std::string kind = event["name"].text();
        if (kind == "thread_name") threadNames_[threadKeyOf(event)] = event["args"]["name"].text();
        if (kind == "process_name")
            processNames_[threadKeyOf(event).first] = event["args"]["name"].text();
    }

    void nameThreadsAndProcess() {
        for (const auto& [key, thread] : threads_)
            if (threadNames_.contains(key)) builder_.renameThread(thread, threadNames_[key]);
        builder_.process().pid = static_cast<std::uint32_t>(digitsValue(pid_).value_or(0));
        if (processNames_.contains(pid_)) builder_.process().name = processNames_[pid_];
    }

    void readSpan(const Decoration& event) {
        const std::string category = keyword(event["cat"].text());
        const std::string name = event["name"].text();
        if (category == "trace") return;  // the profiler's own
        if (category == "gpuuserannotation" || category == "cudasync" || category == "overhead")
            return builder_.count(
                fmt::format("Skipped spans of category '{}'", event["cat"].text()));
        // One that had not ended has a negative duration.
        const std::optional<Time> start = event["ts"].microseconds();
        const std::optional<Time> duration = event["dur"].microseconds();
        if (!start || !duration) return builder_.count("Skipped spans that have no start or end");
        TraceEvent span{*start, *start + *duration};
        if (const auto kind = workKindOf(category)) return addWork(event, *kind, span);

        span.thread = threadOf(event);
        if (category == "pythonfunction") {
            describePythonCall(span, name);
        } else if (category.ends_with("runtime") || category.ends_with("driver")) {
            span.kind = EventKind::Launch;
            span.name = builder_.text(name);
            span.detail = event["args"]["correlation"].handle();
        } else {
            span.kind = name.starts_with("ProfilerStep#") ? EventKind::Step : EventKind::Operator;
            span.name = builder_.text(name);
            if (span.kind == EventKind::Operator) span.detail = frameIndexOf(name);
        }
        trace_.events.push_back(span);
    }

    void describePythonCall(TraceEvent& span, std::string_view name) {
        span.kind = EventKind::Python;
        span.detail = frameIndexOf(name);
        if (!name.starts_with(kModulePrefix)) return;
        name.remove_prefix(kModulePrefix.size());
        span.name = builder_.text(name);
        trace_.moduleNames.try_emplace(span.name, name.substr(0, kMaxImportedText));
    }

    // "<built-in method add of Tensor object at 0x7f...>" loses its address, or each call would be
    // a site of its own.
    std::size_t frameIndexOf(std::string_view name) {
        std::string key(name);
        if (const std::size_t at = key.rfind(" at 0x"); at != key.npos && key.ends_with('>'))
            key.erase(at) += '>';
        const auto [entry, isNew] = frameIndexes_.try_emplace(key, trace_.frames.size());
        if (isNew) {
            const auto python = pythonFrameOf(key, builder_.stacks());
            trace_.frames.push_back(python ? *python : builder_.stacks().named(key));
        }
        return entry->second;
    }

    void addWork(const Decoration& event, protocol::GpuWorkKind kind, const TraceEvent& span) {
        const Decoration args = event["args"];
        const Value device = (args["device"] ? args["device"] : args["inDevice"]).value();
        trace_.work.push_back(
            {.kind = kind,
             .device = ifReadable(builder_, [&] { return deviceNumberOf(device); }).value_or(0),
             .stream = args["stream"].handle(),
             .name = builder_.text(event["name"].text()),
             .start = span.time,
             .duration = span.end - span.time,
             .bytes = args["bytes"].number(),
             .correlation = args["correlation"].handle(),
             .grid = extentOf(args["grid"]),
             .block = extentOf(args["block"])});
    }

    void readInstant(const Decoration& event) {
        const std::string name = event["name"].text();
        if (event["s"].text() == "g") return;  // the profiler's own start and end
        const bool isOfMemory = name == "[memory]" || name == "[OutOfMemory]";
        const std::optional<Time> time = event["ts"].microseconds();
        if (!time && isOfMemory)
            fail("'ts' is not a time from 0 to 2^62 ns, the limit of 146 years");
        if (!time) return builder_.count("Skipped marks that have no time");
        TraceEvent instant{*time, *time, threadOf(event)};
        if (isOfMemory) {
            instant.kind = name == "[memory]" ? EventKind::Memory : EventKind::OutOfMemory;
            instant.detail = trace_.memory.size();
            trace_.memory.push_back(memoryOf(event.value()["args"]));
        } else {
            instant.name = builder_.text(name);
        }
        trace_.events.push_back(instant);
    }

    TraceMemory memoryOf(const Value& args) {
        TraceMemory memory{.deviceType = args["Device Type"].integerOr(0),
                           .bytes = args["Bytes"].integer(),
                           .totalReserved = totalOf(args["Total Reserved"]).value_or(0)};
        if (memory.deviceType != 0) memory.device = deviceNumberOf(args["Device Id"]);
        if (args["Addr"]) memory.address = handleOf(args["Addr"]);
        memory.totalAllocated = totalOf(args["Total Allocated"]);
        return memory;
    }

    // The allocator's own counter can run below zero, and then says nothing.
    std::optional<std::uint64_t> totalOf(const Value& total) {
        const auto bytes = Decoration(total, builder_).number<std::int64_t>(-1);
        return bytes < 0 ? std::nullopt : std::optional<std::uint64_t>(bytes);
    }

    // The GPU's records sometimes have a time of 0, or a duration of centuries.
    void dropWhatIsOffTheClock() {
        std::vector<Time> times;
        for (const TraceEvent& event : trace_.events)
            if (trace_.memory.empty() || event.kind >= EventKind::Memory)
                times.push_back(event.time);
        if (times.empty())
            for (const protocol::GpuWork& work : trace_.work) times.push_back(work.start);
        if (times.empty()) return;
        const auto middle = times.begin() + std::ssize(times) / 2;
        std::ranges::nth_element(times, middle);
        const auto isOff = [usual = *middle](Time start, Time end) {
            return !areOnOneClock(start, usual) || !areOnOneClock(end, usual);
        };
        const auto isEventOff = [&](const TraceEvent& event) {
            return event.kind < EventKind::Memory && isOff(event.time, event.end);
        };
        const auto isWorkOff = [&](const protocol::GpuWork& work) {
            return isOff(work.start, work.start + work.duration);
        };
        builder_.count(
            "Skipped spans and marks that lie years from the rest",
            std::erase_if(trace_.events, isEventOff) + std::erase_if(trace_.work, isWorkOff));
    }

    JsonReader json_;
    CaptureBuilder& builder_;
    TorchTrace trace_;
    std::string pid_;
    std::map<std::pair<std::string, std::string>, Id> threads_;
    std::map<std::pair<std::string, std::string>, std::string> threadNames_;
    std::map<std::string, std::string> processNames_;
    std::unordered_map<std::string, std::size_t> frameIndexes_;
};

}  // namespace

TorchTrace loadTorchTrace(Input& input, CaptureBuilder& builder) {
    TorchTrace trace = TraceLoader(input, builder).load();
    input.setPosition({});
    return trace;
}

}  // namespace tidemark::server::importing
