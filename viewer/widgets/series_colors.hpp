// Colours for curves that share one graph. Amber is kept for the highlight.
#pragma once

#include <QColor>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "protocol/resident.hpp"

namespace tidemark::viewer {

inline constexpr std::size_t kSeriesColors = 8;

// By place in a job's members, or by a place that BandColors gave.
QColor colorOfSeries(std::size_t place);
// Grey for a member that has no colour of its own.
QColor colorOfMember(std::optional<std::size_t> place);

// The same in every capture.
QColor colorOfResident(protocol::ResidentKind kind);

// A band's colour follows from its name, and then stays, in every graph and at every zoom. It
// moves aside only for another band of the same graph.
class BandColors {
public:
    struct Band {
        std::uint64_t key = 0;
        std::string name;
    };

    // A different place for each of up to kSeriesColors bands.
    std::vector<std::size_t> place(const std::vector<Band>& bands);

private:
    std::unordered_map<std::uint64_t, std::size_t> places_;
};

}  // namespace tidemark::viewer
