#include "server/output/report/answers.hpp"

#include <algorithm>
#include <map>

#include "server/base/hash.hpp"
#include "server/base/words.hpp"
#include "server/query/block_filter.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/groups.hpp"
#include "server/query/scan.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// What earlier answers have read of a large capture would add to the next one's memory.
void makeRoomForAnswer(const Capture& capture) {
    if (hasManySites(capture)) releaseTables(capture);
}

// Zones or kernels, which come longest total first.
template <class Summary>
std::vector<Summary> inOrder(std::vector<Summary> rows, TableOrder order) {
    const auto figure = [order](const Summary& row) -> std::uint64_t {
        switch (order) {
            case TableOrder::Count: return row.totals.count;
            case TableOrder::Mean: return row.mean();
            case TableOrder::Min: return row.totals.min;
            case TableOrder::Max: return row.totals.max;
            case TableOrder::Allocated: return row.totals.allocatedBytes;
            case TableOrder::Freed: return row.totals.freedBytes;
            case TableOrder::Peak: return row.totals.peakBytes;
            default: return 0;
        }
    };
    if (order == TableOrder::Name)
        std::ranges::stable_sort(rows, {}, &Summary::name);
    else
        std::ranges::stable_sort(rows, std::greater{}, figure);
    return rows;
}

// With the inner frames of a stripped library.
bool saysLittle(const SourceFrame& frame) {
    return isPlumbing(frame) ||
           (frame.function.empty() && fileName(frame.module).find(".so") != std::string_view::npos);
}

std::vector<SiteIndex> sitesThatPass(const Capture& capture, const Filter& filter) {
    if (!overviewOf(capture).process.unknown.turnover) {
        const BlockSet all{.kind = BlockSet::Kind::Allocated, .filter = filter};
        return *narrowedTo({}, findHolders(capture, all, Grouping::Pool)).filter.sites;
    }
    const BlockFilter blocks(capture, filter);
    std::vector<SiteIndex> sites;
    for (SiteIndex site = 1; site < indexLimitsOf(capture).sites; ++site)
        if (blocks.passesSite(site)) sites.push_back(site);
    return sites;
}

bool meetsFilter(const Finding& finding, const Filter& filter,
                 const std::vector<SiteIndex>& matching) {
    if (finding.sites.empty())
        return filter.pools.empty() || std::ranges::count(filter.pools, finding.pool) > 0;
    return std::ranges::any_of(
        finding.sites, [&](SiteIndex site) { return std::ranges::binary_search(matching, site); });
}

}  // namespace

const PoolInfo* largestTensorPool(const Overview& overview) {
    const PoolInfo* largest = nullptr;
    for (const PoolInfo& pool : overview.pools)
        if (startsWithAny(pool.definition.name, {"torch:", "cupy:"}) &&
            (largest == nullptr || pool.totals.peakBytes > largest->totals.peakBytes))
            largest = &pool;
    return largest;
}

BlockSet blocksOf(const Capture& capture, const Question& question, const Suppressions& rules) {
    if (question.metric != Metric::Leaked) return question.set;
    return narrowedToLeaks(capture, rules, question.set);
}

std::vector<MetricSummary> metricsOf(const Overview& overview,
                                     const std::vector<ZoneSummary>& zones) {
    std::vector<MetricSummary> metrics;
    for (const ZoneSummary& zone : zones)
        metrics.insert(metrics.end(), zone.metrics.begin(), zone.metrics.end());
    for (const MetricSummary& metric : overview.metrics)
        if (metric.zone.empty()) metrics.push_back(metric);
    return metrics;
}

Wanted wantedBy(const Capture& capture, const Filter& filter) {
    if (filter.empty()) return nullptr;
    return [filter, matching = sitesThatPass(capture, filter)](const Finding& finding) {
        return meetsFilter(finding, filter, matching);
    };
}

Answers::Answers(const Capture& capture, const ReportOptions& options, bool needsOverview,
                 const GroupLimit& limit)
    : capture_(capture), options_(options), limit_(limit) {
    const bool meanwhile = needsOverview && !hasManySites(capture);
    findings_ =
        std::async(meanwhile ? std::launch::async : std::launch::deferred, [&capture, &options] {
            makeRoomForAnswer(capture);
            return findWanted(capture, wantedBy(capture, options.filter),
                              {.range = options.findingsRange});
        });
}

Leaks Answers::leaks() const {
    makeRoomForAnswer(capture_);
    return findLeaks(capture_, options_.suppressions, {.filter = options_.filter},
                     Grouping::StackAndLabel, {}, limit_);
}

Holders Answers::busiestSites() const {
    makeRoomForAnswer(capture_);
    const BlockSet all{.kind = BlockSet::Kind::Allocated, .filter = options_.filter};
    return findHolders(capture_, all, Grouping::Stack, {},
                       {limit_.perPool, true, limit_.joinsRelatedStacks});
}

PeakAnswer Answers::peak(const Scope& scope) {
    const bool isOfPool = scope.kind == Scope::Kind::Pool;
    if (isOfPool && !poolPeaks_) poolPeaks_.emplace(capture_, options_.filter);
    const Shares shares =
        isOfPool ? poolPeaks_->of(scope)
                 : findShares(capture_, {BlockSet::Kind::LiveAtPeak, {}, scope, options_.filter},
                              Grouping::StackAndLabel, {});
    std::uint64_t hash = std::hash<std::string>()(shares.caveat);
    for (const Share& share : shares.list)
        hash =
            mixHash(hash, mixHash(mixHash(share.site, share.count), 2 * share.bytes + share.lends));
    if (!lastPeak_ || lastPeak_->first != hash)
        lastPeak_.emplace(
            hash, PeakAnswer{holdersOf(capture_, shares, Grouping::StackAndLabel, {}, limit_),
                             holdersOf(capture_, shares, Grouping::Owner)});
    return lastPeak_->second;
}

std::vector<ZoneSummary> Answers::zones() const {
    return inOrder(zoneTable(capture_, options_.range, options_.filter), options_.order);
}

std::vector<KernelSummary> Answers::kernels() const {
    return inOrder(kernelTable(capture_, options_.range, options_.filter), options_.order);
}

std::vector<DeviceAnswer> Answers::devices() const {
    using protocol::DeviceSnapshot;
    const Overview& overview = overviewOf(capture_);
    std::map<std::int32_t, DeviceAnswer> byNumber;
    for (const protocol::Totals& place : overview.places)
        if (place.key != protocol::kHost) byNumber[place.key].totals = place;
    if (!overview.snapshots.empty())
        scanEvents(capture_, kAllTime, eventKinds<DeviceSnapshot>(), [&](const Event& event) {
            const auto& snapshot = std::get<DeviceSnapshot>(event);
            byNumber[snapshot.device].snapshots.push_back(snapshot);
        });
    for (const DeviceSnapshot& last : overview.snapshots)
        if (auto& snapshots = byNumber[last.device].snapshots; snapshots.empty())
            snapshots.push_back(last);  // a checkpoint restated it

    std::vector<DeviceAnswer> devices;
    for (auto& [number, device] : byNumber) {
        device.totals.key = number;
        if (!device.snapshots.empty()) {
            const Time fullest =
                std::ranges::min(device.snapshots, {}, &DeviceSnapshot::freeBytes).time;
            device.fullest = breakdownAt(capture_, number, fullest);
            device.last = breakdownAt(capture_, number, kAllTime.end);
        }
        devices.push_back(std::move(device));
    }
    return devices;
}

std::optional<Leaks> Answers::requestedScan() const {
    const ScanPtr scan = holderScanOf(capture_);
    if (!scan || scan->info.moment != protocol::ScanMoment::OnRequest) return std::nullopt;
    return findLeaksIn(capture_, scan, options_.suppressions, limit_);
}

Selection Answers::selection(const Question& question, GroupLimit limit) const {
    const BlockSet set = blocksOf(capture_, question, options_.suppressions);
    limit.byCount = goesByCount(question.metric);
    Selection selection{findHolders(capture_, set, question.grouping, {}, limit)};
    if (question.tree)
        selection.tree = buildTree(capture_, set,
                                   {.grouping = question.grouping,
                                    .bottomUp = question.tree == TreeOrder::BottomUp,
                                    .byCount = goesByCount(question.metric),
                                    .byLine = true,
                                    .hides = saysLittle});
    if (question.histograms) selection.histograms = findHistograms(capture_, set);
    return selection;
}

}  // namespace tidemark::server
