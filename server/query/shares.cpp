#include "server/query/shares.hpp"

#include "server/base/hash.hpp"
#include "server/query/block_filter.hpp"
#include "server/query/columns.hpp"
#include "server/query/gap_caveat.hpp"
#include "server/query/lending.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

using protocol::Holding;
using SetKind = BlockSet::Kind;

// What each site has of a set that the index has summed already.
class StoredHoldings {
public:
    static bool has(const BlockSet& set) {
        return !set.isLive() || set.kind == SetKind::LiveAtEnd || set.kind == SetKind::LiveAtPeak;
    }

    // `set` is no sum over a range.
    StoredHoldings(const Capture& capture, const BlockSet& set)
        : memory_(capture.memory),
          set_(set),
          history_(set.kind == SetKind::LiveAtPeak ? memory_.find(set.scope) : nullptr) {}

    Holding operator[](SiteIndex site) const {
        const auto& record = memory_.sites[site];
        const protocol::SiteState& state = record.state;
        if (isOfTemporaries(set_)) return {record.temporaries.count, record.temporaries.bytes};
        if (!set_.isLive()) return {state.allocations, state.allocatedBytes};
        if (set_.kind == SetKind::LiveAtEnd) return state.live;
        if (history_ == nullptr) return {};
        if (record.stages < history_->stagesToPeak) return state.live;
        if (set_.scope.kind == Scope::Kind::Total) return state.atTotalPeak;
        return set_.scope.kind == Scope::Kind::Place ? state.atPlacePeak : state.atPoolPeak;
    }

private:
    const MemoryIndex& memory_;
    const BlockSet& set_;
    const ScopeHistory* history_;
};

Holdings holdingsOf(const Catalog& catalog, const LiveBlocks& live) {
    Holdings held(catalog.sites.size());
    live.forEach([&](const Block& block) {
        ++held[block.site].count;
        held[block.site].bytes += block.size;
    });
    for (SiteIndex index = 1; index < held.size(); ++index) {
        const Site& site = catalog.sites[index];
        held[index].count *= site.weight;
        if (site.container != 0) held[site.container].lentBytes += held[index].bytes;
    }
    return held;
}

bool takesSomeLiveBlocks(const BlockSet& set) {
    return set.kind == SetKind::LeakedInRange || set.kind == SetKind::KeptInRange;
}

// For any set but a sum over a range.
Holdings holdingsOf(const Capture& capture, const BlockSet& set, const std::stop_token& stop) {
    if (StoredHoldings::has(set)) {
        const StoredHoldings stored(capture, set);
        Holdings held(capture.memory.sites.size());
        for (SiteIndex site = 1; site < held.size(); ++site) held[site] = stored[site];
        return held;
    }
    if (takesSomeLiveBlocks(set)) return holdingsOf(capture.catalog, {capture, set, stop});
    const Time time = instantOf(capture, set);
    return isBlindAt(capture, time) ? Holdings() : holdingsAt(capture, time, stop);
}

// The parents of some live blocks may well be outside the set, so those have no excess to spread.
void settleLending(const Catalog& catalog, const BlockSet& set, Holdings& held) {
    if (!set.leavesOutLentBytes())
        for (Holding& holding : held) holding.lentBytes = 0;
    else if (!takesSomeLiveBlocks(set))
        spreadExcess(catalog, held);
}

bool isAllLent(const Holding& holding) {
    return holding.lentBytes != 0 && holding.lentBytes >= holding.bytes;
}

void addShare(std::vector<Share>& shares, SiteIndex site, const Holding& holding) {
    // A site whose blocks continue others allocates bytes as they grow, but no blocks.
    if ((holding.count != 0 || holding.bytes != 0) && !isAllLent(holding))
        shares.push_back(
            {site, 0, holding.lentBytes != 0, holding.count, holding.bytes - holding.lentBytes});
}

// Nothing if a site has lent more than it has, which only a table of all sites can settle.
std::optional<std::vector<Share>> storedShares(const Capture& capture, const BlockSet& set,
                                               const BlockFilter& filter) {
    const StoredHoldings stored(capture, set);
    std::vector<Share> shares;
    shares.reserve(capture.memory.sites.size());
    for (SiteIndex site = 1; site < capture.memory.sites.size(); ++site) {
        Holding holding = stored[site];
        if (!set.leavesOutLentBytes()) holding.lentBytes = 0;
        if (holding.lentBytes > holding.bytes) return std::nullopt;
        if (filter.passesSite(site)) addShare(shares, site, holding);
    }
    return shares;
}

std::vector<Share> sharesOfSites(const Capture& capture, const BlockSet& set,
                                 const BlockFilter& filter, const std::stop_token& stop) {
    if (StoredHoldings::has(set))
        if (auto shares = storedShares(capture, set, filter)) return std::move(*shares);
    Holdings held = holdingsOf(capture, set, stop);
    settleLending(capture.catalog, set, held);
    std::vector<Share> shares;
    shares.reserve(held.size());
    for (SiteIndex site = 1; site < held.size(); ++site)
        if (filter.passesSite(site)) addShare(shares, site, held[site]);
    return shares;
}

// Sums blocks by site, and also by thread or by standing.
class ShareSums {
public:
    ShareSums(std::size_t sites, bool byThread, Standings* standings)
        : latest_(sites, kNone), byThread_(byThread), standings_(standings) {
        shares_.reserve(sites);
    }

    Share& of(BlockId block, SiteIndex site, ThreadIndex thread) {
        if (!byThread_) thread = 0;
        const SharedStanding* standing =
            standings_ != nullptr ? &standings_->of(block, site) : nullptr;
        std::uint32_t& latest = latest_[site];
        if (latest == kNone || shares_[latest].thread != thread ||
            shares_[latest].standing != standing) {
            const Share share{.site = site, .thread = thread, .standing = standing};
            if (latest == kNone) {
                latest = shares_.size();
            } else {
                indexes_.try_emplace(keyOf(shares_[latest]), latest);
                latest = indexes_.try_emplace(keyOf(share), shares_.size()).first->second;
            }
            if (latest == shares_.size()) shares_.push_back(share);
        }
        return shares_[latest];
    }

    std::vector<Share> take() {
        std::ranges::sort(shares_, {}, keyOf);
        return std::move(shares_);
    }

private:
    using Key = std::pair<std::uint64_t, std::uint64_t>;
    struct KeyHash {
        std::size_t operator()(const Key& key) const { return mixHash(key.first, key.second); }
    };

    static constexpr std::uint32_t kNone = ~std::uint32_t{0};

    static Key keyOf(const Share& share) {
        const std::uint64_t site = std::uint64_t{share.site} << 32;
        if (share.standing == nullptr) return {site | ThreadIndex{share.thread}, 0};
        return {site | share.standing->lostUnder, share.standing->key};
    }

    std::vector<Share> shares_;
    std::unordered_map<Key, std::uint32_t, KeyHash> indexes_;  // of sites with several shares
    std::vector<std::uint32_t> latest_;                        // by site
    bool byThread_;
    Standings* standings_;
};

bool hasNestedSites(const Catalog& catalog) {
    for (SiteIndex site = 1; site < catalog.sites.size(); ++site)
        if (catalog.sites[site].container != 0) return true;
    return false;
}

void sumLiveBlocks(const Capture& capture, const BlockSet& set, const BlockFilter& filter,
                   ShareSums& sums, const std::stop_token& stop) {
    const LiveBlocks live(capture, set, stop);
    Holdings held;  // only if some may have lent
    if (set.leavesOutLentBytes() && hasNestedSites(capture.catalog))
        held = holdingsOf(capture.catalog, live);
    settleLending(capture.catalog, set, held);
    BlockLending lending(capture.catalog, held, live);
    throwIfStopped(stop);
    live.forEach([&](const Block& block) {
        const Holding ofSite = held.empty() ? Holding{} : held[block.site];
        const std::uint64_t lent = ofSite.lentBytes != 0 ? lending.lentBy(block) : 0;
        if (!filter.passes(block) || isAllLent(ofSite)) return;
        Share& share = sums.of(block.id, block.site, block.thread);
        share.count += capture.catalog.sites[block.site].weight;
        share.bytes += block.size - lent;
        share.lends = share.lends || lent != 0;
    });
}

void sumEvents(const Capture& capture, const BlockSet& set, const BlockFilter& filter,
               ShareSums& sums, const std::stop_token& stop) {
    const TimeRange range = summedRangeOf(set);
    const bool temporaries = isOfTemporaries(set);
    const auto add = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events) {
            if (event.kind == BlockEvent::Kind::Cut && !temporaries)
                if (const BlockEvent& next = *(&event + 1);
                    next.size > event.size && filter.passes(next))
                    sums.of(next.block, next.site, next.allocatingThread).bytes +=
                        next.size - event.size;
            const bool counts =
                temporaries ? event.temporary : isBirthIn(range, event, capture.catalog);
            if (!counts || !filter.passes(event)) continue;
            Share& share = sums.of(event.block, event.site, event.allocatingThread);
            share.count += event.weight;
            share.bytes += event.size;
        }
    };
    scanBlocks(capture, range, add, stop);
}

Shares splitShares(const Capture& capture, const BlockSet& set, bool byThread,
                   std::unique_ptr<Standings> standings, const std::stop_token& stop) {
    throwIfStopped(stop);
    const BlockFilter filter(capture, set.filter, set.scope);
    const bool blockByBlock = byThread || filter.splitsSites() ||
                              (standings && standings->splitsSites()) ||
                              (!set.isLive() && summedRangeOf(set) != kAllTime);
    Shares shares{{}, gapCaveatOf(capture, set, blockByBlock), std::move(standings)};
    if (blockByBlock) {
        ShareSums sums(capture.catalog.sites.size(), byThread, shares.standings.get());
        (set.isLive() ? sumLiveBlocks : sumEvents)(capture, set, filter, sums, stop);
        shares.list = sums.take();
    } else {
        shares.list = sharesOfSites(capture, set, filter, stop);
        if (shares.standings)
            for (Share& share : shares.list) share.standing = &shares.standings->of(0, share.site);
    }
    return shares;
}

// The runs of a scan say nothing true of blocks that were freed before it.
std::unique_ptr<Standings> standingsFor(const Capture& capture, const BlockSet& set,
                                        const std::stop_token& stop) {
    const ScanPtr scan = holderScanOf(capture);
    const bool atEnd = set.kind == SetKind::LiveAtEnd || set.kind == SetKind::LeakedInRange;
    if (!scan || (atEnd && verdictScanOf(capture))) return std::make_unique<Standings>(capture);
    std::vector<BlockId> scanned;
    LiveBlocks(capture, {SetKind::LiveAtTime, {scan->info.time, scan->info.time}}, stop)
        .forEach([&](const Block& block) { scanned.push_back(block.id); });
    std::ranges::sort(scanned);
    return std::make_unique<Standings>(capture, std::move(scanned));
}

}  // namespace

Shares findShares(const Capture& capture, const BlockSet& set, Grouping grouping,
                  const std::stop_token& stop) {
    if (const std::string_view why = whyUnknown(capture.overview.process, set); !why.empty())
        return {.caveat = std::string(why)};
    return splitShares(capture, set, grouping == Grouping::Thread,
                       grouping == Grouping::Holder ? standingsFor(capture, set, stop) : nullptr,
                       stop);
}

Shares findJudgedShares(const Capture& capture, const BlockSet& set, const std::stop_token& stop) {
    return splitShares(capture, set, false, std::make_unique<Standings>(capture), stop);
}

PoolPeaks::PoolPeaks(const Capture& capture, const Filter& filter)
    : capture_(capture), filter_(filter) {
    const BlockFilter blocks(capture, filter);
    if (blocks.splitsSites()) return;
    sites_.resize(capture.catalog.pools.size());
    for (SiteIndex site = 1; site < capture.memory.sites.size(); ++site)
        if (blocks.passesSite(site)) sites_[capture.catalog.sites[site].pool].push_back(site);
}

Shares PoolPeaks::of(const Scope& pool) const {
    if (static_cast<std::size_t>(pool.key) >= sites_.size())
        return findShares(capture_, {SetKind::LiveAtPeak, {}, pool, filter_}, Grouping::Pool, {});
    const BlockSet set{SetKind::LiveAtPeak, {}, pool};
    const StoredHoldings stored(capture_, set);
    Shares shares{.caveat = gapCaveatOf(capture_, set, false)};
    shares.list.reserve(sites_[pool.key].size());
    for (const SiteIndex site : sites_[pool.key]) {
        const Holding holding = stored[site];
        addShare(shares.list, site, {holding.count, holding.bytes});
    }
    return shares;
}

}  // namespace tidemark::server
