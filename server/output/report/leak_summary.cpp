#include "server/output/report/leak_summary.hpp"

#include <fmt/core.h>

#include "server/analysis/caveats.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/analysis/resident_account.hpp"
#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/stack_lines.hpp"
#include "server/source/session/last_checkpoint.hpp"

namespace tidemark::server {
namespace {

Leaks firstLeaks(const Capture& capture, const Suppressions& rules, const BlockSet& set) {
    return findLeaks(capture, rules, set, Grouping::StackAndLabel, {},
                     {.perPool = 1, .joinsRelatedStacks = true});
}

std::string describeLeaks(const Capture& capture, const Leaks& leaks, bool estimate) {
    if (leaks.leaked.groups.empty())
        return estimate ? "no leaks among the samples"
               : overviewOf(capture).hasNotice(protocol::NoticeKind::Missed)
                   ? "no leaks in what was recorded"
                   : "no leaks";
    std::string text;
    const auto add = [&](std::uint64_t bytes, std::uint64_t count, bool lost) {
        if (count == 0) return;
        text += fmt::format("{}{} {} in {}", text.empty() ? "" : "; ",
                            markedIf(estimate, formatBytes(bytes)), lost ? "lost" : "never freed",
                            markedIf(estimate, formatCount(count, "block")));
        for (const HolderGroup& group : leaks.leaked.groups) {
            if ((group.standing->verdict != Verdict::NeverFreed) != lost) continue;
            if (group.stack != 0)
                text += ", most by " + stackSummary({capture, group.stack, group.sites}).inWords();
            return;
        }
    };
    add(leaks.lostBytes, leaks.lostCount, true);
    add(leaks.leaked.bytes - leaks.lostBytes, leaks.leaked.count - leaks.lostCount, false);
    return text;
}

}  // namespace

std::string summariseLeaks(const StreamInFile& stream, const Suppressions& rules) {
    const CapturePtr capture = readFromLastCheckpoint(stream);
    if (hasOnlyResidentMemory(*capture))
        return "leaks are not known, since allocations were not recorded";
    const Leaks leaks = firstLeaks(*capture, rules, {});
    const bool estimate = isEstimate(overviewOf(*capture));
    std::string text = describeLeaks(*capture, leaks, estimate);
    if (leaks.reachable.bytes > 0)
        text += "; " + markedIf(estimate, formatBytes(leaks.reachable.bytes)) + " still reachable";
    if (leaks.runtime.bytes > 0)
        text += "; the runtimes keep " + markedIf(estimate, formatBytes(leaks.runtime.bytes));
    if (leaks.suppressed.bytes > 0)
        text += "; suppressions hid " + markedIf(estimate, formatBytes(leaks.suppressed.bytes));
    if (const PoolInfo* tensors = largestTensorPool(overviewOf(*capture))) {
        const BlockSet set{.scope = {Scope::Kind::Pool, tensors->totals.key}};
        text += fmt::format("; {}: peak {}, {}", tensors->definition.name,
                            formatBytes(tensors->totals.peakBytes),
                            describeLeaks(*capture, firstLeaks(*capture, rules, set), false));
    }
    if (!leaks.scan && leaks.leaked.count > 0)
        text += "; no scan was made because " + whyNoScan(*capture);
    return text;
}

}  // namespace tidemark::server
