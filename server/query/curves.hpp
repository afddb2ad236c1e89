// Values over time, one sample for each column. A one-event spike shows at every zoom.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

struct CurveColumn {
    bool known = false;  // false before the first value, past the end, and in most gaps
    double min = 0;
    double max = 0;
    double last = 0;
};

using Curve = std::vector<CurveColumn>;

// Live bytes. In a gap they come from a checkpoint's outline, where there is one: its extremes are
// exact, but each goes to all the columns of about a thousandth of the run.
Curve memoryCurve(const Capture& capture, const Scope& scope, const Viewport& view,
                  const std::stop_token& stop = {});

// The same with no outline, for those who need to know when an extreme was.
Curve detailedMemoryCurve(const Capture& capture, const Scope& scope, const Viewport& view,
                          const std::stop_token& stop = {});

// What a pool that lies inside its parent has taken from it.
Curve reservedCurve(const Capture& capture, PoolId pool, const Viewport& view,
                    const std::stop_token& stop = {});

struct SiteCurve {
    Curve curve;
    bool sampled = false;     // too many events in view: short spikes may be missing
    bool unusedRest = false;  // it leaves out blocks that lie inside the sites' own
};

struct SiteShare {
    std::vector<SiteIndex> sites;     // sorted
    bool leavesOutLentBytes = false;  // as in BlockSet
    Filter filter;

    bool operator==(const SiteShare&) const = default;
};

// The live bytes of some sites.
SiteCurve siteCurve(const Capture& capture, const SiteShare& share, const Viewport& view,
                    const std::stop_token& stop = {});

// In order of first use. The list only grows; a counter is known by its place in it.
std::vector<std::string> counterNames(const Capture& capture);
Curve counterCurve(const Capture& capture, std::size_t counter, const Viewport& view,
                   const std::stop_token& stop = {});

// The counters of `tidemark run` that belong on the heap's scale.
enum class Gauge { ResidentAnonymous, Limit };

std::optional<Gauge> gaugeOfCounter(std::string_view name);
// Those that the capture has, if `scope` is the whole process, the host or the pool `malloc`.
std::vector<Gauge> gaugesOf(const Capture& capture, const Scope& scope);
// In bytes.
Curve gaugeCurve(const Capture& capture, Gauge gauge, const Viewport& view,
                 const std::stop_token& stop = {});

}  // namespace tidemark::server
