#include "server/query/groups.hpp"

#include <map>
#include <unordered_map>

#include "server/base/hash.hpp"
#include "server/query/columns.hpp"
#include "server/query/ranking.hpp"
#include "server/query/related_stacks.hpp"

namespace tidemark::server {
namespace {

// What the shares of one group add up to.
struct GroupSum {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t bytesLostThrough = 0;
    // Of its largest share:
    std::uint64_t largestBytes = 0;
    std::uint64_t stackHash = 0;
    StackIndex stack = 0;
    // 0 if it has several.
    PoolId pool = 0;
    TextIndex label = 0;
    bool isEmpty = true;

    void add(const Catalog& catalog, const Share& share) {
        const auto& site = catalog.sites[share.site];
        const std::uint64_t hash = catalog.stackClasses.textHashes[site.stack];
        if (isEmpty || std::pair(share.bytes, hash) > std::pair(largestBytes, stackHash)) {
            largestBytes = share.bytes;
            stackHash = hash;
            stack = site.stack;
        }
        pool = isEmpty || pool == site.pool ? site.pool : 0;
        label = isEmpty || label == site.label ? site.label : 0;
        count += share.count;
        bytes += share.bytes;
        isEmpty = false;
    }
};

// It has no sites yet.
HolderGroup startGroup(const Catalog& catalog, const GroupSum& sum, const Share& first,
                       Grouping grouping) {
    return {.key = groupKeyOf(catalog, first, grouping),
            .pool = sum.pool,
            .poolName = catalog.poolName(sum.pool),
            .label = std::string(catalog.texts[sum.label]),
            .stack = sum.stack,
            .name = groupNameOf(catalog, first, grouping),
            .thread = first.thread};
}

void addToGroup(HolderGroup& group, const Share& share) {
    group.count += share.count;
    group.bytes += share.bytes;
    group.unusedRest = group.unusedRest || share.lends;
    if (group.sites.empty() || group.sites.back() != share.site) group.sites.push_back(share.site);
}

// One row of a list: a group, or the groups of related stacks, of which the first leads.
struct GroupRow {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t bytesLostThrough = 0;
    GroupSum leader;
    const SharedStanding* standing = nullptr;
    std::uint32_t first = 0;                             // of the leader's shares
    const std::vector<std::uint32_t>* joined = nullptr;  // the first share of each of its groups
};

class Grouper {
public:
    Grouper(const Capture& capture, const ShareList& shares, Grouping grouping,
            const GroupLimit& limit, bool byStanding)
        : catalog_(capture.catalog),
          shares_(shares),
          grouping_(grouping),
          limit_(limit),
          byStanding_(byStanding),
          chains_(keys()) {
        if (limit.joinsRelatedStacks) related_.emplace(capture, shares);
    }

    Holders run(const std::stop_token& stop) {
        creditIndirectLosses();
        chains_.forEachChain([&](std::uint32_t first) {
            throwIfStopped(stop);
            const GroupRow row = rowOf(first);
            const std::uint64_t relation = related_ ? related_->keyOf(row.leader.stack) : 0;
            relation != 0 ? join(row, relation) : offer(row);
        });
        for (const auto& [key, joined] : joinedRows_) {
            GroupRow row = joined.row;
            row.joined = &joined.groups;
            offer(row);
        }

        Holders holders;
        std::vector<GroupRow> rows;
        for (auto& [key, list] : lists_) {
            UnlistedGroups& rest = list.all;
            holders.count += rest.count;
            holders.bytes += rest.bytes;
            for (const GroupRow& row : list.first.take()) {
                rows.push_back(row);
                --rest.groups;
                rest.count -= row.count;
                rest.bytes -= row.bytes;
            }
            if (rest.groups != 0) holders.unlisted.push_back(std::move(rest));
        }
        if (lists_.size() > 1) std::ranges::sort(rows, Before{this});
        holders.groups.reserve(rows.size());
        for (const GroupRow& row : rows) {
            throwIfStopped(stop);
            holders.groups.push_back(describe(row));
        }
        return holders;
    }

private:
    struct Before {
        const Grouper* grouper;
        bool operator()(const GroupRow& a, const GroupRow& b) const {
            return grouper->isBefore(a, b);
        }
    };
    // The rows of one pool and verdict.
    struct List {
        UnlistedGroups all;
        FirstRows<GroupRow, Before> first;
    };
    struct JoinedRow {
        GroupRow row;
        std::vector<std::uint32_t> groups;
    };

    static Verdict verdictOf(const GroupRow& row) {
        return row.standing != nullptr ? row.standing->verdict : Verdict::NeverFreed;
    }
    bool hasStandings() const {
        return grouping_ == Grouping::StackAndLabel && shares_.size() != 0 &&
               shares_[0].standing != nullptr;
    }
    // The share as far as it decides its group.
    Share keyed(std::size_t index) const {
        Share share = shares_[index];
        if (!byStanding_) share.standing = nullptr;
        return share;
    }
    std::vector<std::uint64_t> keys() const {
        std::vector<std::uint64_t> all(shares_.size());
        for (std::size_t index = 0; index < all.size(); ++index)
            all[index] = groupKeyOf(catalog_, keyed(index), grouping_);
        return all;
    }

    // A site can have one lost group in cycles and one outside them, and a scan does not say which
    // of the two leads to other blocks. The rest of a cycle goes with the cycle.
    void creditIndirectLosses() {
        if (!byStanding_ || !hasStandings()) return;
        const auto lostShareOf = [this](SiteIndex site, bool inCycle) {
            std::optional<std::size_t> found;
            for (std::size_t index = firstShareOf(site);
                 index < shares_.size() && shares_[index].site == site; ++index) {
                const SharedStanding& standing = *shares_[index].standing;
                if (standing.verdict != Verdict::Lost) continue;
                found = index;
                if (standing.inCycle == inCycle) break;
            }
            return found;
        };
        std::unordered_map<const SharedStanding*, std::uint64_t> indirect;
        for (std::size_t index = 0; index < shares_.size(); ++index)
            if (const Share& share = shares_[index]; share.standing->lostThrough != 0)
                indirect[share.standing] += share.bytes;
        for (const auto& [standing, bytes] : indirect)
            if (const auto cause = lostShareOf(standing->lostThrough, standing->inCycle))
                lostThrough_[*cause] += bytes;
    }

    std::size_t firstShareOf(SiteIndex site) const {
        std::size_t low = 0;
        for (std::size_t high = shares_.size(); low < high;) {
            const std::size_t middle = low + (high - low) / 2;
            if (shares_[middle].site < site)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    GroupRow rowOf(std::uint32_t first) const {
        GroupSum sum;
        chains_.forEachItem(first, [&](std::uint32_t index) {
            sum.add(catalog_, shares_[index]);
            if (const auto lost = lostThrough_.find(index); lost != lostThrough_.end())
                sum.bytesLostThrough += lost->second;
        });
        return {sum.count,
                sum.bytes,
                sum.bytesLostThrough,
                sum,
                hasStandings() ? keyed(first).standing : nullptr,
                first};
    }

    void join(const GroupRow& row, std::uint64_t relation) {
        const std::uint64_t key =
            mixHash(mixHash(mixHash(relation, row.leader.pool), row.leader.label),
                    row.standing != nullptr ? row.standing->key : 0);
        auto& [sum, groups] = joinedRows_[key];
        if (groups.empty() || leads(row, sum)) {
            sum.leader = row.leader;
            sum.standing = row.standing;
            sum.first = row.first;
        }
        sum.count += row.count;
        sum.bytes += row.bytes;
        sum.bytesLostThrough += row.bytesLostThrough;
        groups.push_back(row.first);
    }

    void offer(const GroupRow& row) {
        const std::pair key(row.leader.pool, verdictOf(row));
        auto list = lists_.find(key);
        if (list == lists_.end()) {
            UnlistedGroups all{key.first, catalog_.poolName(key.first)};
            if (row.standing != nullptr) all.verdict = key.second;
            list = lists_.emplace(key, List{std::move(all), {limit_.perPool, Before{this}}}).first;
        }
        auto& [all, first] = list->second;
        ++all.groups;
        all.count += row.count;
        all.bytes += row.bytes;
        first.offer(row);
    }

    bool isBefore(const GroupRow& a, const GroupRow& b) const {
        if (verdictOf(a) != verdictOf(b)) return verdictOf(a) < verdictOf(b);
        if (limit_.byCount && a.count != b.count) return a.count > b.count;
        const std::uint64_t ofA = a.bytes + a.bytesLostThrough;
        const std::uint64_t ofB = b.bytes + b.bytesLostThrough;
        return ofA != ofB ? ofA > ofB : leads(a, b);
    }

    // Whether the leader of `a` comes before that of `b`.
    bool leads(const GroupRow& a, const GroupRow& b) const {
        const auto rankOf = [this](const GroupSum& sum) {
            return std::tuple(limit_.byCount ? sum.count : 0, sum.bytes + sum.bytesLostThrough,
                              sum.bytes, sum.count, ~sum.stackHash);
        };
        if (const auto order = rankOf(a.leader) <=> rankOf(b.leader); std::is_neq(order))
            return std::is_gt(order);
        if (a.standing != nullptr && a.standing->key != b.standing->key)
            return std::tie(a.standing->inCycle, a.standing->heldBy) <
                   std::tie(b.standing->inCycle, b.standing->heldBy);
        if (a.leader.pool != b.leader.pool)
            if (const int order =
                    catalog_.poolName(a.leader.pool).compare(catalog_.poolName(b.leader.pool));
                order != 0)
                return order < 0;
        if (a.leader.label != b.leader.label)
            return catalog_.texts[a.leader.label] < catalog_.texts[b.leader.label];
        return std::pair(groupNameOf(catalog_, shares_[a.first], grouping_), a.first) <
               std::pair(groupNameOf(catalog_, shares_[b.first], grouping_), b.first);
    }

    HolderGroup describe(const GroupRow& row) const {
        HolderGroup group = startGroup(catalog_, row.leader, keyed(row.first), grouping_);
        if (row.standing != nullptr) group.standing = static_cast<const Standing&>(*row.standing);
        group.bytesLostThrough = row.bytesLostThrough;
        const auto add = [&](std::uint32_t index) {
            const Share& share = shares_[index];
            addToGroup(group, share);
            if (hasStandings() && share.standing->verdict != Verdict::NeverFreed)
                group.parts.push_back({share.site, share.standing->lostUnder});
        };
        if (row.joined == nullptr) {
            chains_.forEachItem(row.first, add);
            return group;
        }
        for (const std::uint32_t first : *row.joined) chains_.forEachItem(first, add);
        if (!std::ranges::is_sorted(group.sites)) std::ranges::sort(group.sites);
        if (!std::ranges::is_sorted(group.parts)) std::ranges::sort(group.parts);
        return group;
    }

    const Catalog& catalog_;
    ShareList shares_;
    Grouping grouping_;
    GroupLimit limit_;
    bool byStanding_;
    KeyChains chains_;
    std::optional<RelatedStacks> related_;
    std::unordered_map<std::size_t, std::uint64_t> lostThrough_;  // by share
    std::unordered_map<std::uint64_t, JoinedRow> joinedRows_;
    std::map<std::pair<PoolId, Verdict>, List> lists_;
};

}  // namespace

std::uint64_t groupKeyOf(const Catalog& catalog, const Share& share, Grouping grouping) {
    const auto& site = catalog.sites[share.site];
    const auto inPool = [&](bool byStack, TextIndex label) {
        const StackIndex stack = byStack ? catalog.stackClasses.firsts[site.stack] : 0;
        return mixHash(mixHash(site.pool, stack), label);
    };
    switch (grouping) {
        case Grouping::StackAndLabel:
            return inPool(true, site.label) ^ (share.standing != nullptr ? share.standing->key : 0);
        case Grouping::Stack: return inPool(true, 0);
        case Grouping::Label: return inPool(false, site.label);
        case Grouping::Pool: return inPool(false, 0);
        case Grouping::Owner: return mixHash(0, site.owner);
        case Grouping::Zone: return mixHash(0, site.zone);
        case Grouping::Holder:
            return mixHash(0, std::hash<std::string>()(groupNameOf(catalog, share, grouping)));
        case Grouping::Thread: break;
    }
    return mixHash(0, share.thread);
}

std::string groupNameOf(const Catalog& catalog, const Share& share, Grouping grouping) {
    const auto& site = catalog.sites[share.site];
    if (grouping == Grouping::Owner) return catalog.texts[site.owner];
    if (grouping == Grouping::Zone) return catalog.texts[site.zone];
    if (grouping == Grouping::Pool) return catalog.poolName(site.pool);
    if (grouping == Grouping::Holder && share.standing != nullptr)
        return share.standing->lostUnder != 0 ? "(lost)" : share.standing->heldBy;
    if (grouping != Grouping::Thread || share.thread == 0) return "";
    // Threads often share a name.
    const protocol::ThreadDef& thread = catalog.threads[share.thread];
    const std::string id = std::to_string(thread.systemId);
    return thread.name.empty() ? "Thread " + id : thread.name + " (" + id + ")";
}

HolderGroup groupOf(const Catalog& catalog, std::span<const Share> shares, Grouping grouping) {
    GroupSum sum;
    for (const Share& share : shares) sum.add(catalog, share);
    HolderGroup group = startGroup(catalog, sum, shares.front(), grouping);
    for (const Share& share : shares) addToGroup(group, share);
    return group;
}

Holders groupShares(const Capture& capture, const ShareList& shares, Grouping grouping,
                    const std::stop_token& stop, const GroupLimit& limit, bool byStanding) {
    return Grouper(capture, shares, grouping, limit, byStanding).run(stop);
}

Holders holdersOf(const Capture& capture, const Shares& shares, Grouping grouping,
                  const std::stop_token& stop, const GroupLimit& limit) {
    Holders holders = groupShares(capture, shares.list, grouping, stop, limit);
    holders.caveat = shares.caveat;
    return holders;
}

Holders findHolders(const Capture& capture, const BlockSet& set, Grouping grouping,
                    const std::stop_token& stop, const GroupLimit& limit) {
    return holdersOf(capture, findShares(capture, set, grouping, stop), grouping, stop, limit);
}

}  // namespace tidemark::server
