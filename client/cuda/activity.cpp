#include "client/cuda/activity.hpp"

#include <cxxabi.h>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "client/cuda/subscriber.hpp"
#include "client/injected/recorder.hpp"
#include "client/injected/switches.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client::cuda::activity {
namespace {

// The records of CUPTI 12.0. Later ones only add fields after those that are read here.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;

// Releases 12.x go by small numbers from 18, and 13.x by 13xxxx.
bool hasKnownRecords(std::uint32_t version) {
    return (version >= 18 && version < 100) || version / 10000 == 13;
}

// CUPTI keeps a buffer while any of its work is unfinished: on a busy GPU, until it is full.
constexpr std::size_t kRecordsPerBuffer = 512;
constexpr std::size_t kBufferBytes = 256 << 10;
constexpr std::size_t kMaxNames = 16384;
constexpr std::int64_t kClockSlackNs = 1'000'000'000;

// Takes CUPTI's clock to the client's. Giving CUPTI another clock would give it to the app too.
class ClockOffset {
public:
    // The offset stays put unless a clock has clearly moved, so that neighbours never overlap.
    std::int64_t measure() {
        constexpr std::int64_t kToleranceNs = 2000;
        std::int64_t narrowest = std::numeric_limits<std::int64_t>::max();
        std::int64_t best = offset_;
        for (int attempt = 0; attempt < 3; ++attempt) {
            const std::int64_t before = recorder().tidemark_now();
            const std::uint64_t theirs = subscriber::timestamp();
            const std::int64_t width = recorder().tidemark_now() - before;
            if (theirs == 0 || width >= narrowest) continue;
            narrowest = width;
            best = before + width / 2 - static_cast<std::int64_t>(theirs);
        }
        if (std::abs(best - offset_) - kToleranceNs > narrowest) offset_ = best;
        return offset_;
    }

private:
    std::int64_t offset_ = 0;
};

std::string demangled(const char* name) {
    // A name such as "f" would be taken for a type.
    if (!std::string_view(name).starts_with("_Z")) return name;
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
    return plain != nullptr ? plain.get() : name;
}

std::string_view nameOfCopy(std::uint8_t kind) {
    switch (kind) {
        case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD: return "host to device";
        case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH: return "device to host";
        case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: return "host to array";
        case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: return "array to host";
        case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA: return "array to array";
        case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD: return "array to device";
        case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA: return "device to array";
        case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD: return "device to device";
        case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: return "host to host";
        case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return "peer to peer";
        default: return "copy";
    }
}

class Reader {
public:
    void read(std::uint8_t* buffer, std::size_t bytes) {
        const std::scoped_lock lock(mutex_);
        offset_ = clock_.measure();
        CUpti_Activity* record = nullptr;
        while (subscriber::nextRecord(buffer, bytes, record)) read(*record);
    }

    void countDropped() {
        const std::size_t dropped = subscriber::droppedRecords();
        accountedFor += dropped;  // their kinds are not told, and no kernel may count twice
        if (dropped != 0) recorder().tidemark_gpu_dropped(dropped);
    }

    std::atomic<std::uint64_t> expected = 0;
    std::atomic<std::uint64_t> accountedFor = 0;

private:
    void read(const CUpti_Activity& any) {
        switch (any.kind) {
            case CUPTI_ACTIVITY_KIND_KERNEL:
            case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
                return readKernel(reinterpret_cast<const KernelRecord&>(any));
            case CUPTI_ACTIVITY_KIND_MEMCPY:
                return readCopy(reinterpret_cast<const CopyRecord&>(any));
            case CUPTI_ACTIVITY_KIND_MEMCPY2:
                return readCopy(reinterpret_cast<const PeerCopyRecord&>(any));
            case CUPTI_ACTIVITY_KIND_MEMSET: {
                const auto& fill = reinterpret_cast<const MemsetRecord&>(any);
                return write(
                    fill,
                    {.kind = TIDEMARK_WORK_MEMSET, .name = textOf("memset"), .bytes = fill.bytes});
            }
            default: return;
        }
    }

    void readKernel(const KernelRecord& kernel) {
        const auto size = [](std::int32_t extent) { return static_cast<std::uint32_t>(extent); };
        if (kernel.graphId == 0) ++accountedFor;  // only direct launches are expected
        write(kernel, {.kind = TIDEMARK_WORK_KERNEL,
                       .name = textOf(nameOf(kernel.name != nullptr ? kernel.name : "kernel")),
                       .grid = {size(kernel.gridX), size(kernel.gridY), size(kernel.gridZ)},
                       .block = {size(kernel.blockX), size(kernel.blockY), size(kernel.blockZ)}});
    }

    void readCopy(const auto& copy) {
        write(copy, {.kind = TIDEMARK_WORK_COPY,
                     .name = textOf(nameOfCopy(copy.copyKind)),
                     .bytes = copy.bytes});
    }

    void write(const auto& record, tidemark_work work) {
        work.start = static_cast<std::int64_t>(record.start) + offset_;
        // A time of 0 means that the work has not finished, or that CUPTI could not time it. One
        // long before the start is on a clock that another profiler has given CUPTI, as PyTorch's
        // does.
        if (record.start == 0 || record.end < record.start || work.start < earliest_)
            return recorder().tidemark_gpu_dropped(1);
        work.device = static_cast<int>(record.deviceId);
        work.stream = record.streamId;
        work.end = static_cast<std::int64_t>(record.end) + offset_;
        work.correlation = record.correlationId;
        recorder().tidemark_gpu_work(&work);
    }

    const std::string& nameOf(const char* mangled) {
        if (names_.size() == kMaxNames) names_.clear();
        const auto [entry, isNew] = names_.try_emplace(mangled);
        if (isNew) entry->second = demangled(mangled);
        return entry->second;
    }

    const std::int64_t earliest_ = recorder().tidemark_now() - kClockSlackNs;
    std::mutex mutex_;
    ClockOffset clock_;
    std::int64_t offset_ = 0;
    std::unordered_map<std::string, std::string> names_;
};

// Never destroyed: CUPTI's thread may deliver until the process is gone.
constinit Reader* reader = nullptr;

void lendBuffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* maxRecords) {
    const ErrnoGuard keepErrno;
    *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
    *bytes = *buffer != nullptr ? kBufferBytes : 0;
    *maxRecords = kRecordsPerBuffer;
}

void takeBuffer(std::uint8_t* buffer, std::size_t bytes) {
    const ErrnoGuard keepErrno;
    try {
        if (bytes != 0) reader->read(buffer, bytes);
    } catch (const std::bad_alloc&) {
        notice("some kernels are not recorded: the host is out of memory");
    }
    reader->countDropped();
    std::free(buffer);
}

void countMissing(std::uint64_t expected, const std::string& cause) {
    const std::uint64_t accountedFor = reader->accountedFor;
    if (accountedFor >= expected) return;
    recorder().tidemark_gpu_dropped(expected - accountedFor);
    notice("some CUDA kernels are missing: " + cause);
}

bool refuse(const std::string& cause) {
    notice("CUDA kernels and copies are not recorded: " + cause);
    return false;
}

}  // namespace

bool start() {
    if (valueOf(kCudaSwitch) == "memory") return false;
    const std::uint32_t version = cuptiVersion();
    if (!hasKnownRecords(version))
        return refuse("CUPTI has API version " + std::to_string(version) +
                      ", and Tidemark reads the records of CUDA 12 and 13");
    reader = new Reader;
    CUptiResult result = subscriber::registerBuffers(lendBuffer, takeBuffer);
    for (const CUpti_ActivityKind kind :
         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
          CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
        if (result == CUPTI_SUCCESS) result = subscriber::enableActivity(kind);
    return result == CUPTI_SUCCESS || refuse("CUPTI gave " + describe(result));
}

void expectKernel() { reader->expected.fetch_add(1, std::memory_order_relaxed); }

void requireCorrelationIds() { subscriber::enableActivity(CUPTI_ACTIVITY_KIND_DRIVER); }

void flush() { cupti().cuptiActivityFlushAll(0); }

void finish() {
    // Other threads may go on launching.
    const std::uint64_t expected = reader->expected;
    cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    reader->countDropped();
    countMissing(expected,
                 "another profiler in the app, such as PyTorch's, probably took CUPTI's records");
}

void abandon() { countMissing(reader->expected, "the driver did not answer at exit"); }

}  // namespace tidemark::client::cuda::activity
