#include "server/import/formats/torch_trace_file.hpp"

#include <algorithm>

#include "server/import/formats/gpu_extent.hpp"
#include "server/import/formats/python_frame.hpp"
#include "server/import/syntax/json.hpp"

namespace tidemark::server::importing {
namespace {

using EventKind = TraceEvent::Kind;

constexpr std::string_view kModulePrefix = "nn.Module: ";
constexpr Time kLatestTraceTime = Time{1} << 62;

std::optional<protocol::GpuWorkKind> workKindOf(std::string_view category) {
    if (category == "kernel") return protocol::GpuWorkKind::Kernel;
    if (category == "gpumemcpy" || category == "memcpy") return protocol::GpuWorkKind::Copy;
    if (category == "gpumemset" || category == "memset") return protocol::GpuWorkKind::Memset;
    return std::nullopt;
}

Time nanosecondsOf(const Value& microseconds) {
    const Time time = microseconds.scaled(3);
    if (time < 0 || time >= kLatestTraceTime) fail("'{}' is out of range", microseconds.name());
    return time;
}

std::int32_t deviceNumberOf(const Value& number) {
    const std::int64_t device = number.integerOr(0);
    if (device >= std::int64_t{protocol::kMaxPools}) fail("device {} is out of range", device);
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
        const Value value = json_.value(key);
        if (key == "baseTimeNanoseconds") trace_.baseUnixNs = value.integerOr(0);
        if (key == "host_name") builder_.process().host = value.text();
        if (key == "distributedInfo")
            builder_.process().rank =
                static_cast<std::int32_t>(value["rank"].integerOr(protocol::kNoRank));
    }

    void readEvents() {
        json_.forEachUntil(']', [this] { readEvent(json_.value("an event")); });
    }

    void readEvent(const Value& event) {
        const std::string_view phase = event["ph"].text();
        if (phase == "X") return readSpan(event);
        if (phase == "i" || phase == "I") return readInstant(event);
        if (phase == "M") return readMetadata(event);
        // Flows only draw what correlations say.
        if (phase != "s" && phase != "t" && phase != "f")
            builder_.count(fmt::format("Skipped events of phase {}", excerpt(phase)));
    }

    static std::pair<std::string, std::string> threadKeyOf(const Value& event) {
        return {identifier(event["pid"].text()), identifier(event["tid"].text())};
    }

    Id threadOf(const Value& event) {
        const auto [entry, isNew] = threads_.try_emplace(threadKeyOf(event));
        if (!isNew) return entry->second;
        if (pid_.empty()) pid_ = entry->first.first;
        const auto systemId = digitsValue(entry->first.second);
        return entry->second =
                   builder_.addThread(systemId.value_or(0), systemId ? "" : entry->first.second);
    }

    void readMetadata(const Value& event) {
        const std::string_view kind = event["name"].text();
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

    void readSpan(const Value& event) {
        const std::string category = keyword(event["cat"].text());
        const std::string_view name = event["name"].text();
        if (category == "trace") return;  // the profiler's own
        if (category == "gpuuserannotation" || category == "cudasync" || category == "overhead")
            return builder_.count(
                fmt::format("Skipped spans of category '{}'", event["cat"].text()));
        // One that had not ended has a negative duration.
        if (event["dur"].scaled(3) < 0) return builder_.count("Skipped spans that have no end");
        TraceEvent span{nanosecondsOf(event["ts"])};
        span.end = span.time + nanosecondsOf(event["dur"]);
        if (const auto kind = workKindOf(category)) return addWork(event, *kind, span);

        span.thread = threadOf(event);
        if (category == "pythonfunction") {
            describePythonCall(span, name);
        } else if (category.ends_with("runtime") || category.ends_with("driver")) {
            span.kind = EventKind::Launch;
            span.name = builder_.text(name);
            span.detail = event["args"]["correlation"].countOr(0);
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
            key.replace(at, key.npos, ">");
        const auto [entry, isNew] = frameIndexes_.try_emplace(key, trace_.frames.size());
        if (isNew) {
            const auto python = pythonFrameOf(key, builder_.stacks());
            trace_.frames.push_back(python ? *python : builder_.stacks().named(key));
        }
        return entry->second;
    }

    void addWork(const Value& event, protocol::GpuWorkKind kind, const TraceEvent& span) {
        const Value args = event["args"];
        trace_.work.push_back(
            {.kind = kind,
             .device = deviceNumberOf(args["device"] ? args["device"] : args["inDevice"]),
             .stream = args["stream"].countOr(0),
             .name = builder_.text(event["name"].text()),
             .start = span.time,
             .duration = span.end - span.time,
             .bytes = args["bytes"].countOr(0),
             .correlation = args["correlation"].countOr(0),
             .grid = extentOf(args["grid"]),
             .block = extentOf(args["block"])});
    }

    void readInstant(const Value& event) {
        const std::string_view name = event["name"].text();
        if (event["s"].text() == "g") return;  // the profiler's own start and end
        const Time time = nanosecondsOf(event["ts"]);
        TraceEvent instant{time, time, threadOf(event)};
        if (name == "[memory]" || name == "[OutOfMemory]") {
            instant.kind = name == "[memory]" ? EventKind::Memory : EventKind::OutOfMemory;
            instant.detail = trace_.memory.size();
            trace_.memory.push_back(memoryOf(event["args"]));
        } else {
            instant.name = builder_.text(name);
        }
        trace_.events.push_back(instant);
    }

    static TraceMemory memoryOf(const Value& args) {
        TraceMemory memory{.deviceType = args["Device Type"].integerOr(0),
                           .bytes = args["Bytes"].integer(),
                           .totalReserved = args["Total Reserved"].countOr(0)};
        if (memory.deviceType != 0) memory.device = deviceNumberOf(args["Device Id"]);
        if (args["Addr"]) memory.address = static_cast<std::uint64_t>(args["Addr"].integer());
        if (args["Total Allocated"]) memory.totalAllocated = args["Total Allocated"].count();
        return memory;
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
