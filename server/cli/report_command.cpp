#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "server/base/error.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/answer_commands.hpp"
#include "server/output/report/job_answers.hpp"
#include "server/output/report/job_report.hpp"

namespace tidemark::server {
namespace {

ReportOptions reportOptionsFor(ReportCommand command, const Capture& capture,
                               const Suppressions& rules) {
    ReportOptions options = command.optionsFor(capture, rules);
    options.range = rangeOf(capture, command.times, options.scope);
    if (command.times.hasRange()) options.findingsRange = options.range;
    options.order = enumeratorOf<TableOrder>(kTableOrderNames, command.order);
    options.zones = command.zones;
    options.kernels = command.kernels;
    options.findings = command.findings;

    const bool showsBlocks = command.histograms || !command.tree.empty();
    const bool timesAreForTables =
        (command.zones || command.kernels || (command.findings && command.times.at.empty())) &&
        command.metric.empty() && command.grouping.empty();
    if (!showsBlocks && (!command.asksQuestion() || timesAreForTables)) return options;
    // Sizes and lifetimes are asked of all blocks, unless a moment is given.
    if (command.histograms && command.metric.empty() && command.times.at.empty())
        command.metric = nameOf(Metric::Allocated);
    options.question = command.questionFor(capture, options, command.times);
    if (!command.tree.empty())
        options.question->tree = enumeratorOf<TreeOrder>(kTreeOrderNames, command.tree);
    options.question->histograms = command.histograms;
    return options;
}

bool asksForPeak(const ReportCommand& command) {
    return !command.times.hasRange() && (command.times.at.empty() || command.times.at == "peak") &&
           (command.metric.empty() || command.metric == nameOf(Metric::Live)) &&
           !command.histograms && command.tree.empty() && command.asksQuestion() &&
           command.filter.pools.empty() && command.filter.device.empty();
}

void reportJob(const ReportCommand& command, const ProcessList& list, const Suppressions& rules) {
    JobOptions options{command.top, terminalTakesBold(), !rules.empty(),
                       command.grouping == kByProcess};
    const bool isAtJobsPeak = asksForPeak(command) && list.size() > 1;
    if (isAtJobsPeak)
        options.description = "live at the job's peak";
    else if (parseDuration(command.times.at))
        options.description = "live at " + command.times.at;
    else if (parseDuration(command.times.from) || parseDuration(command.times.to))
        options.description = fmt::format(
            "from {} to {}", command.times.from.empty() ? "the start" : command.times.from,
            command.times.to.empty() ? "the end" : command.times.to);
    options.optionsFor = [&](std::size_t process, const Capture& capture, Time peak) {
        ReportCommand own = command;
        if (isAtJobsPeak && peak != overviewOf(capture).total.peakTime + list.offsetOf(process))
            own.times.at = fmt::format("{}ns", peak);
        own.times = own.timesFor(list, process);
        return reportOptionsFor(std::move(own), capture, rules);
    };
    const JobAnswers answers(list, options);
    if (!command.json) return writeTextJob(std::cout, answers);
    writeJsonJob(std::cout, answers);
    std::cout << '\n';
}

// The main capture of each file, and then the largest others, such as the ranks' workers.
std::vector<CapturePtr> capturesToCompare(const std::vector<ProcessList>& lists) {
    constexpr std::size_t kOthersOfEach = 16;
    std::vector<CapturePtr> captures;
    captures.reserve(lists.size());
    for (const ProcessList& list : lists) captures.push_back(list.open(list.main()));
    for (const ProcessList& list : lists) {
        std::vector<std::size_t> others = list.largestFirst();
        std::erase(others, list.main());
        others.resize(std::min(others.size(), kOthersOfEach));
        for (const std::size_t other : others) captures.push_back(list.open(other));
    }
    return captures;
}

}  // namespace

void ReportCommand::run() const {
    if (jobOnly && files.size() < 2) throw Error("--job needs several captures");
    const Suppressions rules = readRules();
    using Extent = ProcessList::Extent;
    const std::vector<ProcessList> lists =
        listAll(files.size() == 1 ? Extent::WholeJob : Extent::OneFile);
    const ProcessList& first = lists.front();
    if (files.size() == 1 &&
        (first.size() > 1 || (json && first.isJob()) || grouping == kByProcess))
        return reportJob(*this, first, rules);
    if (grouping == kByProcess)
        throw Error("--group-by process takes one file; --job compares several");
    const std::vector<CapturePtr> captures = capturesToCompare(lists);
    std::vector<ReportOptions> options;
    for (std::size_t file = 0; file < files.size(); ++file)
        options.push_back(aboutFile(
            *this, file, [&] { return reportOptionsFor(*this, *captures[file], rules); }));
    std::optional<JobReport> job;
    // Only captures that run on a clock can be laid side by side.
    const bool areTimed = std::ranges::all_of(captures, [](const CapturePtr& capture) {
        return overviewOf(*capture).process.timeUnit == protocol::TimeUnit::Nanoseconds;
    });
    if (jobOnly && !areTimed)
        throw Error("--job needs files with times in seconds; tidemark diff compares these");
    if (files.size() > 1 && areTimed) job.emplace(captures, rules);

    if (json) {
        return printEach(*this, [&](std::size_t file) {
            writeJsonReport(std::cout, *captures[file], options[file], [&](JsonWriter& writer) {
                if (job) job->writeJson(writer, file);
            });
        });
    }
    if (!jobOnly)
        printEach(*this, [&](std::size_t file) {
            if (lists[file].size() > 1) return reportJob(*this, lists[file], rules);
            writeTextReport(std::cout, *captures[file], options[file]);
        });
    if (!job) return;
    if (!jobOnly) std::cout << "\n==> together <==\n";
    job->writeText(std::cout, top, options.front().bold);
}

}  // namespace tidemark::server
