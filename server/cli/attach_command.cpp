#include "server/base/error.hpp"
#include "server/base/output_file.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/run_summary.hpp"
#include "server/host/attach/attach.hpp"
#include "server/source/session/keep_rule.hpp"

namespace tidemark::server {

void AttachCommand::run() const {
    const Paths ruleFiles(suppressions.begin(), suppressions.end());
    const Suppressions rules = readSuppressions(ruleFiles);
    if (output == "-") throw Error("a capture cannot go to standard output; name a file with -o");
    checkIsNotInput(output, ruleFiles);
    AttachOrder order{pid};
    order.job = {output, view, parseSample(sample), std::nullopt, !noScan, say};
    if (keep) order.job.keepBytes = parseKeep(keep);
    if (duration) {
        const std::optional<protocol::Time> time = parseDuration(*duration);
        if (!time) throw Error("--duration takes a time such as 30s or 5min, not " + *duration);
        order.duration = std::chrono::nanoseconds(*time);
    }
    SymbolWorker symbols;
    const AttachResult result = attachTo(order, symbols);
    saySummary(result.program, result.run, rules);
    if (!result.whyStillHooked.empty()) say("warning: " + result.whyStillHooked);
}

}  // namespace tidemark::server
