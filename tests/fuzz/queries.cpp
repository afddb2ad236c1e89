#include "server/analysis/findings/findings.hpp"
#include "server/analysis/leaks/holder_tree.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/query/address_map.hpp"
#include "server/query/devices.hpp"
#include "server/query/gpu_work.hpp"
#include "server/query/histograms.hpp"
#include "server/query/resident.hpp"
#include "server/query/scan.hpp"
#include "server/query/spans.hpp"
#include "server/query/stacked.hpp"
#include "server/query/tables.hpp"
#include "server/query/tree.hpp"
#include "targets.hpp"

namespace tidemark::fuzz {
namespace {

using namespace server;

constexpr int kColumns = 6;
constexpr std::size_t kFew = 3;

void askAboutHolders(const Capture& capture, const TimeRange& range) {
    using Kind = BlockSet::Kind;
    for (const Kind kind : {Kind::LiveAtPeak, Kind::LiveAtTime, Kind::LeakedInRange,
                            Kind::AllocatedInRange, Kind::KeptInRange, Kind::Temporary})
        findHolders(capture, {kind, range}, Grouping::StackAndLabel);
    findHolders(capture, {}, Grouping::Thread);
    findHistograms(capture, {Kind::Allocated});
    findHistograms(capture, {Kind::LiveAtTime, range});
    buildTree(capture, {Kind::Allocated}, {});
    buildTree(capture, {}, {Grouping::Owner});
    buildTree(capture, narrowedTo({}, findLeaks(capture).leaked), {});
}

void askAboutScans(const Capture& capture) {
    findHolders(capture, {BlockSet::Kind::LiveAtPeak}, Grouping::Holder);
    for (const ScanPtr& scan : scansOf(capture)) {
        findLeaksIn(capture, scan);
        const HolderTree tree = buildHolderTree(capture, scan);
        const std::vector<const HolderNode*> holders = mainHolders(tree);
        if (!holders.empty()) sitesUnder(capture, *scan, holders.front()->number, true);
    }
    fateOf(capture, {1});
}

void askAboutMemory(const Capture& capture, const Viewport& view) {
    memoryCurve(capture, {}, view);
    stackedCurves(capture, {}, view);
    residentCurve(capture, view);
    const std::vector<PoolInfo>& pools = overviewOf(capture).pools;
    for (const PoolInfo& pool : std::span(pools).first(std::min(pools.size(), kFew))) {
        reservedCurve(capture, pool.definition.id, view);
        addressMapOf(capture, pool.definition.id, view.range.begin);
        adjacentEvent(capture, pool.definition.id, view.range.begin, true);
    }
    const Lifetimes lifetimes = findLifetimes(capture, view, kFew, {});
    if (lifetimes.bars.empty()) return;
    const Block& block = lifetimes.bars.front().block;
    findBlock(capture, block.id);
    pathTo(capture, block);
    usesOf(capture, block, kFew);
    framesOf(capture, describeSite(capture, block.site).stack);
}

void askAboutTimeline(const Capture& capture, const Viewport& view) {
    for (const TrackGroup& group : trackGroups(capture)) {
        findSpans(capture, group.tracks, view);
        if (group.device == protocol::kHost || group.tracks.empty()) continue;
        if (const auto work = findGpuWork(capture, group.tracks.front(), view.range))
            blocksTouchedBy(capture, *work);
    }
    for (const protocol::DeviceSnapshot& snapshot : overviewOf(capture).snapshots) {
        deviceCurve(capture, snapshot.device, DeviceFigure::Used, view);
        breakdownAt(capture, snapshot.device, view.range.end);
    }
    if (!counterNames(capture).empty()) counterCurve(capture, 0, view);
    findSteps(capture, view);
    findMarks(capture, view);
    findFailures(capture, view);
    zoneTable(capture, view.range, {});
    kernelTable(capture, view.range, {});
}

}  // namespace

void askQuestions(const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    const Time third = (overview.end - overview.begin) / 3;
    const Viewport view{{overview.begin + third, overview.end}, kColumns};
    askAboutHolders(capture, view.range);
    askAboutScans(capture);
    askAboutMemory(capture, view);
    askAboutTimeline(capture, view);
    zoneSummaries(capture);
    anomalyGroups(capture);
    listSteps(capture);
    scanAll(
        capture, kAllTime, kAllEvents, [](auto /*blocks*/) {}, [](const Event& /*event*/) {});
    findFindings(capture);
}

}  // namespace tidemark::fuzz
