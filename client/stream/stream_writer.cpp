#include "client/stream/stream_writer.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::client {

using namespace protocol;

namespace {

constexpr std::size_t kRowsPerChunk = 16384;
// Repeats of an anomaly are mostly close together. Those that are not, the Tally merges.
constexpr std::size_t kAnomaliesSearched = 8;
// More than a checkpoint takes, since growing it would hold it twice. Unwritten pages cost nothing.
constexpr std::size_t kReservedBytesPerBlock = 12;

}  // namespace

bool fillsChunk(const Definitions& definitions) {
    constexpr std::size_t kRowsWithNames = 1024;  // each may have kilobytes
    const std::size_t rowsWithNames = definitions.texts.size() + definitions.modules.size() +
                                      definitions.pools.size() + definitions.threads.size();
    return rowsWithNames >= kRowsWithNames || rowsOf(definitions) >= kRowsPerChunk;
}

StreamWriter::StreamWriter(const Process& process, std::vector<Sink*> sinks)
    : sinks_(std::move(sinks)), opening_(preamble()) {
    const Bytes chunk = packer_.pack(ChunkKind::Process, 0, encode(process));
    std::ranges::copy(chunk, std::back_inserter(opening_));
    send(Sink::Part::Opening, opening_);
}

void StreamWriter::addSink(Sink& sink) {
    finishPacking();
    sink.write(Sink::Part::Opening, opening_);
    sinks_.push_back(&sink);
}

void StreamWriter::removeSink(Sink& sink, Time time) {
    sink.write(Sink::Part::Events, packer().pack(ChunkKind::End, sequence_ + 1, encode(End{time})));
    std::erase(sinks_, &sink);
}

void StreamWriter::addAnomaly(const Anomaly& anomaly) {
    const std::span<Anomaly> pending = timeline_.anomalies;
    for (Anomaly& group : pending.last(std::min(pending.size(), kAnomaliesSearched)))
        if (group.kind == anomaly.kind && group.pool == anomaly.pool &&
            group.stack == anomaly.stack && group.earlierStack == anomaly.earlierStack) {
            ++group.count;
            return;
        }
    timeline_.anomalies.push_back(anomaly);
    timeline_.anomalies.back().count = 1;
}

std::size_t StreamWriter::pendingRows() const {
    const Timeline& t = timeline_;
    const std::uint64_t counted = t.info.inheritedFrees | t.info.pausedAllocations |
                                  t.info.pausedFrees | t.info.droppedGpuRecords;
    return rowsOf(definitions_) + gpu_.work.size() + t.zones.size() + t.counters.size() +
           t.steps.size() + t.marks.size() + t.accesses.size() + t.reservations.size() +
           t.waits.size() + t.losses.size() + t.anomalies.size() + t.metrics.size() +
           t.freeLabels.size() + t.snapshots.size() + t.failures.size() + t.notices.size() +
           t.resident.size() + (counted != 0 ? 1 : 0);
}

bool StreamWriter::shouldFlush() const {
    return fillsChunk(definitions_) || pendingRows() >= kRowsPerChunk;
}

void StreamWriter::flushDefinitions() {
    finishPacking();
    if (rowsOf(definitions_) != 0)
        writeChunk(ChunkKind::Definitions, encode(std::exchange(definitions_, {})));
}

void StreamWriter::flushBlocks() {
    flushDefinitions();
    if (!blocks_.empty()) writeChunk(ChunkKind::Memory, blocks_.finish());
}

void StreamWriter::packBlocksMeanwhile() {
    flushDefinitions();
    fullBlocks_ = blocks_.finish();
    // If no thread can be started, the work is done when its result is needed.
    packing_ =
        std::async(std::launch::async | std::launch::deferred, [this, sequence = ++sequence_] {
            return packer_.pack(ChunkKind::Memory, sequence, fullBlocks_);
        });
}

void StreamWriter::finishPacking() {
    if (!packing_.valid()) return;
    sendChunk(packing_.get());
    fullBlocks_ = {};
}

void StreamWriter::flush(Time end, std::vector<Zone> openZones) {
    flushBlocks();
    if (!gpu_.work.empty()) {
        tally_.add(gpu_);
        writeChunk(ChunkKind::Gpu, encode(gpu_));
        gpu_.work.clear();
    }
    timeline_.info.end = end;
    timeline_.openZones = std::move(openZones);
    tally_.add(timeline_);
    if (recentTally_) recentTally_->add(timeline_);
    writeChunk(ChunkKind::Timeline, encode(std::exchange(timeline_, {})));
}

void StreamWriter::leaveGap(BlockId nextBlock) {
    flushBlocks();
    ++sequence_;
    std::destroy_at(&blocks_);
    std::construct_at(&blocks_, nextBlock);
}

void StreamWriter::beginCheckpoint(Time time, std::uint64_t liveBlocks) {
    checkpoint_.reserve(liveBlocks * kReservedBytesPerBlock);
    addToCheckpoint(ChunkKind::CheckpointStart,
                    CheckpointStart{time, blocks_.nextBlock(), liveBlocks});
}

void StreamWriter::endCheckpoint(CheckpointEnd totals) {
    tally_.save(totals);
    addToCheckpoint(ChunkKind::CheckpointEnd, totals);
    const auto bytes = std::make_shared<const Bytes>(std::exchange(checkpoint_, {}));
    for (Sink* const sink : sinks_) sink->writeCheckpoint(bytes);
    bytesSinceCheckpoint_ = 0;
    sentSequence_ = sequence_;
}

void StreamWriter::write(const HeapScan& scan) {
    for (const HeapScan& part : partsOf(scan)) writeChunk(ChunkKind::HeapScan, encode(part));
}

void StreamWriter::write(const ResidentBreakdown& breakdown) {
    writeChunk(ChunkKind::Resident, encode(breakdown));
}

void StreamWriter::tick(Time time) {
    send(Sink::Part::Tick, packer().pack(ChunkKind::Tick, 0, encode(Tick{time})));
}

void StreamWriter::end(Time time) { writeChunk(ChunkKind::End, encode(End{time})); }

void StreamWriter::abandon(Notice why) {
    packing_ = {};
    fullBlocks_ = {};
    checkpoint_ = Bytes();
    packer_ = ChunkPacker();
    sequence_ = sentSequence_;
    Timeline last;
    last.info.end = why.time;
    last.notices.push_back(std::move(why));
    writeChunk(ChunkKind::Timeline, encode(last));
}

int StreamWriter::sinkError() const {
    const auto failed = std::ranges::find_if(sinks_, &Sink::error);
    return failed != sinks_.end() ? (*failed)->error() : 0;
}

bool StreamWriter::isWatched() const { return std::ranges::any_of(sinks_, &Sink::isWatched); }

bool StreamWriter::isSaving() const { return std::ranges::any_of(sinks_, &Sink::isSaving); }

bool StreamWriter::needsCheckpoint(bool last) const {
    return std::ranges::any_of(sinks_, [&](Sink* sink) { return sink->needsCheckpoint(last); });
}

void StreamWriter::writeChunk(ChunkKind kind, const Payload& payload) {
    sendChunk(packer().pack(kind, ++sequence_, payload));
}

void StreamWriter::sendChunk(ByteView chunk) {
    bytesSinceCheckpoint_ += chunk.size();
    send(Sink::Part::Events, chunk);
    sentSequence_ = sequence_;
}

void StreamWriter::send(Sink::Part part, ByteView bytes) {
    for (Sink* const sink : sinks_) sink->write(part, bytes);
}

}  // namespace tidemark::client
