// The last so many allocations and frees, for the app to ask about.
#pragma once

#include <span>
#include <vector>

#include "client/stream/swept_interner.hpp"

namespace tidemark::client {

class EventWindow {
public:
    static constexpr std::size_t kMaxCapacity = std::size_t{1} << 24;
    static constexpr protocol::Time kIsAllocation = -1;

    struct Event {
        protocol::Time time;
        protocol::Time blockStart;  // of a freed block
        std::uint64_t address;
        std::uint64_t size;
        std::uint64_t poolBytesAfter;
        std::uint64_t totalBytesAfter;
        Index site;
        Index freeLabel;

        bool isFree() const { return blockStart != kIsAllocation; }
    };

    void add(const Event& event) {
        room().front() = event;
        fill(1);
    }
    // Or write to the start of the first, which is never empty, and tell the second how many.
    std::span<Event> room() { return std::span(events_).subspan(next_); }
    void fill(std::size_t count) {
        added_ += count;
        next_ += count;
        if (next_ == events_.size()) next_ = 0;
    }

    // Oldest first, as `visit(sequence, event)`.
    template <class Visit>
    void forEach(Visit visit) const {
        const std::size_t count = size();
        for (std::size_t back = count; back != 0; --back)
            visit(added_ - back, events_[(next_ + events_.size() - back) % events_.size()]);
    }

    // Keeps the newest events.
    void setCapacity(std::size_t capacity);
    void clear() { added_ = oldest_ = 0; }

private:
    static constexpr std::size_t kMinRoom = 256;  // so that runs of events stay long

    std::size_t size() const { return std::min<std::uint64_t>(added_ - oldest_, capacity_); }

    std::size_t capacity_ = 4096;
    std::vector<Event> events_{capacity_};
    std::size_t next_ = 0;
    std::uint64_t added_ = 0;
    std::uint64_t oldest_ = 0;  // those before it were dropped when the capacity changed
};

}  // namespace tidemark::client
