#include "server/analysis/findings/fragmentation.hpp"

#include "server/analysis/findings/free_memory.hpp"
#include "server/analysis/findings/wording.hpp"
#include "server/base/hash.hpp"
#include "server/query/address_map.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kLeastHostBytes = 1 << 10;
constexpr std::uint64_t kLeastStrandedBytes = 16 << 10;
constexpr std::uint64_t kLeastUnusedReserve = 1 << 20;
// A state counts if the program goes on with it: it allocates, ends a step, or stays this long.
// Cleaning up passes through worse ones, which mean nothing.
constexpr Time kLasting = 100'000'000;

// One group's blocks, in segments that have holes.
struct Pin {
    GroupIndex group = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t pinnedBytes = 0;  // its share of those holes
    std::vector<BlockId> blocks;
};

struct Stranded {
    std::uint64_t bytes = 0;
    std::uint64_t largestHole = 0;
    std::uint64_t holes = 0;
    std::uint64_t segments = 0;
    std::vector<Pin> pins;  // the worst first
};

Stranded findStranded(const SiteGroups& groups, const AddressMap& map) {
    Stranded stranded;
    std::map<GroupIndex, Pin> pins;
    for (const Segment& segment : map.segments) {
        if (segment.blocks.empty() || segment.holes.empty()) continue;
        const std::uint64_t free = segment.range.size - segment.usedBytes;
        stranded.bytes += free;
        stranded.holes += segment.holes.size();
        ++stranded.segments;
        for (const AddressRange& hole : segment.holes)
            stranded.largestHole = std::max(stranded.largestHole, hole.size);
        for (const MappedBlock& block : segment.blocks) {
            Pin& pin = pins[groups.of(block.site).group];
            pin.group = groups.of(block.site).group;
            ++pin.count;
            pin.bytes += block.range.size;
            pin.pinnedBytes += free / segment.blocks.size();
            if (pin.blocks.size() < kMaxExamples) pin.blocks.push_back(block.id);
        }
    }
    for (auto& [group, pin] : pins) stranded.pins.push_back(std::move(pin));
    std::ranges::sort(stranded.pins, std::greater(), [&](const Pin& pin) {
        return std::pair(pin.pinnedBytes, groups[pin.group].key);
    });
    stranded.pins.resize(std::min(stranded.pins.size(), kMaxExamples));
    return stranded;
}

std::uint64_t keyOfPool(PoolId pool) {
    return mixHash(pool, static_cast<std::uint64_t>(FindingKind::Fragmentation));
}

std::optional<Finding> judgeMap(const SiteGroups& groups, const AddressMap& map, Time time) {
    const Stranded stranded = findStranded(groups, map);
    if (stranded.bytes < kLeastStrandedBytes || 2 * stranded.largestHole > stranded.bytes ||
        4 * (stranded.bytes - stranded.largestHole) < map.segmentBytes)
        return std::nullopt;

    const Pin& worst = stranded.pins.front();
    Finding finding = groups.startFinding(FindingKind::Fragmentation, worst.group);
    finding.key = keyOfPool(finding.pool);
    finding.bytes = stranded.bytes;
    finding.certain = map.caveat.empty() && !map.hasGuessedSegments;
    finding.range = {time, time};
    finding.blocks = worst.blocks;
    for (const Pin& pin : stranded.pins) {
        Finding holder = groups.startFinding(FindingKind::Fragmentation, pin.group);
        finding.holders.push_back({holder.key, holder.pool, holder.poolName, holder.label,
                                   holder.stack, pin.count, pin.bytes, false, holder.sites});
        finding.pinnedBytes.push_back(pin.pinnedBytes);
    }
    finding.message = fmt::format(
        "Pool {} reserves {} for {} of blocks: {} {} in {} of at most {}, in segments that it "
        "cannot give back. This site pins {} of that with {} ({}).",
        finding.poolName, formatBytes(map.segmentBytes), formatBytes(map.usedBytes),
        formatBytes(stranded.bytes), finding.certain ? "lies" : "may lie",
        formatCount(stranded.holes, "hole"), formatBytes(stranded.largestHole),
        formatBytes(worst.pinnedBytes), formatCount(worst.count, "block"),
        formatBytes(worst.bytes));
    finding.advice =
        "Allocate these long-lived blocks together and first, or from a pool of their own.";
    finding.evidence = {bytesEvidence("reserved_bytes", "Reserved", map.segmentBytes),
                        bytesEvidence("allocated_bytes", "Allocated", map.usedBytes),
                        bytesEvidence("largest_hole_bytes", "Largest hole", map.largestHole.size),
                        countEvidence("pinned_segments", "Pinned segments", stranded.segments)};
    return finding;
}

// For a pool that tells what it reserves, but not where.
std::optional<Finding> judgeReserve(const PoolInfo& pool) {
    const std::uint64_t reserved = pool.reserved ? pool.reserved->peakBytes : 0;
    const std::uint64_t used = pool.totals.peakBytes;
    if (reserved / 2 < used || reserved - used < kLeastUnusedReserve) return std::nullopt;
    return Finding{
        .kind = FindingKind::Fragmentation,
        .key = keyOfPool(pool.definition.id),
        .bytes = reserved - used,
        .message =
            fmt::format("Pool {} may be fragmented: it reserves up to {}, and never has more "
                        "than {} allocated. Its segments were not recorded.",
                        pool.definition.name, formatBytes(reserved), formatBytes(used)),
        .advice =
            "Have the pool give back what it does not use, or allocate fewer different sizes.",
        .evidence = {bytesEvidence("reserved_bytes", "Reserved", reserved),
                     bytesEvidence("allocated_bytes", "Allocated", used)},
        .certain = false,
        .pool = pool.definition.id,
        .poolName = pool.definition.name,
        .range = {pool.totals.peakTime, pool.totals.peakTime}};
}

}  // namespace

FragmentationFinder::FragmentationFinder(const SiteGroups& groups,
                                         const std::vector<StepRange>& steps,
                                         const TimeRange& range)
    : groups_(groups), range_(range), pools_(poolLimitOf(groups.capture())), steps_(steps) {
    const SiteIndex sites = indexLimitsOf(groups.capture()).sites;
    for (SiteIndex index = 1; index < sites; ++index)
        if (const SiteFacts& site = groups.of(index);
            site.container != 0 && !std::exchange(pools_[site.pool].isNested, true))
            nestedPools_.push_back(site.pool);
}

void FragmentationFinder::add(std::span<const BlockEvent> events) {
    if (!needsEvents()) return;
    for (const BlockEvent& event : events) {
        if (event.time > range_.end) return;
        const SiteFacts& site = groups_.of(event.site);
        const bool lends = groups_[site.group].lends;
        if (!lends && site.container == 0) continue;
        const bool stepped = !steps_.empty() && steps_.front().range.end < event.time;
        while (!steps_.empty() && steps_.front().range.end < event.time) steps_ = steps_.subspan(1);
        if ((stepped || event.time - lastTime_ >= kLasting) && event.time >= range_.begin)
            considerAll(lastTime_);
        lastTime_ = event.time;
        if (lends && event.size >= kLeastHostBytes) changeHost(event, pools_[site.pool]);
        if (site.container != 0) changeTenant(event, site);
    }
}

void FragmentationFinder::changeHost(const BlockEvent& event, PoolState& pool) {
    if (const auto known = pool.hosts.find(event.address); known != pool.hosts.end()) {
        // A mapping that changes its size keeps its site, and then its tenants do not move.
        if (event.kind == BlockEvent::Kind::Cut && (&event + 1)->address == event.address &&
            (&event + 1)->site == event.site && (&event + 1)->size >= kLeastHostBytes)
            return;
        count(known->second, -1);
        if (event.kind == BlockEvent::Kind::Continue) {
            known->second.size = static_cast<std::int64_t>(event.size);
            return count(known->second, 1);
        }
        pool.hosts.erase(known);
    }
    if (event.adds()) pool.hosts[event.address].size = static_cast<std::int64_t>(event.size);
}

void FragmentationFinder::changeTenant(const BlockEvent& event, const SiteFacts& site) {
    std::map<std::uint64_t, Host>& hosts = pools_[groups_.of(site.container).pool].hosts;
    auto around = hosts.upper_bound(event.address);
    if (around == hosts.begin()) return;
    auto& [start, host] = *--around;
    if (event.address - start >= static_cast<std::uint64_t>(host.size)) return;

    const auto size = static_cast<std::int64_t>(event.size);
    count(host, -1);
    host.tenant = site.pool;
    host.used = std::max<std::int64_t>(host.used + (event.adds() ? size : -size), 0);
    host.extent =
        host.used == 0 ? 0 : std::max<std::int64_t>(host.extent, event.address - start + size);
    count(host, 1);
    PoolState& pool = pools_[site.pool];
    pool.largestHost = std::max(pool.largestHost, host.size);
    if (event.kind == BlockEvent::Kind::Allocate && event.time >= range_.begin)
        consider(site.pool, event.time);
}

void FragmentationFinder::count(const Host& host, std::int64_t sign) {
    if (host.used == 0) return;
    pools_[host.tenant].freeBytes += sign * (host.size - host.used);
    pools_[host.tenant].vacatedBytes += sign * (host.extent - host.used);
}

// The untouched end of one segment is just room to grow.
void FragmentationFinder::consider(PoolId pool, Time time) {
    PoolState& state = pools_[pool];
    const std::int64_t scattered =
        std::max(state.vacatedBytes, state.freeBytes - state.largestHost);
    if (scattered <= state.worst) return;
    state.worst = scattered;
    state.worstTime = std::max(time, range_.begin);
}

void FragmentationFinder::considerAll(Time time) {
    for (const PoolId pool : nestedPools_) consider(pool, time);
}

void FragmentationFinder::finish(const Wanted& wanted, Findings& findings,
                                 const std::stop_token& stop) {
    considerAll(lastTime_);
    const Capture& capture = groups_.capture();
    std::vector<Finding> found;
    for (const PoolInfo& pool : overviewOf(capture).pools) {
        const PoolId id = pool.definition.id;
        const PoolState& state = pools_[id];
        std::optional<Finding> finding;
        if (!state.isNested)
            finding = range_.contains(pool.totals.peakTime) ? judgeReserve(pool) : std::nullopt;
        else if (static_cast<std::uint64_t>(state.worst) >= kLeastStrandedBytes / 2)
            finding = judgeMap(groups_, addressMapOf(capture, id, state.worstTime, stop),
                               state.worstTime);
        if (finding) found.push_back(std::move(*finding));
    }
    if (std::optional<Finding> finding = findFreeMemory(groups_, range_))
        found.push_back(std::move(*finding));
    listLargest(std::move(found), wanted, FindingKind::Fragmentation, findings);
}

}  // namespace tidemark::server
