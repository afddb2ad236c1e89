#include "server/analysis/compare/difference.hpp"

#include <algorithm>

#include "server/analysis/compare/pairing.hpp"
#include "server/base/hash.hpp"
#include "server/query/columns.hpp"
#include "server/query/groups.hpp"
#include "server/query/ranking.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

using Places = std::span<const std::uint32_t>;

// What one side lists: shares, or groups.
class Listing {
public:
    Listing(const Capture& ofCapture, std::size_t items) : capture(ofCapture), size(items) {}
    virtual ~Listing() = default;

    // For a group, the share has its sums and one of its sites.
    virtual Share shareAt(std::size_t place) const = 0;
    // As in HolderGroup.
    virtual std::uint64_t keyAt(std::size_t place) const = 0;
    virtual std::string nameAt(std::size_t place) const = 0;
    // The items in one group, which the largest of them names. `places` is not empty.
    virtual HolderGroup sumOf(Places places) const = 0;

    const Capture& capture;
    const std::size_t size;
};

class GroupListing final : public Listing {
public:
    explicit GroupListing(const DifferenceSide& side)
        : Listing(side.capture, side.holders.groups.size()), groups_(side.holders.groups) {}

    Share shareAt(std::size_t place) const override {
        const HolderGroup& group = groups_[place];
        return {.site = group.sites.empty() ? 0 : group.sites.front(),
                .count = group.count,
                .bytes = group.bytes};
    }
    std::uint64_t keyAt(std::size_t place) const override { return groups_[place].key; }
    std::string nameAt(std::size_t place) const override { return groups_[place].name; }
    HolderGroup sumOf(Places places) const override {
        HolderGroup sum = groups_[places.front()];
        for (const std::uint32_t place : places.subspan(1)) {
            const HolderGroup& group = groups_[place];
            sum.count += group.count;
            sum.bytes += group.bytes;
            sum.unusedRest = sum.unusedRest || group.unusedRest;
            sum.sites.insert(sum.sites.end(), group.sites.begin(), group.sites.end());
        }
        std::ranges::sort(sum.sites);
        return sum;
    }

private:
    const std::vector<HolderGroup>& groups_;
};

class ShareListing final : public Listing {
public:
    ShareListing(const Capture& ofCapture, const Shares& shares, Grouping grouping, bool byCount)
        : Listing(ofCapture, shares.list.size()),
          shares_(shares.list),
          grouping_(grouping),
          byCount_(byCount) {}

    Share shareAt(std::size_t place) const override { return shares_[place]; }
    std::uint64_t keyAt(std::size_t place) const override {
        return groupKeyOf(capture.catalog, shares_[place], grouping_);
    }
    std::string nameAt(std::size_t place) const override {
        return groupNameOf(capture.catalog, shares_[place], grouping_);
    }
    HolderGroup sumOf(Places places) const override {
        Holders holders = groupShares(capture, {shares_, places}, grouping_, {}, {1, byCount_});
        HolderGroup sum = std::move(holders.groups.front());
        sum.count = holders.count;
        sum.bytes = holders.bytes;
        sum.sites.clear();
        for (const std::uint32_t place : places) {
            const Share& share = shares_[place];
            sum.unusedRest = sum.unusedRest || share.lends;
            if (sum.sites.empty() || sum.sites.back() != share.site)
                sum.sites.push_back(share.site);
        }
        return sum;
    }

private:
    const std::vector<Share>& shares_;
    Grouping grouping_;
    bool byCount_;
};

HolderGroup namesOf(const HolderGroup& group) {
    return {.poolName = group.poolName, .label = group.label, .name = group.name};
}

// Matches the items of two listings. They are numbered through, those of the earlier side first.
class Matcher {
public:
    // `pairing` is null unless two captures are compared by stack.
    Matcher(const Listing& before, const Listing& after, Grouping grouping, StackPairing* pairing)
        : sides_{&before, &after},
          isOneCapture_(&before.capture == &after.capture),
          isByLabel_(grouping == Grouping::Label || grouping == Grouping::StackAndLabel),
          isByPool_(isByLabel_ || grouping == Grouping::Stack || grouping == Grouping::Pool),
          pairing_(pairing) {
        for (const std::size_t side : {0, 1}) {
            const Capture& capture = sides_[side]->capture;
            pools_[side].resize(poolLimitOf(capture) + 1);
            for (const auto& [pool, name] : portablePoolNames(capture))
                pools_[side][pool] = {name, std::hash<std::string>()(name)};
        }
    }

    Difference run(const ChangeLimit& limit, const std::stop_token& stop) {
        const KeyChains chains(identities());
        const auto isBefore = [&](const Row& a, const Row& b) {
            const auto rankOf = [&](const Row& row) {
                return std::tuple(limit.byCount ? std::abs(row.count) : 0, std::abs(row.bytes),
                                  row.bytes, std::abs(row.count));
            };
            const auto order = rankOf(a) <=> rankOf(b);
            return std::is_neq(order) ? std::is_gt(order) : isBeforeByText(a, b);
        };
        FirstRows<Row, decltype(isBefore)> rows(limit.changes, isBefore);
        const bool hasCounts = bothKnowBlocks(sides_[0]->capture, sides_[1]->capture);
        Difference difference;
        chains.forEachChain([&](std::uint32_t first) {
            throwIfStopped(stop);
            Row row = rowOf(chains, first);
            difference.bytes = wrappingSum(difference.bytes, row.bytes);
            difference.count = wrappingSum(difference.count, row.count);
            if (row.bytes == 0 && (row.count == 0 || !hasCounts)) return;
            ++difference.unlisted;
            rows.offer(std::move(row));
        });
        for (const Row& row : rows.take()) {
            throwIfStopped(stop);
            difference.changes.push_back(describe(chains, row.first));
        }
        difference.unlisted -= difference.changes.size();
        return difference;
    }

private:
    struct Row {
        std::int64_t bytes = 0;
        std::int64_t count = 0;
        std::uint32_t first = 0;  // of its items
        // Spelled out when a tie needs it.
        mutable std::optional<StackPairing::Order> stack;
    };
    struct Pool {
        std::string name;
        std::uint64_t hash = 0;
    };
    // What the two sides of a change across captures have in common, beside the stack.
    struct Names {
        const Pool* pool;
        std::string_view label;
        std::string name;
        std::size_t side;
        SiteIndex site;
    };

    static std::int64_t wrappingSum(std::int64_t sum, std::uint64_t more) {
        return static_cast<std::int64_t>(static_cast<std::uint64_t>(sum) + more);
    }

    // Its side, and its place there.
    std::pair<std::size_t, std::uint32_t> locate(std::uint32_t item) const {
        if (item < sides_[0]->size) return {0, item};
        return {1, item - sides_[0]->size};
    }

    Names namesAt(std::uint32_t item) const {
        const auto [side, place] = locate(item);
        const Listing& listing = *sides_[side];
        if (!isByPool_) return {&pools_[side].front(), {}, listing.nameAt(place), side, 0};
        const SiteIndex index = listing.shareAt(place).site;
        const auto& site = listing.capture.catalog.sites[index];
        const TextIndex label = isByLabel_ ? site.label : 0;
        return {&pools_[side][site.pool], listing.capture.catalog.texts[label], {}, side, index};
    }

    std::uint64_t keyAt(std::uint32_t item) const {
        const auto [side, place] = locate(item);
        return sides_[side]->keyAt(place);
    }

    // By item: a hash that is the same for the items of one change.
    std::vector<std::uint64_t> identities() const {
        std::vector<std::uint64_t> all(sides_[0]->size + sides_[1]->size);
        for (std::uint32_t item = 0; item < all.size(); ++item) {
            if (isOneCapture_) {
                all[item] = keyAt(item);
                continue;
            }
            const Names names = namesAt(item);
            const std::string_view text = isByPool_ ? names.label : names.name;
            all[item] =
                mixHash(mixHash(names.pool->hash, std::hash<std::string_view>()(text)),
                        pairing_ != nullptr ? pairing_->numberOf(names.side, names.site) : 0);
        }
        return all;
    }

    Row rowOf(const KeyChains& chains, std::uint32_t first) const {
        Row row{.first = first};
        chains.forEachItem(first, [&](std::uint32_t item) {
            const auto [side, place] = locate(item);
            const Share share = sides_[side]->shareAt(place);
            row.bytes = wrappingSum(row.bytes, side == 0 ? 0 - share.bytes : share.bytes);
            row.count = wrappingSum(row.count, side == 0 ? 0 - share.count : share.count);
        });
        return row;
    }

    std::uint64_t stackHashOf(const Names& names) const {
        const Capture& capture = sides_[names.side]->capture;
        return hashOfStack(capture, siteOf(capture, names.site).stack);
    }

    bool isBeforeByText(const Row& a, const Row& b) const {
        const Names ofA = namesAt(a.first);
        const Names ofB = namesAt(b.first);
        const auto order = std::tie(ofA.pool->name, ofA.label, ofA.name) <=>
                           std::tie(ofB.pool->name, ofB.label, ofB.name);
        if (std::is_neq(order)) return std::is_lt(order);
        if (pairing_ == nullptr)
            return std::pair(stackHashOf(ofA), keyAt(a.first)) <
                   std::pair(stackHashOf(ofB), keyAt(b.first));
        if (!a.stack) a.stack = pairing_->orderOf(ofA.side, ofA.site);
        if (!b.stack) b.stack = pairing_->orderOf(ofB.side, ofB.site);
        return *a.stack < *b.stack;
    }

    Change describe(const KeyChains& chains, std::uint32_t first) const {
        std::array<std::vector<std::uint32_t>, 2> places;
        chains.forEachItem(first, [&](std::uint32_t item) {
            const auto [side, place] = locate(item);
            places[side].push_back(place);
        });
        Change change;
        if (!places[0].empty()) change.before = sides_[0]->sumOf(places[0]);
        if (!places[1].empty()) change.after = sides_[1]->sumOf(places[1]);
        if (change.before.count == 0) change.before = namesOf(change.after);
        if (change.after.count == 0) change.after = namesOf(change.before);
        return change;
    }

    std::array<const Listing*, 2> sides_;
    bool isOneCapture_;
    bool isByLabel_;
    bool isByPool_;
    StackPairing* pairing_;
    std::array<std::vector<Pool>, 2> pools_;  // by id
};

}  // namespace

bool bothKnowBlocks(const Capture& before, const Capture& after) {
    return !overviewOf(before).process.unknown.blocks && !overviewOf(after).process.unknown.blocks;
}

Comparer::Comparer(const Capture& before, const Capture& after, Grouping grouping,
                   const std::stop_token& stop)
    : before_(before), after_(after), grouping_(grouping), stop_(stop) {
    if (&before != &after && isByStack(grouping))
        pairing_ = std::make_unique<StackPairing>(before, after, stop);
}

Comparer::~Comparer() = default;

Difference Comparer::compare(const Shares& before, const Shares& after, const ChangeLimit& limit) {
    const ShareListing earlier(before_, before, grouping_, limit.byCount);
    const ShareListing later(after_, after, grouping_, limit.byCount);
    return Matcher(earlier, later, grouping_, pairing_.get()).run(limit, stop_);
}

Difference Comparer::compare(const Holders& before, const Holders& after) {
    const GroupListing earlier({before_, before});
    const GroupListing later({after_, after});
    return Matcher(earlier, later, grouping_, pairing_.get()).run({}, stop_);
}

Difference findDifference(const DifferenceSide& before, const DifferenceSide& after,
                          Grouping grouping, const std::stop_token& stop) {
    return Comparer(before.capture, after.capture, grouping, stop)
        .compare(before.holders, after.holders);
}

}  // namespace tidemark::server
