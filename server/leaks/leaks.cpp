#include "server/leaks/leaks.hpp"

#include <algorithm>
#include <set>

#include "server/leaks/runtime.hpp"

namespace tidemark::server {
namespace {

struct Verdict {
    std::string_view purpose;
    std::optional<std::size_t> rule;
    std::pair<std::string, std::uint64_t> namelessCall;  // its module and offset, if it is one
};

Verdict judge(const std::vector<SourceFrame>& frames, const Suppressions& rules) {
    Verdict verdict{runtimePurpose(frames), findSuppression(rules, frames)};
    if (const SourceFrame* call = namelessLibraryCall(frames))
        verdict.namelessCall = {call->module, call->offset};
    return verdict;
}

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
    std::vector<Verdict> verdicts;
    verdicts.reserve(live.groups.size());
    for (const HolderGroup& group : live.groups) {
        if (stop.stop_requested()) throw Cancelled();
        verdicts.push_back(judge(framesOf(capture, group.stack), rules));
    }
    spreadAlongCalls(verdicts);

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
