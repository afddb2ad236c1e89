// Resident memory as a capture keeps it: summaries of its samples, and its breakdowns.
#pragma once

#include <array>

#include "server/model/types.hpp"

namespace tidemark::server {

using protocol::ResidentBreakdown;
using protocol::ResidentKind;
using protocol::ResidentMoment;
using protocol::ResidentSample;

// In a capture, the `site` of each pin is a SiteIndex.
using BreakdownPtr = std::shared_ptr<const ResidentBreakdown>;

// Consecutive samples, as a node of a Pyramid.
struct ResidentRun {
    Time begin = 0;
    Time end = 0;
    ResidentSample highest;  // the first that has the highest total
    ResidentSample last;
    // A leaf is `count` of the samples of `chunk`, from the `first` on.
    std::uint32_t chunk = 0;
    std::uint32_t first = 0;
    std::uint32_t count = 0;

    static ResidentRun of(const ResidentSample& sample) {
        return {sample.time, sample.time, sample, sample};
    }
    void absorb(const ResidentRun& later) {
        end = later.end;
        if (later.highest.total() > highest.total()) highest = later.highest;
        last = later.last;
    }
};

// These throw FormatError for figures that no process can have, so that no sum of them overflows.
void checkResident(const ResidentSample& sample);
void checkResident(const ResidentBreakdown& breakdown);

}  // namespace tidemark::server
