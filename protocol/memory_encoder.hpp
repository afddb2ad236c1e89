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

    struct Block {
        Id site;
        std::uint64_t address;
        std::uint64_t size;
    };
    // Up to 256 events of one thread.
    struct Run {
        Id thread;
        std::span<const std::int64_t> steps;  // each one's time, in units of kBlockTimeStep
        const BlockId* freed;                 // the block that each frees; 0 for an allocation
        std::span<const std::uint8_t> frees;  // which events are frees, in order
    };

    // Times never go back, and are multiples of kBlockTimeStep. There must be room for the events.
    BlockId allocate(Time time, Id thread, Id site, std::uint64_t address, std::uint64_t size) {
        const std::int64_t step = time / kBlockTimeStep;
        const BlockId none = 0;
        add({thread, {&step, 1}, &none, {}}, [&](std::size_t) {
            return Block{site, address, size};
        });
        return nextBlock_ - 1;
    }
    void release(Time time, Id thread, Id site, std::uint64_t address, std::uint64_t size,
                 BlockId block) {
        const std::int64_t step = time / kBlockTimeStep;
        const std::uint8_t first = 0;
        add({thread, {&step, 1}, &block, {&first, 1}}, [&](std::size_t) {
            return Block{site, address, size};
        });
    }
    // `blockAt(index)` gives the Block of each event. It writes a few columns at a time, so that
    // their ends stay in registers.
    template <class BlockAt>
    [[gnu::always_inline]] void add(const Run& run, BlockAt blockAt) {
        if (run.thread != runThread_) [[unlikely]]
            beginThreadRun(run.thread);
        std::uint8_t* const ops = next_[Column::Ops];
        putPauses(run.steps);
        putFreedBlocks(run, ops);
        putShapesAndAddresses(run, blockAt);
        nextBlock_ += run.steps.size() - run.frees.size();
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
    static constexpr std::uint64_t kHashFactor = 0x9E3779B97F4A7C15U;

    struct Shape {
        Id site = 0;
        std::uint64_t size = 0;
        std::uint64_t serial = 0;  // counts through all chunks, from 1
    };

    struct Freed {
        std::uint64_t address = 0;
        std::uint64_t serial = 0;  // see `frees_`
    };

    std::uint8_t* start(std::size_t column) const { return storage_.get() + column * kColumnBytes; }
    std::size_t events() const { return next_[Column::Ops] - start(Column::Ops); }

    void put(Column column, std::uint64_t value) {
        next_[column] = putVarint(next_[column], value);
    }
    void beginThreadRun(Id thread);

    // Each event becomes an allocation, until putFreedBlocks() says otherwise.
    [[gnu::always_inline]] void putPauses(std::span<const std::int64_t> steps) {
        static_assert(Op::Allocate == 0);
        std::uint8_t* ops = next_[Column::Ops];
        std::uint64_t last = lastStep_;
        for (const std::uint64_t step : steps) {
            std::uint64_t pause = step - std::exchange(last, step);
            if (pause >= memory_format::kLongPause) [[unlikely]] {
                put(Column::LongPauses, pause - memory_format::kLongPause);
                pause = memory_format::kLongPause;
            }
            *ops++ = static_cast<std::uint8_t>(pause << memory_format::kOpBits);
        }
        next_[Column::Ops] = ops;
        lastStep_ = last;
    }

    [[gnu::always_inline]] void putFreedBlocks(const Run& run, std::uint8_t* ops) {
        std::uint8_t* first = next_[Column::DistanceFirstBytes];
        std::uint8_t* second = next_[Column::DistanceSecondBytes];
        std::uint8_t* later = next_[Column::DistanceLaterBytes];
        const BlockId* const freed = run.freed;
        BlockId last = lastFreed_;
        BlockId newestLessIndex =
            nextBlock_;  // the newest block at an event, less the event's index
        for (const std::size_t at : run.frees) {
            const BlockId block = freed[at];
            const std::uint64_t distance = --newestLessIndex + at - block;
            const std::uint64_t stride = block - std::exchange(last, block);
            if (stride + 0x40 < 0x80 && distance >= 0x20) {
                ops[at] |= Op::FreeByStride;
                *next_[Column::Strides]++ = static_cast<std::uint8_t>(zigzag(stride));
                continue;
            }
            ops[at] |= Op::FreeByDistance;
            // Without branches on the length, which is random for a program that frees at random.
            const std::size_t twoBytes = distance >= 1U << 7;
            const std::size_t threeBytes = distance >= 1U << 14;
            *first++ = static_cast<std::uint8_t>(distance | twoBytes << 7);
            *second = static_cast<std::uint8_t>(distance >> 7 | threeBytes << 7);
            second += twoBytes;
            later = putVarint(later, distance >> 14) - 1 + threeBytes;
        }
        next_[Column::DistanceFirstBytes] = first;
        next_[Column::DistanceSecondBytes] = second;
        next_[Column::DistanceLaterBytes] = later;
        lastFreed_ = last;
    }

    template <class BlockAt>
    [[gnu::always_inline]] void putShapesAndAddresses(const Run& run, BlockAt blockAt) {
        std::uint8_t* shapes = next_[Column::Shapes];
        std::uint8_t* reuses = next_[Column::Reuses];
        const BlockId* const freed = run.freed;
        const std::size_t count = run.steps.size();
        for (std::size_t at = 0; at != count; ++at) {
            const Block block = blockAt(at);
            std::uint64_t& frees = frees_[memory_format::sizeClassOf(block.size)];
            Freed& last = freed_[block.address * kHashFactor >> (64 - kFreedCacheBits)];
            if (freed[at] != 0) {
                last = {block.address, frees++};
                if (freed[at] >= firstBlock_) continue;
            } else if (const std::uint64_t freesBack = frees - last.serial;
                       last.address == block.address && freesBack <= memory_format::kMaxFreesBack) {
                *reuses++ = static_cast<std::uint8_t>(freesBack);
            } else {
                *reuses++ = 0;
                putAddressDifference(zigzag(
                    block.address - std::exchange(lastFreshEnd_, block.address + block.size)));
            }
            Shape& shape = shapeCache_[(block.site * 0x1E3779B1U + block.size) * kHashFactor >>
                                       (64 - kShapeCacheBits)];
            if (shape.site == block.site && shape.size == block.size &&
                shape.serial > earlierShapes_) [[likely]] {
                shapes = putVarint(shapes, shape.serial - earlierShapes_);
            } else {
                *shapes++ = 0;
                putNewShape(shape, block.site, block.size);
            }
        }
        next_[Column::Shapes] = shapes;
        next_[Column::Reuses] = reuses;
    }
    void putNewShape(Shape& shape, Id site, std::uint64_t size);

    // A varint, with no branch on lengths up to four bytes, which vary at random in a large heap.
    [[gnu::always_inline]] void putAddressDifference(std::uint64_t value) {
        if (value >= 1U << 28) [[unlikely]]
            return put(Column::Addresses, value);
        auto bytes = static_cast<std::uint32_t>(value);
        bytes += (bytes & 0xFFFC000) * 3;  // to two halves of 14 bits
        bytes += bytes & 0x3F803F80;       // to four bytes of 7 bits
        const unsigned highestBit = 31 - std::countl_zero(bytes | 1);
        bytes |= 0x80808080 & ((1U << highestBit) - 1);
        std::uint8_t* const at = next_[Column::Addresses];
        std::memcpy(at, &bytes, sizeof bytes);
        next_[Column::Addresses] = at + highestBit / 8 + 1;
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
    std::uint64_t shapes_ = 0;
    std::uint64_t earlierShapes_ = 0;  // those of earlier chunks
    Id lastNewSite_ = 0;
    std::uint64_t lastFreshEnd_ = 0;
    BlockId lastFreed_ = 0;
    // The serial of the next free in each size class. Those of different classes and chunks are far
    // apart, so a free that is only a few back is of the same class and chunk.
    std::array<std::uint64_t, memory_format::kSizeClasses> frees_{};
    std::array<Freed, std::size_t{1} << kFreedCacheBits> freed_{};
    std::array<Shape, std::size_t{1} << kShapeCacheBits> shapeCache_{};
};

}  // namespace tidemark::protocol
