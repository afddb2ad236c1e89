#include <iostream>

#include "server/cli/answer_commands.hpp"
#include "server/report/check.hpp"
#include "server/text/quantities.hpp"

namespace tidemark::server {

void CheckCommand::run() const {
    Limits limits{
        .noGrowth = noGrowth, .allowIncomplete = allowIncomplete, .warmUpSteps = warmUpSteps};
    if (maxPeak) limits.maxPeak = parseSize(*maxPeak, "--max-peak");
    if (maxLeaked) limits.maxLeaked = parseSize(*maxLeaked, "--max-leaked");
    if (!maxPeak && !maxLeaked && !noGrowth) limits.maxLeaked = 0;
    if (maxPeak && filter.pools.size() > 1)
        throw Error("several pools have no peak of their own; give --max-peak one --pool");

    const Suppressions rules = readRules();
    const std::vector<CapturePtr> captures = loadAll();
    std::vector<ReportOptions> options;
    std::vector<CheckResult> results;
    for (std::size_t file = 0; file < files.size(); ++file) {
        results.push_back(aboutFile(*this, file, [&] {
            return runCheck(*captures[file], limits,
                            options.emplace_back(optionsFor(*captures[file], rules)));
        }));
    }
    printEach(*this, [&](std::size_t file) {
        (json ? writeJsonCheck : writeTextCheck)(std::cout, *captures[file], results[file],
                                                 options[file]);
    });
    if (!std::ranges::all_of(results, &CheckResult::passed)) throw CheckFailed();
}

}  // namespace tidemark::server
