#include "protocol/memory_encoder.hpp"

namespace tidemark::protocol {

MemoryEncoder::MemoryEncoder(BlockId nextBlock)
    : storage_(std::make_unique_for_overwrite<std::uint8_t[]>(Column::ColumnCount * kColumnBytes)),
      firstBlock_(nextBlock),
      nextBlock_(nextBlock) {
    for (std::size_t column = 0; column < next_.size(); ++column) next_[column] = start(column);
    for (std::size_t sizeClass = 0; sizeClass < frees_.size(); ++sizeClass)
        frees_[sizeClass] = (sizeClass + 1) << 55;
}

void MemoryEncoder::beginThreadRun(Id thread) {
    if (const std::size_t length = events() - std::exchange(runStart_, events())) {
        put(Column::Threads, runThread_);
        put(Column::Threads, length);
    }
    runThread_ = thread;
}

void MemoryEncoder::putNewShape(Shape& shape, Id site, std::uint64_t size) {
    shape = {site, size, ++shapes_};
    put(Column::NewShapes, zigzag(site - std::exchange(lastNewSite_, site)));
    put(Column::NewShapes, size);
}

Payload MemoryEncoder::finish() {
    beginThreadRun(runThread_);
    Payload payload;
    std::size_t bytes = (4 + next_.size()) * kMaxVarintBytes;
    for (std::size_t column = 0; column < next_.size(); ++column)
        bytes += next_[column] - start(column);
    payload.bytes.reserve(bytes);
    appendVarint(payload.bytes, events());
    appendVarint(payload.bytes, std::exchange(firstBlock_, nextBlock_));
    appendVarint(payload.bytes, std::exchange(firstStep_, lastStep_));
    appendVarint(payload.bytes, next_.size());
    for (std::size_t column = 0; column < next_.size(); ++column) {
        appendSized(payload.bytes, {start(column), std::exchange(next_[column], start(column))});
        payload.columnEnds.push_back(payload.bytes.size());
    }
    for (std::uint64_t& serial : frees_) serial += memory_format::kMaxFreesBack;
    runStart_ = 0;
    earlierShapes_ = shapes_;
    lastNewSite_ = 0;
    lastFreshEnd_ = 0;
    lastFreed_ = 0;
    return payload;
}

}  // namespace tidemark::protocol
