// Gathers events into numbered chunks, and hands those to the sinks.
#pragma once

#include <future>
#include <optional>

#include "client/stream/sink.hpp"
#include "protocol/heap_scan.hpp"
#include "protocol/memory_encoder.hpp"
#include "protocol/tables.hpp"
#include "protocol/tally.hpp"

namespace tidemark::client {

class StreamWriter {
public:
    StreamWriter(const protocol::Process& process, std::vector<Sink*> sinks);

    // What the next chunks will hold.
    protocol::Definitions& definitions() { return definitions_; }
    protocol::Timeline& timeline() { return timeline_; }
    protocol::Gpu& gpu() { return gpu_; }
    protocol::MemoryEncoder& blocks() {
        if (blocks_.full()) [[unlikely]]
            packBlocksMeanwhile();
        return blocks_;
    }
    void addAnomaly(const protocol::Anomaly& anomaly);

    bool hasPending() const { return !blocks_.empty() || packing_.valid() || pendingRows() != 0; }
    // True well before any limit of the format; must be asked every few thousand events.
    bool shouldFlush() const;
    void flush(protocol::Time end, std::vector<protocol::Zone> openZones);

    // For a stream that is rebuilt from one with a gap. A checkpoint must come next.
    void leaveGap(protocol::BlockId nextBlock);

    // Between these two, only addToCheckpoint() may be called. Nothing may be pending.
    void beginCheckpoint(protocol::Time time, std::uint64_t liveBlocks);
    template <class T>
    void addToCheckpoint(protocol::ChunkKind kind, const T& contents) {
        const protocol::Bytes chunk = packer().pack(kind, ++sequence_, protocol::encode(contents));
        checkpoint_.insert(checkpoint_.end(), chunk.begin(), chunk.end());
    }
    void endCheckpoint(protocol::CheckpointEnd totals);

    // A sink that is added late needs a checkpoint next. One that is removed gets an End of its
    // own.
    void addSink(Sink& sink);
    void removeSink(Sink& sink, protocol::Time time);
    // From here on, only `sink` gets the chunks. It needs a checkpoint next, and gets no opening.
    void divertTo(Sink& sink) { sinks_ = {&sink}; }

    // Nothing may be pending.
    void write(const protocol::HeapScan& scan);
    void write(const protocol::ResidentBreakdown& breakdown);
    void tick(protocol::Time time);
    void end(protocol::Time time);
    // The last call, for a collector that cannot go on. What is pending may be half written, and is
    // dropped.
    void abandon(protocol::Notice why);

    const protocol::Tally& tally() const { return tally_; }
    protocol::Tally& tally() { return tally_; }
    // The same, from the last restartTally() on.
    const protocol::Tally& recentTally() const { return recentTally_ ? *recentTally_ : tally_; }
    void restartTally() { recentTally_.emplace(); }
    std::uint64_t bytesSinceCheckpoint() const { return bytesSinceCheckpoint_; }
    int sinkError() const;
    bool isWatched() const;
    bool isSaving() const;
    bool needsCheckpoint(bool last) const;

private:
    std::size_t pendingRows() const;
    void flushDefinitions();
    void flushBlocks();
    // Compresses a full chunk on a thread of its own, which ends with it.
    void packBlocksMeanwhile();
    // Waits for that chunk, if there is one, and sends it.
    void finishPacking();
    protocol::ChunkPacker& packer() {
        finishPacking();
        return packer_;
    }
    void sendChunk(protocol::ByteView chunk);
    void writeChunk(protocol::ChunkKind kind, const protocol::Payload& payload);
    void send(Sink::Part part, protocol::ByteView bytes);

    std::vector<Sink*> sinks_;
    protocol::ChunkPacker packer_;
    std::uint64_t sequence_ = 0;
    std::uint64_t sentSequence_ = 0;
    std::uint64_t bytesSinceCheckpoint_ = 0;
    protocol::Definitions definitions_;
    protocol::MemoryEncoder blocks_;
    protocol::Timeline timeline_;
    protocol::Gpu gpu_;
    protocol::Tally tally_;
    std::optional<protocol::Tally> recentTally_;
    protocol::Bytes opening_;
    protocol::Bytes checkpoint_;
    protocol::Payload fullBlocks_;
    std::future<protocol::Bytes> packing_;  // uses `packer_` and `fullBlocks_`, so it comes last
};

// True well before the definitions would pass the format's limits for one chunk.
bool fillsChunk(const protocol::Definitions& definitions);

}  // namespace tidemark::client
