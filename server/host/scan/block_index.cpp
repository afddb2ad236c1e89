#include "server/host/scan/block_index.hpp"

#include <utility>

namespace tidemark::server {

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
    firstNodes_.resize(used.size() * kGranulesPerSegment + 2);
}

// No block is further from its place than a granule is long, so insertion takes few steps.
void BlockIndex::sortGranules(LargeVector<std::uint64_t>& tags) {
    for (Node next = 1; next < size(); ++next)
        for (Node node = next; node > 0 && spans_[node - 1].begin > spans_[node].begin; --node) {
            std::swap(spans_[node - 1], spans_[node]);
            std::swap(tags[node - 1], tags[node]);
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
