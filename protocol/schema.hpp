// The order of tables in each payload, and of columns in each table. This is part of the format:
// add only at the end of a list.
#pragma once

#include <tuple>

#include "protocol/handshake.hpp"
#include "protocol/heap_scan.hpp"
#include "protocol/job.hpp"
#include "protocol/records.hpp"

namespace tidemark::protocol::schema {

// A column of differences from the row before.
template <class T>
struct Delta {
    T& value;
};
template <class T>
Delta(T&) -> Delta<T>;

// A column of pool ids, which readers use as indexes.
struct Pool {
    PoolId& value;
};

template <class... Columns>
auto list(Columns&&... columns) {
    return std::tuple<Columns...>(std::forward<Columns>(columns)...);
}

// clang-format off
inline auto columns(Process& r) {
    return list(r.recordingId, r.pid, r.name, r.commandLine, r.host, r.startUnixNs, r.stackDepth,
                r.forkedFrom, r.sampleBytes, r.rank, r.keepBytes, r.origin, r.timeUnit,
                r.unknown.blocks, r.unknown.turnover, r.unknown.lifetimes, r.parent, r.wasAttached);
}
inline auto columns(TextDef& r) { return list(Delta{r.id}, r.text); }
inline auto columns(ModuleDef& r) { return list(r.id, r.path, r.buildId); }
inline auto columns(FrameDef& r) { return list(Delta{r.id}, r.module, r.offset); }
inline auto columns(StackDef& r) { return list(Delta{r.id}, Delta{r.caller}, r.frame); }
inline auto columns(WholeStack& r) { return list(Delta{r.id}, r.modules, r.offsets); }
inline auto columns(SourceDef& r) { return list(Delta{r.id}, r.function, r.file, r.line); }
inline auto columns(StackNote& r) { return list(r.text); }
inline auto columns(PoolDef& r) {
    return list(Pool{r.id}, r.name, r.kind, r.device, Pool{r.parent});
}
inline auto columns(ThreadDef& r) { return list(Delta{r.id}, r.systemId, r.name); }
inline auto columns(SiteDef& r) {
    return list(Delta{r.id}, Pool{r.pool}, Delta{r.stack}, Delta{r.label}, r.owner, r.zone,
                r.container, r.kind, r.stream, r.counting.weight, r.counting.continues, r.counting.earlier);
}
inline auto columns(TimelineInfo& r) {
    return list(r.end, r.inheritedFrees, r.pausedAllocations, r.pausedFrees, r.droppedGpuRecords);
}
inline auto columns(Zone& r) {
    return list(Delta{r.start}, r.duration, r.thread, r.name, r.depth, r.allocatedBytes,
                r.freedBytes, r.peakBytes);
}
inline auto columns(CounterSample& r) { return list(Delta{r.time}, r.name, r.value); }
inline auto columns(Step& r) { return list(Delta{r.time}, r.thread, Delta{r.number}); }
inline auto columns(Mark& r) { return list(Delta{r.time}, r.thread, Delta{r.text}); }
inline auto columns(Access& r) {
    return list(Delta{r.time}, r.thread, Pool{r.pool}, Delta{r.address}, Delta{r.block}, r.kind,
                Delta{r.correlation}, Delta{r.position});
}
inline auto columns(ZoneMetric& r) {
    return list(Delta{r.time}, r.thread, r.zone, r.name, r.value);
}
inline auto columns(FreeLabel& r) { return list(Delta{r.time}, Delta{r.block}, r.label); }
inline auto columns(DeviceSnapshot& r) {
    return list(Delta{r.time}, r.device, r.freeBytes, r.totalBytes, r.recordedBytes,
                r.reservedBytes, r.allocatedBytes, r.peakReservedBytes, r.peakAllocatedBytes);
}
inline auto columns(OutOfMemory& r) {
    return list(r.time, r.thread, Pool{r.pool}, r.stack, r.bytes, r.liveBytes, r.reservedBytes,
                r.deviceFreeBytes, r.deviceTotalBytes);
}
inline auto columns(Notice& r) { return list(r.time, r.text, r.kind); }
inline auto columns(Reservation& r) { return list(Delta{r.time}, Pool{r.pool}, Delta{r.bytes}); }
inline auto columns(Wait& r) { return list(Delta{r.start}, r.duration, r.thread); }
inline auto columns(Loss& r) { return list(r.time, r.events); }
inline auto columns(Anomaly& r) {
    return list(r.kind, r.time, Pool{r.pool}, r.address, r.stack, r.earlierStack, r.count);
}
inline auto columns(GpuWork& r) {
    return list(r.kind, r.device, r.stream, r.name, Delta{r.start}, r.duration, r.bytes,
                Delta{r.correlation}, r.grid.x, r.grid.y, r.grid.z, r.block.x, r.block.y, r.block.z,
                Delta{r.launch.time}, r.launch.thread, r.launch.stack, r.launch.zone);
}
inline auto columns(CheckpointStart& r) { return list(r.time, r.nextBlock, r.liveBlocks); }
inline auto columns(LiveBlock& r) {
    return list(Delta{r.id}, Delta{r.start}, Delta{r.address}, r.size, r.site, r.thread);
}
inline auto columns(Holding& r) { return list(r.count, r.bytes, r.lentBytes); }
inline auto columns(SiteState& r) {
    return std::tuple_cat(list(Delta{r.site}, r.allocations, r.allocatedBytes), columns(r.live),
                          columns(r.atTotalPeak), columns(r.atPlacePeak), columns(r.atPoolPeak));
}
inline auto columns(Totals& r) {
    return list(r.key, r.allocations, r.frees, r.allocatedBytes, r.freedBytes, r.peakBytes,
                r.peakTime, r.lifetimeSumNs, r.nestedBytes, r.nestedBytesAtPeak,
                r.earlierBlocks, r.earlierBytes);
}
inline auto columns(ZoneTotals& r) {
    return list(r.name, r.count, r.total, r.min, r.max, r.allocatedBytes, r.freedBytes,
                r.peakBytes);
}
inline auto columns(MetricTotals& r) { return list(r.zone, r.name, r.count, r.sum, r.min, r.max); }
inline auto columns(EventCounts& r) {
    return list(r.steps, r.marks, r.accesses, r.kernels, r.copies, r.waits, r.waitTime,
                r.lostEvents, r.inheritedFrees, r.pausedAllocations, r.pausedFrees,
                r.droppedGpuRecords, r.memsets, r.failures, r.unmatchedAccesses);
}
inline auto columns(PoolReserved& r) { return list(Pool{r.pool}, r.bytes, r.peakBytes); }
inline auto columns(OutlineRun& r) {
    return list(r.scope, r.key, Delta{r.begin}, Delta{r.end}, Delta{r.min}, Delta{r.max},
                Delta{r.last});
}
inline auto columns(ScanInfo& r) {
    return list(r.time, r.pause, r.moment, r.nextBlock, r.failure, r.doubt, r.part, r.parts);
}
inline auto columns(Holder& r) {
    return list(r.parent, r.reach, r.inCycle, r.name, r.where, r.site, r.count, r.bytes);
}
inline auto columns(HeldShare& r) { return list(Delta{r.holder}, r.site, r.count, r.bytes); }
inline auto columns(HeldRun& r) { return list(Delta{r.first}, r.holder); }
inline auto columns(ResidentSample& r) {
    return std::apply([&](auto&... bytes) { return list(Delta{r.time}, Delta{bytes}...); }, r.bytes);
}
inline auto columns(ResidentInfo& r) {
    return list(r.time, r.moment, r.isEstimate, r.ownBytes, r.swapBytes, r.limitBytes,
                r.endsInOomKill, r.releasableBytes, r.pinnedBytes, r.duration, r.allocator, r.arenas,
                r.copiedBytes, r.copiers);
}
inline auto columns(ResidentPart& r) { return list(r.kind, r.name, r.bytes); }
inline auto columns(PinningSite& r) { return list(r.site, r.count, r.bytes, r.freeBytes); }
inline auto columns(CopiedSite& r) { return list(r.site, r.count, r.bytes, r.copiedBytes); }
inline auto columns(JobProcess& r) {
    return list(r.stream, r.pid, r.parent, r.isFirst, r.hasEvents, r.file, r.name, r.rank, r.state,
                r.waitStatus, r.startUnixNs, r.duration, r.allocations, r.peakBytes,
                r.residentPeakBytes, r.mostLeakedBytes, r.mayHaveLeaks, r.hasWarnings);
}
inline auto columns(JobPeak& r) { return list(r.unixNs, r.residentBytes); }
inline auto columns(JobShare& r) { return list(r.stream, r.residentBytes); }
inline auto columns(JobNotice& r) { return list(r.text); }
inline auto columns(JobTrimming& r) { return list(r.processes); }
inline auto columns(End& r) { return list(r.time); }
inline auto columns(Tick& r) { return list(r.time); }
inline auto columns(Symbol& r) {
    return list(r.module, Delta{r.offset}, r.function, r.file, r.line, r.inlined);
}
inline auto columns(SymbolProblem& r) { return list(r.module, r.message); }
inline auto columns(Advert& r) {
    return list(r.pid, r.name, r.commandLine, r.startUnixNs, r.host, r.port, r.token, r.rank,
                r.output, r.stream, r.collector, r.isBackground);
}

// A member that is not a vector is a table of one row, and so is a payload that is a plain record.
template <class Record>
auto tables(Record& p) { return list(p); }
inline auto tables(Definitions& p) {
    return list(p.texts, p.modules, p.wholeStacks, p.pools, p.threads, p.sites, p.sources,
                p.stackNotes, p.frames, p.stacks);
}
inline auto tables(Timeline& p) {
    return list(p.info, p.zones, p.openZones, p.counters, p.steps, p.marks, p.accesses,
                p.reservations, p.waits, p.losses, p.anomalies, p.metrics, p.freeLabels,
                p.snapshots, p.failures, p.notices, p.resident);
}
inline auto tables(Gpu& p) { return list(p.work); }
inline auto tables(LiveBlocks& p) { return list(p.blocks); }
inline auto tables(SiteStates& p) { return list(p.sites); }
inline auto tables(CheckpointEnd& p) {
    return list(p.total, p.places, p.pools, p.counts, p.zones, p.anomalies, p.reserved,
                p.openZones, p.metrics, p.snapshots, p.failures, p.notices, p.outline);
}
inline auto tables(HeapScan& p) { return list(p.info, p.holders, p.shares, p.runs); }
inline auto tables(ResidentBreakdown& p) { return list(p.info, p.parts, p.pins, p.copies); }
inline auto tables(JobChanges& p) {
    return list(p.processes, p.peak, p.shares, p.notices, p.trimming);
}
inline auto tables(Symbols& p) { return list(p.symbols, p.problems); }
// clang-format on

}  // namespace tidemark::protocol::schema
