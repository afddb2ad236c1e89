// The events of a PyTorch profiler trace, in order of time and in a small part of the file's size.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/input.hpp"

namespace tidemark::server::importing {

struct TraceEvent {
    enum class Kind : std::uint8_t {
        Python,  // a call, which is a frame of the stacks inside it
        Operator,
        Step,
        Launch,  // a call of the GPU's runtime
        Mark,
        Memory,
        OutOfMemory,
    };

    bool isSpan() const { return kind <= Kind::Launch; }

    Time time = 0;
    Time end = 0;
    Id thread = 0;
    Id name = 0;               // of a Python call: the module that it runs, if any
    std::uint64_t detail = 0;  // an index in `frames` or `memory`; for a launch, its correlation
    Kind kind = Kind::Mark;
};

struct TraceMemory {
    std::int64_t deviceType = 0;
    std::int32_t device = protocol::kHost;
    std::int64_t bytes = 0;  // negative for a free
    std::optional<std::uint64_t> address;
    std::optional<std::uint64_t> totalAllocated;  // after the event
    std::uint64_t totalReserved = 0;
};

struct TorchTrace {
    std::vector<TraceEvent> events;
    std::vector<Frame> frames;
    std::vector<TraceMemory> memory;
    std::vector<protocol::GpuWork> work;
    std::map<Id, std::string> moduleNames;
    Time baseUnixNs = 0;  // what the times count from
};

TorchTrace loadTorchTrace(Input& input, CaptureBuilder& builder);

}  // namespace tidemark::server::importing
