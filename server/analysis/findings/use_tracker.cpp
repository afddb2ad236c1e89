#include "server/analysis/findings/use_tracker.hpp"

#include "server/analysis/findings/wording.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kIdleOperations = 3000;
// A block is early or late once at most, but idle any number of times.
constexpr std::size_t kMaxAbsences = 3 * BlockBudget::kBlocks;
constexpr Time kLeastIdleTime = 100'000'000;
// Accesses this close, with no block event between, may be one operation's: all are needed at once.
constexpr std::uint64_t kOperationReach = 16;

bool isGross(std::uint64_t part, std::uint64_t life) { return 4 * part >= life; }

void addExample(Misuse& misuse, const Misuse::Example& example) {
    const auto rankOf = [](const Misuse::Example& e) {
        return std::pair(e.size, e.range.length());
    };
    std::vector<Misuse::Example>& examples = misuse.examples;
    if (examples.size() == kMaxExamples && rankOf(example) <= rankOf(examples.back())) return;
    const auto place = std::ranges::upper_bound(examples, rankOf(example), std::greater(), rankOf);
    examples.insert(place, example);
    if (examples.size() > kMaxExamples) examples.pop_back();
}

}  // namespace

UseTracker::UseTracker(const SiteGroups& groups)
    : groups_(groups),
      overview_(overviewOf(groups.capture())),
      sites_(indexLimitsOf(groups.capture()).sites),
      budget_(groups.capture()) {
    misuses_.pools.resize(poolLimitOf(groups.capture()));
    misuses_.groupBytes.resize(groups.size());
    std::vector<bool> accessed(misuses_.pools.size());
    for (const PoolInfo& pool : overview_.pools) accessed[pool.definition.id] = pool.accesses != 0;
    for (SiteIndex index = 1; index < sites_.size(); ++index) {
        const SiteFacts& site = groups.of(index);
        const bool byOperators = nameOfPool(groups.capture(), site.pool).starts_with("torch:");
        misuses_.pools[site.pool].byOperators = byOperators;
        sites_[index] = {&pools_[site.pool], &places_[site.place],
                         accessed[site.pool] && !groups[site.group].lends, byOperators,
                         !byOperators || siteOf(groups.capture(), index).zone != 0};
    }
}

inline void UseTracker::Traffic::add(const BlockEvent& event, Moment moment, bool counts) {
    if (!event.adds()) {
        live -= event.size;
        if (event.kind != BlockEvent::Kind::Free || !counts) return;
        ++frees;
        freedBytes += event.size;
        return;
    }
    live += event.size;
    if (live > peak) peakMoments.first = moment;
    if (live >= peak) peakMoments.last = moment;
    peak = std::max(peak, live);
    if (event.kind != BlockEvent::Kind::Allocate || !counts) return;
    ++allocations;
    allocatedBytes += event.size;
}

void UseTracker::add(std::span<const BlockEvent> events) {
    for (const BlockEvent& event : events) {
        const Moment moment = Moment::ofEvent(events_++);
        const SiteTraffic& site = sites_[event.site];
        if (!parentToFree_.empty()) settleParent(event, moment);
        if (Use* use = site.followed && !event.adds() ? uses_.find(event.block) : nullptr) {
            if (event.kind == BlockEvent::Kind::Free) end(*use, {moment, event.time}, true);
            if (event.kind == BlockEvent::Kind::Cut) cut(event, *use, moment);
            uses_.erase(event.block);
        }
        site.pool->add(event, moment, site.watched);
        if (groups_.of(event.site).container == 0) site.place->add(event, moment, site.watched);
        if (site.followed && event.adds() && (continuing_ || budget_.admits(event)))
            begin(event, moment);
        if (event.kind == BlockEvent::Kind::Free && site.followed) accessesAtFree_ = accesses_;
        if (event.adds()) continuing_.reset();
        previous_ = event;
    }
    sinceEvent_ = 0;
}

void UseTracker::begin(const BlockEvent& event, Moment moment) {
    const Absence unneeded{.from = {moment, event.time}, .size = event.size, .site = event.site};
    if (continuing_) {
        continuing_->unneeded = unneeded;
        continuing_->block = event.block;
        uses_.insert(event.block, std::move(*continuing_));
        return;
    }
    const SiteTraffic& traffic = sites_[event.site];
    const SiteFacts& site = groups_.of(event.site);
    const bool allocated = event.kind == BlockEvent::Kind::Allocate && traffic.watched;
    Use& use =
        uses_.insert(event.block, {.unneeded = unneeded,
                                   .block = event.block,
                                   .group = site.group,
                                   .seenFromStart = allocated,
                                   .operations = operations_,
                                   .accesses = accesses_,
                                   .others = {traffic.pool->frees, traffic.place->freedBytes},
                                   .firstAllocations = traffic.pool->allocations,
                                   .firstFrees = traffic.pool->frees});
    ++misuses_.pools[site.pool].blocks;
    misuses_.groupBytes[site.group] += event.size;
    if (site.container != 0 && previous_.kind == BlockEvent::Kind::Allocate &&
        previous_.site == site.container && previous_.address == event.address &&
        previous_.size == event.size)
        use.parent.push_back({.from = {Moment::ofEvent(events_ - 2), previous_.time},
                              .size = event.size,
                              .site = site.container});
}

void UseTracker::cut(const BlockEvent& event, Use& use, Moment moment) {
    use.pieces.push_back(use.unneeded);
    use.pieces.back().to = {moment, event.time};
    use.parent.clear();
    continuing_ = std::move(use);
}

void UseTracker::end(Use& use, const Point& point, bool freed) {
    const Traffic& pool = *sites_[use.unneeded.site].pool;
    const std::uint64_t size = use.unneeded.size;
    if (use.early && isGross(use.earlyFrees, pool.frees - use.firstFrees))
        misuses_.list[*use.early].grossBytes += size;

    std::optional<std::uint32_t> misuse;
    const bool scratch = sites_[use.unneeded.site].byOperators && accesses_ == use.accesses;
    if (!use.used && use.seenFromStart && !scratch) {
        misuse = record(FindingKind::NeverUsed, use, point);
    } else if (use.used && freed && othersAllocated(use)) {
        misuse = record(FindingKind::LateFree, use, point);
        if (misuse &&
            isGross(pool.allocations - use.others.inPool, pool.allocations - use.firstAllocations))
            misuses_.list[*misuse].grossBytes += size;
    }
    if (!freed || use.parent.empty()) return;
    use.parent.pop_back();
    parentToFree_ = std::move(use.parent);
}

// A parent block that is not freed right after its tenant is kept for reuse, and would stay.
void UseTracker::settleParent(const BlockEvent& event, Moment moment) {
    Absence& last = parentToFree_.back();
    if (event.kind == BlockEvent::Kind::Free && event.site == last.site &&
        event.address == previous_.address) {
        if (last.to.moment == Moment::ofEvent(events_ - 2)) last.to = {moment, event.time};
        std::ranges::copy(parentToFree_, std::back_inserter(misuses_.parentSlack.absences));
    }
    parentToFree_.clear();
}

void UseTracker::add(const Event& event) {
    ++sinceEvent_;
    if (const auto* accessed = std::get_if<protocol::Access>(&event)) return access(*accessed);
    if (!std::exchange(accessedSinceZone_, false)) ++operations_;
}

void UseTracker::access(const protocol::Access& access) {
    if (access.correlation == 0 || access.correlation != correlation_) ++operations_;
    correlation_ = access.correlation;
    ++accesses_;
    accessedSinceZone_ = true;
    Use* const use = uses_.find(access.block);
    if (use == nullptr) return;

    const SiteTraffic& traffic = sites_[use->unneeded.site];
    PoolUse& pool = misuses_.pools[groups_[use->group].pool];
    pool.guessed = pool.guessed || access.kind == protocol::AccessKind::Possible;
    pool.usedBlocks += !use->used;
    const Point now{Moment::between(events_, sinceEvent_), access.time};
    if (!use->used && isEarly(*use)) {
        use->early = record(FindingKind::EarlyAllocation, *use, now);
        use->earlyFrees = traffic.pool->frees - use->firstFrees;
    } else if (use->used && isIdle(*use, access.time)) {
        idlenessCut_ = misuses_.slack.absences.size() >= kMaxAbsences;
        if (!idlenessCut_) record(FindingKind::Idle, *use, now);
    }
    use->used = true;
    use->operations = operations_;
    use->others = {traffic.pool->allocations, traffic.place->allocatedBytes};
    use->unneeded.from = {Moment::between(events_, sinceEvent_ + kOperationReach), access.time};
    use->pieces.clear();
    if (!use->parent.empty()) use->parent.back().from = use->unneeded.from;
}

bool UseTracker::isEarly(const Use& use) const {
    const SiteTraffic& traffic = sites_[use.unneeded.site];
    // An operator's result is accessed when the operator ends, after its scratch has been freed.
    if (traffic.byOperators) return use.seenFromStart && accessesAtFree_ > use.accesses;
    return use.seenFromStart &&
           (traffic.pool->frees != use.others.inPool ||
            traffic.place->freedBytes - use.others.placeBytes > use.unneeded.size / 2);
}

bool UseTracker::othersAllocated(const Use& use) const {
    const SiteTraffic& traffic = sites_[use.unneeded.site];
    return traffic.pool->allocations != use.others.inPool ||
           (!traffic.byOperators &&
            traffic.place->allocatedBytes - use.others.placeBytes > use.unneeded.size / 2);
}

bool UseTracker::isIdle(const Use& use, Time now) const {
    if (operations_ - use.operations > kIdleOperations) return true;
    const Time since = (use.pieces.empty() ? use.unneeded : use.pieces.front()).from.time;
    return now - since >= std::max(kLeastIdleTime, overview_.end / 2) &&
           operations_ - use.operations > 1 && othersAllocated(use);
}

std::optional<std::uint32_t> UseTracker::record(FindingKind kind, Use& use, const Point& until) {
    const TimeRange range{(use.pieces.empty() ? use.unneeded : use.pieces.front()).from.time,
                          std::max(until.time, use.unneeded.from.time)};
    const auto hides = [&](const Gap& gap) {
        return gap.range.begin <= range.end && gap.range.end >= range.begin;
    };
    if (std::ranges::any_of(overview_.gaps, hides) || use.unneeded.from.moment >= until.moment)
        return std::nullopt;

    const auto [entry, isNew] = misuseIndexes_.try_emplace({use.group, kind}, misuses_.list.size());
    if (isNew) misuses_.list.push_back({kind, use.group});
    use.unneeded.to = until;
    use.unneeded.finding = entry->second;
    for (Absence& piece : use.pieces) {
        piece.finding = entry->second;
        if (piece.from.moment < piece.to.moment) misuses_.slack.absences.push_back(piece);
    }
    misuses_.slack.absences.push_back(use.unneeded);
    if (!use.parent.empty()) {
        use.parent.back().to = until;
        use.parent.back().finding = entry->second;
        use.parent.push_back(use.parent.back());
    }

    Misuse& misuse = misuses_.list[entry->second];
    const std::uint32_t weight = siteOf(groups_.capture(), use.unneeded.site).weight;
    misuse.cases += weight;
    misuse.bytes += use.unneeded.size;
    misuse.nanoseconds += static_cast<double>(range.length()) * weight;
    addExample(misuse, {use.unneeded.size, range, use.block});
    return entry->second;
}

Misuses UseTracker::finish() {
    const Point last{Moment::ofEvent(events_), overview_.end};
    uses_.forEach([&](Use& use) {
        // In a program that goes on, a block may yet be used.
        if (use.used || overview_.ended) end(use, last, false);
    });
    for (SiteIndex site = 1; site < sites_.size(); ++site) {
        PoolUse& pool = misuses_.pools[groups_.of(site).pool];
        pool.peak = sites_[site].pool->peakMoments;
        pool.placePeak = sites_[site].place->peakMoments;
    }
    if (const std::optional<std::string> caveat = budget_.caveat())
        misuses_.caveats.push_back(*caveat);
    if (idlenessCut_)
        misuses_.caveats.emplace_back(
            "Blocks were idle so often that only the earlier times are counted.");
    return std::move(misuses_);
}

}  // namespace tidemark::server
