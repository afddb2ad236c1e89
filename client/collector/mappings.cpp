#include "client/collector/mappings.hpp"

namespace tidemark::client {

std::vector<Mappings::Range> Mappings::overlapping(std::uint64_t start, std::uint64_t end) const {
    std::vector<Range> found;
    for (auto next = ranges_.upper_bound(start); next != ranges_.end() && next->second.start < end;
         ++next)
        found.push_back(next->second);
    return found;
}

void Mappings::remember(const Range& range) {
    ranges_.emplace(range.end, range);
    bytes_[static_cast<std::size_t>(range.use)] += range.end - range.start;
}

void Mappings::add(const BlockEvent& event, Range range) {
    range.isBlock = range.use == MappingUse::Anonymous && !liveSet_.pause().isOn();
    remember(range);
    if (range.isBlock)
        liveSet_.allocate({event.time, event.thread, event.pool, range.start, range.stack},
                          range.end - range.start, 0);
}

void Mappings::cut(const BlockEvent& event, const Range& range, std::uint64_t start,
                   std::uint64_t end) {
    ranges_.erase(range.end);
    bytes_[static_cast<std::size_t>(range.use)] -= range.end - range.start;
    std::vector<Range> left;
    for (const auto& [from, to] : {std::pair(range.start, start), std::pair(end, range.end)})
        if (from < to) left.push_back({from, to, range.use, range.stack, range.isBlock});
    for (const Range& part : left) remember(part);
    if (!range.isBlock) return;

    const auto at = [&](const Range& part) {
        return BlockEvent{event.time, event.thread, event.pool, part.start, part.stack};
    };
    if (left.empty()) return liveSet_.release(at(range));
    liveSet_.shorten(at(range), left[0].start, left[0].end - left[0].start);
    if (left.size() == 2) liveSet_.allocate(at(left[1]), left[1].end - left[1].start, 0);
}

void Mappings::map(const BlockEvent& event, std::uint64_t bytes, MappingUse use) {
    const std::optional<MappingUse> known =
        use >= MappingUse::AsLastUnmapped ? event.thread.lastUnmapped : use;
    const std::uint64_t end = event.address + bytes;
    for (const Range& range : overlapping(event.address, end))
        cut(event, range, event.address, end);
    if (known) add(event, {event.address, end, *known, event.stack});
}

void Mappings::unmap(const BlockEvent& event, std::uint64_t bytes) {
    const std::uint64_t end = event.address + bytes;
    event.thread.lastUnmapped.reset();
    for (const Range& range : overlapping(event.address, end)) {
        event.thread.lastUnmapped = range.use;
        cut(event, range, event.address, end);
    }
}

void Mappings::protect(const BlockEvent& event, std::uint64_t bytes, MappingUse use) {
    const bool opens = use == MappingUse::Anonymous;
    const std::uint64_t end = event.address + bytes;
    for (const Range& range : overlapping(event.address, end)) {
        if (range.use != (opens ? MappingUse::Inaccessible : MappingUse::Anonymous)) continue;
        cut(event, range, event.address, end);
        add(event, {std::max(range.start, event.address), std::min(range.end, end),
                    opens ? MappingUse::Anonymous : MappingUse::Inaccessible, event.stack});
    }
}

}  // namespace tidemark::client
