#include "server/query/overview.hpp"

#include "server/model/capture.hpp"
#include "server/query/coverage.hpp"
#include "server/query/frames.hpp"

namespace tidemark::server {

bool AnomalyGroup::hasAddress() const {
    using enum protocol::AnomalyKind;
    return kind != UnmatchedScopeEnd && kind != IgnoredPoolDeclaration && kind != ImpossibleTime;
}

const std::vector<TimeRange>& blindSpotsOf(const Capture& capture) { return capture.blindSpots; }

Time horizonOf(const Capture& capture) { return capture.horizon(); }

std::vector<SourceFrame> framesOf(const Capture& capture, StackIndex stack) {
    const Catalog& catalog = capture.catalog;
    std::vector<SourceFrame> frames;
    if (stack >= catalog.stacks.size()) return frames;
    for (const AddressIndex index : catalog.addressesOf(stack))
        appendFrames(catalog, index, frames);
    return frames;
}

SiteInfo describeSite(const Capture& capture, SiteIndex site) {
    const Catalog& catalog = capture.catalog;
    if (site >= catalog.sites.size()) return {};
    const Site& known = catalog.sites[site];
    return {known.pool,
            catalog.poolName(known.pool),
            known.stack,
            catalog.texts[known.label],
            catalog.texts[known.owner],
            catalog.texts[known.zone],
            catalog.texts[known.kind],
            known.stream,
            known.counting(),
            known.container,
            known.place};
}

IndexLimits indexLimitsOf(const Capture& capture) {
    const Catalog& catalog = capture.catalog;
    const auto sizeOf = [](const auto& table) { return static_cast<std::uint32_t>(table.size()); };
    return {sizeOf(catalog.sites), sizeOf(catalog.stacks), sizeOf(catalog.texts),
            sizeOf(catalog.threads)};
}

const std::string& textOf(const Capture& capture, TextIndex text) {
    return capture.catalog.texts[text < capture.catalog.texts.size() ? text : 0];
}

StackIndex canonicalStack(const Capture& capture, StackIndex stack) {
    const SharedVector<StackClass>& classes = capture.catalog.stackClasses;
    return stack < classes.size() ? classes[stack].first : 0;
}

std::vector<protocol::PoolDef> definedPools(const Capture& capture) {
    std::vector<protocol::PoolDef> pools;
    for (PoolId pool = 1; pool < capture.catalog.pools.size(); ++pool)
        if (capture.catalog.hasPool(pool)) pools.push_back(capture.catalog.pools[pool]);
    return pools;
}

ThreadInfo describeThread(const Capture& capture, ThreadIndex thread) {
    const auto& threads = capture.catalog.threads;
    if (thread >= threads.size()) return {};
    return {threads[thread].systemId, threads[thread].name};
}

std::vector<AnomalyGroup> anomalyGroups(const Capture& capture) {
    const Catalog& catalog = capture.catalog;
    const auto classOf = [&](StackIndex stack) { return catalog.stackClasses[stack].first; };
    std::vector<protocol::Anomaly> anomalies = capture.timeline.anomalies;
    std::ranges::stable_sort(anomalies, {}, &protocol::Anomaly::time);

    std::vector<AnomalyGroup> groups;
    std::map<std::tuple<protocol::AnomalyKind, PoolId, StackIndex, StackIndex>, std::size_t>
        indexes;
    for (const protocol::Anomaly& anomaly : anomalies) {
        const StackIndex stack = catalog.stackIds.at(anomaly.stack);
        const StackIndex earlier = catalog.stackIds.at(anomaly.earlierStack);
        const auto [index, isNew] = indexes.try_emplace(
            {anomaly.kind, anomaly.pool, classOf(stack), classOf(earlier)}, groups.size());
        if (isNew)
            groups.push_back({anomaly.kind, 0, anomaly.time, catalog.poolName(anomaly.pool),
                              anomaly.address, stack, earlier});
        groups[index->second].count += anomaly.count;
    }
    std::ranges::stable_sort(groups, std::greater(), &AnomalyGroup::count);
    return groups;
}

}  // namespace tidemark::server
