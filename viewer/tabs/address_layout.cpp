#include "viewer/tabs/address_layout.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace tidemark::viewer {
namespace {

constexpr double kSegmentGap = 5;
constexpr double kLeastSegment = 2;
// Of the blocks in one pixel, only so many are looked at.
constexpr std::ptrdiff_t kBlocksSampled = 16;

}  // namespace

AddressLayout::AddressLayout(const server::AddressMap& map, double length) : map_(&map) {
    const double fixed =
        static_cast<double>(map.segments.size()) * (kSegmentGap + kLeastSegment) - kSegmentGap;
    const double pixelsPerByte = std::max(length - fixed - 1, length / 2) /
                                 static_cast<double>(std::max<std::uint64_t>(map.segmentBytes, 1));
    double position = 0;
    for (const server::Segment& segment : map.segments) {
        const double width =
            kLeastSegment + static_cast<double>(segment.range.size) * pixelsPerByte;
        places_.push_back({position, position + width});
        position += width + kSegmentGap;
    }
}

double AddressLayout::positionOf(std::size_t segment, std::uint64_t address) const {
    const server::AddressRange& range = map_->segments[segment].range;
    const double share = static_cast<double>(std::max(address, range.address) - range.address) /
                         static_cast<double>(std::max<std::uint64_t>(range.size, 1));
    return std::lerp(places_[segment].begin, places_[segment].end, std::min(share, 1.0));
}

std::uint64_t AddressLayout::addressAt(std::size_t segment, double position) const {
    const server::AddressRange& range = map_->segments[segment].range;
    const auto [begin, end] = places_[segment];
    const double share = std::clamp((position - begin) / (end - begin), 0.0, 1.0);
    return range.address + static_cast<std::uint64_t>(share * static_cast<double>(range.size));
}

std::optional<AddressLayout::Stretch> AddressLayout::placeOf(server::AddressRange range) const {
    if (!map_) return std::nullopt;
    const auto found = std::ranges::partition_point(
        map_->segments, [&](const auto& segment) { return segment.range.end() <= range.address; });
    if (found == map_->segments.end() || found->range.address > range.address) return std::nullopt;
    const auto segment = static_cast<std::size_t>(found - map_->segments.begin());
    return Stretch{positionOf(segment, range.address), positionOf(segment, range.end())};
}

std::size_t AddressLayout::segmentFrom(double position) const {
    return std::ranges::upper_bound(places_, position, {}, &Stretch::end) - places_.begin();
}

void AddressLayout::visitRuns(std::size_t segment, Stretch visible,
                              const std::function<void(const Run&)>& visit) const {
    const std::vector<server::MappedBlock>& blocks = map_->segments[segment].blocks;
    const auto placeOfBlock = [&](const server::MappedBlock& block) {
        return Stretch{positionOf(segment, block.range.address),
                       positionOf(segment, block.range.end())};
    };
    auto first = std::ranges::partition_point(
        blocks, [&](const auto& block) { return placeOfBlock(block).end < visible.begin; });
    while (first != blocks.end() && placeOfBlock(*first).begin < visible.end) {
        const Stretch place = placeOfBlock(*first);
        if (place.end - place.begin >= 1) {
            visit({place, &*first++});
            continue;
        }
        const double pixel = std::floor(place.begin);
        auto last = std::partition_point(first + 1, blocks.end(), [&](const auto& block) {
            return placeOfBlock(block).begin < pixel + 1;
        });
        if (const Stretch tail = placeOfBlock(*(last - 1)); tail.end - tail.begin >= 1) --last;
        const std::span sample(first, std::min(last - first, kBlocksSampled));
        double covered = 0;
        for (const server::MappedBlock& block : sample)
            covered += placeOfBlock(block).end - placeOfBlock(block).begin;
        const auto count = static_cast<std::size_t>(last - first);
        covered *= static_cast<double>(count) / static_cast<double>(sample.size());
        // Up to the next block and not by the pixel, or packed blocks would show false stripes.
        const double next = last == blocks.end() ? places_[segment].end : placeOfBlock(*last).begin;
        const auto sizeOf = [](const server::MappedBlock& block) { return block.range.size; };
        visit({{pixel, pixel + 1},
               &*std::ranges::max_element(sample, {}, sizeOf),
               count,
               std::min(covered / std::clamp(next - place.begin, 1e-9, 2.0), 1.0)});
        first = last;
    }
}

}  // namespace tidemark::viewer
