// What the chunks of a stream hold. protocol.hpp tells how they follow one another.
#pragma once

#include <string>
#include <string_view>

#include "protocol/protocol.hpp"
#include "protocol/resident.hpp"

namespace tidemark::protocol {

// ---- Process ----

inline constexpr std::int32_t kNoRank = -1;

// What made the stream.
enum class Origin : std::uint8_t {
    Unknown,  // the stream is older than this column
    Linked,   // the client library inside the app, which sees only what macros and hooks report
    Run,      // `tidemark run`, which records malloc and can scan for pointers
    Import,   // another tool's record of a whole run
    // Another tool's view of a program that was still running. Its live blocks are no leaks.
    ImportedWindow,
};

// What the times of a stream count. Only an imported file has anything but nanoseconds.
enum class TimeUnit : std::uint8_t {
    Nanoseconds,
    Instructions,
    BytesOfWork,  // allocated and freed
    None,         // the file is one instant, so it has no peak either
};

// What an imported file does not tell. The stream has figures in their place, which mean nothing
// and must not be shown.
struct Unknowns {
    // How many blocks there are, and their sizes. The stream's blocks are changes of a sum.
    bool blocks = false;
    bool turnover = false;   // how much was allocated and freed in all
    bool lifetimes = false;  // which block a free ends, and so also where any block lies
};

struct Process {
    std::uint64_t recordingId = 0;  // random; tells a reconnect from another app on the same port
    std::uint32_t pid = 0;
    std::string name;
    std::string commandLine;
    std::string host;
    std::int64_t startUnixNs = 0;
    std::uint32_t stackDepth = 0;   // 0: stacks are off
    std::uint32_t forkedFrom = 0;   // the pid whose blocks this process inherited
    std::uint64_t sampleBytes = 0;  // if not 0, the figures of the pool `malloc` are estimates
    std::int32_t rank = kNoRank;
    std::uint64_t keepBytes = 0;  // if not 0, the stream's start was dropped to stay this small
    Origin origin = Origin::Unknown;
    TimeUnit timeUnit = TimeUnit::Nanoseconds;
    Unknowns unknown;
    std::uint32_t parent = 0;  // its pid when the recording began, under `tidemark run`
    bool wasAttached = false;  // by `tidemark attach`, so its earlier blocks are not known
};

// ---- Definitions and Restated ----

enum class PoolKind : std::uint8_t { Host, Pinned, Device, Managed };
std::string_view nameOf(PoolKind kind);

inline constexpr std::int32_t kHost = -1;  // in place of a device number

struct TextDef {
    Id id = 0;
    std::string text;  // the app's own bytes: not always valid UTF-8
};

struct ModuleDef {
    Id id = 0;
    std::string path;
    std::string buildId;  // hexadecimal; empty if the binary has none
};

// A place in the code. Its offset is an address in the module's ELF file, inside the call
// instruction. With module 0 it is an address in the process, such as JIT code, or kSourceOffset
// plus the id of a SourceDef, or one of the two marks below.
struct FrameDef {
    Id id = 0;
    Id module = 0;
    std::uint64_t offset = 0;
};

inline constexpr std::uint64_t kSourceOffset = std::uint64_t{1} << 48;
// A stack that does not reach the start of its thread has one of these as its outermost frame.
inline constexpr std::uint64_t kCutStackMark = kSourceOffset - 1;         // at a limit on its depth
inline constexpr std::uint64_t kUnfinishedStackMark = kSourceOffset - 2;  // the unwinder gave up

// Stacks form a tree. Each is one frame, called from a stack that is one frame shorter.
struct StackDef {
    Id id = 0;
    Id caller = 0;  // defined earlier; 0 for an outermost frame
    Id frame = 0;
};

// How format 1 defines a stack: with all of its frames, innermost first.
struct WholeStack {
    Id id = 0;
    std::vector<Id> modules;
    std::vector<std::uint64_t> offsets;
};

// A frame of interpreted code.
struct SourceDef {
    Id id = 0;
    Id function = 0;  // text
    Id file = 0;      // text
    std::uint32_t line = 0;
};

// Why frames are missing from the stacks.
struct StackNote {
    Id text = 0;
};

// May be defined again with other values, up to its first block; and later still, to gain a parent.
struct PoolDef {
    PoolId id = 0;
    std::string name;
    PoolKind kind = PoolKind::Host;
    std::int32_t device = kHost;  // kHost for host and pinned memory
    PoolId parent = 0;

    // Managed memory is on the device only where it was touched there, which nothing tells. So a
    // device's snapshot leaves out such a pool, and with it the pools inside it.
    bool isLeftOutOfSnapshots() const { return parent == 0 && kind == PoolKind::Managed; }
    // What it keeps unused, if no block of a parent holds that already.
    std::uint64_t idleReserve(std::uint64_t reservedBytes, std::uint64_t liveBytes) const {
        return parent == 0 && reservedBytes > liveBytes ? reservedBytes - liveBytes : 0;
    }
};

// Defined again when it is renamed.
struct ThreadDef {
    Id id = 0;
    std::uint64_t systemId = 0;
    std::string name;
};

// How a site's blocks are counted.
struct Counting {
    // In a sampled capture, each stands for this many blocks, and its size is theirs together.
    std::uint32_t weight = 1;
    // Each is the block freed by the event before it, with another size or another owner. It is no
    // allocation, and takes that free back. What it has gained counts as allocated bytes.
    bool continues = false;
    // Each was made before an imported history begins. It is live, but counts as no allocation.
    bool earlier = false;

    bool operator==(const Counting&) const = default;
};

struct SiteDef {
    Id id = 0;
    PoolId pool = 0;
    Id stack = 0;
    Id label = 0;      // text
    Id owner = 0;      // text: nested owners joined by '/'
    Id zone = 0;       // text: the innermost zone
    Id container = 0;  // the site of the other pool's block that these lie in; defined earlier
    Id kind = 0;       // text: how they were made, such as "pitched"
    std::uint64_t stream = 0;  // the GPU stream that they were made on; 0 for none, or the default
    Counting counting;
};

struct Definitions {
    std::vector<TextDef> texts;
    std::vector<ModuleDef> modules;
    std::vector<WholeStack> wholeStacks;
    std::vector<PoolDef> pools;
    std::vector<ThreadDef> threads;
    std::vector<SiteDef> sites;
    std::vector<SourceDef> sources;
    std::vector<StackNote> stackNotes;
    std::vector<FrameDef> frames;
    std::vector<StackDef> stacks;
};

std::size_t rowsOf(const Definitions& definitions);

// ---- Timeline ----

// Written when it ends. Its bytes are its own thread's, and include those of zones inside it.
// Zones timed by their caller have no bytes, and are on a thread of their own with system id 0.
// Their depth is only a row in which none overlap, and their start may be negative.
struct Zone {
    Time start = 0;
    Time duration = 0;
    Id thread = 0;
    Id name = 0;
    std::uint32_t depth = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t freedBytes = 0;
    std::uint64_t peakBytes = 0;  // the most that allocated less freed came to
};

// A value that the app measured in its innermost zone.
struct ZoneMetric {
    Time time = 0;
    Id thread = 0;
    Id zone = 0;  // text
    Id name = 0;  // text
    double value = 0;
};

struct CounterSample {
    Time time = 0;
    Id name = 0;
    double value = 0;
};

struct Step {
    Time time = 0;  // its end
    Id thread = 0;
    std::uint64_t number = 0;  // from 1
};

struct Mark {
    Time time = 0;
    Id thread = 0;
    Id text = 0;
};

enum class AccessKind : std::uint8_t {
    Use,
    Read,
    Write,
    Possible,  // an argument of a kernel points into the block
};

struct Access {
    Time time = 0;  // for GPU work, when it was launched
    Id thread = 0;
    PoolId pool = 0;
    std::uint64_t address = 0;  // anywhere in the block
    BlockId block = 0;          // 0 if none was live there
    AccessKind kind = AccessKind::Use;
    std::uint64_t correlation = 0;  // of the GPU work; 0 for a use on the host
    // How many allocations and frees came before it, whose times are too coarse to tell; or 0.
    std::uint64_t position = 0;
};

// The label that came with the free of a block.
struct FreeLabel {
    Time time = 0;
    BlockId block = 0;
    Id label = 0;
};

// What a device's driver said at `time`, beside what had been recorded by then.
struct DeviceSnapshot {
    Time time = 0;
    std::int32_t device = 0;
    std::uint64_t freeBytes = 0;
    std::uint64_t totalBytes = 0;
    std::uint64_t recordedBytes = 0;  // live on the device, each byte once
    // These differ by what the device's caching allocators keep unused.
    std::uint64_t reservedBytes = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t peakReservedBytes = 0;
    std::uint64_t peakAllocatedBytes = 0;
};

// An allocation that failed. Its pool may never have had a block.
struct OutOfMemory {
    Time time = 0;
    Id thread = 0;
    PoolId pool = 0;
    Id stack = 0;
    std::uint64_t bytes = 0;
    std::uint64_t liveBytes = 0;      // in the pool
    std::uint64_t reservedBytes = 0;  // by the pool; 0 if it reserves none
    std::uint64_t deviceFreeBytes = 0;
    std::uint64_t deviceTotalBytes = 0;  // 0 if not known
};

enum class NoticeKind : std::uint8_t {
    Remark,
    Missed,  // allocations or a process went unrecorded, so the capture is not complete
    Killed,  // the program crashed or was killed, so the capture is whole but the run is not
};

// One line for the user, on something that is not being recorded, or is recorded in part.
struct Notice {
    Time time = 0;
    std::string text;
    NoticeKind kind = NoticeKind::Remark;
};

// From `time` on, the pool keeps `bytes` for its blocks: as its allocator says, or else the size of
// the other pools' blocks that have held some.
struct Reservation {
    Time time = 0;
    PoolId pool = 0;
    std::uint64_t bytes = 0;
};

// A thread stood still because the collector was behind.
struct Wait {
    Time start = 0;
    Time duration = 0;
    Id thread = 0;
};

// Events that the app dropped before `time`. Every figure after it may be wrong.
struct Loss {
    Time time = 0;
    std::uint64_t events = 0;
};

enum class AnomalyKind : std::uint8_t {
    UnmatchedFree,           // of an address with no live block, double frees included
    DoubledAddress,          // allocated while a block was live there; the earlier block is ended
    ImpossibleSize,          // over kMaxBlockBytes; the block is recorded with size 0
    UnmatchedScopeEnd,       // a zone or owner ended on a thread where none was open
    IgnoredPoolDeclaration,  // it came after the pool's first block, or made it its own ancestor
    ImpossibleTime,  // a span that ends before it starts, or is on another clock; it is left out
};
inline constexpr std::size_t kAnomalyKinds = 6;

// `count` anomalies of one kind, pool and stacks; time and address are the first one's.
struct Anomaly {
    AnomalyKind kind = AnomalyKind::UnmatchedFree;
    Time time = 0;
    PoolId pool = 0;
    std::uint64_t address = 0;
    Id stack = 0;
    Id earlierStack = 0;  // of the block that a doubled address ended
    std::uint64_t count = 0;
};

struct TimelineInfo {
    Time end = 0;  // everything up to here has been written, Memory chunks included
    std::uint64_t inheritedFrees = 0;     // of blocks from before a fork; no anomaly
    std::uint64_t pausedAllocations = 0;  // left out, because the app had paused recording
    std::uint64_t pausedFrees = 0;        // of those; no anomaly
    std::uint64_t droppedGpuRecords = 0;  // kernels and copies that the driver had no room for
};

struct Timeline {
    TimelineInfo info;
    std::vector<Zone> zones;
    std::vector<Zone> openZones;  // all that are open at `info.end`; they replace the last list
    std::vector<CounterSample> counters;
    std::vector<Step> steps;
    std::vector<Mark> marks;
    std::vector<Access> accesses;
    std::vector<Reservation> reservations;
    std::vector<Wait> waits;
    std::vector<Loss> losses;
    std::vector<Anomaly> anomalies;
    std::vector<ZoneMetric> metrics;
    std::vector<FreeLabel> freeLabels;
    std::vector<DeviceSnapshot> snapshots;
    std::vector<OutOfMemory> failures;
    std::vector<Notice> notices;
    std::vector<ResidentSample> resident;
};

// ---- Gpu ----

enum class GpuWorkKind : std::uint8_t { Kernel, Copy, Memset };

struct Extent {
    std::uint32_t x = 0;
    std::uint32_t y = 0;
    std::uint32_t z = 0;
};

// The call on the host that asked for GPU work. Its thread is 0 if that call was not seen.
struct Launch {
    Time time = 0;
    Id thread = 0;
    Id stack = 0;
    Id zone = 0;  // text
};

struct GpuWork {
    GpuWorkKind kind = GpuWorkKind::Kernel;
    std::int32_t device = 0;
    std::uint64_t stream = 0;
    Id name = 0;
    Time start = 0;  // may be negative
    Time duration = 0;
    std::uint64_t bytes = 0;        // copied or set
    std::uint64_t correlation = 0;  // 0 for none. All the work of one graph launch shares one.
    Extent grid;
    Extent block;
    Launch launch;
};

struct Gpu {
    std::vector<GpuWork> work;
};

// ---- Checkpoints ----

struct CheckpointStart {
    Time time = 0;
    BlockId nextBlock = 1;
    std::uint64_t liveBlocks = 0;
};

struct LiveBlock {
    BlockId id = 0;
    Time start = 0;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    Id site = 0;
    Id thread = 0;
};

// Sorted by id within one chunk, but not from chunk to chunk.
struct LiveBlocks {
    std::vector<LiveBlock> blocks;
};

// What a site held at one instant.
struct Holding {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t lentBytes = 0;  // the part of `bytes` that a child pool's blocks took up

    bool operator==(const Holding&) const = default;
};

struct SiteState {
    Id site = 0;
    std::uint64_t allocations = 0;
    std::uint64_t allocatedBytes = 0;
    Holding live;
    Holding atTotalPeak;
    Holding atPlacePeak;
    Holding atPoolPeak;

    bool operator==(const SiteState&) const = default;
};

// Sites that the writer has forgotten are left out; they hold nothing, now or at any peak.
struct SiteStates {
    std::vector<SiteState> sites;
};

// The figures of the whole process, one place or one pool. The first two leave out blocks that
// lie inside another block, so that each byte counts once.
struct Totals {
    std::int32_t key = 0;  // the device number (or kHost) of a place; the id of a pool
    std::uint64_t allocations = 0;
    std::uint64_t frees = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t freedBytes = 0;
    std::uint64_t peakBytes = 0;
    Time peakTime = 0;
    double lifetimeSumNs = 0;  // of the freed blocks
    // Of instants with equal bytes, the peak is the first where nested blocks took up the most.
    std::uint64_t nestedBytes = 0;
    std::uint64_t nestedBytesAtPeak = 0;
    std::uint64_t earlierBlocks = 0;  // see Counting
    std::uint64_t earlierBytes = 0;

    std::uint64_t liveBytes() const { return earlierBytes + allocatedBytes - freedBytes; }
    std::uint64_t liveCount() const { return earlierBlocks + allocations - frees; }
    bool hasHadBlock() const { return allocations != 0 || earlierBlocks != 0; }
    bool operator==(const Totals&) const = default;
};

struct ZoneTotals {
    Id name = 0;  // 0 gathers the zones past the limit on names
    std::uint64_t count = 0;
    Time total = 0;
    Time min = 0;
    Time max = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t freedBytes = 0;
    std::uint64_t peakBytes = 0;
};

struct MetricTotals {
    Id zone = 0;  // both are 0 for the metrics past the limit on names
    Id name = 0;
    std::uint64_t count = 0;
    double sum = 0;
    double min = 0;
    double max = 0;
};

struct EventCounts {
    std::uint64_t steps = 0;
    std::uint64_t marks = 0;
    std::uint64_t accesses = 0;
    std::uint64_t kernels = 0;
    std::uint64_t copies = 0;
    std::uint64_t waits = 0;
    Time waitTime = 0;
    std::uint64_t lostEvents = 0;
    std::uint64_t inheritedFrees = 0;
    std::uint64_t pausedAllocations = 0;
    std::uint64_t pausedFrees = 0;
    std::uint64_t droppedGpuRecords = 0;
    std::uint64_t memsets = 0;
    std::uint64_t failures = 0;
    std::uint64_t unmatchedAccesses = 0;
};

struct PoolReserved {
    PoolId pool = 0;
    std::uint64_t bytes = 0;
    std::uint64_t peakBytes = 0;
};

enum class ScopeKind : std::uint8_t { Total, Place, Pool };

// The live bytes of one scope from `begin` to `end`. They then stay at `last` until its next run.
// The extremes include the value that the run starts with, which is 0 for the first.
struct OutlineRun {
    ScopeKind scope = ScopeKind::Total;
    std::int32_t key = 0;  // as in Totals
    Time begin = 0;
    Time end = 0;
    std::uint64_t min = 0;
    std::uint64_t max = 0;
    std::uint64_t last = 0;
};

struct CheckpointEnd {
    Totals total;
    std::vector<Totals> places;
    std::vector<Totals> pools;
    EventCounts counts;
    std::vector<ZoneTotals> zones;
    std::vector<Anomaly> anomalies;
    std::vector<PoolReserved> reserved;
    std::vector<Zone> openZones;
    std::vector<MetricTotals> metrics;
    std::vector<DeviceSnapshot> snapshots;  // the last of each device
    std::vector<OutOfMemory> failures;
    std::vector<Notice> notices;
    // The whole run so far, by scope and then time. Empty if the writer does not know all of it.
    std::vector<OutlineRun> outline;
};

// ---- End and Tick ----

struct End {
    Time time = 0;
};

struct Tick {
    Time time = 0;
};

// ---- Symbols ----

// One source frame of a code address. An address with inlined calls has several rows in one chunk,
// innermost first. A later chunk's rows for an address replace an earlier chunk's.
struct Symbol {
    Id module = 0;
    std::uint64_t offset = 0;
    std::string function;  // demangled; empty if unknown
    std::string file;
    std::uint32_t line = 0;
    bool inlined = false;
};

// Why a module's frames have no names. An empty message withdraws an earlier one.
struct SymbolProblem {
    Id module = 0;
    std::string message;
};

struct Symbols {
    std::vector<Symbol> symbols;
    std::vector<SymbolProblem> problems;
};

}  // namespace tidemark::protocol
