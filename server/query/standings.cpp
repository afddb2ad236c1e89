#include "server/query/standings.hpp"

#include "server/base/hash.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {
namespace {

using protocol::Reach;

SharedStanding withKey(const Standing& standing) {
    const std::uint64_t kind = mixHash(static_cast<std::uint64_t>(standing.verdict),
                                       static_cast<std::uint64_t>(standing.inCycle));
    return {standing, mixHash(kind, std::hash<std::string>()(standing.heldBy))};
}

}  // namespace

HolderNumber RunCursor::holderOf(BlockId block) {
    if (!scan_ || block >= scan_->info.nextBlock) return 0;
    const std::vector<protocol::HeldRun>& runs = scan_->runs;
    if (runs.empty() || block < runs.front().first) return 0;
    const auto covers = [&](std::size_t run) {
        return run < runs.size() && runs[run].first <= block &&
               (run + 1 == runs.size() || block < runs[run + 1].first);
    };
    if (!covers(run_) && !covers(++run_))
        run_ =
            std::ranges::upper_bound(runs, block, {}, &protocol::HeldRun::first) - runs.begin() - 1;
    return runs[run_].holder;
}

HolderNumber RunCursor::lostHolderOf(BlockId block) {
    const HolderNumber holder = holderOf(block);
    return holder != 0 && scan_->holders[holder - 1].reach != Reach::Reachable ? holder : 0;
}

HolderStandings::HolderStandings(const Capture& capture, ScanPtr scan)
    : names_(capture), scan_(std::move(scan)), namers_(1) {
    if (scan_)
        for (const protocol::Holder& holder : scan_->holders) {
            const bool isVariable = holder.site == 0 && !holder.name.empty();
            namers_.push_back(isVariable || holder.parent == 0 ? namers_.size()
                                                               : namers_[holder.parent]);
        }
    known_.resize(namers_.size());
}

const SharedStanding& HolderStandings::of(HolderNumber holder) {
    const SharedStanding*& known = known_[holder];
    if (known != nullptr) return *known;
    if (holder == 0 || scan_->holders[holder - 1].reach == Reach::Reachable)
        return *(known = namers_[holder] == holder ? &heldBy(holder) : &of(namers_[holder]));

    const protocol::Holder& lost = scan_->holders[holder - 1];
    SharedStanding& standing = lost_.emplace_back(withKey({verdictOf(lost.reach), lost.inCycle}));
    standing.lostUnder = holder;
    standing.lostThrough = lost.reach == Reach::Lost ? 0 : lost.site;
    return *(known = &standing);
}

const SharedStanding& HolderStandings::heldBy(HolderNumber namer) {
    std::string name;
    if (namer != 0) {
        const protocol::Holder& holder = scan_->holders[namer - 1];
        name = nameOfHolder(names_, holder);
        if (holder.site != 0 && !holder.where.empty()) name += ", via " + holder.where;
    }
    return held_.try_emplace(name, withKey({Verdict::Reachable, false, name})).first->second;
}

Standings::Standings(const Capture& capture, const ScanPtr& judge, const ScanPtr& namer)
    : isJudged_(judge != nullptr),
      isWindow_(capture.overview.process.origin == protocol::Origin::ImportedWindow),
      scannedSites_(capture.catalog.sites.size()),
      judgeRuns_(judge),
      namerRuns_(namer),
      judged_(capture, judge),
      named_(capture, namer) {
    if (!isJudged_) return;
    const Catalog& catalog = capture.catalog;
    std::vector<bool> scannedPools(catalog.pools.size());
    for (PoolId pool = 0; pool < scannedPools.size(); ++pool)
        scannedPools[pool] = protocol::isScannedPool(catalog.poolName(pool));
    for (SiteIndex site = 1; site < scannedSites_.size(); ++site)
        scannedSites_[site] = scannedPools[catalog.sites[site].pool];
}

Standings::Standings(const Capture& capture)
    : Standings(capture, verdictScanOf(capture), holderScanOf(capture)) {}

Standings::Standings(const Capture& capture, std::vector<BlockId> scanned)
    : Standings(capture, holderScanOf(capture), nullptr) {
    scannedBlocks_ = std::move(scanned);
}

const SharedStanding& Standings::of(BlockId block, SiteIndex site) {
    if (!scannedSites_[site]) return isWindow_ ? judged_.of(0) : unjudged_;
    if (scannedBlocks_ && !std::ranges::binary_search(*scannedBlocks_, block)) return unjudged_;
    const SharedStanding& judged = judged_.of(judgeRuns_.holderOf(block));
    if (judged.verdict != Verdict::Reachable) return judged;
    const SharedStanding& named = named_.of(namerRuns_.holderOf(block));
    return named.heldBy.empty() ? judged : named;
}

}  // namespace tidemark::server
