#include "server/leaks/leaks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "server/leaks/address_memo.hpp"
#include "server/leaks/runtime.hpp"
#include "server/text/frames.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kImports = "Python's start and imports";

bool loadsPython(const SourceFrame& frame) {
    return isImportMachinery(frame) || frame.function == "Py_InitializeFromConfig";
}

struct Verdict {
    std::string_view purpose;
    std::optional<std::size_t> rule;
    std::pair<std::string, std::uint64_t> namelessCall;  // its module and offset, if it is one
};

class Judge {
public:
    Judge(const Capture& capture, const Suppressions& rules)
        : capture_(capture), traitsAt_(capture, [&rules](const std::vector<SourceFrame>& frames) {
              return Traits{findSuppression(rules, frames), std::ranges::all_of(frames, isRuntime),
                            std::ranges::any_of(frames, loadsPython),
                            std::ranges::any_of(frames, isOwnPython)};
          }) {}

    Verdict operator()(StackIndex stack) {
        const Addresses addresses = addressesOf(capture_, stack);
        Verdict verdict = judgeInnermost(addresses);
        const Traits* python = findFirst(
            addresses, [](const Traits& traits) { return traits.imports || traits.isOwnPython; });
        // What the user's own modules do as they are imported is the user's.
        if (verdict.purpose.empty() && python != nullptr && python->imports)
            verdict.purpose = kImports;
        if (const Traits* hidden =
                findFirst(addresses, [](const Traits& traits) { return traits.rule.has_value(); }))
            verdict.rule = hidden->rule;
        return verdict;
    }

private:
    using Addresses = std::span<const std::uint32_t>;

    struct Traits {
        std::optional<std::size_t> rule;
        bool isRuntime = false;
        bool imports = false;
        bool isOwnPython = false;
    };

    template <class Test>
    const Traits* findFirst(Addresses addresses, const Test& test) {
        const auto found = std::ranges::find_if(addresses, test, std::ref(traitsAt_));
        return found == addresses.end() ? nullptr : &traitsAt_(*found);
    }

    const Verdict& judgeInnermost(Addresses addresses) {
        std::vector<std::uint32_t> inner;
        for (const std::uint32_t address : addresses)
            if (!traitsAt_(inner.emplace_back(address)).isRuntime) break;
        const auto [known, isNew] = verdicts_.try_emplace(inner);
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
    std::map<std::vector<std::uint32_t>, Verdict> verdicts_;  // by the innermost addresses
};

// One call of the program's reaches one function. If that keeps some of its blocks, it keeps all.
void spreadAlongCalls(std::vector<Verdict>& verdicts) {
    std::set<std::pair<std::string, std::uint64_t>> keeping;
    for (const Verdict& verdict : verdicts)
        if (verdict.purpose == kLibraryState && verdict.namelessCall.second != 0)
            keeping.insert(verdict.namelessCall);
    for (Verdict& verdict : verdicts)
        if (verdict.purpose.empty() && keeping.contains(verdict.namelessCall))
            verdict.purpose = kLibraryState;
}

void add(Holders& holders, HolderGroup group) {
    holders.count += group.count;
    holders.bytes += group.bytes;
    holders.groups.push_back(std::move(group));
}

}  // namespace

BlockSet narrowedTo(BlockSet set, const Holders& holders) {
    std::vector<SiteIndex> sites;
    for (const HolderGroup& group : holders.groups)
        sites.insert(sites.end(), group.sites.begin(), group.sites.end());
    std::ranges::sort(sites);
    set.filter.sites = std::move(sites);
    return set;
}

Leaks findLeaks(const Capture& capture, const Suppressions& rules, const BlockSet& set,
                Grouping grouping, const std::stop_token& stop) {
    Holders live = findHolders(capture, set, Grouping::StackAndLabel, stop);
    Judge judge(capture, rules);
    std::vector<Verdict> verdicts;
    verdicts.reserve(live.groups.size());
    for (const HolderGroup& group : live.groups) {
        if (stop.stop_requested()) throw Cancelled();
        verdicts.push_back(judge(group.stack));
    }
    spreadAlongCalls(verdicts);
    // A file without a process, such as heaptrack's, keeps the leaks that its own tool tells.
    if (overviewOf(capture).process.pid == 0)
        for (Verdict& verdict : verdicts) verdict.purpose = {};

    Leaks leaks{.leaked = {.caveat = live.caveat}};
    for (const Suppression& rule : rules) leaks.rules.push_back({rule});
    for (std::size_t index = 0; index < verdicts.size(); ++index) {
        HolderGroup& group = live.groups[index];
        if (const Verdict& verdict = verdicts[index]; !verdict.purpose.empty()) {
            leaks.purposes.push_back(verdict.purpose);
            add(leaks.runtime, std::move(group));
        } else if (verdict.rule) {
            leaks.suppressedBy.push_back(*verdict.rule);
            leaks.rules[*verdict.rule].count += group.count;
            leaks.rules[*verdict.rule].bytes += group.bytes;
            add(leaks.suppressed, std::move(group));
        } else {
            add(leaks.leaked, std::move(group));
        }
    }
    if (grouping != Grouping::StackAndLabel)
        leaks.leaked = findHolders(capture, narrowedTo(set, leaks.leaked), grouping, stop);
    return leaks;
}

}  // namespace tidemark::server
