#include "server/analysis/leaks/leaks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "server/analysis/leaks/address_memo.hpp"
#include "server/analysis/leaks/gpu_driver.hpp"
#include "server/analysis/leaks/runtime.hpp"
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

// What a stack alone says of its blocks.
struct Ruling {
    std::string_view purpose;
    bool isOfImports = false;
    std::string_view managedHeap;  // if the blocks are mappings
    std::optional<std::size_t> rule;
    std::pair<std::string, std::uint64_t> namelessCall;  // its module and offset, if it is one
};

class Judge {
public:
    Judge(const Capture& capture, const Suppressions& rules)
        : capture_(capture), traitsAt_(capture, [&rules](const std::vector<SourceFrame>& frames) {
              return Traits{findSuppression(rules, frames), std::ranges::all_of(frames, isRuntime),
                            std::ranges::any_of(frames, loadsPython),
                            std::ranges::any_of(frames, isOwnPython), managedHeapAmong(frames)};
          }) {}

    Ruling operator()(StackIndex stack) {
        const auto addresses = addressesOf(capture_, stack);
        Ruling ruling = judgeInnermost(addresses);
        const Traits* python = findFirst(
            addresses, [](const Traits& traits) { return traits.imports || traits.isOwnPython; });
        // What the user's own modules do as they are imported is the user's.
        ruling.isOfImports = python != nullptr && python->imports;
        if (ruling.purpose.empty() && ruling.isOfImports) ruling.purpose = kImports;
        // Native code that such a runtime calls has mappings of its own.
        if (const Traits* maker =
                findFirst(addresses, [](const Traits& traits) { return !traits.isRuntime; }))
            ruling.managedHeap = maker->managedHeap;
        // Go maps its heap through one C function, which has no name in a stripped program.
        if (addresses.size() > 1 && traitsAt_(addresses[1]).managedHeap == "Go's heap")
            ruling.managedHeap = traitsAt_(addresses[1]).managedHeap;
        if (const Traits* hidden =
                findFirst(addresses, [](const Traits& traits) { return traits.rule.has_value(); }))
            ruling.rule = hidden->rule;
        return ruling;
    }

private:
    using Addresses = std::span<const std::uint32_t>;

    struct Traits {
        std::optional<std::size_t> rule;
        bool isRuntime = false;
        bool imports = false;
        bool isOwnPython = false;
        std::string_view managedHeap;
    };

    template <class Test>
    const Traits* findFirst(Addresses addresses, const Test& test) {
        const auto found = std::ranges::find_if(addresses, test, std::ref(traitsAt_));
        return found == addresses.end() ? nullptr : &traitsAt_(*found);
    }

    const Ruling& judgeInnermost(Addresses addresses) {
        std::vector<std::uint32_t> inner;
        for (const std::uint32_t address : addresses)
            if (!traitsAt_(inner.emplace_back(address)).isRuntime) break;
        const auto [known, isNew] = rulings_.try_emplace(inner);
        if (!isNew) return known->second;
        std::vector<SourceFrame> frames;
        for (const std::uint32_t address : inner)
            std::ranges::move(framesAt(capture_, address), std::back_inserter(frames));
        known->second.purpose = runtimePurpose(frames);
        if (const SourceFrame* call = namelessLibraryCall(frames))
            known->second.namelessCall = {call->module, call->offset};
        return known->second;
    }

    const Capture& capture_;
    AddressMemo<Traits> traitsAt_;
    std::map<std::vector<std::uint32_t>, Ruling> rulings_;  // by the innermost addresses
};

// One call of the program's reaches one function. If that keeps some of its blocks, it keeps all.
void spreadAlongCalls(std::vector<Ruling>& rulings) {
    std::set<std::pair<std::string, std::uint64_t>> keeping;
    for (const Ruling& ruling : rulings)
        if (ruling.purpose == kLibraryState && ruling.namelessCall.second != 0)
            keeping.insert(ruling.namelessCall);
    for (Ruling& ruling : rulings)
        if (ruling.purpose.empty() && keeping.contains(ruling.namelessCall))
            ruling.purpose = kLibraryState;
}

// The rulings on the sites of some shares, and on the sites that those are lost through.
class SiteRulings {
public:
    SiteRulings(const Capture& capture, const Suppressions& rules, std::span<const Share> shares,
                const std::stop_token& stop)
        : capture_(capture),
          // A file without a process, such as heaptrack's, keeps the leaks that its own tool tells.
          knowsRuntimes_(overviewOf(capture).process.pid != 0),
          places_(indexLimitsOf(capture).stacks),
          rulings_(1),
          gpuDriverSites_(capture) {
        Judge judge(capture, rules);
        for (const Share& share : shares) {
            if (stop.stop_requested()) throw Cancelled();
            for (const SiteIndex site : {share.site, share.standing->lostThrough}) {
                const StackIndex stack = stackOf(site);
                if (stack == 0 || places_[stack] != 0) continue;
                places_[stack] = rulings_.size();
                rulings_.push_back(judge(stack));
            }
        }
        spreadAlongCalls(rulings_);
    }

    // A scan knows better than a guess from the stack, so what it found lost is a leak. Only the
    // allocator, Python's start, garbage collectors' heaps and the GPU's driver are not the
    // program's to mend.
    std::string_view purposeOf(SiteIndex site, const SharedStanding& standing) {
        if (!knowsRuntimes_) return {};
        if (gpuDriverSites_.has(site)) return kGpuDriver;
        const Ruling& ruling = of(site);
        if (!ruling.managedHeap.empty() &&
            nameOfPool(capture_, siteOf(capture_, site).pool) == "mmap")
            return ruling.managedHeap;
        if (standing.lostUnder == 0) return ruling.purpose;
        const SiteIndex cause = standing.lostThrough != 0 ? standing.lostThrough : site;
        if (of(cause).purpose == kAllocatorState) return kAllocatorState;
        return of(cause).isOfImports ? kImports : "";
    }

    // As with LeakSanitizer, a rule also hides what is lost through the blocks that it matches.
    std::optional<std::size_t> ruleOf(SiteIndex site, const SharedStanding& standing) const {
        return of(site).rule ? of(site).rule : of(standing.lostThrough).rule;
    }

private:
    StackIndex stackOf(SiteIndex site) const {
        return canonicalStack(capture_, siteOf(capture_, site).stack);
    }
    const Ruling& of(SiteIndex site) const { return rulings_[places_[stackOf(site)]]; }

    const Capture& capture_;
    bool knowsRuntimes_;
    std::vector<std::uint32_t> places_;  // by stack
    std::vector<Ruling> rulings_;
    GpuDriverSites gpuDriverSites_;
};

// Shares that are set aside, each for a reason: a purpose, or a rule.
template <class Reason>
class SetAside {
public:
    void add(const Share& share, Reason reason) { shares_[reason].push_back(share); }

    // Largest first, with the reason for each group.
    std::pair<Holders, std::vector<Reason>> group(const Capture& capture,
                                                  const std::stop_token& stop) {
        std::vector<std::pair<HolderGroup, Reason>> groups;
        for (auto& [reason, shares] : shares_) {
            // Their standings would only split the rows, but tell which blocks the rows have.
            std::map<SiteIndex, std::vector<SitePart>> parts;
            for (Share& share : shares)
                if (const SharedStanding* standing = std::exchange(share.standing, nullptr);
                    standing->verdict != Verdict::NeverFreed)
                    parts[share.site].push_back({share.site, standing->lostUnder});
            Holders holders = groupShares(capture, shares, Grouping::StackAndLabel, stop);
            for (HolderGroup& group : holders.groups) {
                for (const SiteIndex site : group.sites)
                    if (const auto found = parts.find(site); found != parts.end())
                        std::ranges::copy(found->second, std::back_inserter(group.parts));
                groups.emplace_back(std::move(group), reason);
            }
        }
        std::ranges::stable_sort(groups, std::greater{}, [](const auto& entry) {
            return std::pair(entry.first.bytes, entry.first.count);
        });
        Holders holders;
        std::vector<Reason> reasons;
        for (auto& [group, reason] : groups) {
            holders.count += group.count;
            holders.bytes += group.bytes;
            holders.groups.push_back(std::move(group));
            reasons.push_back(reason);
        }
        return {std::move(holders), std::move(reasons)};
    }

private:
    std::map<Reason, std::vector<Share>> shares_;
};

// A site can have one lost group in cycles and one outside them, and a scan does not say which of
// the two leads to other blocks. The rest of a cycle goes with the cycle.
void creditIndirectLosses(std::span<const Share> shares, Holders& leaked) {
    std::map<std::pair<SiteIndex, bool>, HolderGroup*> direct;
    for (HolderGroup& group : leaked.groups)
        if (group.standing->verdict == Verdict::Lost)
            for (const SiteIndex site : group.sites)
                direct[{site, group.standing->inCycle}] = &group;
    for (const Share& share : shares) {
        const SharedStanding& standing = *share.standing;
        auto cause = direct.find({standing.lostThrough, standing.inCycle});
        if (cause == direct.end()) cause = direct.find({standing.lostThrough, !standing.inCycle});
        if (cause != direct.end()) cause->second->bytesLostThrough += share.bytes;
    }
}

// `shares` are by site, and have standings.
Leaks sortOut(const Capture& capture, const Suppressions& rules, std::span<const Share> shares,
              const std::stop_token& stop) {
    SiteRulings rulings(capture, rules, shares, stop);
    Leaks leaks;
    for (const Suppression& rule : rules) leaks.rules.push_back({rule});
    std::vector<Share> leaked;
    std::vector<Share> reachable;
    SetAside<std::string_view> runtime;
    SetAside<std::size_t> suppressed;
    for (const Share& share : shares) {
        const SharedStanding& standing = *share.standing;
        if (const std::string_view purpose = rulings.purposeOf(share.site, standing);
            !purpose.empty()) {
            runtime.add(share, purpose);
            continue;
        }
        const std::optional<std::size_t> rule = rulings.ruleOf(share.site, standing);
        if (!rule) leaks.unfreedBytes += share.bytes;
        if (standing.verdict == Verdict::Reachable) {
            reachable.push_back(share);
        } else if (rule) {
            leaks.rules[*rule].count += share.count;
            leaks.rules[*rule].bytes += share.bytes;
            suppressed.add(share, *rule);
        } else {
            leaked.push_back(share);
            if (standing.lostUnder == 0) continue;
            leaks.lostCount += share.count;
            leaks.lostBytes += share.bytes;
        }
    }
    leaks.leaked = groupShares(capture, leaked, Grouping::StackAndLabel, stop);
    creditIndirectLosses(leaked, leaks.leaked);
    rankByVerdict(leaks.leaked.groups);
    leaks.reachable = groupShares(capture, reachable, Grouping::StackAndLabel, stop);
    std::tie(leaks.runtime, leaks.purposes) = runtime.group(capture, stop);
    std::tie(leaks.suppressed, leaks.suppressedBy) = suppressed.group(capture, stop);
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

void rankByVerdict(std::vector<HolderGroup>& groups) {
    const auto rankOf = [](const HolderGroup& group) {
        return std::pair(group.standing ? group.standing->verdict : Verdict::NeverFreed,
                         ~(group.bytes + group.bytesLostThrough));
    };
    if (!std::ranges::is_sorted(groups, {}, rankOf)) std::ranges::stable_sort(groups, {}, rankOf);
}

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
                Grouping grouping, const std::stop_token& stop) {
    const Shares shares = findJudgedShares(capture, set, stop);
    Leaks leaks = sortOut(capture, rules, shares.list, stop);
    leaks.scan = verdictScanOf(capture);
    leaks.leaked.caveat = shares.caveat;
    if (grouping != Grouping::StackAndLabel) {
        leaks.leaked = regrouped(capture, set, leaks.leaked, grouping, stop);
        leaks.reachable = regrouped(capture, set, leaks.reachable, grouping, stop);
    }
    return leaks;
}

Leaks findLeaksIn(const Capture& capture, const ScanPtr& scan, const Suppressions& rules) {
    HolderStandings standings(capture, scan);
    std::vector<Share> shares;
    for (const protocol::HeldShare& share : scan->shares)
        shares.push_back({.site = static_cast<SiteIndex>(share.site),
                          .count = share.count,
                          .bytes = share.bytes,
                          .standing = &standings.of(share.holder)});
    std::ranges::stable_sort(shares, {}, [](const Share& share) {
        return SitePart{share.site, share.standing->lostUnder};
    });
    Leaks leaks = sortOut(capture, rules, shares, {});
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
