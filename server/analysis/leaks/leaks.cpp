#include "server/analysis/leaks/leaks.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "server/analysis/leaks/gpu_driver.hpp"
#include "server/analysis/leaks/runtime.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/groups.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kImports = "Python's start and imports";

bool loadsPython(const SourceFrame& frame) {
    return isImportMachinery(frame) || frame.function == "Py_InitializeFromConfig";
}

std::string_view managedHeapAmong(const std::vector<SourceFrame>& frames) {
    for (const SourceFrame& frame : frames)
        if (const std::string_view heap = managedHeapOf(frame); !heap.empty()) return heap;
    return {};
}

// What the innermost frames of stacks say of their blocks: the frames of the runtimes, and the
// first that is not theirs.
class InnerRulings {
public:
    struct Ruling {
        std::string_view purpose;
        std::string_view managedHeap;    // if the blocks are mappings
        std::uint32_t namelessCall = 0;  // numbers the program's call, if it is one of those
    };

    explicit InnerRulings(const Capture& capture)
        : capture_(capture),
          traitsAt_(
              capture,
              [](const std::vector<SourceFrame>& frames) {
                  return Traits{managedHeapAmong(frames), std::ranges::all_of(frames, isRuntime)};
              }),
          runOf_(capture.catalog),
          runs_(1) {}

    // Valid until the next call.
    const Ruling& of(StackIndex stack) {
        const std::uint32_t run = runOf_.of(
            stack, [this](AddressIndex address) { return traitsAt_(address).isRuntime; },
            [this](std::uint32_t caller, StackIndex /*stack*/, AddressIndex address) {
                const auto [known, isNew] =
                    numbers_.try_emplace(std::uint64_t{caller} << 32 | address, runs_.size());
                if (isNew) runs_.push_back({caller, address});
                return known->second;
            });
        if (!std::exchange(runs_[run].isJudged, true)) runs_[run].ruling = judge(run);
        return runs_[run].ruling;
    }

    std::string_view managedHeapOf(StackIndex stack) {
        // Go maps its heap through one C function, which has no name in a stripped program.
        const auto& stacks = capture_.catalog.stacks;
        if (const StackIndex caller = stacks[stack].caller; caller != 0)
            if (const std::string_view heap = traitsAt_(stacks[caller].frame).managedHeap;
                heap == "Go's heap")
                return heap;
        return of(stack).managedHeap;
    }

    // One call of the program's reaches one function. If that keeps some of its blocks, it keeps
    // all. This goes by the stacks that have been asked about.
    bool isKeptByItsCall(const Ruling& ruling) const {
        return keepingCalls_.contains(ruling.namelessCall);
    }

private:
    struct Traits {
        std::string_view managedHeap;
        bool isRuntime = false;
    };
    // The innermost addresses of some stacks.
    struct Run {
        std::uint32_t caller = 0;
        AddressIndex address = 0;
        bool isJudged = false;
        Ruling ruling;
    };

    Ruling judge(std::uint32_t run) {
        Ruling ruling;
        std::vector<SourceFrame> frames;
        for (; run != 0; run = runs_[run].caller) {
            const AddressIndex address = runs_[run].address;
            std::ranges::move(framesAt(capture_, address), std::back_inserter(frames));
            // Native code that such a runtime calls has mappings of its own.
            if (const Traits& traits = traitsAt_(address); !traits.isRuntime)
                ruling.managedHeap = traits.managedHeap;
        }
        ruling.purpose = runtimePurpose(frames);
        const SourceFrame* call = namelessLibraryCall(frames);
        if (call == nullptr || call->offset == 0) return ruling;
        ruling.namelessCall =
            calls_.try_emplace({call->module, call->offset}, calls_.size() + 1).first->second;
        if (ruling.purpose == kLibraryState) keepingCalls_.insert(ruling.namelessCall);
        return ruling;
    }

    const Capture& capture_;
    AddressMemo<Traits> traitsAt_;
    StackMemo<std::uint32_t> runOf_;
    std::vector<Run> runs_;
    std::unordered_map<std::uint64_t, std::uint32_t> numbers_;  // of runs, by caller and address
    std::map<std::pair<std::string, std::uint64_t>, std::uint32_t> calls_;
    std::set<std::uint32_t> keepingCalls_;
};

// What the user's own modules do as they are imported is the user's, so the innermost decides.
enum class PythonWork : std::uint8_t { None, Imports, Users };

PythonWork pythonWorkAmong(const std::vector<SourceFrame>& frames) {
    if (std::ranges::any_of(frames, loadsPython)) return PythonWork::Imports;
    return std::ranges::any_of(frames, isOwnPython) ? PythonWork::Users : PythonWork::None;
}

// The rulings on the sites of some shares, and on the sites that those are lost through.
class SiteRulings {
public:
    SiteRulings(const Capture& capture, const Suppressions& rules, std::span<const Share> shares,
                const std::stop_token& stop)
        : capture_(capture),
          // A file without a process, such as heaptrack's, keeps the leaks that its own tool tells.
          knowsRuntimes_(overviewOf(capture).process.pid != 0),
          hasRules_(!rules.empty()),
          mappingPools_(poolLimitOf(capture)),
          inner_(capture),
          pythonWorkOf_(capture, pythonWorkAmong),
          ruleOf_(capture,
                  [&rules](const std::vector<SourceFrame>& frames) {
                      return findSuppression(rules, frames);
                  }),
          gpuDriverSites_(capture) {
        if (!knowsRuntimes_) return;
        for (PoolId pool = 0; pool < mappingPools_.size(); ++pool)
            mappingPools_[pool] = protocol::isMappingPool(nameOfPool(capture, pool));
        for (const Share& share : shares) {
            throwIfStopped(stop);
            inner_.of(stackOf(share.site));
            if (share.standing->lostThrough != 0) inner_.of(stackOf(share.standing->lostThrough));
        }
    }

    // A scan knows better than a guess from the stack, so what it found lost is a leak. Only the
    // allocator, Python's start, garbage collectors' heaps and the GPU's driver are not the
    // program's to mend.
    std::string_view purposeOf(const Share& share) {
        if (!knowsRuntimes_) return {};
        const Site site = siteOf(capture_, share.site);
        if (gpuDriverSites_.has(site)) return kGpuDriver;
        StackIndex stack = canonicalStack(capture_, site.stack);
        if (mappingPools_[site.pool])
            for (const std::string_view heap :
                 {inner_.managedHeapOf(stack), unhookedHeapOf(capture_.catalog.texts[site.owner])})
                if (!heap.empty()) return heap;
        const SharedStanding& standing = *share.standing;
        const bool isLost = standing.lostUnder != 0;
        if (standing.lostThrough != 0) stack = stackOf(standing.lostThrough);
        const InnerRulings::Ruling& ruling = inner_.of(stack);
        if (isLost ? ruling.purpose == kAllocatorState : !ruling.purpose.empty())
            return ruling.purpose;
        if (pythonWorkOf_(stack) == PythonWork::Imports) return kImports;
        return !isLost && inner_.isKeptByItsCall(ruling) ? kLibraryState : "";
    }

    // As with LeakSanitizer, a rule also hides what is lost through the blocks that it matches.
    std::optional<std::size_t> ruleOf(const Share& share) {
        if (!hasRules_) return std::nullopt;
        const std::optional<std::size_t> rule = ruleOf_(stackOf(share.site));
        return rule ? rule : ruleOf_(stackOf(share.standing->lostThrough));
    }

private:
    StackIndex stackOf(SiteIndex site) const {
        return canonicalStack(capture_, capture_.catalog.sites[site].stack);
    }

    const Capture& capture_;
    bool knowsRuntimes_;
    bool hasRules_;
    std::vector<bool> mappingPools_;  // by id
    InnerRulings inner_;
    InnermostValue<PythonWork> pythonWorkOf_;
    InnermostValue<std::optional<std::size_t>> ruleOf_;
    GpuDriverSites gpuDriverSites_;
};

// The list that each share belongs in.
struct SortedShares {
    using Places = std::vector<std::uint32_t>;

    Places leaked;
    Places reachable;
    Places suppressedReachable;  // a part of `reachable`
    std::map<std::string_view, Places> byPurpose;
    std::map<std::size_t, Places> byRule;
};

// `shares` are by site, and have standings.
SortedShares sortShares(const Capture& capture, const Suppressions& rules,
                        std::span<const Share> shares, const std::stop_token& stop) {
    SiteRulings rulings(capture, rules, shares, stop);
    SortedShares sorted;
    for (std::uint32_t place = 0; place < shares.size(); ++place) {
        throwIfStopped(stop);
        const Share& share = shares[place];
        if (const std::string_view purpose = rulings.purposeOf(share); !purpose.empty()) {
            sorted.byPurpose[purpose].push_back(place);
            continue;
        }
        const std::optional<std::size_t> rule = rulings.ruleOf(share);
        if (share.standing->verdict == Verdict::Reachable) {
            sorted.reachable.push_back(place);
            if (rule) sorted.suppressedReachable.push_back(place);
        } else {
            (rule ? sorted.byRule[*rule] : sorted.leaked).push_back(place);
        }
    }
    return sorted;
}

// Groups the shares that are set aside, each for a reason: a purpose, or a rule. The groups come
// largest first, with the reason for each. `onSum` is told what each reason has in all.
template <class Reason, class OnSum>
std::pair<Holders, std::vector<Reason>> groupSetAside(
    const Capture& capture, const std::vector<Share>& shares,
    const std::map<Reason, SortedShares::Places>& byReason, const GroupLimit& limit,
    const std::stop_token& stop, OnSum onSum) {
    Holders holders;
    std::vector<std::pair<HolderGroup, Reason>> groups;
    for (const auto& [reason, places] : byReason) {
        // Their standings would only split the rows.
        Holders some =
            groupShares(capture, {shares, places}, Grouping::StackAndLabel, stop, limit, false);
        onSum(reason, some);
        holders.count += some.count;
        holders.bytes += some.bytes;
        std::ranges::move(some.unlisted, std::back_inserter(holders.unlisted));
        for (HolderGroup& group : some.groups) groups.emplace_back(std::move(group), reason);
    }
    std::ranges::stable_sort(groups, std::greater{}, [](const auto& entry) {
        return std::pair(entry.first.bytes, entry.first.count);
    });
    std::vector<Reason> reasons;
    for (auto& [group, reason] : groups) {
        holders.groups.push_back(std::move(group));
        reasons.push_back(reason);
    }
    return {std::move(holders), std::move(reasons)};
}

Leaks sortOut(const Capture& capture, const Suppressions& rules, const std::vector<Share>& shares,
              GroupLimit limit, const std::stop_token& stop) {
    const SortedShares sorted = sortShares(capture, rules, shares, stop);
    Leaks leaks;
    for (const std::uint32_t place : sorted.leaked) {
        if (shares[place].standing->lostUnder == 0) continue;
        leaks.lostCount += shares[place].count;
        leaks.lostBytes += shares[place].bytes;
    }
    leaks.leaked =
        groupShares(capture, {shares, sorted.leaked}, Grouping::StackAndLabel, stop, limit);
    leaks.reachable =
        groupShares(capture, {shares, sorted.reachable}, Grouping::StackAndLabel, stop, limit);

    limit.joinsRelatedStacks = false;
    leaks.runtimeSites.resize(indexLimitsOf(capture).sites);
    for (const auto& [purpose, places] : sorted.byPurpose)
        for (const std::uint32_t place : places) leaks.runtimeSites[shares[place].site] = true;
    std::tie(leaks.runtime, leaks.purposes) =
        groupSetAside(capture, shares, sorted.byPurpose, limit, stop,
                      [&](std::string_view purpose, const Holders& kept) {
                          leaks.bytesByPurpose.emplace(purpose, kept.bytes);
                      });
    for (const Suppression& rule : rules) leaks.rules.push_back({rule});
    std::tie(leaks.suppressed, leaks.suppressedBy) = groupSetAside(
        capture, shares, sorted.byRule, limit, stop, [&](std::size_t rule, const Holders& hidden) {
            leaks.rules[rule].count = hidden.count;
            leaks.rules[rule].bytes = hidden.bytes;
        });
    return leaks;
}

template <class T>
std::vector<T> sortedOnce(std::vector<T> items) {
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
    return items;
}

Holders regrouped(const Capture& capture, const BlockSet& set, const Holders& holders,
                  Grouping grouping, const std::stop_token& stop) {
    const BlockSet narrowed = narrowedTo(set, holders);
    Holders other = findHolders(capture, narrowed, grouping, stop);
    if (const auto& parts = narrowed.filter.parts)
        for (HolderGroup& group : other.groups)
            for (const SiteIndex site : group.sites)
                group.parts.insert(group.parts.end(),
                                   std::ranges::lower_bound(*parts, site, {}, &SitePart::site),
                                   std::ranges::upper_bound(*parts, site, {}, &SitePart::site));
    return other;
}

}  // namespace

BlockSet narrowedTo(BlockSet set, const Holders& holders) {
    const bool hasParts = std::ranges::any_of(
        holders.groups, [](const HolderGroup& group) { return !group.parts.empty(); });
    std::vector<SiteIndex> sites;
    std::vector<SitePart> parts;
    for (const HolderGroup& group : holders.groups) {
        sites.insert(sites.end(), group.sites.begin(), group.sites.end());
        parts.insert(parts.end(), group.parts.begin(), group.parts.end());
        if (hasParts && group.parts.empty())
            for (const SiteIndex site : group.sites) parts.push_back({site});
    }
    set.filter.sites = sortedOnce(std::move(sites));
    if (hasParts) set.filter.parts = sortedOnce(std::move(parts));
    return set;
}

Leaks findLeaks(const Capture& capture, const Suppressions& rules, const BlockSet& set,
                Grouping grouping, const std::stop_token& stop, const GroupLimit& limit) {
    const Shares shares = findJudgedShares(capture, set, stop);
    // Regrouping needs all the groups.
    Leaks leaks = sortOut(capture, rules, shares.list,
                          grouping == Grouping::StackAndLabel ? limit : GroupLimit{}, stop);
    leaks.scan = verdictScanOf(capture);
    leaks.leaked.caveat = shares.caveat;
    if (grouping != Grouping::StackAndLabel) {
        leaks.leaked = regrouped(capture, set, leaks.leaked, grouping, stop);
        leaks.reachable = regrouped(capture, set, leaks.reachable, grouping, stop);
    }
    return leaks;
}

Holders findUnfreed(const Capture& capture, const Suppressions& rules, const BlockSet& set,
                    const GroupLimit& limit) {
    const Shares shares = findJudgedShares(capture, set, {});
    const SortedShares sorted = sortShares(capture, rules, shares.list, {});
    SortedShares::Places places = sorted.leaked;
    std::ranges::set_difference(sorted.reachable, sorted.suppressedReachable,
                                std::back_inserter(places));
    std::ranges::inplace_merge(places, places.begin() + std::ssize(sorted.leaked));
    Holders unfreed =
        groupShares(capture, {shares.list, places}, Grouping::StackAndLabel, {}, limit);
    std::ranges::stable_sort(unfreed.groups, std::greater(), &HolderGroup::bytes);
    unfreed.caveat = shares.caveat;
    return unfreed;
}

BlockSet narrowedToLeaks(const Capture& capture, const Suppressions& rules, BlockSet set) {
    const Shares shares = findJudgedShares(capture, set, {});
    const SortedShares::Places leaked = sortShares(capture, rules, shares.list, {}).leaked;
    const bool hasParts = std::ranges::any_of(
        leaked, [&](std::uint32_t place) { return shares.list[place].standing->lostUnder != 0; });
    std::vector<SiteIndex> sites;
    sites.reserve(leaked.size());
    std::vector<SitePart> parts;
    for (const std::uint32_t place : leaked) {
        const Share& share = shares.list[place];
        if (sites.empty() || sites.back() != share.site) sites.push_back(share.site);
        if (hasParts) parts.push_back({share.site, share.standing->lostUnder});
    }
    set.filter.sites = std::move(sites);
    if (hasParts) set.filter.parts = std::move(parts);
    return set;
}

Leaks findLeaksIn(const Capture& capture, const ScanPtr& scan, const Suppressions& rules,
                  const GroupLimit& limit) {
    HolderStandings standings(capture, scan);
    std::vector<Share> shares;
    shares.reserve(scan->shares.size());
    for (const protocol::HeldShare& share : scan->shares)
        shares.push_back({.site = static_cast<SiteIndex>(share.site),
                          .count = share.count,
                          .bytes = share.bytes,
                          .standing = &standings.of(share.holder)});
    std::ranges::stable_sort(shares, {}, [](const Share& share) {
        return SitePart{share.site, share.standing->lostUnder};
    });
    Leaks leaks = sortOut(capture, rules, shares, limit, {});
    leaks.scan = scan;
    return leaks;
}

std::string whyNoScan(const Capture& capture) {
    if (verdictScanOf(capture)) return "";
    const Overview& overview = overviewOf(capture);
    const ScanPtr failed = lastScanAt(capture, protocol::ScanMoment::AtExit);
    if (failed && hasFailed(*failed)) return failed->info.failure;
    switch (overview.process.origin) {
        case protocol::Origin::Import:
        case protocol::Origin::ImportedWindow: return "this capture was imported";
        case protocol::Origin::Linked: return "the program was not started by `tidemark run`";
        case protocol::Origin::Unknown: return "an older version of Tidemark made this capture";
        case protocol::Origin::Run: break;
    }
    return overview.ended ? "the recording ended without one"
                          : "the capture stops before the program ends";
}

bool isWindow(const Capture& capture) {
    return overviewOf(capture).process.origin == protocol::Origin::ImportedWindow;
}

}  // namespace tidemark::server
