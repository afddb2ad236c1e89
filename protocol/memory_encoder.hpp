// Writes the payload that memory_codec.hpp describes. What each event needs is inline, for the
// collector's inner loop.
#pragma once

#include <array>
#include <memory>
#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/memory_codec.hpp"
#include "protocol/memory_format.hpp"

namespace tidemark::protocol {

class MemoryEncoder {
public:
    static constexpr std::size_t kCapacity = std::size_t{1} << 16;

    explicit MemoryEncoder(BlockId nextBlock = 1);

    // Times never go back, and are multiples of kBlockTimeStep. Neither may be called when full.
    [[gnu::always_inline]] BlockId allocate(Time time, Id thread, Id site, std::uint64_t address,
                                            std::uint64_t size) {
        putOp(Op::Allocate, time, thread);
        putShape(site, size);
        putAddress(address, size);
        return nextBlock_++;
    }
    [[gnu::always_inline]] void release(Time time, Id thread, Id site, std::uint64_t address,
                                        std::uint64_t size, BlockId block) {
        const std::uint64_t distance = nextBlock_ - 1 - block;
        const std::uint64_t stride = zigzag(block - std::exchange(lastFreed_, block));
        if (stride < 0x80 && distance >= 0x20) {
            putOp(Op::FreeByStride, time, thread);
            putByte(Column::Strides, stride);
        } else {
            putOp(Op::FreeByDistance, time, thread);
            putDistance(distance);
        }
        if (block < firstBlock_) putShape(site, size);
        const std::size_t sizeClass = memory_format::sizeClassOf(size);
        freedAt(address) = {address, frees_[sizeClass]++, stampOf(sizeClass)};
    }

    std::size_t room() const { return kCapacity - events(); }
    bool empty() const { return events() == 0; }
    bool full() const { return room() == 0; }
    BlockId nextBlock() const { return nextBlock_; }

    // Returns the events so far, and starts the next chunk.
    Payload finish();

private:
    using Op = memory_format::Op;
    using Column = memory_format::Column;

    // The odd stride keeps the columns' ends out of one another's cache sets.
    static constexpr std::size_t kColumnBytes = (kCapacity + 1) * 2 * kMaxVarintBytes + 320;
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

    std::uint8_t* start(std::size_t column) const { return storage_.get() + column * kColumnBytes; }
    std::size_t events() const { return next_[Column::Ops] - start(Column::Ops); }

    // Through a copy of the pointer, which the byte might otherwise have changed.
    [[gnu::always_inline]] void putByte(Column column, std::uint64_t value) {
        std::uint8_t* const at = next_[column];
        *at = static_cast<std::uint8_t>(value);
        next_[column] = at + 1;
    }
    [[gnu::always_inline]] void put(Column column, std::uint64_t value) {
        next_[column] = putVarint(next_[column], value);
    }

    [[gnu::always_inline]] void putOp(Op op, Time time, Id thread) {
        if (thread != runThread_) [[unlikely]]
            beginThreadRun(thread);
        const auto step = static_cast<std::uint64_t>(time / kBlockTimeStep);
        std::uint64_t pause = step - std::exchange(lastStep_, step);
        if (pause >= memory_format::kLongPause) [[unlikely]] {
            put(Column::LongPauses, pause - memory_format::kLongPause);
            pause = memory_format::kLongPause;
        }
        putByte(Column::Ops, op | pause << memory_format::kOpBits);
    }
    void beginThreadRun(Id thread);

    [[gnu::always_inline]] void putShape(Id site, std::uint64_t size) {
        const std::uint64_t hash = (site * 0x1E3779B1U + size) * 0x9E3779B97F4A7C15U;
        Shape& shape = shapeCache_[hash >> (64 - kShapeCacheBits)];
        if (shape.site == site && shape.size == size && shape.chunk == chunk_) [[likely]]
            return put(Column::Shapes, shape.number);
        putNewShape(shape, site, size);
    }
    void putNewShape(Shape& shape, Id site, std::uint64_t size);

    [[gnu::always_inline]] void putAddress(std::uint64_t address, std::uint64_t size) {
        const std::size_t sizeClass = memory_format::sizeClassOf(size);
        const Freed& last = freedAt(address);
        const std::uint32_t freesBack = frees_[sizeClass] - last.number;
        if (last.address == address && last.chunkAndClass == stampOf(sizeClass) &&
            freesBack <= memory_format::kMaxFreesBack) [[likely]]
            return putByte(Column::Reuses, freesBack);
        putByte(Column::Reuses, 0);
        put(Column::Addresses, zigzag(address - std::exchange(lastFreshEnd_, address + size)));
    }

    Freed& freedAt(std::uint64_t address) {
        return freed_[address * 0x9E3779B97F4A7C15U >> (64 - kFreedCacheBits)];
    }
    std::uint32_t stampOf(std::size_t sizeClass) const {
        return chunk_ * memory_format::kSizeClasses + sizeClass;
    }

    // Without branches on the length, which is random for a program that frees at random.
    [[gnu::always_inline]] void putDistance(std::uint64_t distance) {
        const bool twoBytes = distance >= 1U << 7;
        const bool threeBytes = distance >= 1U << 14;
        std::uint8_t* const second = next_[Column::DistanceSecondBytes];
        std::uint8_t* const later = next_[Column::DistanceLaterBytes];
        putByte(Column::DistanceFirstBytes, distance | unsigned{twoBytes} << 7);
        *second = distance >> 7 | unsigned{threeBytes} << 7;
        const std::ptrdiff_t laterBytes = putVarint(later, distance >> 14) - later;
        next_[Column::DistanceSecondBytes] = second + unsigned{twoBytes};
        next_[Column::DistanceLaterBytes] = later + (laterBytes - 1) + unsigned{threeBytes};
    }

    // Sized for the worst case so that writing needs no check; pages never written cost nothing.
    std::unique_ptr<std::uint8_t[]> storage_;
    std::array<std::uint8_t*, Column::ColumnCount> next_{};
    BlockId firstBlock_;
    BlockId nextBlock_;
    std::uint64_t firstStep_ = 0;
    std::uint64_t lastStep_ = 0;
    Id runThread_ = 0;
    std::size_t runStart_ = 0;  // in events
    std::uint32_t chunk_ = 1;
    std::uint32_t shapes_ = 0;
    Id lastNewSite_ = 0;
    std::uint64_t lastFreshEnd_ = 0;
    BlockId lastFreed_ = 0;
    std::array<std::uint32_t, memory_format::kSizeClasses> frees_{};
    std::array<Freed, std::size_t{1} << kFreedCacheBits> freed_{};
    std::array<Shape, std::size_t{1} << kShapeCacheBits> shapeCache_{};
};

}  // namespace tidemark::protocol
