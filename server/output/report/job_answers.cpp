#include "server/output/report/job_answers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

using protocol::JobProcess;

// Of each process. The rest are in the list's totals only.
constexpr std::size_t kSummedGroups = 200;

class ListSummer {
public:
    explicit ListSummer(std::optional<std::size_t> detailed) : detailed_(detailed) {}

    void add(std::size_t process, const Capture& capture, const Holders& holders, Grouping grouping,
             std::size_t depth) {
        std::ostringstream nowhere;
        Page page(nowhere, false);
        const Sheet sheet(page, capture, 0);
        for (const HolderGroup& group : holders.groups) {
            SummedList::Row row{{{titleOfGroup(group, grouping)}}};
            std::string key = row.lines.front().function;
            if (key.empty()) {
                const RowStacks stacks{capture, group.stack, group.sites};
                row.lines =
                    depth > 1 ? stackLines(stacks, depth) : std::vector{stackSummary(stacks)};
                row.tag = sheet.tagOf(group);
                for (const StackLine& line : row.lines)
                    key += line.function + '\n' + line.location + '\n' + line.caller + '\n';
            }
            row.isEstimate = isEstimate(sheet.overview, group);
            key += row.tag;
            SummedList::Row& sum = addRow(key, std::move(row), process, group.bytes, group.count);
            if (process == detailed_ && !sum.group) sum.group = group;
        }
        addTotals(process, holders);
    }

    void addAsOneRow(std::size_t process, const std::string& name, const Holders& holders) {
        if (holders.count != 0) addRow(name, {{{name}}}, process, holders.bytes, holders.count);
        addTotals(process, holders);
    }

    void addTotals(std::size_t process, const Holders& holders) {
        list_.bytes += holders.bytes;
        list_.count += holders.count;
        if (holders.count != 0 || holders.bytes != 0) list_.bytesByProcess[process] = holders.bytes;
        if (!holders.caveat.empty()) list_.caveats.insert(holders.caveat);
    }

    SummedList finish(bool byCount) {
        std::ranges::stable_sort(list_.rows, std::greater{},
                                 byCount ? &SummedList::Row::count : &SummedList::Row::bytes);
        return std::move(list_);
    }

private:
    SummedList::Row& addRow(const std::string& key, SummedList::Row fresh, std::size_t process,
                            std::uint64_t bytes, std::uint64_t count) {
        const auto [place, isNew] = places_.try_emplace(key, list_.rows.size());
        if (isNew) list_.rows.emplace_back(std::move(fresh)).key = key;
        SummedList::Row& row = list_.rows[place->second];
        row.bytes += bytes;
        row.count += count;
        if (row.processes.empty() ||
            (row.processes.front() != process && row.processes.back() != process))
            row.processes.push_back(process);
        if (bytes <= row.mostBytes) return row;
        row.mostBytes = bytes;
        if (row.processes.front() != process)
            std::swap(row.processes.front(), row.processes.back());
        return row;
    }

    std::optional<std::size_t> detailed_;
    SummedList list_;
    std::map<std::string, std::size_t> places_;
};

}  // namespace

std::string formatProcesses(std::uint64_t count) {
    return formatCount(count) + (count == 1 ? " process" : " processes");
}

std::string describeProcesses(const ProcessList& list, const std::vector<std::size_t>& processes) {
    const ListedProcess& first = list[processes.front()];
    if (processes.size() == 1) return first.title();
    const bool areAlike = std::ranges::all_of(
        processes, [&](std::size_t process) { return list[process].row.name == first.row.name; });
    return areAlike
               ? fmt::format("{} ({})", first.row.name, formatProcesses(processes.size()))
               : fmt::format("{} and {} more", first.row.name, formatCount(processes.size() - 1));
}

std::string describeWarning(const ProcessList& list, const JobWarning& warning) {
    if (warning.processes == 0) return warning.text;
    if (warning.processes == 1) return list[warning.process].title() + ": " + warning.text;
    return fmt::format("In {}: {}", formatProcesses(warning.processes), warning.text);
}

JobAnswers::JobAnswers(const ProcessList& list, const JobOptions& options)
    : list_(list), options_(options), peak_(options.peak ? *options.peak : findJobPeak(list)) {
    for (const std::size_t process : list.largestFirst()) {
        std::optional<Opened> opened = open(process);
        if (!opened) continue;
        leader_ = process;
        leaderOptions_ = std::move(opened->options);
        return;
    }
    options.optionsFor(list.main(), *list.open(list.main()), peak_.time);
}

std::optional<JobAnswers::Opened> JobAnswers::open(std::size_t process) const {
    const CapturePtr capture = list_.open(process);
    try {
        return Opened{capture, options_.optionsFor(process, *capture, peak_.time)};
    } catch (const Error&) {
        return std::nullopt;
    }
}

SummedList JobAnswers::leaks() const {
    constexpr std::size_t kMostOpened = 100;
    std::vector<std::size_t> suspects = list_.largestFirst();
    std::erase_if(suspects,
                  [this](std::size_t process) { return !list_[process].row.mayHaveLeaks; });
    std::ranges::stable_sort(suspects, std::greater{}, [this](std::size_t process) {
        return list_[process].row.mostLeakedBytes;
    });
    const bool opensAll = options_.hasSuppressions || !leaderOptions_.filter.empty();
    ListSummer summer(options_.detailed);
    for (std::size_t rank = 0; rank < suspects.size(); ++rank) {
        const std::size_t process = suspects[rank];
        if (rank >= kMostOpened && !opensAll) {
            summer.addTotals(
                process, {.bytes = list_[process].row.mostLeakedBytes,
                          .caveat = "The processes with the least are not listed, and count with "
                                    "all that may have leaked in them."});
        } else if (const std::optional<Opened> opened = open(process)) {
            const Answers answers(*opened->capture, opened->options, false,
                                  textLimit(kSummedGroups));
            summer.add(process, *opened->capture, answers.leaks().leaked, Grouping::StackAndLabel,
                       kShortStack);
        }
    }
    return summer.finish(false);
}

SummedList JobAnswers::selection() const {
    ListSummer summer(options_.detailed);
    for (const std::size_t process : list_.largestFirst()) {
        if (options_.isAsked && !options_.isAsked(process)) continue;
        const std::optional<Opened> opened = open(process);
        if (!opened) continue;
        Question question = opened->options.question.value();
        const protocol::JobProcess::State state = list_[process].row.state;
        if (question.metric == Metric::Leaked && state == JobProcess::State::Replaced) continue;
        question.tree.reset();
        question.histograms = false;
        const Holders holders =
            Answers(*opened->capture, opened->options, false)
                .selection(question,
                           textLimit(std::max(kSummedGroups, options_.top), question.grouping))
                .holders;
        if (options_.groupsByProcess)
            summer.addAsOneRow(process, list_[process].title(), holders);
        else
            summer.add(process, *opened->capture, holders, question.grouping, 1);
    }
    return summer.finish(goesByCount(leaderOptions_.question.value().metric));
}

std::vector<JobWarning> JobAnswers::warnings(bool& isComplete) const {
    constexpr std::size_t kMostOpened = 200;
    std::vector<JobWarning> warnings;
    for (const std::string& notice : list_.notices()) warnings.push_back({notice});
    isComplete = warnings.empty();
    std::map<std::string, std::size_t> places;
    std::size_t troubled = 0;
    for (const std::size_t process : list_.largestFirst()) {
        const JobProcess& row = list_[process].row;
        isComplete &= row.state != JobProcess::State::Running;
        if ((!row.hasWarnings && process != list_.main()) || ++troubled > kMostOpened) continue;
        const CapturePtr capture = list_.open(process);
        const Overview& overview = overviewOf(*capture);
        isComplete &= overview.complete();
        std::vector<Caveat> caveats = caveatsOf(*capture);
        if (overview.counts.failures != 0)
            caveats.push_back({"", row.name + " ran out of memory: an allocation failed."});
        for (Caveat& caveat : caveats) {
            const bool isStillRunning =
                caveat.kind == "cut_short" && row.state != JobProcess::State::Ended;
            if (!caveat.warns || caveat.kind == kResidentCaveat || isStillRunning) continue;
            const auto [place, isNew] = places.try_emplace(caveat.text, warnings.size());
            if (isNew) warnings.push_back({std::move(caveat.text), process});
            ++warnings[place->second].processes;
        }
    }
    if (troubled > kMostOpened) {
        isComplete = false;
        warnings.push_back({"There are warnings in " + formatProcesses(troubled - kMostOpened) +
                            " more, which tidemark check reads."});
    }
    return warnings;
}

}  // namespace tidemark::server
