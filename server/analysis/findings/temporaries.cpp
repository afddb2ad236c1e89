#include "server/analysis/findings/temporaries.hpp"

#include "server/analysis/findings/wording.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kLeastTemporaries = 500;
constexpr std::uint64_t kLeastSeenTemporaries = 8;
constexpr std::uint64_t kLeastShareOfPool = 50;  // one in this many
constexpr Time kAtOnce = 1'000'000;
// Sampling hides the allocations in between, so only a very short life tells.
constexpr Time kAtOnceIfSampled = 5'000;

}  // namespace

TemporaryFinder::TemporaryFinder(const SiteGroups& groups, const TimeRange& range)
    : groups_(groups), range_(range), places_(groups.size()), churn_(1) {
    for (GroupIndex index = 1; index < groups.size(); ++index) {
        const SiteGroup& group = groups[index];
        if (group.lends || group.imports || group.isOfGpuDriver ||
            groups.figuresOf(index).temporaries < kLeastTemporaries)
            continue;
        places_[index] = churn_.size();
        churn_.push_back({index});
    }
}

void TemporaryFinder::add(std::span<const BlockEvent> events) {
    if (!needsEvents()) return;
    for (const BlockEvent& event : events) {
        if (!range_.contains(event.time)) continue;
        Churn& churn = churn_[places_[groups_.of(event.site).group]];
        churn.allocations += event.kind == BlockEvent::Kind::Allocate ? event.weight : 0;
        if (!event.temporary) continue;
        if (event.time - event.start > (event.weight > 1 ? kAtOnceIfSampled : kAtOnce)) continue;
        if (churn.seen++ == 0) churn.range.begin = event.start;
        churn.range.end = event.time;
        churn.count += event.weight;
        churn.bytes += event.size;
        if (event.size <= churn.largest * event.weight) continue;
        churn.largest = event.size / event.weight;
        churn.largestBlock = event.block;
    }
}

Finding TemporaryFinder::describe(const Churn& churn) const {
    const GroupIndex group = churn.group;
    Finding finding = groups_.startFinding(FindingKind::Temporary, group);
    finding.bytes = churn.largest;
    finding.certain = !groups_[group].sampled;
    finding.range = churn.range;
    if (churn.largestBlock != 0) finding.blocks = {churn.largestBlock};
    finding.message =
        fmt::format("{}{} of up to {} are allocated and at once freed, {} in all.",
                    finding.certain ? "" : "About ", formatCount(churn.count, "block"),
                    formatBytes(churn.largest), formatBytes(churn.bytes));
    finding.advice = "Keep one buffer and reuse it, or put it on the stack.";
    finding.evidence = {countEvidence("temporaries", "Temporaries", churn.count),
                        countEvidence("allocations", "Allocations here", churn.allocations),
                        bytesEvidence("allocated_bytes", "Bytes in temporaries", churn.bytes)};
    return finding;
}

void TemporaryFinder::finish(const Wanted& wanted, Findings& findings) const {
    std::vector<protocol::Totals> pools(protocol::kMaxPools);
    for (const PoolInfo& pool : overviewOf(groups_.capture()).pools)
        pools[pool.definition.id] = pool.totals;

    std::vector<Churn> candidates;
    for (const Churn& churn : std::span(churn_).subspan(1)) {
        const GroupIndex group = churn.group;
        const protocol::Totals& pool = pools[groups_[group].pool];
        const bool many = churn.count >= kLeastTemporaries && churn.seen >= kLeastSeenTemporaries;
        const bool matters = churn.count >= pool.allocations / kLeastShareOfPool ||
                             churn.bytes >= pool.allocatedBytes / kLeastShareOfPool;
        if (many && matters && 10 * churn.count >= churn.allocations &&
            wanted(groups_.startFinding(FindingKind::Temporary, group)))
            candidates.push_back(churn);
    }
    const auto rankOf = [this](const Churn& churn) {
        return std::tuple(churn.count, churn.bytes, groups_[churn.group].key);
    };
    keepWeightiest(candidates, rankOf, FindingKind::Temporary, findings);
    for (const Churn& churn : candidates) findings.list.push_back(describe(churn));
}

}  // namespace tidemark::server
