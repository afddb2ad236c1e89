// Says what each part of a process's address space is for. It goes by /proc/PID/maps and by what
// the hooks have seen, so the process need not stand still.
#pragma once

#include "client/rings/region.hpp"
#include "client/rings/scan_facts.hpp"
#include "protocol/resident.hpp"
#include "server/host/scan/glibc_areas.hpp"

namespace tidemark::server {

struct AreaRole {
    AddressSpan span;
    // What its anonymous pages count as, unless they have a live block.
    protocol::ResidentKind kind = protocol::ResidentKind::Unexplained;
    std::uint32_t heap = 0;  // for OpaqueHeap, an index into MemoryLayout::heapNames
    client::AllocatorFamily family = client::AllocatorFamily::Glibc;  // of the blocks in it
    bool isOwn = false;                                               // it is Tidemark's
    std::uint64_t arena = 0;  // for a heap of glibc's other than the first

    // The kernel joins neighbouring mappings, so a large block may pass for a part of another.
    bool mayHaveBlocks() const {
        using enum protocol::ResidentKind;
        return !isOwn &&
               (kind == AllocatorFree || kind == Unexplained || kind == Stacks || kind == Globals);
    }
};

struct MemoryLayout {
    // By address. Those that cannot have anonymous pages are left out, unless they are Tidemark's.
    std::vector<AreaRole> roles;
    std::vector<std::string> heapNames;
};

struct LayoutSources {
    const ProcessMemory& memory;  // with its areas listed
    const client::Region& region;
    const client::ScanFacts* facts;  // null if no recorder runs in the process
    const ProgramMappings& mappings;
    std::string_view executable;  // its path
    bool isGo = false;
    bool wasAttached = false;
};

MemoryLayout findMemoryLayout(const LayoutSources& sources);

std::string_view nameOf(client::AllocatorFamily family);

}  // namespace tidemark::server
