#include <iostream>

#include "server/cli/answer_commands.hpp"
#include "server/report/check_doubts.hpp"
#include "server/text/quantities.hpp"

namespace tidemark::server {
namespace {

Limits limitsOf(const CheckCommand& command) {
    Limits limits{.noGrowth = command.noGrowth,
                  .allowIncomplete = command.allowIncomplete,
                  .warmUpSteps = command.warmUpSteps};
    if (command.maxPeak) limits.maxPeak = parseSize(*command.maxPeak, "--max-peak");
    if (command.maxLeaked) limits.maxLeaked = parseSize(*command.maxLeaked, "--max-leaked");
    if (command.maxUnfreed) limits.maxUnfreed = parseSize(*command.maxUnfreed, "--max-unfreed");
    if (!limits.maxPeak && !limits.maxLeaked && !limits.maxUnfreed && !limits.noGrowth)
        limits.maxLeaked = 0;
    if (limits.maxPeak && command.filter.pools.size() > 1)
        throw Error("several pools have no peak of their own; give --max-peak one --pool");
    return limits;
}

// Sets `options` to those that the result is to be written with.
CheckResult checkOne(CheckCommand command, const Capture& capture, Limits limits,
                     const Suppressions& rules, ReportOptions& options) {
    const std::vector<Doubt> unrecorded = removeUnrecorded(capture, command.filter);
    if (!unrecorded.empty() && command.filter.pools.empty())
        limits = {.allowIncomplete = limits.allowIncomplete};  // nothing is left to check
    options = command.optionsFor(capture, rules);
    limits.range = rangeOf(capture, command.times, options.scope);
    CheckResult result = runCheck(capture, limits, options);
    result.doubts.insert(result.doubts.end(), unrecorded.begin(), unrecorded.end());
    return result;
}

}  // namespace

void CheckCommand::run() const {
    const Limits limits = limitsOf(*this);
    const Suppressions rules = readRules();
    const std::vector<CapturePtr> captures = loadAll();
    std::vector<ReportOptions> options(files.size());
    std::vector<CheckResult> results;
    for (std::size_t file = 0; file < files.size(); ++file)
        results.push_back(aboutFile(*this, file, [&] {
            return checkOne(*this, *captures[file], limits, rules, options[file]);
        }));
    printEach(*this, [&](std::size_t file) {
        (json ? writeJsonCheck : writeTextCheck)(std::cout, *captures[file], results[file],
                                                 options[file]);
    });
    if (!json && files.size() > 1)
        writeVerdictOnAll(std::cout, files, results, options.front().bold);
    if (!std::ranges::all_of(results, &CheckResult::passed)) throw CheckFailed();
}

}  // namespace tidemark::server
