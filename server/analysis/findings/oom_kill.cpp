#include "server/analysis/findings/oom_kill.hpp"

#include "server/analysis/findings/wording.hpp"
#include "server/analysis/resident_account.hpp"
#include "server/base/hash.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

std::string_view adviceAfterKill(const ResidentAccount& account) {
    if (account.last.bytes < account.limitBytes / 2)
        return "The limit is for all the processes of the control group and their files in tmpfs, "
               "so look at those too, or raise the limit.";
    switch (account.last.parts.front().kind) {
        case ResidentKind::LiveBlocks:
        case ResidentKind::Mappings:
        case ResidentKind::Shared:
            return "Free or shrink the largest holders, or give the program more memory.";
        case ResidentKind::OpaqueHeap:
            return "Set a lower limit for that heap in its runtime, or give the program more "
                   "memory.";
        case ResidentKind::AllocatorFree:
            return "Have the allocator give its free memory back, or give the program more memory.";
        default: return "Reduce the largest part, or give the program more memory.";
    }
}

}  // namespace

void explainOomKill(const Capture& capture, const TimeRange& range, const Wanted& wanted,
                    Findings& findings, const std::stop_token& stop) {
    const std::optional<ResidentAccount> account = residentAccountOf(capture);
    const Time end = overviewOf(capture).end;
    if (!account || !account->wasOomKilled || !range.contains(end)) return;
    const ResidentState& last = account->last;
    Holders holders = findHolders(capture, {.scope = {Scope::Kind::Place, protocol::kHost}},
                                  Grouping::StackAndLabel, stop, {kMaxExamples});
    holders.groups.resize(std::min(holders.groups.size(), kMaxExamples));

    Finding finding{
        .kind = FindingKind::OutOfMemory,
        .key = mixHash(static_cast<std::uint64_t>(FindingKind::OutOfMemory), end),
        .bytes = last.bytes,
        .message = fmt::format(
            "The kernel's OOM killer ended the program{}. Resident memory was last seen at {}: {}.",
            account->limitBytes == 0
                ? ", because the machine ran out of memory"
                : ", whose control group has a limit of " + formatBytes(account->limitBytes),
            formatBytes(last.bytes), listParts(last)),
        .advice = std::string(adviceAfterKill(*account)),
        .evidence = {bytesEvidence("resident_bytes", "Resident", last.bytes)},
        .range = {end, end},
        .holders = std::move(holders.groups)};
    if (account->limitBytes != 0)
        finding.evidence.push_back(bytesEvidence("limit_bytes", "Limit", account->limitBytes));
    // A line that held little is not to blame, even if no other held more.
    if (!finding.holders.empty() && finding.holders.front().bytes >= last.bytes / 10) {
        const HolderGroup& largest = finding.holders.front();
        finding.pool = largest.pool;
        finding.poolName = largest.poolName;
        finding.label = largest.label;
        finding.stack = largest.stack;
        finding.sites = largest.sites;
    }
    if (wanted(finding)) findings.list.push_back(std::move(finding));
}

}  // namespace tidemark::server
