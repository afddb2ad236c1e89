// The writing end of one ring.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>

#include "client/rings/region.hpp"
#include "client/system/prefetch.hpp"

namespace tidemark::client {

using PayloadBytes = std::span<const std::byte>;

inline PayloadBytes bytesOf(std::string_view text) { return std::as_bytes(std::span(text)); }

template <class T>
PayloadBytes objectBytes(const T& object) {
    return std::as_bytes(std::span(&object, 1));
}

// All zeros is a writer that is not open. None of its calls changes errno.
class RingWriter {
public:
    bool open(Region& region);

    // Stamps `record` with the time, and publishes it. If there is no room it is counted as lost.
    void write(const Record& record) {
        if (!tryWrite(record)) [[unlikely]]
            countLost();
    }
    bool tryWrite(const Record& record) {
        if (next_ == last_ && !turnPage()) [[unlikely]]
            return false;
        put(record, stamp(clock_));
        return true;
    }
    void write(Record record, std::initializer_list<PayloadBytes> payload);

    // The same with no call, so that the caller needs no stack frame. False if that cannot be done.
    bool writeAtOnce(const Record& record) {
        if (next_ == last_ || clock_ != ClockSource::CycleCounter) [[unlikely]]
            return false;
        put(record, stamp(ClockSource::CycleCounter));
        return true;
    }

    Region& region() const { return *region_; }
    void setHome(const void* home) { ring_->home.store(home); }
    void setStackRoom(std::span<std::byte> room) {
        ring_->stackRoom.store(nullptr);
        ring_->stackRoomBytes.store(room.size());
        ring_->stackRoom.store(room.data());
    }
    void avoidCycleCounter(bool avoids) {
        clock_ = avoids ? ClockSource::Monotonic : region_->clock;
    }
    bool isPaused() const { return region_->paused.load(std::memory_order_relaxed); }
    // If recording is paused, counts an allocation as left out.
    bool skipsAllocation() {
        if (!isPaused()) [[likely]]
            return false;
        countPausedAllocation();
        return true;
    }
    void countPausedAllocation() {
        std::atomic<std::uint64_t>& count = ring_->pausedAllocations;
        count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }

    // For records that have no time. Returns where to put the payload before calling
    // publishReserved(), or null if there is no room.
    std::uint64_t* reserve(Record record, std::size_t payloadBytes);
    void publishReserved() { publish(1 + next_->payloadRecords); }
    bool writeDefinition(Record record, std::initializer_list<PayloadBytes> parts);

    // Goes back to just after the last published record, when a call here was never finished.
    void rewind();
    void countLost();

    // Writes ThreadEnd, for which there is always room, and leaves the ring to the collector.
    void close();

private:
    // The collector's core has each line last. Taking one back can last as long as ten events.
    static constexpr std::ptrdiff_t kPrefetchRecords = 24;

    // Loads keep their order, so a thread that has seen another's free also sees that thread here.
    bool isAlone() const { return region_->threadsSeen.load(std::memory_order_acquire) == 1; }
    std::uint64_t stamp(ClockSource clock) const { return readTicks(clock, isAlone()); }
    void put(Record record, std::uint64_t ticks) {
        record.ticks = ticks;
        *next_ = record;
        prefetchForWriting(std::min(next_ + kPrefetchRecords, last_));
        publish(1);
    }
    void publish(std::size_t records) {
        next_ += records;
        ring_->head.store(positionOf(next_), std::memory_order_release);
    }
    Position positionOf(const Record* record) const {
        return static_cast<Position>((reinterpret_cast<std::uintptr_t>(record) - origin_) /
                                     sizeof(Record));
    }
    void moveTo(std::uint32_t page);
    bool turnPage();

    Record* next_ = nullptr;
    Record* last_ = nullptr;     // the page's last record is kept for NextPage or ThreadEnd
    std::uintptr_t origin_ = 0;  // where position 0 would lie, going by this page
    Ring* ring_ = nullptr;
    Region* region_ = nullptr;
    ClockSource clock_{};
    std::uint32_t newestPage_ = 0;  // the one in use, unless rewind() has gone back from it
};

}  // namespace tidemark::client
