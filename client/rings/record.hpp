// What an app's thread writes for the collector. It holds no pointer, so it can cross processes.
//
// Names and stacks are not repeated. Each thread has numbered slots for them: it fills a slot with
// a Define record, then refers to it until it needs the slot for something else. Slot 0 is none.
//
// A DefineStack record keeps some outer frames of the stack in the thread's previous one, and adds
// its own, outermost first. A long stack takes several records, of which only the last has a slot.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tidemark::client {

using Slot = std::uint16_t;
inline constexpr Slot kMallocPoolSlot = 1;  // needs no definition
inline constexpr std::size_t kPoolSlots = 128;
inline constexpr std::size_t kTextSlots = 1024;
inline constexpr std::size_t kStackSlots = 4096;

// Longer names, labels and paths are cut.
inline constexpr std::size_t kMaxTextBytes = 4096;

// clang-format off
enum class RecordKind : std::uint8_t {
    //              first       second      slots               payload
    Allocate,    // address     size        pool, text, stack
    Free,        // address                 pool, text, stack
    AllocateOn,  // address     size        pool, text, stack   TraitsPayload
    AllocateSampled,// address  size        pool, text (log2 of its weight), stack
    FreeSampled, // address                 pool
    AllocateSize,//             size        pool, text, stack
    FreeSize,    //             size        pool, text, stack
    FreeAll,     //                         pool
    ResizeBegin, // address     1 if sampled  pool
    ResizeEnd,   // ResizeOutcome           pool, stack
    SetOwner,    // address                 pool, text
    Reserved,    // bytes                   pool
    OutOfMemory, // bytes                   pool, stack         DevicePayload
    DeclarePool, // kind        device      pool, text (parent), stack
    // Those above are about one pool.
    Map,         // address     bytes       text (MappingFlags), stack, pool (its name's text slot)   SharedPayload
    Unmap,       // address     bytes
    Detach,      // address
    Protect,     // address     bytes       text (MappingFlags), stack
    Touch,       // address     bytes       (pages that are in use; a record that gives them up follows)
    Release,     // address     bytes       text (ReleaseKind)
    RemapBegin,  // address     bytes
    RemapEnd,    // address     bytes (0 if it failed)   text (MappingFlags), stack
    Fork,        //
    // Those from Map to here are about mappings.
    Access,      // address                 pool
    AccessAny,   // correlation words       text (AccessKind)   the words
    ZoneBegin,   //                         text
    ZoneEnd,     //                         stack
    ZoneSpan,    // start       end         text
    ZoneMetric,  // double                  text
    OwnerBegin,  //                         text
    OwnerEnd,    //                         stack
    Fiber,       // see fiber_event.hpp
    Step,        //
    Mark,        //                         text
    Counter,     // double                  text
    CounterAdd,  // double                  text
    Launch,      // correlation             stack
    GpuWork,     // start       end         text                GpuPayload
    GpuDropped,  // records
    Snapshot,    // device                                      DevicePayload
    BadTime,     //                         stack
    Notice,      // 1 if blocks are missed  text
    Pause,       // 1, or 0 to resume
    Request,     // see requests.hpp
    Waited,      // nanoseconds
    ThreadBegin, // serial      system id
    ThreadName,  // 1 if chosen             text
    ThreadEnd,   //
    // These need no order among threads, and have no time.
    DefinePool,  //             bytes       pool                the name
    DefineText,  //             bytes       text                the text
    DefineStack, // frames kept bytes       stack               FramePayload...
    DefineModule,// identity    bytes       text (build id's bytes)   build id, path
    DefineSource,// identity    bytes                           see stacks/source_payload.hpp
    NextPage,    // page
};
// clang-format on

struct Record {
    std::uint64_t ticks = 0;
    std::uint64_t first = 0;
    std::uint64_t second = 0;
    Slot pool = 0;  // 0 is the default pool
    Slot text = 0;
    Slot stack = 0;
    RecordKind kind{};
    std::uint8_t payloadRecords = 0;  // how many of the records after it are its payload
};
static_assert(sizeof(Record) == 32);

enum class ResizeOutcome : std::uint8_t { Moved, Unchanged, InPlace };

using MappingFlags = std::uint16_t;

namespace mapping {
inline constexpr MappingFlags kAccessible = 1 << 0;
inline constexpr MappingFlags kFile = 1 << 1;
inline constexpr MappingFlags kShared = 1 << 2;       // shared memory, with or without a file
inline constexpr MappingFlags kPlaced = 1 << 3;       // the program has chosen its address
inline constexpr MappingFlags kPopulated = 1 << 4;    // the kernel has brought in all its pages
inline constexpr MappingFlags kKeepsSource = 1 << 5;  // mremap has left the old range mapped
}  // namespace mapping

// MADV_DONTNEED, MADV_FREE and MADV_REMOVE.
enum class ReleaseKind : std::uint8_t { AtOnce, Lazily, FromAllViews };

// The device is 0 for an anonymous mapping.
struct SharedPayload {
    static constexpr std::uint64_t kDeviceOfSegments = UINT64_MAX;  // those of System V

    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t offset = 0;
};

inline constexpr std::size_t kMaxAccessWords = 512;  // in one record

struct TraitsPayload {
    std::uint64_t stream = 0;
    std::uint64_t kindBytes = 0;  // of the text that follows
};

struct DevicePayload {
    std::uint64_t freeBytes = 0;
    std::uint64_t totalBytes = 0;
};

struct GpuPayload {
    std::uint32_t kind = 0;
    std::int32_t device = 0;
    std::uint64_t stream = 0;
    std::uint64_t bytes = 0;
    std::uint64_t correlation = 0;
    std::array<std::uint32_t, 3> grid{};
    std::array<std::uint32_t, 3> block{};
};

struct FramePayload {
    std::uint64_t module = 0;  // the identity in a DefineModule before it, kSourceModule, or 0
    std::uint64_t offset = 0;
};

}  // namespace tidemark::client
