#include "server/scan/block_index.hpp"

#include <numeric>
#include <utility>

namespace tidemark::server {

// A counting sort by granule, whose counts become the tables.
BlockIndex::BlockIndex(const std::vector<AddressSpan>& spans, std::vector<std::uint32_t>& places) {
    for (const AddressSpan& span : spans) addSegment(span.begin);
    makeTables();
    const auto granuleOf = [this](const AddressSpan& span) -> Node& {
        return firstNodes_[granuleAt(*segmentAt(span.begin), span.begin)];
    };
    for (const AddressSpan& span : spans) ++granuleOf(span);
    std::inclusive_scan(firstNodes_.begin(), firstNodes_.end(), firstNodes_.begin());
    spans_.resize(spans.size());
    places.resize(spans.size());
    for (auto place = static_cast<std::uint32_t>(spans.size()); place-- > 0;) {
        const Node node = --granuleOf(spans[place]);
        spans_[node] = spans[place];
        places[node] = place;
    }
    sortGranules(places);
    addCoveredSegments();
}

BlockIndex::Segment& BlockIndex::addSegment(std::uint64_t address) {
    if (segmentCount_ * 4 >= segments_.size())
        for (const Segment& moved :
             std::exchange(segments_, std::vector<Segment>(segments_.size() * 2)))
            if (moved.key != 0) segments_[slotOf(moved.key)] = moved;
    Segment& segment = segments_[slotOf(keyOf(address))];
    if (std::exchange(segment.key, keyOf(address)) == 0) ++segmentCount_;
    return segment;
}

void BlockIndex::makeTables() {
    std::vector<Segment*> used;
    for (Segment& segment : segments_)
        if (segment.key != 0) used.push_back(&segment);
    std::ranges::sort(used, {}, &Segment::key);
    for (std::uint32_t table = 0; table < used.size(); ++table) used[table]->table = table;
    firstNodes_.resize(used.size() * kGranulesPerSegment + 1);
}

// No block is further from its place than a granule is long, so insertion takes few steps.
void BlockIndex::sortGranules(std::vector<std::uint32_t>& places) {
    for (Node next = 1; next < size(); ++next)
        for (Node node = next; node > 0 && spans_[node - 1].begin > spans_[node].begin; --node) {
            std::swap(spans_[node - 1], spans_[node]);
            std::swap(places[node - 1], places[node]);
        }
}

void BlockIndex::addCoveredSegments() {
    constexpr std::uint64_t kSegmentBytes = std::uint64_t{1} << kSegmentBits;
    for (Node node = 0; node < size(); ++node)
        for (std::uint64_t address = (spans_[node].begin | (kSegmentBytes - 1)) + 1;
             address < spans_[node].end; address += kSegmentBytes)
            addSegment(address).covering = node;
}

}  // namespace tidemark::server
