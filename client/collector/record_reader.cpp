#include "client/collector/record_reader.hpp"

#include <bit>

namespace tidemark::client {

using namespace protocol;

namespace {

constexpr std::ptrdiff_t kBatch = 32;

bool isMemoryEvent(const Record& record) { return record.kind <= RecordKind::Free; }

template <class T>
std::span<const T> payloadOf(const Record& record, std::size_t bytes) {
    return {reinterpret_cast<const T*>(&record + 1),
            std::min(bytes, record.payloadRecords * sizeof(Record)) / sizeof(T)};
}

std::string_view textPayloadOf(const Record& record) {
    const std::span<const char> text = payloadOf<char>(record, record.second);
    return {text.data(), text.size()};
}

}  // namespace

RecordReader::RecordReader(Region& region, const Process& process, const TickConverter& clock,
                           StreamWriter& stream, Dictionary& dictionary, LiveSet& liveSet)
    : region_(region),
      pid_(process.pid),
      forked_(process.forkedFrom != 0),
      clock_(clock),
      stream_(stream),
      dictionary_(dictionary),
      liveSet_(liveSet) {}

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

// In three short loops, so that the cache misses and the arithmetic of many events overlap.
void RecordReader::readMemoryEvents(AppThread& thread, RecordRun& run) {
    const std::span<const Record> records(run.next, std::min(run.end - run.next, kBatch));
    // Prefetching in the first event's pool is harmless for those that are in another.
    const AddressTable<LiveEntry>& table = liveSet_.pool(thread.pool(records[0].pool)).live;
    std::array<Time, kBatch> times;
    std::size_t count = 0;
    for (const Record& record : records) {
        if (!isMemoryEvent(record) || record.ticks > run.lastTicks) break;
        __builtin_prefetch(&record + kBatch);
        table.prefetchBucket(record.first);
        times[count++] = blockTimeOf(record);
    }
    for (const Record& record : records.first(count))
        if (record.kind == RecordKind::Free) table.prefetchEntry(record.first);
    for (std::size_t index = 0; index < count; ++index) {
        const Record& record = records[index];
        const BlockEvent event = blockEventOf(thread, record, times[index]);
        if (record.kind == RecordKind::Allocate)
            liveSet_.allocate(event, record.second, thread.text(record.text));
        else
            liveSet_.release(event);
    }
    run.next += count;
}

void RecordReader::readOther(AppThread& thread, const Record& record) {
    Timeline& timeline = stream_.timeline();
    const Index text = thread.text(record.text);
    switch (record.kind) {
        case RecordKind::ZoneBegin:
        case RecordKind::ZoneEnd:
        case RecordKind::OwnerBegin:
        case RecordKind::OwnerEnd: return readScope(thread, record);
        case RecordKind::Kernel:
        case RecordKind::Copy: return readGpuWork(thread, record);
        case RecordKind::BadGpuTime:
            return reportAnomaly(AnomalyKind::ImpossibleTime, thread, record);
        case RecordKind::FreeToResize:
            return liveSet_.releaseToResize(blockEventOf(thread, record, blockTimeOf(record)));
        case RecordKind::ResizeFailed:
            return liveSet_.undoResize(blockEventOf(thread, record, blockTimeOf(record)));
        case RecordKind::Map:
        case RecordKind::Unmap:
        case RecordKind::Protect: return readMapping(thread, record);
        case RecordKind::Access:
            return timeline.accesses.push_back(
                {timeOf(record), thread.id, liveSet_.pool(thread.pool(record.pool)).definition.id,
                 record.first});
        case RecordKind::Step:
            return timeline.steps.push_back({timeOf(record), thread.id, ++steps_});
        case RecordKind::Mark:
            return timeline.marks.push_back({timeOf(record), thread.id, dictionary_.textId(text)});
        case RecordKind::Counter:
            return timeline.counters.push_back(
                {timeOf(record), dictionary_.textId(text), std::bit_cast<double>(record.first)});
        case RecordKind::Waited: {
            const Time waited = std::min(timeOf(record), static_cast<Time>(record.first));
            return timeline.waits.push_back({time_ - waited, waited, thread.id});
        }
        case RecordKind::DeclarePool: {
            BlockEvent event = blockEventOf(thread, record, blockTimeOf(record));
            event.address = 0;
            return liveSet_.declare(event, static_cast<PoolKind>(record.first),
                                    static_cast<std::int32_t>(record.second),
                                    dictionary_.textAt(text));
        }
        default: return readDefinition(thread, record);
    }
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
            thread.pool(record.pool) = liveSet_.poolNamed(textPayloadOf(record)).definition.id;
            break;
        case RecordKind::DefineText:
            thread.text(record.text) = dictionary_.text(textPayloadOf(record));
            break;
        case RecordKind::DefineStack:
            thread.stack(record.stack) =
                dictionary_.stack(payloadOf<FramePayload>(record, record.second));
            break;
        case RecordKind::DefineSource:
            dictionary_.addSource(record.first, textPayloadOf(record));
            break;
        case RecordKind::DefineModule: {
            if (dictionary_.hasModule(record.first)) break;
            const ByteView buildId = payloadOf<std::uint8_t>(record, record.text);
            const std::string_view name = textPayloadOf(record).substr(buildId.size());
            dictionary_.addModule(record.first, binaryPaths_.of(name), buildId);
            break;
        }
        default: break;
    }
}

void RecordReader::readMapping(AppThread& thread, const Record& record) {
    const BlockEvent event{blockTimeOf(record), thread, liveSet_.poolNamed("mmap"), record.first,
                           thread.stack(record.stack)};
    const auto use = static_cast<MappingUse>(record.text);
    if (record.kind == RecordKind::Map)
        mappings_.map(event, record.second, use);
    else if (record.kind == RecordKind::Protect)
        mappings_.protect(event, record.second, use);
    else
        mappings_.unmap(event, record.second);
}

void RecordReader::readScope(AppThread& thread, const Record& record) {
    const Time time = timeOf(record);
    const Index name = thread.text(record.text);
    if (record.kind == RecordKind::ZoneBegin || record.kind == RecordKind::OwnerBegin) {
        const bool kept = record.kind == RecordKind::ZoneBegin
                              ? thread.beginZone(name, time)
                              : thread.beginOwner(name, dictionary_);
        if (!kept) region_.lostEvents.fetch_add(1);
        return;
    }
    const bool wasOpen = record.kind == RecordKind::ZoneEnd
                             ? thread.endZone(time, dictionary_, stream_.timeline())
                             : thread.endOwner();
    // A forked child ends the scopes that its parent began.
    if (!wasOpen && !forked_) reportAnomaly(AnomalyKind::UnmatchedScopeEnd, thread, record);
}

void RecordReader::reportAnomaly(AnomalyKind kind, AppThread& thread, const Record& record) {
    stream_.addAnomaly({.kind = kind,
                        .time = timeOf(record),
                        .stack = dictionary_.stackId(thread.stack(record.stack))});
}

void RecordReader::readGpuWork(AppThread& thread, const Record& record) {
    const std::span<const GpuPayload> payload = payloadOf<GpuPayload>(record, sizeof(GpuPayload));
    if (payload.empty()) return;
    stream_.gpu().work.push_back(
        {.kind = record.kind == RecordKind::Kernel ? GpuWorkKind::Kernel : GpuWorkKind::Copy,
         .device = static_cast<std::int32_t>(payload[0].device),
         .stream = payload[0].stream,
         .name = dictionary_.textId(thread.text(record.text)),
         .start = static_cast<Time>(record.first - region_.start.ns),
         .duration = static_cast<Time>(record.second - record.first),
         .bytes = payload[0].bytes});
}

void RecordReader::endThread(std::uint32_t ring, const Record& last) {
    const std::unique_ptr<AppThread> thread = std::move(threads_[ring]);
    while (thread->endZone(timeOf(last), dictionary_, stream_.timeline())) continue;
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
    return zones;
}

void RecordReader::markInUse() const {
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
