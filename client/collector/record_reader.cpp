#include "client/collector/record_reader.hpp"

#include "client/collector/payload.hpp"
#include "client/stream/accesses.hpp"

namespace tidemark::client {

using namespace protocol;

namespace {

bool isMemoryEvent(const Record& record) { return record.kind <= RecordKind::Free; }

}  // namespace

RecordReader::RecordReader(Region& region, const Process& process, const TickConverter& clock,
                           StreamWriter& stream, Dictionary& dictionary, BlocksByAddress& liveSet,
                           OnRequest onRequest)
    : region_(region),
      pid_(process.pid),
      isUnderRun_(process.origin == Origin::Run),
      clock_(clock),
      stream_(stream),
      dictionary_(dictionary),
      liveSet_(liveSet),
      onRequest_(std::move(onRequest)),
      timeline_(region, process.forkedFrom != 0, stream, dictionary, liveSet.pause()) {}

inline BlockEvent RecordReader::blockEventOf(AppThread& thread, const Record& record, Time time) {
    return {time, thread, liveSet_.pool(thread.pool(record.pool)), record.first,
            thread.stack(record.stack)};
}

void RecordReader::consume(RecordRun& run) {
    if (run.ring >= threads_.size()) threads_.resize(run.ring + 1);
    if (!threads_[run.ring]) threads_[run.ring] = std::make_unique<AppThread>();
    AppThread& thread = *threads_[run.ring];
    thread.recordedLately = true;

    const Record* const first = run.next;
    while (run.next != run.end && run.next->ticks <= run.lastTicks) {
        const Record& record = *run.next;
        if (record.kind == RecordKind::NextPage || record.kind == RecordKind::ThreadEnd) break;
        if (isMemoryEvent(record)) {
            readMemoryEvents(thread, run);
        } else {
            readOther(thread, record);
            run.next += 1 + record.payloadRecords;
        }
    }
    recordsRead_ += static_cast<std::uint64_t>(run.next - first);
}

void RecordReader::readMemoryEvents(AppThread& thread, RecordRun& run) {
    const Record& record = *run.next;
    Pool& pool = liveSet_.pool(thread.pool(record.pool));
    plainRun_.take(thread, pool, run, clock_.blocks(), time_);
    if (run.next != &record) return;
    plainRun_.prefetch(thread, run);
    ++run.next;
    const BlockEvent event{blockTimeOf(record), thread, pool, record.first,
                           thread.stack(record.stack)};
    if (record.kind == RecordKind::Free) return liveSet_.release(event, thread.text(record.text));
    liveSet_.allocate(event, record.second, thread.text(record.text));
}

void RecordReader::readOther(AppThread& thread, const Record& record) {
    if (record.kind >= RecordKind::ThreadBegin) return readDefinition(thread, record);
    if (record.kind <= RecordKind::DeclarePool) return readBlockEvent(thread, record);
    if (record.kind <= RecordKind::Fork) return mappings_.read(thread, record, blockTimeOf(record));
    switch (record.kind) {
        case RecordKind::Access:
        case RecordKind::AccessAny: return readAccess(thread, record);
        case RecordKind::Launch: return gpu_.readLaunch(thread, record, timeOf(record));
        case RecordKind::GpuWork: return gpu_.readWork(thread, record);
        case RecordKind::Snapshot:
            return deviceReports_.writeSnapshot(timeOf(record),
                                                static_cast<std::int32_t>(record.first),
                                                payloadOf<DevicePayload>(record));
        case RecordKind::Step:
            timeline_.read(thread, record, timeOf(record));
            settle(time_ + 1);  // or the next block, whose time is rounded down, would fall in it
            return;
        case RecordKind::Request:
            timeOf(record);
            return onRequest_(record, dictionary_.textAt(thread.text(record.text)));
        default: return timeline_.read(thread, record, timeOf(record));
    }
}

void RecordReader::readBlockEvent(AppThread& thread, const Record& record) {
    BlockEvent event = blockEventOf(thread, record, blockTimeOf(record));
    const Index text = thread.text(record.text);
    switch (record.kind) {
        case RecordKind::AllocateOn: {
            const auto [stream, kindBytes] = payloadOf<TraitsPayload>(record);
            std::string_view kind = textPayloadOf(record, sizeof(TraitsPayload) + kindBytes);
            kind.remove_prefix(std::min(kind.size(), sizeof(TraitsPayload)));
            return liveSet_.allocate(event, record.second, text,
                                     dictionary_.traits({dictionary_.text(kind), stream}));
        }
        case RecordKind::AllocateSampled: {
            const std::uint32_t weight = 1U << record.text % 32;
            return liveSet_.allocate(event, record.second * weight, 0,
                                     dictionary_.traits({.counting = {weight}}));
        }
        case RecordKind::FreeSampled: liveSet_.releaseIfLive(event); return;
        case RecordKind::AllocateSize: return sizedPools_.allocate(event, record.second, text);
        case RecordKind::FreeSize: return sizedPools_.release(event, record.second, text);
        case RecordKind::FreeAll: sizedPools_.forget(event.pool); return liveSet_.releaseAll(event);
        case RecordKind::ResizeBegin: return liveSet_.beginResize(event, record.second != 0);
        case RecordKind::ResizeEnd:
            return liveSet_.endResize(event, static_cast<ResizeOutcome>(record.first));
        case RecordKind::SetOwner: return liveSet_.setOwner(event, text);
        case RecordKind::Reserved:
            return liveSet_.pools().tellReserved(event.time, event.pool, record.first);
        case RecordKind::OutOfMemory:
            return deviceReports_.writeFailure(event, record.first,
                                               payloadOf<DevicePayload>(record));
        default:
            event.address = 0;
            return liveSet_.declare(event, static_cast<PoolKind>(record.first),
                                    static_cast<std::int32_t>(record.second),
                                    dictionary_.textAt(text));
    }
}

void RecordReader::readAccess(AppThread& thread, const Record& record) {
    Access access{.time = timeOf(record), .thread = thread.id};
    if (record.kind == RecordKind::Access) {
        access.address = record.first;
        return writeAccess(liveSet_, liveSet_.pool(thread.pool(record.pool)), access, stream_);
    }
    access.kind = std::min(static_cast<AccessKind>(record.text), AccessKind::Possible);
    access.correlation = record.first;
    writeAccessesAround(liveSet_,
                        payloadOf<std::uint64_t>(record, record.second * sizeof(std::uint64_t)),
                        access, stream_);
}

void RecordReader::readDefinition(AppThread& thread, const Record& record) {
    switch (record.kind) {
        case RecordKind::ThreadBegin:
            thread.index = dictionary_.thread(record.first, record.second);
            thread.id = dictionary_.threadId(thread.index);
            thread.systemId = record.second;
            break;
        case RecordKind::ThreadName:
            dictionary_.renameThread(thread.index, dictionary_.textAt(thread.text(record.text)),
                                     record.first != 0);
            break;
        case RecordKind::DefinePool:
            thread.pool(record.pool) =
                poolOfApp(textPayloadOf(record, record.second)).definition.id;
            break;
        case RecordKind::DefineText:
            thread.text(record.text) = dictionary_.text(textPayloadOf(record, record.second));
            break;
        case RecordKind::DefineStack: readStack(thread, record); break;
        case RecordKind::DefineSource:
            dictionary_.addSource(record.first, textPayloadOf(record, record.second));
            break;
        case RecordKind::DefineModule: {
            if (dictionary_.hasModule(record.first)) break;
            const ByteView buildId = payloadOf<std::uint8_t>(record, record.text);
            const std::string_view name =
                textPayloadOf(record, record.second).substr(buildId.size());
            dictionary_.addModule(record.first, binaryPaths_.of(name), buildId);
            break;
        }
        default: break;
    }
}

void RecordReader::readStack(AppThread& thread, const Record& record) {
    std::vector<Index>& path = thread.lastStack;
    path.resize(std::min<std::uint64_t>(path.size(), record.first));
    Index stack = path.empty() ? 0 : path.back();
    for (const FramePayload& frame : payloadOf<FramePayload>(record, record.second))
        if (path.size() <= kMaxFrames) path.push_back(stack = dictionary_.stack(stack, frame));
    if (record.stack != 0) thread.stack(record.stack) = stack;
}

AppThread* RecordReader::findThread(Index index) const {
    for (const auto& thread : threads_)
        if (thread && thread->index == index) return thread.get();
    return nullptr;
}

// The pool `shared` of `tidemark run` is judged by the scan, and its blocks are mappings.
Pool& RecordReader::poolOfApp(std::string_view name) {
    return liveSet_.pools().named(isUnderRun_ && name == kSharedPool ? "shared (the program's)"
                                                                     : name);
}

void RecordReader::endThread(std::uint32_t ring, const Record& last) {
    const std::unique_ptr<AppThread> thread = std::move(threads_[ring]);
    timeline_.fibers().endThread(*thread, timeOf(last));
}

Time RecordReader::settle(Time time) {
    // Rounded up, because blocks' times are rounded down.
    time_ = (std::max(time_, time) + kBlockTimeStep - 1) / kBlockTimeStep * kBlockTimeStep;
    return time_;
}

std::vector<Zone> RecordReader::openZones() const {
    std::vector<Zone> zones;
    for (const auto& thread : threads_)
        if (thread) thread->listOpenZones(time_, dictionary_, zones);
    timeline_.fibers().listOpenZones(time_, listsAllOpenZones_, zones);
    return zones;
}

void RecordReader::markInUse() const {
    mappings_.markInUse();
    gpu_.markInUse();
    timeline_.markInUse();
    for (const auto& thread : threads_)
        if (thread) thread->markInUse(dictionary_);
}

void RecordReader::refreshThreadNames() {
    for (const auto& thread : threads_) {
        if (!thread || !std::exchange(thread->recordedLately, false)) continue;
        const std::string name = procfs::threadName(pid_, thread->systemId);
        if (!name.empty()) dictionary_.renameThread(thread->index, name, false);
    }
}

}  // namespace tidemark::client
