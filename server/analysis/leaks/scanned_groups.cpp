#include "server/analysis/leaks/scanned_groups.hpp"

#include <algorithm>
#include <map>

#include "server/query/block_filter.hpp"

namespace tidemark::server {
namespace {

// Tells whether a block of a group's sites is one of the group's own.
class GroupMembers {
public:
    GroupMembers(const Capture& capture, const HolderGroup& group, const ScanPlace& place)
        : group_(group), runs_(place.scan), inScan_(capture, place.scan) {
        if (!place.scan) {
            atEnd_.emplace(capture);
        } else if (place.holder != 0) {
            holders_ = holdersUnder(*place.scan, place.holder, place.deep);
        }
    }

    bool has(const Block& block) {
        if (atEnd_) return has(block.site, atEnd_->of(block.id, block.site));
        const HolderNumber holder = runs_.holderOf(block.id);
        if (holder == 0) return false;
        return holders_.empty() ? has(block.site, inScan_.of(holder)) : holders_[holder];
    }

private:
    bool has(SiteIndex site, const SharedStanding& standing) const {
        return (!group_.standing || *group_.standing == standing) &&
               (group_.parts.empty() ||
                std::ranges::binary_search(group_.parts, SitePart{site, standing.lostUnder}));
    }

    const HolderGroup& group_;
    RunCursor runs_;
    HolderStandings inScan_;
    std::optional<Standings> atEnd_;
    std::vector<bool> holders_;
};

template <class Key>
Key keyWithMost(const std::map<Key, std::uint64_t>& bytes) {
    if (bytes.empty()) return 0;
    return std::ranges::max_element(bytes, {}, [](const auto& one) { return one.second; })->first;
}

std::optional<BlockPath> groupPathIn(const Capture& capture, const ScanPtr& scan,
                                     const HolderGroup& group, HolderNumber holder) {
    if (!scan) return std::nullopt;
    if (holder == 0) {
        HolderStandings standings(capture, scan);
        std::map<HolderNumber, std::uint64_t> bytes;
        for (const protocol::HeldShare& share : scan->shares)
            if (std::ranges::binary_search(group.sites, static_cast<SiteIndex>(share.site)) &&
                group.standing == static_cast<const Standing&>(standings.of(share.holder)))
                bytes[share.holder] += share.bytes;
        holder = keyWithMost(bytes);
    }
    if (holder == 0) return std::nullopt;
    return pathToHolder(capture, scan, holder);
}

}  // namespace

ScanPtr narrowedTo(const Capture& capture, const ScanPtr& scan, const Filter& filter) {
    if (!scan || (filter.text.empty() && filter.pools.empty())) return scan;
    const BlockFilter sites(capture, {.text = filter.text, .pools = filter.pools});
    PointerScan part{scan->info, scan->holders};
    for (protocol::Holder& holder : part.holders) holder.count = holder.bytes = 0;
    const auto add = [&](HolderNumber to, std::uint64_t count, std::uint64_t bytes) {
        part.holders[to - 1].count += count;
        part.holders[to - 1].bytes += bytes;
    };
    for (const protocol::HeldShare& share : scan->shares) {
        if (!sites.passesSite(static_cast<SiteIndex>(share.site))) continue;
        part.shares.push_back(share);
        add(share.holder, share.count, share.bytes);
    }
    for (auto holder = part.holders.rbegin(); holder != part.holders.rend(); ++holder)
        if (holder->parent != 0) add(holder->parent, holder->count, holder->bytes);
    return std::make_shared<const PointerScan>(std::move(part));
}

HolderGroup groupUnder(const Capture& capture, const PointerScan& scan, const HolderNode& holder) {
    const std::vector<bool> counts = holdersUnder(scan, holder.number, true);
    std::map<SiteIndex, std::uint64_t> bytes;
    for (const protocol::HeldShare& share : scan.shares)
        if (counts[share.holder]) bytes[static_cast<SiteIndex>(share.site)] += share.bytes;
    HolderGroup group{.key = holder.key,
                      .stack = capture.catalog.sites[keyWithMost(bytes)].stack,
                      .count = holder.count,
                      .bytes = holder.bytes,
                      .name = holder.name};
    for (const auto& [site, held] : bytes) group.sites.push_back(site);
    return group;
}

Standing standingOf(const Capture& capture, const ScanPtr& scan, const Block& block) {
    if (!scan) return static_cast<const Standing&>(Standings(capture).of(block.id, block.site));
    return static_cast<const Standing&>(
        HolderStandings(capture, scan).of(RunCursor(scan).holderOf(block.id)));
}

std::vector<Block> listBlocksOf(const Capture& capture, BlockSet set, const HolderGroup& group,
                                const ScanPlace& place, std::size_t limit,
                                const std::stop_token& stop) {
    if (!place.scan && (group.parts.empty() || !verdictScanOf(capture)))
        return listBlocks(capture, set, group.sites, limit, stop);
    set.filter.sites = group.sites;
    GroupMembers members(capture, group, place);
    return listBlocks(capture, set, group.sites, limit, stop,
                      [&](const Block& block) { return members.has(block); });
}

std::optional<BlockPath> pathTo(const Capture& capture, const HolderGroup& group,
                                const ScanPlace& place) {
    if (place.scan) return groupPathIn(capture, place.scan, group, place.holder);
    if (group.standing && group.standing->verdict == Verdict::Reachable)
        if (auto named = groupPathIn(capture, holderScanOf(capture), group, 0)) return named;
    return groupPathIn(capture, verdictScanOf(capture), group, 0);
}

}  // namespace tidemark::server
