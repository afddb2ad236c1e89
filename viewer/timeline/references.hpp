// Lines that a memory graph is read against, such as resident memory or a limit.
#pragma once

#include <set>

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

// What one memory graph shows. TrackList decides it.
struct GraphPlan {
    server::Scope scope;
    server::PoolId reservingPool = 0;    // whose reserved bytes go beside the live ones
    std::optional<std::int32_t> device;  // whose driver's figures do
    std::vector<server::Gauge> gauges;
};

inline constexpr const char* kLimitExplanation =
    "The control group's limit. It counts resident memory, of all the group's processes together.";

struct Reference {
    // In the order in which they are let into the scale.
    enum class Kind { Unfiltered, Resident, Driver, Limit, Capacity };
    Kind kind = Kind::Unfiltered;
    server::Curve curve;
    double highest = 0;
    QString explanation;

    QString name() const;
    CurveLook look() const;
    bool isCeiling() const { return kind == Kind::Limit || kind == Kind::Capacity; }
};

// A filtered graph has only its unfiltered self, since the others know nothing of the filter.
std::vector<Reference> findReferences(const server::Capture& capture, const GraphPlan& plan,
                                      bool filtered, const server::Viewport& view,
                                      const std::stop_token& stop);

// The top of a scale that holds `highest` and the references near it. Those that would flatten
// the graph are left above it, unless the user has asked for them.
double scaleTop(double highest, const std::vector<Reference>& references,
                const std::set<Reference::Kind>& askedFor);

}  // namespace tidemark::viewer
