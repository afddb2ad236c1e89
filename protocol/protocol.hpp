// The Tidemark stream. A `.tide` file and a TCP connection carry the same bytes, so saving is
// appending and there is one decoder.
//
//   stream = preamble chunk*
//   preamble: "TIDEMARK", u32 format version                             (integers little-endian)
//   chunk:    "TIDE", u8 kind, u24 stream, u64 sequence, u32 stored size, u32 raw size,
//             u64 checksum, then `stored size` bytes: one zstd frame that holds `raw size` bytes
//
// The checksum is XXH3-64 of the frame, seeded with XXH3-64 of the header's first 24 bytes.
// A reader skips kinds that it does not know. After damage it looks for the next "TIDE" whose
// checksum holds.
//
// A stream is one process, and has the number 0. Only the file of a job has more streams, whose
// chunks lie among one another; see job.hpp. All that follows holds for each stream by itself.
//
// Order
//   Process   Definitions Memory Timeline Gpu ...   checkpoint   Definitions Memory ...   End
//   checkpoint = CheckpointStart Restated* LiveBlocks* SiteStates* CheckpointEnd
//
// Sequence numbers count from 1 with no holes. Process, Symbols and Tick chunks stand outside the
// count and carry 0. A reader that has seen every number may skip checkpoints. One that meets a
// hole has a *gap*: it ignores numbered chunks up to the next CheckpointStart, and the state that
// this checkpoint restates is exact. Numbers that it has seen already (after a reconnect) are
// ignored. Symbols may come anywhere, also after End. A stream with no End was cut short.
// Unreadable bytes that only Symbols chunks follow are the torn end of such a stream, not damage.
//
// Vocabulary
//   block   one allocation. Ids count from 1, in the order of allocation.
//   pool    one allocator. Its blocks are keyed by address, and may lie inside its parent's.
//   site    what blocks have in common: pool, stack, label, owner, zone, kind and containing site.
//   place   the host, or one device. Each has its own peak.
//
// Ids are defined before their first use and never recur; 0 means none. A writer may forget an
// unused frame, stack, text or site and later define the same thing under a new id.
//
// Payloads
//   Memory chunks have their own coding: see memory_codec.hpp. Every other payload is a list of
//   tables, one for each member of its struct in records.hpp, in the order given in schema.hpp:
//
//   payload = varint tables, table*     table = varint rows, varint columns, column*
//   column  = varint bytes, value*
//
// Values are LEB128 varints, zigzagged if signed or delta-coded; doubles take 8 bytes; strings and
// lists have their length first. Tables and columns are only ever added at the end: a reader
// skips those it does not know and gives missing ones their default.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

namespace tidemark::protocol {

inline constexpr std::uint32_t kFormatVersion = 2;

enum class ChunkKind : std::uint8_t {
    Process = 1,
    Definitions = 2,
    Memory = 3,
    Timeline = 4,
    Gpu = 5,  // apart from Timeline, because GPU work is reported late and out of order
    CheckpointStart = 6,
    Restated = 7,  // Definitions, of everything that the rest of the stream may refer to
    LiveBlocks = 8,
    SiteStates = 9,
    CheckpointEnd = 10,
    End = 11,
    Symbols = 12,   // added outside the app
    Tick = 13,      // tells a viewer the time while nothing happens; need not be saved
    HeapScan = 14,  // see heap_scan.hpp
    Resident = 15,  // see resident.hpp
    Job = 16,       // see job.hpp
};

// Limits, checked before anything is allocated.
inline constexpr std::size_t kMaxChunkBytes = std::size_t{64} << 20;  // stored, and raw
inline constexpr std::size_t kMaxRows = std::size_t{1} << 18;         // per table or Memory chunk
inline constexpr std::size_t kMaxPools = 4096;                        // pool ids stay below this
inline constexpr std::size_t kMaxFrames = 16384;  // in a stack, besides a mark at its end
inline constexpr std::size_t kMaxWholeStackFrames = 256;
inline constexpr std::size_t kMaxInlinedCalls = 256;  // at one address
inline constexpr std::uint64_t kMaxBlockBytes = std::uint64_t{1} << 48;

// Nanoseconds since the process began to record.
using Time = std::int64_t;
// Blocks start and end on multiples of this. All other times are exact.
inline constexpr Time kBlockTimeStep = 100;

using Id = std::uint64_t;
using BlockId = std::uint64_t;
using PoolId = std::uint32_t;
using StreamId = std::uint32_t;
inline constexpr StreamId kMaxStreams = StreamId{1} << 24;

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

// Bytes that break the format. The message names the cause.
struct FormatError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

}  // namespace tidemark::protocol
