#include "server/analysis/leaks/holder_tree.hpp"

#include <algorithm>
#include <map>

#include "server/base/hash.hpp"
#include "server/query/groups.hpp"
#include "server/query/standings.hpp"

namespace tidemark::server {
namespace {

using protocol::Reach;

HolderNode nodeOf(const PointerScan& scan, HolderNumber number, std::string name) {
    const protocol::Holder& holder = scan.holders[number - 1];
    return {.number = number,
            .parent = holder.parent,
            .verdict = verdictOf(holder.reach),
            .inCycle = holder.inCycle,
            .name = std::move(name),
            .where = holder.where,
            .site = static_cast<SiteIndex>(holder.site),
            .count = holder.count,
            .bytes = holder.bytes};
}

bool isLarger(const HolderNode& a, const HolderNode& b) {
    return std::tie(b.bytes, b.count, a.name, a.number) <
           std::tie(a.bytes, a.count, b.name, b.number);
}

bool wasLiveAt(const PointerScan& scan, const Block& block) {
    return block.id < scan.info.nextBlock &&
           (block.end == Block::kAlive || block.end > scan.info.time - protocol::kBlockTimeStep);
}

std::optional<BlockPath> pathIn(const Capture& capture, const ScanPtr& scan, const Block& block) {
    if (!scan || !wasLiveAt(*scan, block)) return std::nullopt;
    const HolderNumber number = RunCursor(scan).holderOf(block.id);
    if (number == 0) return std::nullopt;
    return pathToHolder(capture, scan, number);
}

Fate fateIn(const Capture& capture, const ScanPtr& scan, const std::vector<SiteIndex>& sorted) {
    Fate fate{.scan = scan};
    HolderStandings standings(capture, scan);
    std::map<std::string_view, std::uint64_t> held;
    for (const protocol::HeldShare& share : scan->shares) {
        if (!std::ranges::binary_search(sorted, static_cast<SiteIndex>(share.site))) continue;
        const Standing& standing = standings.of(share.holder);
        if (standing.verdict != Verdict::Reachable) {
            fate.lostBytes += share.bytes;
            continue;
        }
        fate.heldBytes += share.bytes;
        held[standing.heldBy] += share.bytes;
    }
    for (const auto& [name, bytes] : held)
        if (bytes > fate.holderBytes)
            std::tie(fate.holder, fate.holderBytes) = std::tie(name, bytes);
    return fate;
}

}  // namespace

HolderTree buildHolderTree(const Capture& capture, ScanPtr scan, const std::stop_token& stop) {
    HolderTree tree{.scan = std::move(scan), .nodes = {HolderNode{}}};
    if (!tree.scan) return tree;
    std::vector<HolderNode>& nodes = tree.nodes;
    TellingFrames frames(capture);
    nodes.reserve(tree.scan->holders.size() + 1);
    for (const protocol::Holder& holder : tree.scan->holders) {
        if (stop.stop_requested()) throw Cancelled();
        HolderNode& node =
            nodes.emplace_back(nodeOf(*tree.scan, nodes.size(), nameOfHolder(frames, holder)));
        node.key = mixHash(mixHash(nodes[node.parent].key, node.site),
                           std::hash<std::string>()(node.name + node.where));
        if (holder.reach != Reach::Reachable) {
            tree.lost.push_back(node.number);
            tree.lostCount += node.count;
            tree.lostBytes += node.bytes;
            continue;
        }
        nodes[node.parent].children.push_back(node.number);
        if (node.parent != 0) continue;
        nodes.front().count += node.count;
        nodes.front().bytes += node.bytes;
    }
    for (const protocol::HeldShare& share : tree.scan->shares) {
        nodes[share.holder].selfCount += share.count;
        nodes[share.holder].selfBytes += share.bytes;
    }
    const auto nodeAt = [&](HolderNumber number) -> const HolderNode& { return nodes[number]; };
    for (HolderNode& node : nodes) std::ranges::sort(node.children, isLarger, nodeAt);
    std::ranges::sort(tree.lost, isLarger, nodeAt);
    return tree;
}

std::vector<const HolderNode*> mainHolders(const HolderTree& tree) {
    std::vector<std::uint64_t> largestMember(tree.nodes.size());  // at any depth below each
    std::vector<const HolderNode*> main;
    for (std::size_t number = tree.nodes.size(); --number > 0;) {
        const HolderNode& node = tree.nodes[number];
        if (node.verdict != Verdict::Reachable) continue;
        std::uint64_t& above = largestMember[node.parent];
        above = std::max(above, node.site == 0 ? node.bytes : largestMember[number]);
        const bool passesOn = largestMember[number] >= node.bytes - node.bytes / 10;
        if (!passesOn && (node.site == 0 || node.parent == 0)) main.push_back(&node);
    }
    std::ranges::sort(main, isLarger,
                      [](const HolderNode* node) -> const HolderNode& { return *node; });
    return main;
}

std::vector<bool> holdersUnder(const PointerScan& scan, HolderNumber holder, bool deep) {
    std::vector<bool> isUnder(scan.holders.size() + 1);
    isUnder.at(holder) = true;
    for (std::size_t row = holder; deep && row < scan.holders.size(); ++row)
        isUnder[row + 1] =
            scan.holders[row].reach == Reach::Reachable && isUnder[scan.holders[row].parent];
    return isUnder;
}

Holders sitesUnder(const Capture& capture, const PointerScan& scan, HolderNumber holder, bool deep,
                   const GroupLimit& limit) {
    const std::vector<bool> isUnder = holdersUnder(scan, holder, deep);
    std::vector<Share> shares;
    for (const protocol::HeldShare& share : scan.shares)
        if (isUnder[share.holder])
            shares.push_back(
                {static_cast<SiteIndex>(share.site), 0, false, share.count, share.bytes});
    std::ranges::sort(shares, {}, &Share::site);
    return groupShares(capture, shares, Grouping::StackAndLabel, {}, limit);
}

BlockPath pathToHolder(const Capture& capture, const ScanPtr& scan, HolderNumber holder) {
    HolderStandings standings(capture, scan);
    BlockPath path{static_cast<const Standing&>(standings.of(holder)), scan};
    TellingFrames frames(capture);
    for (; holder != 0; holder = path.holders.back().parent)
        path.holders.push_back(
            nodeOf(*scan, holder, nameOfHolder(frames, scan->holders[holder - 1])));
    std::ranges::reverse(path.holders);
    return path;
}

std::optional<BlockPath> pathTo(const Capture& capture, const Block& block) {
    if (!isScannedSite(capture, block.site)) return std::nullopt;
    std::optional<BlockPath> judged = pathIn(capture, verdictScanOf(capture), block);
    if (judged && judged->standing.verdict != Verdict::Reachable) return judged;
    std::optional<BlockPath> named = pathIn(capture, holderScanOf(capture), block);
    // A block that the program went on to free or to reach was not lost.
    if (named && named->standing.verdict != Verdict::Reachable &&
        (judged || block.end != Block::kAlive))
        return judged;
    return named ? named : judged;
}

std::optional<Fate> fateOf(const Capture& capture, const std::vector<SiteIndex>& sites) {
    std::vector<SiteIndex> sorted = sites;
    std::ranges::sort(sorted);
    const ScanPtr describing = holderScanOf(capture);
    const auto rankOf = [&](const Fate& fate) {
        return std::pair(fate.lostBytes + fate.heldBytes, fate.scan == describing);
    };
    std::optional<Fate> best;
    for (const ScanPtr& scan : scansOf(capture)) {
        Fate fate = fateIn(capture, scan, sorted);
        if (rankOf(fate).first > 0 && (!best || rankOf(fate) >= rankOf(*best)))
            best = std::move(fate);
    }
    return best;
}

}  // namespace tidemark::server
