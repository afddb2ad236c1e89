#include "client/stream/event_window.hpp"

#include <algorithm>

namespace tidemark::client {

void EventWindow::setCapacity(std::size_t capacity) {
    const std::size_t kept = std::min(size(), capacity);
    std::vector<Event> events(std::max<std::size_t>(capacity, kMinRoom));
    forEach([&](std::uint64_t sequence, const Event& event) {
        if (sequence >= added_ - kept) events[sequence - (added_ - kept)] = event;
    });
    events_ = std::move(events);
    capacity_ = capacity;
    next_ = kept % events_.size();
    oldest_ = added_ - kept;
}

}  // namespace tidemark::client
