// The memory graph, narrowed by a filter and split into bands by a grouping.
#pragma once

#include "server/query/curves.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

// With more owners than bands, those whose paths start alike share one: "activations/0/norm" goes
// into "activations".
struct Stacking {
    Scope scope;
    Filter filter;
    Grouping grouping = Grouping::Stack;
    std::size_t bands = 8;  // at most; 0 gives the filtered graph alone

    bool operator==(const Stacking&) const = default;
};

struct Band {
    HolderGroup group;          // its bytes are the most that the band shows; its count is 0
    std::vector<double> bytes;  // by column
};

// Each column is split at the instant of its total's `max`, so bands and rest add up to that.
struct StackedCurves {
    Curve total;
    std::vector<Band> bands;   // the groups that hold most in view, largest first
    std::vector<double> rest;  // by column
    bool sampled = false;  // too many events in view: bands, and a filtered total, may miss spikes
};

StackedCurves stackedCurves(const Capture& capture, const Stacking& stacking, const Viewport& view,
                            const std::stop_token& stop = {});

}  // namespace tidemark::server
