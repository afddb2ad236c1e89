#include <array>
#include <limits>
#include <unordered_map>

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
    explicit IdList(std::vector<Id>& ids) : ids_(ids) { ids_.clear(); }

    std::uint32_t indexOf(Id id) {
        const auto [entry, isNew] = indexes_.try_emplace(id, ids_.size());
        if (isNew) ids_.push_back(id);
        return entry->second;
    }

private:
    std::vector<Id>& ids_;
    std::unordered_map<Id, std::uint32_t> indexes_;
};

class Decoder {
public:
    Decoder(ByteView payload, MemoryBatch& batch)
        : events_(batch.events), sites_(batch.sites), threads_(batch.threads) {
        ByteReader reader(payload);
        const std::uint64_t events = reader.varint();
        batch.firstBlock = firstBlock_ = reader.varint();
        step_ = reader.varint();
        const std::uint64_t stored = reader.varint();
        for (std::uint64_t column = 0; column < stored; ++column) {
            const ByteView bytes = reader.sized();
            if (column < ColumnCount) columns_[column] = ByteReader(bytes);
        }
        require(events <= kMaxRows && events == columns_[Ops].remaining(),
                "a chunk has the wrong number of events");
        require(firstBlock_ >= 1 && firstBlock_ < kMaxBlockId, "a block id is out of range");
        require(step_ <= kMaxStep, "a time is past the limit of 36 years");
        events_.resize(events);
        allocations_.reserve(events);
    }

    void run() {
        for (std::uint32_t index = 0; index < events_.size(); ++index) {
            MemoryEvent& event = events_[index];
            const std::uint8_t code = columns_[Ops].byte();
            event.time = readTime(code >> kOpBits);
            event.thread = readThread();
            const auto op = static_cast<Op>(code & ((1U << kOpBits) - 1));
            event.isFree = op != Allocate;
            if (event.isFree)
                readFree(op, event, index);
            else
                readAllocation(event, index);
        }
    }

private:
    struct Shape {
        std::uint64_t size;
        std::uint32_t site;
    };

    BlockId nextBlock() const { return firstBlock_ + allocations_.size(); }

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
        while (runLeft_ == 0) {
            runThread_ = threads_.indexOf(columns_[Threads].varint());
            runLeft_ = columns_[Threads].varint();
        }
        --runLeft_;
        return runThread_;
    }

    void readShape(MemoryEvent& event) {
        std::uint64_t number = columns_[Shapes].varint();
        if (number == 0) {
            lastNewSite_ += unzigzag(columns_[NewShapes].varint());
            shapes_.push_back({columns_[NewShapes].varint(), sites_.indexOf(lastNewSite_)});
            require(shapes_.back().size <= kMaxBlockBytes, "a block is past the limit of 256 TiB");
            number = shapes_.size();
        }
        require(number <= shapes_.size(), "an event has an undefined shape");
        event.size = shapes_[number - 1].size;
        event.site = shapes_[number - 1].site;
    }

    void readAllocation(MemoryEvent& event, std::uint32_t index) {
        event.block = nextBlock();
        allocations_.push_back(index);
        readShape(event);
        if (const unsigned freesBack = columns_[Reuses].byte(); freesBack != 0) {
            const std::vector<std::uint32_t>& frees = frees_[sizeClassOf(event.size)];
            require(freesBack <= frees.size(), "a block reuses an address that was not freed");
            event.sameAddressAs = frees[frees.size() - freesBack];
            event.address = events_[event.sameAddressAs].address;
        } else {
            event.sameAddressAs = MemoryEvent::kNoEvent;
            event.address = lastFreshEnd_ + unzigzag(columns_[Addresses].varint());
            lastFreshEnd_ = event.address + event.size;
        }
    }

    std::uint64_t readDistance() {
        const std::uint64_t first = columns_[DistanceFirstBytes].byte();
        if (first < 0x80) return first;
        const std::uint64_t second = columns_[DistanceSecondBytes].byte();
        const std::uint64_t low = (first & 0x7F) | (second & 0x7F) << 7;
        return second < 0x80 ? low : low | columns_[DistanceLaterBytes].varint() << 14;
    }

    void readFree(Op op, MemoryEvent& event, std::uint32_t index) {
        require(op == FreeByDistance || op == FreeByStride, "an event is of an unknown kind");
        event.block = lastFreed_ = op == FreeByDistance
                                       ? nextBlock() - 1 - readDistance()
                                       : lastFreed_ + unzigzag(columns_[Strides].varint());
        require(event.block >= 1 && event.block < nextBlock(), "a freed block was not allocated");
        if (event.block < firstBlock_) {
            readShape(event);
            event.sameAddressAs = MemoryEvent::kNoEvent;
            event.address = 0;
        } else {
            event.sameAddressAs = allocations_[event.block - firstBlock_];
            const MemoryEvent& allocation = events_[event.sameAddressAs];
            event.size = allocation.size;
            event.site = allocation.site;
            event.address = allocation.address;
        }
        frees_[sizeClassOf(event.size)].push_back(index);
    }

    std::vector<MemoryEvent>& events_;
    IdList sites_;
    IdList threads_;
    std::array<ByteReader, ColumnCount> columns_;
    BlockId firstBlock_ = 0;
    std::uint64_t step_ = 0;
    std::uint32_t runThread_ = 0;
    std::uint64_t runLeft_ = 0;
    std::vector<Shape> shapes_;
    Id lastNewSite_ = 0;
    std::uint64_t lastFreshEnd_ = 0;
    BlockId lastFreed_ = 0;
    std::vector<std::uint32_t> allocations_;                      // event indexes, by block
    std::array<std::vector<std::uint32_t>, kSizeClasses> frees_;  // event indexes
};

}  // namespace

void decodeMemory(ByteView payload, MemoryBatch& batch) { Decoder(payload, batch).run(); }

}  // namespace tidemark::protocol
