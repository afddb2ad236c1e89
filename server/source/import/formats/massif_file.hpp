// The snapshots in a file of Valgrind's massif. Only some have a tree of call stacks.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/input.hpp"

namespace tidemark::server::importing {

// Bytes by call stack. Stack 0 has what massif left out as too small.
using MassifStacks = std::map<Id, std::uint64_t>;

struct MassifSnapshot {
    std::uint64_t number = 0;
    Time time = 0;
    std::uint64_t heapBytes = 0;
    std::uint64_t extraBytes = 0;        // the allocator's headers and padding
    std::uint64_t stackBytes = 0;        // the threads' own stacks
    std::optional<MassifStacks> stacks;  // they add up to `heapBytes`
};

struct MassifFile {
    std::vector<MassifSnapshot> snapshots;
    bool countsPages = false;  // --pages-as-heap=yes
    bool isWhole = true;
};

// Also sets the command and the unit of time of the builder's process.
MassifFile loadMassifFile(Input& input, CaptureBuilder& builder);

}  // namespace tidemark::server::importing
