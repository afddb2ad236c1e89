// The result of one pointer scan: which live blocks are lost, and what holds the others. It has
// names and sizes, and never the contents of a block.
//
// A scan covers the pools `malloc` and `mmap`, and the tensors of `torch:cpu` that lie in their
// blocks. It gives each block that was live at the time to one *holder*. The holders form a tree,
// and all that is below a holder would go with it. Lost blocks have holders too, which only group
// them.
//
// One scan is written as consecutive HeapScan chunks, each with the same info but for `part`. Their
// tables are joined in order. The scans of a program's end come last in the stream, after the last
// checkpoint and before End, so that every reader meets them.
#pragma once

#include <string>
#include <string_view>

#include "protocol/protocol.hpp"

namespace tidemark::protocol {

enum class ScanMoment : std::uint8_t {
    OnRequest,       // of a viewer or of `tidemark scan`
    BeforeTeardown,  // before destructors and exit handlers ran; it names the holders
    AtExit,          // the last thing that the process did; it decides what has leaked
};

enum class Reach : std::uint8_t {
    Reachable,
    // Nothing points to it. Of a cycle that nothing else points to, the oldest block is Lost and
    // the others are LostIndirectly.
    Lost,
    LostIndirectly,  // only other lost blocks point to it
};

struct ScanInfo {
    Time time = 0;
    Time pause = 0;  // how long the program stood still for it
    ScanMoment moment = ScanMoment::OnRequest;
    // Blocks from this id on are newer than the scan. Other threads can allocate while a process
    // exits, and those blocks count as reachable.
    BlockId nextBlock = 0;
    // If not empty, there was no scan and the tables are empty. It continues the words "No scan was
    // made because", without a full stop.
    std::string failure;
    // If not empty, a sentence on why some lost blocks may have been taken for reachable.
    std::string doubt;
    std::uint32_t part = 0;  // from 0
    std::uint32_t parts = 1;
};

// The row of a holder, counted from 1. 0 stands for none.
using HolderNumber = std::uint32_t;

// There are three sorts:
// - A variable or a member has a `name` and no `site`. The name is a whole expression, such as
//   "server->cache". Blocks that several variables share have a holder such as "head and tail".
// - Blocks that nothing names have the `site` that allocated them. They are its blocks, and what
//   they hold is below it. The `name` is their class if a vtable tells it, and else empty.
// - A holder of lost blocks has no parent, name or `where`. If they are lost indirectly, its `site`
//   is that of the Lost blocks that lead to them.
struct Holder {
    HolderNumber parent = 0;  // an earlier row
    Reach reach = Reach::Reachable;
    bool inCycle = false;  // its blocks are lost, and are part of a cycle of pointers
    std::string name;
    // For a reachable holder with no parent, where the pointer is: "a global variable of app", "a
    // local variable of main", "the stack of thread 4711".
    std::string where;
    Id site = 0;
    // With all that is below it.
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
};

// The blocks of one site that a holder has itself, and not through a holder below it. A tensor is
// in the share of its own site, and its bytes are left out of the share of the block around it.
struct HeldShare {
    HolderNumber holder = 0;
    Id site = 0;
    std::uint64_t count = 0;  // with the site's weight
    std::uint64_t bytes = 0;
};

// The scanned blocks from `first` up to the next run's have this holder. Runs are sorted. The ids
// between those of scanned blocks mean nothing.
struct HeldRun {
    BlockId first = 0;
    HolderNumber holder = 0;
};

struct HeapScan {
    ScanInfo info;
    std::vector<Holder> holders;
    std::vector<HeldShare> shares;
    std::vector<HeldRun> runs;
};

inline bool isMappingPool(std::string_view name) { return name == "mmap" || name == "shared"; }

inline bool isScannedPool(std::string_view name) {
    return name == "malloc" || isMappingPool(name) || name == "torch:cpu";
}

// Cuts a scan into the contents of its chunks.
std::vector<HeapScan> partsOf(const HeapScan& scan);

}  // namespace tidemark::protocol
