#include "server/output/report/answers.hpp"

#include <algorithm>
#include <map>

#include "server/base/words.hpp"
#include "server/query/block_filter.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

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

BlockSet blocksOf(const Capture& capture, const Question& question, const Suppressions& rules) {
    if (question.metric != Metric::Leaked) return question.set;
    return narrowedTo(question.set, findLeaks(capture, rules, question.set).leaked);
}

Holders holdersOf(const Capture& capture, const BlockSet& set, const Question& question) {
    Holders holders = findHolders(capture, set, question.grouping);
    return goesByCount(question.metric) ? mostBlocksFirst(std::move(holders)) : std::move(holders);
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

// Sorts small keys, and then moves each group once.
Holders mostBlocksFirst(Holders holders) {
    std::vector<std::pair<std::uint64_t, HolderGroup*>> ranks;
    ranks.reserve(holders.groups.size());
    for (HolderGroup& group : holders.groups) ranks.emplace_back(~group.count, &group);
    std::ranges::sort(ranks);
    std::vector<HolderGroup> sorted;
    sorted.reserve(ranks.size());
    for (const auto& [rank, group] : ranks) sorted.push_back(std::move(*group));
    holders.groups = std::move(sorted);
    return holders;
}

Holders findHolders(const Capture& capture, const Question& question, const Suppressions& rules) {
    return holdersOf(capture, blocksOf(capture, question, rules), question);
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
                 std::size_t stacksPerPool)
    : capture_(capture), options_(options), stacksPerPool_(stacksPerPool) {
    const std::launch when = needsOverview ? std::launch::async : std::launch::deferred;
    findings_ = std::async(when, [&capture, &options] {
        return findWanted(capture, wantedBy(capture, options.filter),
                          {.range = options.findingsRange});
    });
    busiestSites_ = std::async(when, [&capture, &options, stacksPerPool] {
        const BlockSet all{.kind = BlockSet::Kind::Allocated, .filter = options.filter};
        return mostBlocksFirst(
            findHolders(capture, all, Grouping::Stack, {}, {stacksPerPool, true}));
    });
    leaks_ = std::async(when, [&capture, &options] {
        return findLeaks(capture, options.suppressions, {.filter = options.filter});
    });
}

Holders Answers::peakHolders(const Scope& scope, Grouping grouping) const {
    return findHolders(
        capture_, {BlockSet::Kind::LiveAtPeak, {}, scope, options_.filter}, grouping, {},
        grouping == Grouping::StackAndLabel ? GroupLimit{stacksPerPool_} : GroupLimit{});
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
    return findLeaksIn(capture_, scan, options_.suppressions);
}

Selection Answers::selection(const Question& question) const {
    const BlockSet set = blocksOf(capture_, question, options_.suppressions);
    Selection selection{holdersOf(capture_, set, question)};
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
