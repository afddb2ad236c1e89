#include "server/query/shares.hpp"

#include "server/base/hash.hpp"
#include "server/query/block_filter.hpp"
#include "server/query/columns.hpp"
#include "server/query/gap_caveat.hpp"
#include "server/query/lending.hpp"
#include "server/query/scan.hpp"
#include "server/query/unknowns.hpp"

namespace tidemark::server {
namespace {

using protocol::Holding;
using SetKind = BlockSet::Kind;

Holdings atPeak(const Capture& capture, const Scope& scope) {
    using State = protocol::SiteState;
    Holdings held(capture.memory.sites.size());
    const ScopeHistory* history = capture.memory.find(scope);
    if (history == nullptr) return held;
    const auto saved = scope.kind == Scope::Kind::Total   ? &State::atTotalPeak
                       : scope.kind == Scope::Kind::Place ? &State::atPlacePeak
                                                          : &State::atPoolPeak;
    for (SiteIndex site = 1; site < held.size(); ++site) {
        const SiteRecord& record = capture.memory.sites[site];
        held[site] =
            record.stages >= history->stagesToPeak ? record.state.*saved : record.state.live;
    }
    return held;
}

Holdings sumsOf(const Capture& capture, bool temporaries) {
    Holdings held(capture.memory.sites.size());
    for (SiteIndex site = 1; site < held.size(); ++site) {
        const SiteRecord& record = capture.memory.sites[site];
        held[site] = temporaries ? Holding{record.temporaries.count, record.temporaries.bytes}
                                 : Holding{record.state.allocations, record.state.allocatedBytes};
    }
    return held;
}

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
    if (!set.isLive()) return sumsOf(capture, isOfTemporaries(set));
    if (set.kind == SetKind::LiveAtPeak) return atPeak(capture, set.scope);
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

std::vector<Share> sharesOfSites(const Capture& capture, const BlockSet& set,
                                 const BlockFilter& filter, const std::stop_token& stop) {
    Holdings held = holdingsOf(capture, set, stop);
    settleLending(capture.catalog, set, held);
    std::vector<Share> shares;
    shares.reserve(held.size());
    for (SiteIndex site = 1; site < held.size(); ++site) {
        const auto [count, bytes, lent] = held[site];
        if (count != 0 && filter.passesSite(site) && !isAllLent(held[site]))
            shares.push_back({site, 0, count, bytes - lent, lent != 0});
    }
    return shares;
}

// Sums blocks by site, and also by thread or by standing.
class ShareSums {
public:
    ShareSums(std::size_t sites, bool byThread, Standings* standings)
        : latest_(sites, kNone), byThread_(byThread), standings_(standings) {}

    Share& of(BlockId block, SiteIndex site, ThreadIndex thread) {
        if (!byThread_) thread = 0;
        const SharedStanding* standing =
            standings_ != nullptr ? &standings_->of(block, site) : nullptr;
        std::size_t& latest = latest_[site];
        if (latest == kNone || shares_[latest].thread != thread ||
            shares_[latest].standing != standing) {
            const Share share{.site = site, .thread = thread, .standing = standing};
            latest = indexes_.try_emplace(keyOf(share), shares_.size()).first->second;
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

    static constexpr std::size_t kNone = ~std::size_t{0};

    static Key keyOf(const Share& share) {
        const std::uint64_t site = std::uint64_t{share.site} << 32;
        if (share.standing == nullptr) return {site | share.thread, 0};
        return {site | share.standing->lostUnder, share.standing->key};
    }

    std::vector<Share> shares_;
    std::unordered_map<Key, std::size_t, KeyHash> indexes_;
    std::vector<std::size_t> latest_;  // by site
    bool byThread_;
    Standings* standings_;
};

void sumLiveBlocks(const Capture& capture, const BlockSet& set, const BlockFilter& filter,
                   ShareSums& sums, const std::stop_token& stop) {
    const LiveBlocks live(capture, set, stop);
    Holdings held = holdingsOf(capture.catalog, live);
    settleLending(capture.catalog, set, held);
    BlockLending lending(capture.catalog, held, live);
    throwIfStopped(stop);
    live.forEach([&](const Block& block) {
        const std::uint64_t lent = held[block.site].lentBytes != 0 ? lending.lentBy(block) : 0;
        if (!filter.passes(block) || isAllLent(held[block.site])) return;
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

}  // namespace tidemark::server
