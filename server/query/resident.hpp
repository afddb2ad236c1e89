// What resident memory consisted of, at a moment and over time. Only `tidemark run` measures it.
#pragma once

#include "server/model/resident.hpp"
#include "server/model/resident_names.hpp"

namespace tidemark::server {

// The newest that the capture has for that moment, or null. The `site` of each pin is a SiteIndex.
BreakdownPtr residentBreakdown(const Capture& capture, ResidentMoment moment);

// Its parts, summed by kind.
ResidentSample sampleOf(const ResidentBreakdown& breakdown);

// All the samples that the capture has in detail, as one run.
std::optional<ResidentRun> allResidentSamples(const Capture& capture);

// For each column, the sample with the highest total of those that hold at some time in it. There
// is none before the first sample, past the end and in gaps.
using ResidentCurve = std::vector<std::optional<ResidentSample>>;
ResidentCurve residentCurve(const Capture& capture, const Viewport& view,
                            const std::stop_token& stop = {});

}  // namespace tidemark::server
