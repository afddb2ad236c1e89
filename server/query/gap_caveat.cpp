#include "server/query/gap_caveat.hpp"

#include "server/query/live_blocks.hpp"
#include "server/query/shares.hpp"

namespace tidemark::server {
namespace {

bool lacksAllocations(const Capture& capture, const Scope& scope) {
    std::vector<std::uint64_t> counted(capture.catalog.pools.size());
    std::vector<bool> elsewhere(counted.size());
    for (SiteIndex index = 1; index < capture.memory.sites.size(); ++index) {
        const Site& site = capture.catalog.sites[index];
        counted[site.pool] += capture.memory.sites[index].state.allocations;
        elsewhere[site.pool] = !site.isIn(scope);
    }
    return std::ranges::any_of(capture.overview.pools, [&](const PoolInfo& info) {
        const protocol::PoolDef& pool = info.definition;
        const bool inScope = counted[pool.id] != 0
                                 ? !elsewhere[pool.id]
                                 : Site{.pool = pool.id, .place = pool.device}.isIn(scope);
        return inScope && counted[pool.id] < info.totals.allocations;
    });
}

bool mayLackOrigins(const Capture& capture, const BlockSet& set) {
    if (set.kind != BlockSet::Kind::LeakedInRange && set.kind != BlockSet::Kind::KeptInRange)
        return false;
    if (!isBlindIn(capture, {set.range.begin, kAllTime.end})) return false;
    for (SiteIndex site = 1; site < capture.catalog.sites.size(); ++site)
        if (capture.catalog.sites[site].continues != 0) return true;
    return false;
}

}  // namespace

std::string_view whyUnknown(const protocol::Process& process, const BlockSet& set) {
    using enum BlockSet::Kind;
    if (set.kind == LiveAtEnd || set.kind == LiveAtPeak || set.kind == LiveAtTime) return {};
    const bool isOneInstant = process.timeUnit == protocol::TimeUnit::None;
    if (set.kind == Allocated || (set.kind == AllocatedInRange && !isOneInstant))
        return process.unknown.turnover ? "The file does not tell how much was allocated in all."
                                        : "";
    return process.unknown.lifetimes
               ? "The file does not tell when each block was allocated and freed."
               : "";
}

std::string gapCaveatOf(const Capture& capture, const BlockSet& set, bool blockByBlock) {
    const bool atPeak = set.kind == BlockSet::Kind::LiveAtPeak;
    const Time last = atPeak         ? Block::kAlive
                      : set.isLive() ? instantOf(capture, set)
                                     : summedRangeOf(set).end;
    if (set.isLive() && isBlindAt(capture, last))
        return "This time lies in a gap, so what was alive then is not known.";
    if (capture.cutOff() && last > capture.horizon())
        return "The capture breaks off at a gap, so this is the state before it.";
    const auto spoils = [&](const Gap& gap) {
        return gap.kind == Gap::Kind::Lost && gap.range.begin <= last;
    };
    if (std::ranges::any_of(capture.overview.gaps, spoils))
        return "The app dropped events, so these figures may be wrong.";
    if (atPeak && blockByBlock && isPeakInGap(capture, set.scope))
        return "The peak lies in a gap, so only the blocks that outlived the gap are counted.";
    if (mayLackOrigins(capture, set))
        return "A block that was cut short or given another owner in a gap counts as new then.";
    if (set.kind == BlockSet::Kind::Allocated && !blockByBlock)
        return lacksAllocations(capture, set.scope) ? "Sites that held nothing at the end of a gap "
                                                      "may lack their earlier allocations."
                                                    : "";
    if (!set.isLive() && isBlindIn(capture, summedRangeOf(set)))
        return "Blocks that came and went in a gap are missing.";
    return "";
}

}  // namespace tidemark::server
