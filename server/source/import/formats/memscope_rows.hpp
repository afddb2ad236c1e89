// The rows of an msmemscope dump, in order of time. It writes a block's rows only when that ends.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/table.hpp"

namespace tidemark::server::importing {

struct MemscopeRow {
    enum class Kind : std::uint8_t {
        Allocate,
        Free,
        Access,
        OperatorBegin,
        OperatorEnd,
        RangeBegin,
        StepRangeBegin,
        RangeEnd,
        Step,
        StartTrace,
        Mark,
        KernelLaunch,
        KernelBegin,
        KernelEnd,
        Snapshot,
        OutOfMemory,
    };

    Time time = 0;  // Unix
    std::uint64_t order = 0;
    Kind kind = Kind::Mark;
    protocol::AccessKind access{};
    bool shadow = false;          // msmemscope made the row up, or tracing was off at the time
    std::uint16_t allocator = 0;  // an index in `allocators`
    std::uint32_t process = 0;
    std::optional<std::int32_t> device;
    Id thread = 0;
    Id name = 0;
    Id owner = 0;
    Id stack = 0;
    std::uint64_t address = 0;     // a kernel's stream; a snapshot's index in `snapshots`
    std::uint64_t size = 0;        // a kernel's task
    std::uint64_t allocation = 0;  // the same on all the rows of a block
    // What the block's allocator said that it keeps, and has handed out, after the row.
    std::optional<std::uint64_t> reserved;
    std::optional<std::uint64_t> used;
};

struct MemscopeDump {
    std::vector<MemscopeRow> rows;
    std::vector<std::string> allocators;  // such as HAL and PTA
    std::vector<protocol::DeviceSnapshot> snapshots;
    std::set<std::uint32_t> processes;
};

MemscopeDump loadMemscopeDump(Input& input, Table& table, CaptureBuilder& builder);

}  // namespace tidemark::server::importing
