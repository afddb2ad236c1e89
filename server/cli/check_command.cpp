#include <fmt/format.h>

#include <iostream>

#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/answer_commands.hpp"
#include "server/output/report/check_doubts.hpp"
#include "server/output/report/job_check.hpp"

namespace tidemark::server {
namespace {

Limits limitsOf(const CheckCommand& command) {
    Limits limits{.noGrowth = command.noGrowth,
                  .allowIncomplete = command.allowIncomplete,
                  .warmUpSteps = command.warmUpSteps};
    if (command.maxPeak) limits.maxPeak = parseSize(*command.maxPeak, "--max-peak");
    if (command.maxLeaked) limits.maxLeaked = parseSize(*command.maxLeaked, "--max-leaked");
    if (command.maxUnfreed) limits.maxUnfreed = parseSize(*command.maxUnfreed, "--max-unfreed");
    if (command.maxResident) limits.maxResident = parseSize(*command.maxResident, "--max-resident");
    limits.isBounded = command.warmUpSteps > 0U || command.times.hasRange();
    if (!limits.concernBlocks() && !limits.maxResident) limits.maxLeaked = 0;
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
    CheckResult result = runCheck(capture, limits, options,
                                  command.json ? jsonCheckLimit(options) : textCheckLimit(options));
    result.doubts.insert(result.doubts.end(), unrecorded.begin(), unrecorded.end());
    return result;
}

// The result for one file.
struct FileCheck {
    bool passed = false;
    bool hasDoubts = false;
    std::function<void()> print;
};

FileCheck checkFile(const CheckCommand& command, const ProcessList& list, const Limits& limits,
                    const Suppressions& rules) {
    const ProcessChecker checker = [&](std::size_t process, Limits own, bool usesTimes) {
        CheckCommand asked = command;
        asked.times = usesTimes ? command.timesFor(list, process) : TimeWords();
        if (!usesTimes) own.warmUpSteps.reset();
        ProcessCheck check{process, list.open(process)};
        check.result = checkOne(std::move(asked), *check.capture, own, rules, check.options);
        return check;
    };
    if (list.size() == 1 && list.notices().empty() && !list.isBeingWritten()) {
        const ProcessCheck one = checker(0, limits, true);
        const auto write = command.json ? writeJsonCheck : writeTextCheck;
        return {one.result.passed(), !one.result.doubts.empty(),
                [=] { write(std::cout, *one.capture, one.result, one.options); }};
    }
    const JobCheck job = checkJob(list, limits, checker);
    const auto write = command.json ? writeJsonJobCheck : writeTextJobCheck;
    return {job.passed(), !job.doubts.empty() || !job.processDoubts.empty(),
            [=, &list] { write(std::cout, list, job); }};
}

std::string verdictOnAll(const std::vector<std::string>& files,
                         const std::vector<FileCheck>& checks) {
    std::vector<std::string> failed;
    std::vector<std::string> doubted;
    for (std::size_t file = 0; file < files.size(); ++file) {
        if (!checks[file].passed) failed.push_back(files[file]);
        if (checks[file].hasDoubts) doubted.push_back(files[file]);
    }
    const auto some = [&](const std::vector<std::string>& names) {
        return fmt::format("{} of {} ({})", names.size(), formatCount(files.size(), "capture"),
                           fmt::join(names, ", "));
    };
    return !failed.empty()    ? "FAILED in " + some(failed)
           : !doubted.empty() ? "passed, but not everything was seen in " + some(doubted)
                              : "passed in all " + formatCount(files.size(), "capture");
}

}  // namespace

void CheckCommand::run() const {
    const Limits limits = limitsOf(*this);
    const Suppressions rules = readRules();
    using Extent = ProcessList::Extent;
    const std::vector<ProcessList> lists =
        listAll(files.size() == 1 ? Extent::WholeJob : Extent::OneFile);
    std::vector<FileCheck> checks;
    for (std::size_t file = 0; file < files.size(); ++file)
        checks.push_back(
            aboutFile(*this, file, [&] { return checkFile(*this, lists[file], limits, rules); }));
    printEach(*this, [&](std::size_t file) { checks[file].print(); });
    if (!json && files.size() > 1)
        writeVerdict(std::cout, "Check of all files", verdictOnAll(files, checks),
                     terminalTakesBold());
    if (!std::ranges::all_of(checks, &FileCheck::passed)) throw CheckFailed();
}

}  // namespace tidemark::server
