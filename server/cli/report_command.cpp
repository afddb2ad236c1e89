#include <algorithm>
#include <iostream>

#include "server/base/error.hpp"
#include "server/cli/answer_commands.hpp"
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

}  // namespace

void ReportCommand::run() const {
    if (jobOnly && files.size() < 2) throw Error("--job needs several captures");
    const Suppressions rules = readRules();
    const std::vector<CapturePtr> captures = loadAll();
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
    if (captures.size() > 1 && areTimed) job.emplace(captures, rules);

    if (json) {
        return printEach(*this, [&](std::size_t file) {
            writeJsonReport(std::cout, *captures[file], options[file], [&](JsonWriter& writer) {
                if (job) job->writeJson(writer, file);
            });
        });
    }
    if (!jobOnly)
        printEach(*this, [&](std::size_t file) {
            writeTextReport(std::cout, *captures[file], options[file]);
        });
    if (!job) return;
    if (!jobOnly) std::cout << "\n==> together <==\n";
    job->writeText(std::cout, top, options.front().bold);
}

}  // namespace tidemark::server
