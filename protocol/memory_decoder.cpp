#include <array>
#include <limits>
#include <memory>

#include "protocol/bytes.hpp"
#include "protocol/memory_codec.hpp"
#include "protocol/memory_format.hpp"

namespace tidemark::protocol {
namespace {

using namespace memory_format;

constexpr std::uint64_t kMaxStep = std::numeric_limits<Time>::max() / kBlockTimeStep / 4;

void require(bool holds, const char* otherwise) {
    if (!holds) [[unlikely]]
        throw FormatError(otherwise);
}

// Lists each id once, in order of first use.
class IdList {
public:
    // It will be asked at most `uses` times.
    IdList(std::vector<Id>& ids, std::size_t uses)
        : ids_(ids), places_(std::bit_ceil(2 * uses + 2)) {
        ids_.clear();
    }

    // Ids mostly count up, so the first probe keeps neighbours together.
    std::uint32_t indexOf(Id id) {
        for (std::size_t probe = id;; probe += (id * 0x9E3779B97F4A7C15U) >> 40 | 1) {
            std::uint32_t& place = places_[probe & (places_.size() - 1)];
            if (place == 0) {
                ids_.push_back(id);
                place = static_cast<std::uint32_t>(ids_.size());
            }
            if (ids_[place - 1] == id) return place - 1;
        }
    }

private:
    std::vector<Id>& ids_;
    std::vector<std::uint32_t> places_;  // counted from 1
};

// The events are only written. They do not fit in the processor's nearer caches, so what later
// events refer to is kept in smaller tables.
class Decoder {
public:
    Decoder(ByteView payload, MemoryBatch& batch)
        : events_(batch.events),
          columns_(open(payload, batch)),
          sites_(batch.sites, std::min(events_.size(), columns_[NewShapes].remaining() / 2)),
          threads_(batch.threads, std::min(events_.size(), columns_[Threads].remaining() / 2)),
          allocations_(std::make_unique_for_overwrite<Allocation[]>(events_.size())) {}

    [[gnu::flatten]] void run() {
        std::uint32_t index = 0;
        for (MemoryEvent& event : events_) {
            const std::uint8_t code = columns_[Ops].byte();
            event.time = readTime(code >> kOpBits);
            event.thread = readThread();
            const auto op = static_cast<Op>(code & ((1U << kOpBits) - 1));
            event.isFree = op != Allocate;
            if (op != Allocate)
                readFree(op, event, index++);
            else
                readAllocation(event, index++);
        }
    }

private:
    using Columns = std::array<ByteReader, ColumnCount>;
    struct Shape {
        std::uint64_t size;
        std::uint32_t site;
        std::uint32_t sizeClass;
    };
    struct Allocation {
        std::uint64_t address;
        std::uint32_t event;
        std::uint32_t shape;
    };
    struct Free {
        std::uint64_t address;
        std::uint32_t event;
    };
    // The latest of one size class.
    struct RecentFrees {
        static constexpr std::uint32_t kKept = kMaxFreesBack + 1;

        std::unique_ptr<Free[]> ring;
        std::uint32_t count = 0;
    };

    Columns open(ByteView payload, MemoryBatch& batch) {
        ByteReader reader(payload);
        const std::uint64_t events = reader.varint();
        batch.firstBlock = firstBlock_ = reader.varint();
        step_ = reader.varint();
        const std::uint64_t stored = reader.varint();
        Columns columns;
        for (std::uint64_t column = 0; column < stored; ++column) {
            const ByteView bytes = reader.sized();
            if (column < ColumnCount) columns[column] = ByteReader(bytes);
        }
        require(events <= kMaxRows && events == columns[Ops].remaining(),
                "a chunk has the wrong number of events");
        require(firstBlock_ >= 1 && firstBlock_ < kMaxBlockId, "a block id is out of range");
        require(step_ <= kMaxStep, "a time is past the limit of 36 years");
        batch.events.resize(events);
        return columns;
    }

    BlockId nextBlock() const { return firstBlock_ + allocated_; }

    Time readTime(std::uint64_t pause) {
        step_ += pause;
        if (pause == kLongPause) {
            const std::uint64_t more = columns_[LongPauses].varint();
            require(more <= kMaxStep && step_ + more <= kMaxStep,
                    "a time is past the limit of 36 years");
            step_ += more;
        }
        return static_cast<Time>(step_) * kBlockTimeStep;
    }

    std::uint32_t readThread() {
        if (runLeft_ == 0) [[unlikely]] {
            Id thread = 0;
            while (runLeft_ == 0) {
                thread = columns_[Threads].varint();
                runLeft_ = columns_[Threads].varint();
            }
            runThread_ = threads_.indexOf(thread);
        }
        --runLeft_;
        return runThread_;
    }

    // Returns its place in `shapes_`.
    std::uint32_t readShape() {
        std::uint64_t number = columns_[Shapes].shortVarint();
        if (number == 0) {
            lastNewSite_ += unzigzag(columns_[NewShapes].shortVarint());
            const std::uint64_t size = columns_[NewShapes].shortVarint();
            require(size <= kMaxBlockBytes, "a block is past the limit of 256 TiB");
            const auto sizeClass = static_cast<std::uint32_t>(sizeClassOf(size));
            shapes_.push_back({size, sites_.indexOf(lastNewSite_), sizeClass});
            if (std::unique_ptr<Free[]>& ring = frees_[sizeClass].ring; !ring)
                ring = std::make_unique_for_overwrite<Free[]>(RecentFrees::kKept);
            number = shapes_.size();
        }
        require(number <= shapes_.size(), "an event has an undefined shape");
        return static_cast<std::uint32_t>(number - 1);
    }

    void readAllocation(MemoryEvent& event, std::uint32_t index) {
        const std::uint32_t place = readShape();
        const Shape shape = shapes_[place];
        Free reused{0, MemoryEvent::kNoEvent};
        if (const unsigned freesBack = columns_[Reuses].byte(); freesBack != 0) {
            const RecentFrees& frees = frees_[shape.sizeClass];
            require(freesBack <= frees.count, "a block reuses an address that was not freed");
            reused = frees.ring[(frees.count - freesBack) % RecentFrees::kKept];
        } else {
            reused.address = lastFreshEnd_ + unzigzag(columns_[Addresses].varint());
            lastFreshEnd_ = reused.address + shape.size;
        }
        event.block = nextBlock();
        event.size = shape.size;
        event.address = reused.address;
        event.sameAddressAs = reused.event;
        event.site = shape.site;
        allocations_[allocated_++] = {reused.address, index, place};
    }

    std::uint64_t readDistance() {
        const std::uint64_t first = columns_[DistanceFirstBytes].byte();
        if (first < 0x80) return first;
        const std::uint64_t second = columns_[DistanceSecondBytes].byte();
        const std::uint64_t low = (first & 0x7F) | (second & 0x7F) << 7;
        return second < 0x80 ? low : low | columns_[DistanceLaterBytes].shortVarint() << 14;
    }

    void readFree(Op op, MemoryEvent& event, std::uint32_t index) {
        require(op == FreeByDistance || op == FreeByStride, "an event is of an unknown kind");
        const BlockId block = op == FreeByDistance
                                  ? nextBlock() - 1 - readDistance()
                                  : lastFreed_ + unzigzag(columns_[Strides].shortVarint());
        require(block >= 1 && block < nextBlock(), "a freed block was not allocated");
        const Allocation made = block < firstBlock_
                                    ? Allocation{0, MemoryEvent::kNoEvent, readShape()}
                                    : allocations_[block - firstBlock_];
        const Shape shape = shapes_[made.shape];
        event.block = lastFreed_ = block;
        event.size = shape.size;
        event.address = made.address;
        event.sameAddressAs = made.event;
        event.site = shape.site;
        RecentFrees& frees = frees_[shape.sizeClass];
        frees.ring[frees.count++ % RecentFrees::kKept] = {made.address, index};
    }

    std::vector<MemoryEvent>& events_;
    BlockId firstBlock_ = 0;
    std::uint64_t step_ = 0;
    Columns columns_;
    IdList sites_;
    IdList threads_;
    std::uint32_t runThread_ = 0;
    std::uint64_t runLeft_ = 0;
    std::vector<Shape> shapes_;
    Id lastNewSite_ = 0;
    std::uint64_t lastFreshEnd_ = 0;
    BlockId lastFreed_ = 0;
    std::unique_ptr<Allocation[]> allocations_;  // by block
    std::size_t allocated_ = 0;
    std::array<RecentFrees, kSizeClasses> frees_;
};

}  // namespace

void decodeMemory(ByteView payload, MemoryBatch& batch) { Decoder(payload, batch).run(); }

}  // namespace tidemark::protocol
