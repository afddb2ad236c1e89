#include <array>
#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/memory_codec.hpp"
#include "protocol/memory_format.hpp"

namespace tidemark::protocol {

using namespace memory_format;

struct MemoryEncoder::Columns {
    static constexpr std::size_t kColumnBytes = (kCapacity + 1) * 2 * kMaxVarintBytes;
    static constexpr unsigned kShapeCacheBits = 12;
    static constexpr unsigned kFreedCacheBits = 11;

    struct Shape {
        Id site = 0;
        std::uint64_t size = 0;
        std::uint32_t number = 0;
        std::uint32_t chunk = 0;  // an entry of an earlier chunk is stale
    };

    struct Freed {
        std::uint64_t address = 0;
        std::uint32_t number = 0;  // among the frees of its size class
        std::uint32_t chunkAndClass = 0;
    };

    Columns() {
        for (std::size_t column = 0; column < ColumnCount; ++column) next[column] = start(column);
    }

    // The odd stride keeps the columns' ends out of one another's cache sets.
    std::uint8_t* start(std::size_t column) const {
        return storage.get() + column * (kColumnBytes + 320);
    }
    void putByte(Column column, std::uint64_t value) {
        *next[column]++ = static_cast<std::uint8_t>(value);
    }
    void put(Column column, std::uint64_t value) { next[column] = putVarint(next[column], value); }

    void putOp(Op op, Time time, Id thread) {
        const auto step = static_cast<std::uint64_t>(time) / kBlockTimeStep;
        const std::uint64_t pause = step - std::exchange(lastStep, step);
        if (pause >= kLongPause) put(LongPauses, pause - kLongPause);
        putByte(Ops, op | std::min(pause, kLongPause) << kOpBits);
        if (thread != runThread) [[unlikely]] {
            endThreadRun();
            runThread = thread;
        }
        ++runLength;
    }

    void endThreadRun() {
        if (runLength == 0) return;
        put(Threads, runThread);
        put(Threads, std::exchange(runLength, 0));
    }

    void putShape(Id site, std::uint64_t size) {
        const std::uint64_t hash = (site * 0x9E3779B1U + size) * 0x9E3779B97F4A7C15U;
        Shape& shape = shapeCache[hash >> (64 - kShapeCacheBits)];
        if (shape.site == site && shape.size == size && shape.chunk == chunk) [[likely]]
            return put(Shapes, shape.number);
        shape = {site, size, ++shapes, chunk};
        putByte(Shapes, 0);
        put(NewShapes, zigzag(site - std::exchange(lastNewSite, site)));
        put(NewShapes, size);
    }

    void putAddress(std::uint64_t address, std::uint64_t size) {
        const std::size_t sizeClass = sizeClassOf(size);
        const Freed& last = freedAt(address);
        const std::uint32_t freesBack = frees[sizeClass] - last.number;
        if (last.address == address && last.chunkAndClass == stampOf(sizeClass) &&
            freesBack <= kMaxFreesBack)
            return putByte(Reuses, freesBack);
        putByte(Reuses, 0);
        put(Addresses, zigzag(address - std::exchange(lastFreshEnd, address + size)));
    }

    void noteFreed(std::uint64_t address, std::uint64_t size) {
        const std::size_t sizeClass = sizeClassOf(size);
        freedAt(address) = {address, frees[sizeClass]++, stampOf(sizeClass)};
    }

    Freed& freedAt(std::uint64_t address) {
        return freed[address * 0x9E3779B97F4A7C15U >> (64 - kFreedCacheBits)];
    }
    std::uint32_t stampOf(std::size_t sizeClass) const { return chunk * kSizeClasses + sizeClass; }

    // Without branches on the length, which is random for a program that frees at random.
    void putDistance(std::uint64_t distance) {
        const bool twoBytes = distance >= 1U << 7;
        const bool threeBytes = distance >= 1U << 14;
        putByte(DistanceFirstBytes, (distance & 0x7F) | unsigned{twoBytes} << 7);
        *next[DistanceSecondBytes] = (distance >> 7 & 0x7F) | unsigned{threeBytes} << 7;
        next[DistanceSecondBytes] += twoBytes ? 1 : 0;
        std::uint8_t* const end = putVarint(next[DistanceLaterBytes], distance >> 14);
        next[DistanceLaterBytes] = threeBytes ? end : next[DistanceLaterBytes];
    }

    // Sized for the worst case so that writing needs no check; pages never written cost nothing.
    std::unique_ptr<std::uint8_t[]> storage =
        std::make_unique_for_overwrite<std::uint8_t[]>(ColumnCount * (kColumnBytes + 320));
    std::array<std::uint8_t*, ColumnCount> next{};
    std::uint64_t firstStep = 0;
    std::uint64_t lastStep = 0;
    Id runThread = 0;
    std::uint64_t runLength = 0;
    std::uint32_t chunk = 1;
    std::uint32_t shapes = 0;
    Id lastNewSite = 0;
    std::uint64_t lastFreshEnd = 0;
    BlockId lastFreed = 0;
    std::array<Shape, std::size_t{1} << kShapeCacheBits> shapeCache{};
    std::array<std::uint32_t, kSizeClasses> frees{};
    std::array<Freed, std::size_t{1} << kFreedCacheBits> freed{};
};

MemoryEncoder::MemoryEncoder(BlockId nextBlock)
    : columns_(std::make_unique<Columns>()), firstBlock_(nextBlock), nextBlock_(nextBlock) {}

MemoryEncoder::~MemoryEncoder() = default;

BlockId MemoryEncoder::allocate(Time time, Id thread, Id site, std::uint64_t address,
                                std::uint64_t size) {
    ++events_;
    columns_->putOp(Allocate, time, thread);
    columns_->putShape(site, size);
    columns_->putAddress(address, size);
    return nextBlock_++;
}

void MemoryEncoder::release(Time time, Id thread, Id site, std::uint64_t address,
                            std::uint64_t size, BlockId block) {
    ++events_;
    Columns& columns = *columns_;
    const std::uint64_t distance = nextBlock_ - 1 - block;
    const std::uint64_t stride = zigzag(block - std::exchange(columns.lastFreed, block));
    if (stride < 0x80 && distance >= 0x20) {
        columns.putOp(FreeByStride, time, thread);
        columns.putByte(Strides, stride);
    } else {
        columns.putOp(FreeByDistance, time, thread);
        columns.putDistance(distance);
    }
    if (block < firstBlock_) columns.putShape(site, size);
    columns.noteFreed(address, size);
}

Payload MemoryEncoder::finish() {
    Columns& columns = *columns_;
    columns.endThreadRun();
    Payload payload;
    appendVarint(payload.bytes, std::exchange(events_, 0));
    appendVarint(payload.bytes, std::exchange(firstBlock_, nextBlock_));
    appendVarint(payload.bytes, std::exchange(columns.firstStep, columns.lastStep));
    appendVarint(payload.bytes, ColumnCount);
    for (std::size_t column = 0; column < ColumnCount; ++column) {
        std::uint8_t* const start = columns.start(column);
        appendSized(payload.bytes, {start, std::exchange(columns.next[column], start)});
        payload.columnEnds.push_back(payload.bytes.size());
    }
    if (columns.stampOf(0) + kSizeClasses > UINT32_MAX) {
        columns.shapeCache.fill({});
        columns.freed.fill({});
        columns.chunk = 0;
    }
    ++columns.chunk;
    columns.shapes = 0;
    columns.lastNewSite = 0;
    columns.lastFreshEnd = 0;
    columns.lastFreed = 0;
    return payload;
}

}  // namespace tidemark::protocol
