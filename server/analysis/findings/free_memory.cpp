#include "server/analysis/findings/free_memory.hpp"

#include "server/analysis/findings/site_lines.hpp"
#include "server/analysis/findings/wording.hpp"
#include "server/analysis/leaks/holder_tree.hpp"
#include "server/base/hash.hpp"
#include "server/query/resident.hpp"

namespace tidemark::server {
namespace {

// Each share is one part in so many. Less free memory is an allocator's ordinary working room.
constexpr std::uint64_t kLeastIdleBytes = std::uint64_t{16} << 20;
constexpr std::uint64_t kLeastShareOfPeak = 5;
constexpr std::uint64_t kLeastShareOfFree = 10;  // for a site, or a remedy, to be named
constexpr std::uint32_t kFewArenas = 2;

using PinningLine = SiteLine<protocol::PinningSite, &protocol::PinningSite::freeBytes>;

std::string howToRelease(const protocol::ResidentInfo& info) {
    if (info.allocator == "jemalloc")
        return "Set MALLOC_CONF=background_thread:true,dirty_decay_ms:1000, so that jemalloc gives "
               "free pages back sooner.";
    if (info.allocator == "tcmalloc")
        return "Call MallocExtension::instance()->ReleaseFreeMemory(), or raise "
               "TCMALLOC_RELEASE_RATE, to give free pages back.";
    if (info.allocator == "mimalloc") return "Call mi_collect(true) to give free pages back.";
    if (info.allocator != "glibc") return "Have the allocator give its free pages back.";
    std::string advice = "Call malloc_trim(0) after freeing much, to give the free pages back.";
    if (info.arenas > kFewArenas)
        advice += fmt::format(
            " The free memory is spread over {} arenas, and each thread uses only one of them; try "
            "MALLOC_ARENA_MAX={}.",
            info.arenas, kFewArenas);
    return advice;
}

void blame(const SiteGroups& groups, const std::vector<PinningLine>& pins, Finding& finding) {
    const protocol::PinningSite& worst = pins.front().sum;
    finding.message += fmt::format(" This line pins {} of it with {} ({})",
                                   formatBytes(std::min(worst.freeBytes, finding.bytes)),
                                   formatCount(worst.count, "block"), formatBytes(worst.bytes));
    const std::optional<Fate> fate = fateOf(groups.capture(), finding.sites);
    if (fate && fate->holderBytes > worst.bytes / 2 && !fate->holder.empty())
        finding.message += ", held by " + fate->holder;
    finding.message += ".";
    for (const PinningLine& pin : std::span(pins).first(std::min(pins.size(), kMaxExamples))) {
        if (pin.sum.freeBytes < finding.bytes / 100) break;
        Finding holder = pin.start(groups, FindingKind::Fragmentation);
        finding.holders.push_back({holder.key, holder.pool, holder.poolName, holder.label,
                                   holder.stack, pin.sum.count, pin.sum.bytes, false,
                                   holder.sites});
        finding.pinnedBytes.push_back(std::min(pin.sum.freeBytes, finding.bytes));
    }
}

}  // namespace

std::optional<Finding> findFreeMemory(const SiteGroups& groups, const TimeRange& range) {
    const BreakdownPtr state = residentBreakdown(groups.capture(), ResidentMoment::MostFree);
    const BreakdownPtr peak = residentBreakdown(groups.capture(), ResidentMoment::Peak);
    const Overview& overview = overviewOf(groups.capture());
    const auto pool = std::ranges::find(overview.pools, "malloc",
                                        [](const PoolInfo& one) { return one.definition.name; });
    if (!state || !peak || pool == overview.pools.end() || !range.contains(state->info.time))
        return std::nullopt;
    const protocol::ResidentInfo& info = state->info;
    const std::uint64_t freeBytes = sampleOf(*state)[protocol::ResidentKind::AllocatorFree];
    if (freeBytes < std::max(kLeastIdleBytes, peak->total() / kLeastShareOfPeak))
        return std::nullopt;

    const std::uint64_t notable = freeBytes / kLeastShareOfFree;
    const std::vector<PinningLine> pins = PinningLine::join(groups, state->pins);
    const bool hasCulprit = !pins.empty() && pins.front().sum.freeBytes >= notable;
    Finding finding{.kind = FindingKind::Fragmentation,
                    .pool = pool->definition.id,
                    .poolName = pool->definition.name};
    if (hasCulprit) finding = pins.front().start(groups, finding.kind);
    finding.key = mixHash(static_cast<std::uint64_t>(finding.kind), kLeastIdleBytes);
    finding.bytes = freeBytes;
    finding.range = {info.time, info.time};
    finding.certain = info.releasableBytes + info.pinnedBytes != 0;
    finding.message = fmt::format(
        "The allocator ({}) keeps {}{} of free memory, which is {} of the {} that are resident.",
        info.allocator, finding.certain ? "" : "about ", formatBytes(freeBytes),
        formatShare(freeBytes, state->total()), formatBytes(state->total()));
    if (hasCulprit) blame(groups, pins, finding);
    finding.evidence = {bytesEvidence("free_bytes", "Free but resident", freeBytes)};
    if (finding.certain) {
        finding.message +=
            fmt::format(" Up to {} could be given back.", formatBytes(info.releasableBytes));
        if (info.pinnedBytes >= freeBytes / 100)
            finding.message += fmt::format(" The other {} are on pages that live blocks use too.",
                                           formatBytes(info.pinnedBytes));
        finding.evidence.push_back(
            bytesEvidence("releasable_bytes", "Could be given back", info.releasableBytes));
        finding.evidence.push_back(
            bytesEvidence("pinned_bytes", "On pages with live blocks", info.pinnedBytes));
    }
    finding.evidence.push_back(durationEvidence("duration_ns", "Kept for", info.duration));
    if (info.allocator == "glibc")
        finding.evidence.push_back(
            countEvidence("arenas", "Arenas that keep most of it", info.arenas));

    if (!finding.certain || info.releasableBytes >= notable) finding.advice = howToRelease(info);
    if (hasCulprit || finding.advice.empty())
        finding.advice += std::string(finding.advice.empty() ? "" : " ") +
                          "To avoid the holes, free the long-lived blocks sooner, or allocate "
                          "them together and apart from the short-lived ones.";
    return finding;
}

}  // namespace tidemark::server
