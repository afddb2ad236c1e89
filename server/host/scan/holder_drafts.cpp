#include "server/host/scan/holder_drafts.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

using protocol::Holder;
using protocol::HolderNumber;
using protocol::Reach;

constexpr unsigned kMaxNamelessSteps = 5;
constexpr std::size_t kMaxDrafts = 100'000;
constexpr std::size_t kMaxKeptHolders = 2000;
// Blocks without a name get a holder of their own if they hold this share of the one above them.
constexpr std::uint64_t kShareOfParent = 20;

}  // namespace

HolderDrafts::Draft HolderDrafts::make(Entry entry) {
    entry.holder.site = entry.site != 0 ? sites_[entry.site].id : 0;
    entries_[entry.holder.parent].hasChildren = true;
    entries_.push_back(std::move(entry));
    return static_cast<Draft>(entries_.size() - 1);
}

HolderDrafts::Draft HolderDrafts::variable(Draft parent, const std::string& name,
                                           const std::string& where) {
    Draft& draft = variables_[{parent, name, where}];
    return draft != 0 ? draft : draft = make({{.parent = parent, .name = name, .where = where}});
}

HolderDrafts::Draft HolderDrafts::findBlocks(Draft parent, client::Index site,
                                             const std::string& className) {
    for (Draft above = parent; entries_[above].site != 0; above = entries_[above].holder.parent)
        if (entries_[above].site == site) return above;
    const Entry& outer = entries_[parent];
    if (outer.nameless == kMaxNamelessSteps || entries_.size() >= kMaxDrafts) return parent;
    // A variable without a name is no holder. The blocks that it points to take its place.
    if (outer.holder.name.empty() && outer.site == 0)
        return make({{.name = className, .where = outer.holder.where}, site, 1});
    return make({{.parent = parent, .name = className}, site, outer.nameless + 1});
}

HolderDrafts::Draft HolderDrafts::lost(Reach reach, bool inCycle, client::Index leaderSite) {
    Draft& draft = lost_[{reach, inCycle, leaderSite}];
    return draft != 0 ? draft : draft = make({{.reach = reach, .inCycle = inCycle}, leaderSite});
}

HolderDrafts::Draft HolderDrafts::nearestNamed(Draft draft) const {
    while (entries_[draft].site != 0 && entries_[draft].holder.parent != 0)
        draft = entries_[draft].holder.parent;
    return draft;
}

void HolderDrafts::add(Draft draft, client::Index site, std::uint64_t count, std::uint64_t bytes) {
    Amount& share = shares_.at(draft, site);
    share.count += count;
    share.bytes += bytes;
}

void HolderDrafts::sumUp() {
    shares_.forEach([this](Draft draft, client::Index /*site*/, const Amount& share) {
        entries_[draft].holder.count += share.count;
        entries_[draft].holder.bytes += share.bytes;
    });
    for (std::size_t draft = entries_.size(); draft-- > 1;) {
        const Holder& holder = entries_[draft].holder;
        entries_[holder.parent].holder.count += holder.count;
        entries_[holder.parent].holder.bytes += holder.bytes;
    }
}

// A holder is never smaller than one below it and comes before it, so its ancestors are kept too.
std::vector<bool> HolderDrafts::chooseKept() const {
    std::vector<bool> kept(entries_.size());
    std::vector<Draft> candidates;
    for (Draft draft = 1; draft < entries_.size(); ++draft) {
        const Entry& entry = entries_[draft];
        const Holder& holder = entry.holder;
        // The shares of the holder above tell of blocks that hold nothing.
        const bool saysNothingNew =
            entry.site != 0 && holder.parent != 0 &&
            ((!entry.hasChildren && holder.name.empty()) ||
             holder.bytes < entries_[holder.parent].holder.bytes / kShareOfParent);
        const bool isNameless = entry.site == 0 && holder.name.empty();
        if (holder.count == 0) continue;
        if (holder.reach != Reach::Reachable)
            kept[draft] = true;
        else if (!saysNothingNew && !isNameless)
            candidates.push_back(draft);
    }
    std::ranges::stable_sort(candidates, std::greater{},
                             [this](Draft draft) { return entries_[draft].holder.bytes; });
    candidates.resize(std::min(candidates.size(), kMaxKeptHolders));
    for (const Draft draft : candidates) {
        const Draft parent = entries_[draft].holder.parent;
        kept[draft] = parent == 0 || kept[parent];
    }
    return kept;
}

std::vector<HolderNumber> HolderDrafts::finish(protocol::HeapScan& scan) {
    blocks_ = {};
    sumUp();
    const std::vector<bool> kept = chooseKept();
    std::vector<HolderNumber> numbers(entries_.size());
    std::map<std::string, HolderNumber> rests;  // by `where`
    for (Draft draft = 1; draft < entries_.size(); ++draft) {
        Holder& holder = entries_[draft].holder;
        if (kept[draft]) {
            holder.parent = numbers[holder.parent];
            scan.holders.push_back(std::move(holder));
            numbers[draft] = scan.holders.size();
        } else if (holder.parent != 0) {
            numbers[draft] = numbers[holder.parent];
        } else if (holder.count != 0) {
            HolderNumber& rest = rests[holder.where];
            if (rest == 0) {
                scan.holders.push_back({.name = "other pointers", .where = holder.where});
                rest = scan.holders.size();
            }
            scan.holders[rest - 1].count += holder.count;
            scan.holders[rest - 1].bytes += holder.bytes;
            numbers[draft] = rest;
        }
    }
    entries_.clear();
    scan.shares = joinShares(numbers);
    return numbers;
}

// Several drafts may have become one holder.
std::vector<protocol::HeldShare> HolderDrafts::joinShares(
    const std::vector<HolderNumber>& numbers) {
    std::vector<protocol::HeldShare> shares;
    shares.reserve(shares_.size());
    shares_.forEach([&](Draft draft, client::Index site, const Amount& share) {
        shares.push_back({numbers[draft], sites_[site].id, share.count, share.bytes});
    });
    shares_ = {};
    const auto keyOf = [](const protocol::HeldShare& share) {
        return std::pair(share.holder, share.site);
    };
    std::ranges::sort(shares, {}, keyOf);
    std::size_t kept = 0;
    for (const protocol::HeldShare& share : shares) {
        if (kept == 0 || keyOf(shares[kept - 1]) != keyOf(share)) {
            shares[kept++] = share;
            continue;
        }
        shares[kept - 1].count += share.count;
        shares[kept - 1].bytes += share.bytes;
    }
    shares.resize(kept);
    return shares;
}

}  // namespace tidemark::server
