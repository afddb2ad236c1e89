#include "server/analysis/findings/temporaries.hpp"

#include "server/analysis/findings/wording.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kLeastTemporaries = 500;
constexpr std::uint64_t kLeastSeenTemporaries = 8;
constexpr std::uint64_t kLeastShareOfPool = 50;  // one in this many

void join(ShortLives& sum, const ShortLives& more) {
    sum.range = sum.count == 0 ? more.range
                               : TimeRange{std::min(sum.range.begin, more.range.begin),
                                           std::max(sum.range.end, more.range.end)};
    sum.count += more.count;
    sum.bytes += more.bytes;
    if (std::tie(more.largest, sum.largestBlock) > std::tie(sum.largest, more.largestBlock))
        std::tie(sum.largest, sum.largestBlock) = std::tie(more.largest, more.largestBlock);
}

}  // namespace

TemporaryFinder::TemporaryFinder(const SiteGroups& groups, const TimeRange& range)
    : groups_(groups), range_(range), places_(groups.size()) {
    const Capture& capture = groups.capture();
    const SharedVector<ShortLives>& bySite = capture.memory.shortLives;
    std::vector<std::uint16_t> counts(groups.size());  // as far as they matter
    for (std::size_t row = 0; row < bySite.size(); ++row) {
        std::uint16_t& count = counts[groups.of(bySite[row].site).group];
        count = std::min(count + bySite[row].count, kLeastTemporaries);
    }
    for (GroupIndex index = 1; index < groups.size(); ++index) {
        const SiteGroup& group = groups[index];
        if (counts[index] < kLeastTemporaries || group.lends || group.imports ||
            group.isOfGpuDriver)
            continue;
        churn_.push_back({index});
        places_[index] = churn_.size();
    }
    if (range != kAllTime) return;
    for (Churn& churn : churn_) {
        const GroupFigures figures = groups.figuresOf(churn.group);
        churn.allocations = figures.allocations - figures.allocationsInGaps;
    }
    for (std::size_t row = 0; row < bySite.size(); ++row) {
        const ShortLives& lives = bySite[row];
        const std::uint32_t place = places_[groups.of(lives.site).group];
        if (place == 0 || lives.count == 0) continue;
        churn_[place - 1].seen += lives.count / capture.catalog.sites[lives.site].weight;
        join(churn_[place - 1].lives, lives);
    }
}

void TemporaryFinder::add(std::span<const BlockEvent> events) {
    if (!needsEvents()) return;
    for (const BlockEvent& event : events) {
        const std::uint32_t place = places_[groups_.of(event.site).group];
        if (place == 0 || !range_.contains(event.time)) continue;
        Churn& churn = churn_[place - 1];
        churn.allocations += event.kind == BlockEvent::Kind::Allocate ? event.weight : 0;
        if (!ShortLives::has(event)) continue;
        ++churn.seen;
        churn.lives.add(event);
    }
}

Finding TemporaryFinder::describe(const Churn& churn) const {
    const GroupIndex group = churn.group;
    Finding finding = groups_.startFinding(FindingKind::Temporary, group);
    finding.bytes = churn.lives.largest;
    finding.certain = !groups_[group].sampled;
    finding.range = churn.lives.range;
    if (churn.lives.largestBlock != 0) finding.blocks = {churn.lives.largestBlock};
    finding.message =
        fmt::format("{}{} of up to {} are allocated and at once freed, {} in all.",
                    finding.certain ? "" : "About ", formatCount(churn.lives.count, "block"),
                    formatBytes(churn.lives.largest), formatBytes(churn.lives.bytes));
    finding.advice = "Keep one buffer and reuse it, or put it on the stack.";
    finding.evidence = {
        countEvidence("temporaries", "Temporaries", churn.lives.count),
        countEvidence("allocations", "Allocations here", churn.allocations),
        bytesEvidence("allocated_bytes", "Bytes in temporaries", churn.lives.bytes)};
    return finding;
}

void TemporaryFinder::finish(const Wanted& wanted, Findings& findings) const {
    std::vector<protocol::Totals> pools(protocol::kMaxPools);
    for (const PoolInfo& pool : overviewOf(groups_.capture()).pools)
        pools[pool.definition.id] = pool.totals;

    std::vector<Churn> candidates;
    for (const Churn& churn : churn_) {
        const GroupIndex group = churn.group;
        const protocol::Totals& pool = pools[groups_[group].pool];
        const bool many =
            churn.lives.count >= kLeastTemporaries && churn.seen >= kLeastSeenTemporaries;
        const bool matters = churn.lives.count >= pool.allocations / kLeastShareOfPool ||
                             churn.lives.bytes >= pool.allocatedBytes / kLeastShareOfPool;
        if (many && matters && 10 * churn.lives.count >= churn.allocations &&
            wanted(groups_.startFinding(FindingKind::Temporary, group)))
            candidates.push_back(churn);
    }
    const auto rankOf = [this](const Churn& churn) {
        return std::tuple(churn.lives.count, churn.lives.bytes, groups_[churn.group].key);
    };
    keepWeightiest(candidates, rankOf, FindingKind::Temporary, findings);
    for (const Churn& churn : candidates) findings.list.push_back(describe(churn));
}

}  // namespace tidemark::server
