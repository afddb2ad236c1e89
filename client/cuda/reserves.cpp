#include "client/cuda/reserves.hpp"

#include <algorithm>
#include <utility>

#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

void Reserves::noteUse(const Source& source) {
    const Pool::Memory memory = source.pool.memory;
    if (memory != Pool::Memory::StreamOrdered && memory != Pool::Memory::Graph) return;
    const std::scoped_lock lock(mutex_);
    const bool isNew = readings_.try_emplace(source).second;
    if (recordTotalOf(source.pool) || isNew) refreshSoon();
}

void Reserves::refreshSoon() {
    if (!refreshIsPosted_.exchange(true)) worker_.post([this] { refresh(); });
}

void Reserves::forget(CUmemoryPool handle) {
    for (const Source& source : sources()) {
        if (handle == nullptr || source.handle != handle) continue;
        const std::scoped_lock lock(mutex_);
        readings_.erase(source);
        recordTotalOf(source.pool);
    }
}

void Reserves::refresh() {
    refreshIsPosted_ = false;
    for (const Source& source : sources()) {
        const std::optional<Reserved> reading = source.pool.memory == Pool::Memory::Graph
                                                    ? reservedForGraphs(source.pool.device)
                                                    : reservedBy(source.handle, source.pool.device);
        if (reading) store(source, *reading);
    }
}

void Reserves::store(const Source& source, Reserved reading) {
    const std::scoped_lock lock(mutex_);
    const auto found = readings_.find(source);
    if (found == readings_.end()) return;
    Reserved& known = found->second;
    // A peak may have come and gone since the last reading.
    if (reading.highest > known.highest) {
        known = {reading.highest, reading.highest};
        recordTotalOf(source.pool);
    }
    known = {reading.now, std::max(known.highest, reading.now)};
    recordTotalOf(source.pool);
}

std::vector<Reserves::Source> Reserves::sources() {
    std::vector<Source> all;
    const std::scoped_lock lock(mutex_);
    all.reserve(readings_.size());
    for (const auto& [source, reading] : readings_) all.push_back(source);
    return all;
}

bool Reserves::recordTotalOf(Pool pool) {
    std::uint64_t total = 0;
    for (const auto& [source, reading] : readings_)
        if (source.pool == pool) total += reading.now;
    total = std::max(total, blocks_.bytesIn(pool));
    if (std::exchange(recorded_[pool], total) == total) return false;
    recorder().tidemark_reserved(textOf(blocks_.declare(pool)), total);
    return true;
}

}  // namespace tidemark::client::cuda
