// The arguments of report, diff and check. Only main.cpp includes this: CLI11 is slow to compile.
#pragma once

#include "server/cli/add_command.hpp"
#include "server/cli/answer_commands.hpp"

namespace tidemark::server {

inline constexpr const char* kMomentHelp =
    "A MOMENT is a time (1.5s, 200ms), step:N, step:last, mark:TEXT, start, peak or end.\n\n";

inline CLI::Option* addChoice(CLI::App& command, const std::string& name, std::string& choice,
                              const std::vector<std::string>& names, const std::string& help) {
    return command.add_option(name, choice, help + ": " + CLI::detail::join(names, ", "))
        ->check(CLI::IsMember(names).description(""))
        ->type_name("WORD");
}

inline CLI::Option* addAnswerOptions(CLI::App& command, AnswerOptions& options) {
    command.add_flag("--json", options.json, "Print everything, as JSON");
    command.add_option("--top", options.top, "Rows in each list; JSON has at least 1,000")
        ->check(CLI::Range(1, 1'000'000).description(""))
        ->type_name("N");
    command
        .add_option("--suppressions", options.suppressions,
                    "Hide leaks by lines of leak:PATTERN; repeatable")
        ->allow_extra_args(false)
        ->type_name("FILE");
    command.add_option("--process", options.process, kProcessHelp)->type_name("PID|NAME");
    CLI::Option* pool =
        command.add_option("--pool", options.filter.pools, "Only this pool; repeatable")
            ->allow_extra_args(false)
            ->type_name("NAME");
    command.add_option("--device", options.filter.device, "Only this device, or host")
        ->excludes(pool)
        ->type_name("N");
    return command
        .add_option("FILE", options.files, "Captures, other tools' files, or HOST:PORT of an app")
        ->required()
        ->type_name("");
}

inline void addQuestionOptions(CLI::App& command, AnswerOptions& options, const std::string& at,
                               const std::string& from, const std::string& to) {
    FilterWords& filter = options.filter;
    command.add_option("--filter", filter.text, "Only this function, file, label, owner or zone")
        ->type_name("TEXT");
    command.add_option("--thread", filter.thread, "Only this thread, by name or id")
        ->type_name("THREAD");
    command.add_option("--min-size", filter.minSize, "Only blocks of at least this size")
        ->type_name("SIZE");
    command.add_option("--max-size", filter.maxSize, "Only blocks of at most this size")
        ->type_name("SIZE");
    CLI::Option* instant = command.add_option("--at", options.times.at, at)->type_name("MOMENT");
    command.add_option("--from", options.times.from, from)->excludes(instant)->type_name("MOMENT");
    command.add_option("--to", options.times.to, to)->excludes(instant)->type_name("MOMENT");
    addChoice(command, "--metric", options.metric, kMetricNames, "What to count");
    std::vector<std::string> groupings = kGroupingNames;
    groupings.emplace_back(kByProcess);
    addChoice(command, "--group-by", options.grouping, groupings, "One row for each");
}

inline void addReport(CLI::App& app, ReportCommand& report) {
    CLI::App& command =
        addCommand(app, report, "report", "Print the peak, leaks, findings and more",
                   "  tidemark report run.tide\n"
                   "  tidemark report run.tide --at step:10 --group-by owner\n"
                   "  tidemark report run.tide --from 2s --to 3s --metric count\n"
                   "  tidemark report run.tide --findings --from 2s --to 30s\n"
                   "  tidemark report run.tide --tree top-down --filter parse\n"
                   "  tidemark report run.tide --process cc1plus\n"
                   "  tidemark report :8187\n"
                   "  tidemark report run.rank*.tide --job\n"
                   "  tidemark report run.tide --json | jq .total.peak_bytes");
    command.footer(kMomentHelp + command.get_footer());
    addAnswerOptions(command, report);
    addQuestionOptions(command, report, "What was live then", "What was allocated from then on",
                       "What was allocated up to then");
    addChoice(command, "--tree", report.tree, kTreeOrderNames, "Show a tree");
    command.add_flag("--histograms", report.histograms, "Show sizes and lifetimes");
    command.add_flag("--findings", report.findings, "Show the findings, with their evidence");
    command.add_flag("--zones", report.zones, "Show the whole zone table");
    command.add_flag("--kernels", report.kernels, "Show the whole kernel table");
    addChoice(command, "--sort", report.order, kTableOrderNames, "Order zones and kernels by");
    command.add_flag("--job", report.jobOnly, "Of several captures, show only their comparison");
}

inline void addDiff(CLI::App& app, DiffCommand& diff) {
    CLI::App& command =
        addCommand(app, diff, "diff", "Compare two captures, or two moments of one",
                   "  tidemark diff before.tide after.tide\n"
                   "  tidemark diff run.tide --from step:10 --to step:20\n"
                   "  tidemark diff run.tide --from step:1 --to step:2 --metric allocated");
    command.footer(kMomentHelp + command.get_footer());
    addAnswerOptions(command, diff)->expected(1, 2);
    addQuestionOptions(command, diff, "Compare this moment of each capture", "The earlier moment",
                       "The later moment; default: end");
}

inline void addCheck(CLI::App& app, CheckCommand& check) {
    CLI::App& command =
        addCommand(app, check, "check", "Exit with 1 if a capture breaks a limit",
                   "  tidemark check run.tide --max-peak 512MiB --max-leaked 0\n"
                   "  tidemark check run.tide --no-growth --warm-up 5 --suppressions known.supp\n"
                   "  tidemark check run.tide --no-growth --from 2s --to 30s");
    command.footer("With no limit given, any leak fails.\n\n" + std::string(kMomentHelp) +
                   command.get_footer());
    command.add_option("--max-peak", check.maxPeak, "The highest peak, as in 4096, 512K or 1.5GiB")
        ->type_name("SIZE");
    command
        .add_option("--max-leaked", check.maxLeaked, "The most that may leak, less what rules hide")
        ->type_name("SIZE");
    command
        .add_option("--max-unfreed", check.maxUnfreed,
                    "The most that may stay unfreed, lost or not")
        ->type_name("SIZE");
    command.add_option("--max-resident", check.maxResident, "The highest resident memory (RSS)")
        ->type_name("SIZE");
    command.add_flag("--no-growth", check.noGrowth, "No site may keep growing");
    command.add_option("--warm-up", check.warmUpSteps, "Leave out the first N steps")
        ->check(CLI::Range(0, 1'000'000'000).description(""))
        ->type_name("N");
    command.add_option("--from", check.times.from, "Check only from then on")->type_name("MOMENT");
    command.add_option("--to", check.times.to, "Check only up to then")->type_name("MOMENT");
    command.add_flag("--allow-incomplete", check.allowIncomplete,
                     "Accept an incomplete capture, a crash, or a limit that cannot be judged");
    addAnswerOptions(command, check);
}

}  // namespace tidemark::server
