#include "support/replay.hpp"

#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/job.hpp"
#include "protocol/memory_codec.hpp"
#include "protocol/tables.hpp"

namespace tidemark::testing {
namespace {

using namespace protocol;

void require(bool holds, const char* what) {
    if (!holds) throw std::runtime_error(std::string("not so: ") + what);
}

template <class T>
void addAll(std::vector<T>& all, const std::vector<T>& more) {
    all.insert(all.end(), more.begin(), more.end());
}

class Reader {
public:
    explicit Reader(Replay& replay) : replay_(replay) {}

    void read(const ChunkHeader& header, ByteView payload) {
        if (header.kind == ChunkKind::Process) replay_.process = decode<Process>(payload);
        if (header.sequence == 0) return;
        if (header.sequence != sequence_ + 1) {
            require(header.kind == ChunkKind::CheckpointStart, "a gap ends at a checkpoint");
            ++replay_.gaps;
            afterGap_ = true;
        }
        sequence_ = header.sequence;
        switch (header.kind) {
            case ChunkKind::Definitions:
            case ChunkKind::Restated: return define(decode<Definitions>(payload));
            case ChunkKind::Memory: return readMemory(payload);
            case ChunkKind::Timeline: return readTimeline(decode<Timeline>(payload));
            case ChunkKind::Gpu: return addAll(replay_.gpuWork, decode<Gpu>(payload).work);
            case ChunkKind::LiveBlocks:
                return addAll(restated_, decode<LiveBlocks>(payload).blocks);
            case ChunkKind::CheckpointEnd: return endCheckpoint(decode<CheckpointEnd>(payload));
            case ChunkKind::End: replay_.ended = true; return;
            default: return;
        }
    }

private:
    void define(const Definitions& definitions) {
        for (const TextDef& text : definitions.texts) replay_.texts[text.id] = text.text;
        for (const ModuleDef& module : definitions.modules) replay_.modules[module.id] = module;
        require(definitions.wholeStacks.empty(), "stacks are written as a tree");
        for (const FrameDef& frame : definitions.frames) replay_.frames[frame.id] = frame;
        for (const StackDef& stack : definitions.stacks) {
            require(replay_.stacks.contains(stack.caller) && replay_.frames.contains(stack.frame),
                    "a stack follows its caller and its frame");
            replay_.stacks[stack.id] = stack;
        }
        for (const PoolDef& pool : definitions.pools) replay_.pools[pool.id] = pool;
        for (const ThreadDef& thread : definitions.threads) replay_.threads[thread.id] = thread;
        for (const SiteDef& site : definitions.sites)
            sites_[site.id] = {replay_.pools.at(site.pool).name,
                               replay_.texts.at(site.label),
                               replay_.texts.at(site.owner),
                               replay_.texts.at(site.zone),
                               replay_.stacks.at(site.stack).id,
                               0,
                               site.container != 0,
                               0,
                               0,
                               0,
                               replay_.texts.at(site.kind),
                               site.stream,
                               site.counting};
    }

    Replay::Block blockOf(const LiveBlock& live) const {
        Replay::Block block = sites_.at(live.site);
        block.thread = replay_.threads.at(live.thread).id;
        block.address = live.address;
        block.size = live.size;
        block.start = live.start;
        return block;
    }

    void readMemory(ByteView payload) {
        decodeMemory(payload, batch_);
        for (MemoryEvent& event : batch_.events) {
            require(event.time >= time_, "time goes forward");
            time_ = event.time;
            if (event.isFree) {
                const Replay::Block& block = replay_.live.at(event.block);
                require(block.size == event.size, "a free has its block's size");
                event.address = block.address;
                replay_.frees += block.nested ? 0 : block.counting.weight;
                replay_.liveBytes -= block.nested ? 0 : block.size;
                lastFreedBytes_ = block.size;
                if (replay_.freed.size() < 100'000) replay_.freed[event.block] = block;
                replay_.live.erase(event.block);
                continue;
            }
            if (event.sameAddressAs != MemoryEvent::kNoEvent)
                event.address = batch_.events[event.sameAddressAs].address;
            const Replay::Block& block = replay_.live[event.block] =
                blockOf({event.block, event.time, event.address, event.size,
                         batch_.sites[event.site], batch_.threads[event.thread]});
            if (block.nested) continue;
            if (block.counting.continues) {
                replay_.frees -= block.counting.weight;
                replay_.allocatedBytes += block.size - std::min(block.size, lastFreedBytes_);
            } else {
                replay_.allocations += block.counting.weight;
                replay_.allocatedBytes += block.size;
            }
            replay_.peakBytes = std::max(replay_.peakBytes, replay_.liveBytes += block.size);
        }
    }

    void readTimeline(const Timeline& more) {
        require(more.info.end >= time_, "a flush comes after its events");
        time_ = more.info.end;
        Timeline& all = replay_.timeline;
        all.info.inheritedFrees += more.info.inheritedFrees;
        all.info.pausedAllocations += more.info.pausedAllocations;
        all.info.pausedFrees += more.info.pausedFrees;
        all.info.droppedGpuRecords += more.info.droppedGpuRecords;
        all.openZones = more.openZones;
        addAll(all.zones, more.zones);
        addAll(all.counters, more.counters);
        addAll(all.steps, more.steps);
        addAll(all.marks, more.marks);
        addAll(all.accesses, more.accesses);
        addAll(all.reservations, more.reservations);
        addAll(all.waits, more.waits);
        addAll(all.anomalies, more.anomalies);
        addAll(all.metrics, more.metrics);
        addAll(all.freeLabels, more.freeLabels);
        addAll(all.snapshots, more.snapshots);
        addAll(all.failures, more.failures);
        addAll(all.notices, more.notices);
        for (const Loss& loss : more.losses) replay_.lostEvents += loss.events;
    }

    void endCheckpoint(const CheckpointEnd& checkpoint) {
        ++replay_.checkpoints;
        const Totals& total = checkpoint.total;
        if (std::exchange(afterGap_, false)) {
            replay_.live.clear();
            for (const LiveBlock& block : restated_) replay_.live[block.id] = blockOf(block);
            replay_.allocations = total.allocations;
            replay_.frees = total.frees;
            replay_.allocatedBytes = total.allocatedBytes;
            replay_.liveBytes = total.liveBytes();
            replay_.peakBytes = total.peakBytes;
        }
        require(restated_.size() == replay_.live.size(), "a checkpoint has every live block");
        for (const LiveBlock& block : std::exchange(restated_, {})) {
            const Replay::Block& known = replay_.live.at(block.id);
            require(known.address == block.address && known.size == block.size &&
                        known.start == block.start && known.label == sites_.at(block.site).label,
                    "a checkpoint restates a block as it was");
        }
        require(total.allocations == replay_.allocations && total.frees == replay_.frees &&
                    total.liveBytes() == replay_.liveBytes && total.peakBytes == replay_.peakBytes,
                "a checkpoint's totals are those of the events");
    }

    Replay& replay_;
    std::uint64_t sequence_ = 0;
    std::uint64_t lastFreedBytes_ = UINT64_MAX;
    bool afterGap_ = false;
    Time time_ = 0;
    std::map<Id, Replay::Block> sites_;
    MemoryBatch batch_;
    std::vector<LiveBlock> restated_;
};

template <class Visit>
void forEachChunk(const std::string& stream, Visit visit) {
    for (ByteView rest = bytesOf(stream).subspan(kPreambleBytes);;) {
        const std::optional<ChunkHeader> header = parseChunkHeader(rest);
        if (!header || header->chunkBytes() > rest.size()) return;
        visit(*header, rest.first(header->chunkBytes()));
        rest = rest.subspan(header->chunkBytes());
    }
}

StreamId lastProgramOfFirstProcess(const std::string& stream) {
    StreamId last = 0;
    forEachChunk(stream, [&](const ChunkHeader& header, ByteView chunk) {
        if (header.kind != ChunkKind::Job) return;
        for (const JobProcess& row : decode<JobChanges>(unpack(chunk)).processes)
            if (row.isFirst) last = std::max(last, row.stream);
    });
    return last;
}

}  // namespace

Replay::Replay(const std::string& stream, std::optional<StreamId> chosen) {
    checkPreamble(bytesOf(stream));
    const StreamId wanted = chosen ? *chosen : lastProgramOfFirstProcess(stream);
    Reader reader(*this);
    forEachChunk(stream, [&](const ChunkHeader& header, ByteView chunk) {
        if (header.stream == wanted) reader.read(header, unpack(chunk));
    });
}

std::uint64_t Replay::anomalyCount(AnomalyKind kind) const {
    std::uint64_t count = 0;
    for (const Anomaly& anomaly : timeline.anomalies)
        if (anomaly.kind == kind) count += anomaly.count;
    return count;
}

std::uint64_t Replay::anomalyCount() const {
    std::uint64_t count = 0;
    for (const Anomaly& anomaly : timeline.anomalies) count += anomaly.count;
    return count;
}

const PoolDef& Replay::pool(const std::string& name) const {
    for (const auto& [id, definition] : pools)
        if (definition.name == name) return definition;
    throw std::runtime_error("no pool " + name);
}

std::vector<FrameDef> Replay::framesOf(Id stack) const {
    std::vector<FrameDef> path;
    for (; stack != 0; stack = stacks.at(stack).caller)
        path.push_back(frames.at(stacks.at(stack).frame));
    return path;
}

std::map<std::string, std::uint64_t> Replay::liveBytesByLabel() const {
    std::map<std::string, std::uint64_t> bytes;
    for (const auto& [id, block] : live) bytes[block.label] += block.size;
    return bytes;
}

}  // namespace tidemark::testing
