// GPU work, and the rest of <tidemark/backend.h>.
#include <tidemark/backend.h>

#include <utility>

#include "client/recorder/api_helpers.hpp"

using namespace tidemark::client;

namespace {

constexpr std::size_t kMaxKindBytes = 256;

void recordWork(const tidemark_work& work, const CallSite& from) {
    const GpuPayload payload{.kind = work.kind,
                             .device = work.device,
                             .stream = work.stream,
                             .bytes = work.bytes,
                             .correlation = work.correlation,
                             .grid = std::to_array(work.grid),
                             .block = std::to_array(work.block)};
    recordSpan(RecordKind::GpuWork, work.name, work.start, work.end, from, objectBytes(payload));
}

}  // namespace

void tidemark_kernel(int device, uint64_t stream, tidemark_text name, int64_t start, int64_t end) {
    recordWork({TIDEMARK_WORK_KERNEL, device, stream, name, start, end}, callSite());
}

void tidemark_copy(int device, uint64_t stream, tidemark_text name, int64_t start, int64_t end,
                   uint64_t bytes) {
    recordWork({TIDEMARK_WORK_COPY, device, stream, name, start, end, bytes}, callSite());
}

void tidemark_gpu_work(const tidemark_work* work) { recordWork(*work, callSite()); }

void tidemark_alloc_on(tidemark_text pool, uint64_t address, uint64_t size, tidemark_text label,
                       tidemark_text kind, uint64_t stream) {
    if (isNullInDefaultPool(pool, address)) return;
    record([=, from = callSite()](ThreadRecorder& thread) {
        if (thread.ring().skipsAllocation()) return;
        const TraitsPayload traits{stream, std::min(kind.size, kMaxKindBytes)};
        thread.ring().write({.first = address,
                             .second = size,
                             .pool = thread.poolSlot(viewOf(pool)),
                             .text = thread.textSlot(viewOf(label)),
                             .stack = thread.stackSlot(from),
                             .kind = RecordKind::AllocateOn},
                            {objectBytes(traits), bytesOf({kind.data, traits.kindBytes})});
    });
}

void tidemark_launch(uint64_t correlation) {
    record([=, from = callSite()](ThreadRecorder& thread) {
        thread.ring().write(
            {.first = correlation, .stack = thread.stackSlot(from), .kind = RecordKind::Launch});
    });
}

void tidemark_gpu_dropped(uint64_t records) {
    recordNamed({.first = records, .kind = RecordKind::GpuDropped}, {});
}

void tidemark_access_any(tidemark_access_kind kind, const uint64_t* words, size_t count,
                         uint64_t correlation) {
    record([=](ThreadRecorder& thread) {
        for (std::size_t first = 0; first < count; first += kMaxAccessWords) {
            const std::span part(words + first, std::min(count - first, kMaxAccessWords));
            thread.ring().write({.first = correlation,
                                 .second = part.size(),
                                 .text = static_cast<Slot>(kind),
                                 .kind = RecordKind::AccessAny},
                                {std::as_bytes(part)});
        }
    });
}

void tidemark_device_snapshot(int device, uint64_t freeBytes, uint64_t totalBytes) {
    record([=](ThreadRecorder& thread) {
        const DevicePayload payload{freeBytes, totalBytes};
        thread.ring().write(
            {.first = static_cast<std::uint64_t>(device), .kind = RecordKind::Snapshot},
            {objectBytes(payload)});
    });
}

void tidemark_notice(tidemark_text line) { recordNamed({.kind = RecordKind::Notice}, line); }

void tidemark_notice_missed(tidemark_text line) {
    recordNamed({.first = 1, .kind = RecordKind::Notice}, line);
}

int tidemark_hide_own_memory(int hide) { return std::exchange(hidingOwnMemory, hide != 0); }
