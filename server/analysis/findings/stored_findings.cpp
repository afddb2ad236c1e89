#include "server/analysis/findings/stored_findings.hpp"

#include "server/analysis/findings/slack.hpp"
#include "server/index/stored_index.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {

TIDEMARK_TRANSFER(Standing, verdict, inCycle, heldBy)
TIDEMARK_TRANSFER(HolderGroup, key, pool, poolName, label, stack, count, bytes, unusedRest, sites,
                  name, thread, standing, bytesLostThrough, parts)
TIDEMARK_TRANSFER(Evidence, key, value, caption, text)
TIDEMARK_TRANSFER(Saving, scope, scopeName, peakBefore, peakAfter)
TIDEMARK_TRANSFER(Finding, kind, key, bytes, message, advice, evidence, certain, pool, poolName,
                  label, stack, range, sites, blocks, lostBytes, heldBytes, heldBy, holders,
                  pinnedBytes, savings)
TIDEMARK_TRANSFER(Slack, absences, partial)
TIDEMARK_TRANSFER(Findings, list, together, caveats, judgedGrowth, slack)

Findings storedFindings(const Capture& capture, const FindingOptions& options,
                        const std::function<Findings()>& search) {
    const auto& [warmUpSteps, growthOnly, range] = options;
    if (!capture.storedIn || warmUpSteps || range != kAllTime) return search();
    const std::string name = growthOnly ? "growth" : "findings";
    if (Findings stored;
        capture.storedIn->loadAnswer(name, [&](Archive& archive) { archive(stored); }))
        return stored;
    Findings found = search();
    capture.storedIn->saveAnswer(name, [&](Archive& archive) { archive(found); });
    return found;
}

}  // namespace tidemark::server
