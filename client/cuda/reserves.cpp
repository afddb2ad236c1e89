#include "client/cuda/reserves.hpp"

#include <utility>

#include "client/cuda/driver.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

void Reserves::refresh(const Source& source) {
    const std::uint64_t serial = nextSerial_++;
    const std::optional<std::uint64_t> bytes = source.handle != nullptr
                                                   ? reservedBy(source.handle)
                                                   : reservedForGraphs(source.pool.device);
    if (!bytes) return;
    const std::scoped_lock lock(mutex_);
    Reading& reading = readings_[source];
    if (reading.serial > serial) return;  // another thread has asked since
    if (std::exchange(reading, {*bytes, serial}).bytes != *bytes) recordTotalOf(source.pool);
}

void Reserves::refresh(CUmemoryPool handle) {
    for (const Source& source : sources())
        if (source.handle == handle) refresh(source);
}

void Reserves::refreshAll() {
    for (const Source& source : sources()) refresh(source);
}

void Reserves::forget(CUmemoryPool handle) {
    for (const Source& source : sources()) {
        if (handle == nullptr || source.handle != handle) continue;
        const std::scoped_lock lock(mutex_);
        readings_.erase(source);
        recordTotalOf(source.pool);
    }
}

std::vector<Reserves::Source> Reserves::sources() {
    std::vector<Source> all;
    const std::scoped_lock lock(mutex_);
    all.reserve(readings_.size());
    for (const auto& [source, reading] : readings_) all.push_back(source);
    return all;
}

void Reserves::recordTotalOf(Pool pool) {
    std::uint64_t total = 0;
    for (const auto& [source, reading] : readings_)
        if (source.pool == pool) total += reading.bytes;
    recorder().tidemark_reserved(textOf(blocks_.declare(pool)), total);
}

}  // namespace tidemark::client::cuda
