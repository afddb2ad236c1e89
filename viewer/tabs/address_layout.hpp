// Lays a pool's segments end to end on one line of pixels, which the map then wraps into rows.
#pragma once

#include <functional>

#include "server/query/address_map.hpp"

namespace tidemark::viewer {

class AddressLayout {
public:
    struct Stretch {
        double begin = 0;
        double end = 0;
    };

    // Blocks that are drawn as one: a single one, or all that start in one pixel.
    struct Run {
        Stretch place;
        const server::MappedBlock* largest = nullptr;  // of the first few, if there are many
        std::size_t count = 1;
        double cover = 1;  // the share of it that its blocks take up
    };

    AddressLayout() = default;
    // It comes to `length` pixels, unless there are too many segments for that. `map` outlives it.
    AddressLayout(const server::AddressMap& map, double length);

    double length() const { return places_.empty() ? 0 : places_.back().end; }
    Stretch placeOf(std::size_t segment) const { return places_[segment]; }
    // Nothing if it starts in no segment.
    std::optional<Stretch> placeOf(server::AddressRange range) const;
    // The first that ends after `position`; the number of segments if none does.
    std::size_t segmentFrom(double position) const;
    std::uint64_t addressAt(std::size_t segment, double position) const;
    // Its work follows the length of `visible`, and not the number of blocks.
    void visitRuns(std::size_t segment, Stretch visible,
                   const std::function<void(const Run&)>& visit) const;

private:
    double positionOf(std::size_t segment, std::uint64_t address) const;

    const server::AddressMap* map_ = nullptr;
    std::vector<Stretch> places_;
};

}  // namespace tidemark::viewer
