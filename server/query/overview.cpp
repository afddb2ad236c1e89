#include "server/query/overview.hpp"

#include "server/model/capture.hpp"
#include "server/query/coverage.hpp"
#include "server/query/folded_paths.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// Folds the frames that read the same. They are innermost first.
std::vector<SourceFrame> foldAlikeFrames(const std::vector<SourceFrame>& frames) {
    using Text = std::string_view;
    std::map<std::tuple<std::uint64_t, Text, Text, Text>, std::uint32_t> firstAlike;
    std::vector<std::uint32_t> levels;
    for (const SourceFrame& frame : frames) {
        const auto next = static_cast<std::uint32_t>(levels.size());
        levels.push_back(
            firstAlike
                .try_emplace({placeOfCall(frame), frame.function, frame.file, frame.module}, next)
                .first->second);
    }
    FoldedPaths paths;
    FoldedPaths::Path path = 0;
    for (std::size_t index = frames.size(); index-- > 0;)
        path = paths.addFolding(path, levels[index], frames[index].repeats);
    std::vector<SourceFrame> folded;
    for (; path != 0; path = paths[path].outer)
        folded.emplace_back(frames[paths[path].level]).repeats = paths[path].repeats;
    return folded;
}

}  // namespace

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
        std::ranges::move(framesAt(capture, index), std::back_inserter(frames));
    if (!frames.empty() && frames.back().isMark()) frames.pop_back();
    return frames;
}

// Addresses are folded first, so that a deep recursion makes few strings.
std::vector<SourceFrame> foldedFramesOf(const Capture& capture, StackIndex stack) {
    const Catalog& catalog = capture.catalog;
    if (stack >= catalog.stacks.size()) return {};
    const std::vector<AddressIndex> addresses = catalog.addressesOf(stack);
    FoldedPaths paths;
    FoldedPaths::Path path = 0;
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address)
        path = paths.addFolding(path, *address);
    std::vector<SourceFrame> frames;
    for (; path != 0; path = paths[path].outer) {
        for (SourceFrame& frame : framesAt(capture, paths[path].level))
            frames.emplace_back(std::move(frame)).repeats = paths[path].repeats;
    }
    if (!frames.empty() && frames.back().isMark()) frames.pop_back();
    return foldAlikeFrames(frames);
}

StackEnd stackEndOf(const Capture& capture, StackIndex stack) {
    const Catalog& catalog = capture.catalog;
    if (stack == 0 || stack >= catalog.stacks.size()) return StackEnd::Whole;
    while (catalog.stacks[stack].caller != 0) stack = catalog.stacks[stack].caller;
    const CodeAddress& outermost = catalog.addresses[catalog.stacks[stack].frame];
    return catalog.modulePaths[outermost.module].empty() ? stackEndAt(outermost.offset)
                                                         : StackEnd::Whole;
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
    const SharedVector<StackIndex>& firsts = capture.catalog.stackClasses.firsts;
    return stack < firsts.size() ? firsts[stack] : 0;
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
    const auto classOf = [&](StackIndex stack) { return catalog.stackClasses.firsts[stack]; };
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
