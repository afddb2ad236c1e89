#include "server/query/pointer_scans.hpp"

#include "server/model/capture.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/telling_frames.hpp"

namespace tidemark::server {
namespace {

// " from loadTable (app.cpp:11)"
std::string fromSite(TellingFrames& frames, protocol::Id site) {
    TellingFrames::Index first = 0;
    frames.forEach(frames.capture().catalog.sites[site].stack, [&](TellingFrames::Index frame) {
        first = frame;
        return false;
    });
    if (first == 0) return " with no stack";
    const SourceFrame frame = frames.describe(first);
    // A frame with no name reads as its module already.
    const std::string location =
        frame.function.empty() && frame.file.empty() ? "" : shortLocation(frame);
    return " from " + shortFunction(frame) + (location.empty() ? "" : " (" + location + ")");
}

}  // namespace

ScanPtr verdictScanOf(const Capture& capture) {
    ScanPtr scan = lastScanAt(capture, protocol::ScanMoment::AtExit);
    return scan && !hasFailed(*scan) && capture.overview.ended ? scan : nullptr;
}

ScanPtr holderScanOf(const Capture& capture) {
    using enum protocol::ScanMoment;
    ScanPtr best;
    for (const protocol::ScanMoment moment : {OnRequest, AtExit, BeforeTeardown})
        for (const ScanPtr& scan : capture.scans)
            if (scan->info.moment == moment && !hasFailed(*scan)) best = scan;
    return best;
}

bool isScannedSite(const Capture& capture, SiteIndex site) {
    return protocol::isScannedPool(capture.catalog.poolName(capture.catalog.sites[site].pool));
}

std::string nameOfHolder(TellingFrames& frames, const protocol::Holder& holder) {
    switch (holder.reach) {
        case protocol::Reach::Lost: return holder.inCycle ? "lost cycles" : "lost blocks";
        case protocol::Reach::LostIndirectly:
            return (holder.inCycle ? "cycles lost through blocks" : "blocks lost through blocks") +
                   fromSite(frames, holder.site);
        case protocol::Reach::Reachable: break;
    }
    if (holder.site == 0) return holder.name.empty() ? holder.where : holder.name;
    return (holder.name.empty() ? "blocks" : holder.name + " objects") +
           fromSite(frames, holder.site);
}

}  // namespace tidemark::server
