// What the parts of resident memory are called, in every report, export and view.
#pragma once

#include <array>
#include <string_view>

#include "protocol/resident.hpp"

namespace tidemark::server {

struct ResidentKindNames {
    protocol::ResidentKind kind;
    std::string_view key;      // for programs; it never changes
    std::string_view name;     // for people; an opaque heap in a breakdown has a name of its own
    std::string_view meaning;  // a phrase that fits beside the name in a table
};

// In the order of ResidentKind.
inline constexpr std::array<ResidentKindNames, protocol::kResidentKinds> kResidentKindNames = [] {
    using enum protocol::ResidentKind;
    return std::array<ResidentKindNames, protocol::kResidentKinds>{{
        {LiveBlocks, "live_blocks", "live blocks", "allocated and not yet freed"},
        {Mappings, "mappings", "anonymous mappings", "mapped by the program itself"},
        {OpaqueHeap, "opaque_heap", "unrecorded heap", "its single blocks are not recorded"},
        {AllocatorOverhead, "allocator_overhead", "allocator overhead",
         "headers, size rounding and tables"},
        {AllocatorFree, "allocator_free", "allocator free memory", "freed, but not given back"},
        {Stacks, "stacks", "thread stacks", "the pages that calls have reached"},
        {Globals, "globals", "global variables", "written data of the binaries"},
        {Shared, "shared", "shared memory", "shared mappings and files in tmpfs"},
        {Files, "files", "code and files", "the kernel can drop and reload them"},
        {Inherited, "inherited", "shared with the parent", "not written to since the fork"},
        {Copied, "copied", "copied from the parent", "written to since the fork"},
        {Unexplained, "unexplained", "unexplained", "fits none of the other parts"},
    }};
}();

inline const ResidentKindNames& namesOf(protocol::ResidentKind kind) {
    return kResidentKindNames.at(static_cast<std::size_t>(kind));
}

inline std::string_view nameOf(const protocol::ResidentPart& part) {
    const bool hasOwnName = part.kind == protocol::ResidentKind::OpaqueHeap && !part.name.empty();
    return hasOwnName ? part.name : namesOf(part.kind).name;
}

inline std::string_view keyOf(protocol::ResidentMoment moment) {
    constexpr std::array<std::string_view, protocol::kResidentMoments> kKeys{
        "peak", "last", "most_free", "most_copied"};
    return kKeys.at(static_cast<std::size_t>(moment));
}

}  // namespace tidemark::server
