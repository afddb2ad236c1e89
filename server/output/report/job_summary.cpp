#include "server/output/report/job_summary.hpp"

#include <algorithm>

#include "server/analysis/caveats.hpp"

namespace tidemark::server {
namespace {

// Those that can have a part in the answer, with the most first.
std::vector<std::size_t> processesAskedBy(const JobQuestion& question, const ProcessList& list,
                                          const CombinedPeak& peak) {
    using enum JobQuestion::Kind;
    const auto weightOf = [&](std::size_t process) -> std::uint64_t {
        const protocol::JobProcess& row = list[process].row;
        const Time own = question.time - list.offsetOf(process);
        const bool isRunning = row.state == protocol::JobProcess::State::Running ||
                               row.state == protocol::JobProcess::State::LeftRunning;
        switch (question.kind) {
            case LiveAtPeak: return peak.shares[process];
            case LiveAtTime: return own >= 0 && own <= row.duration ? row.peakBytes : 0;
            case LiveInRunning: return isRunning ? row.peakBytes : 0;
            default: return row.allocations;
        }
    };
    std::vector<std::size_t> asked = list.largestFirst();
    std::erase_if(asked, [&](std::size_t process) { return weightOf(process) == 0; });
    std::ranges::stable_sort(asked, std::greater{}, weightOf);
    return asked;
}

}  // namespace

JobSummary summariseJob(const ProcessList& list, const Suppressions& rules,
                        const std::stop_token& stop) {
    const JobOptions options{.hasSuppressions = !rules.empty(),
                             .optionsFor = [&](std::size_t, const Capture&, Time) {
                                 if (stop.stop_requested()) throw Cancelled{};
                                 return ReportOptions{.suppressions = rules};
                             }};
    const JobAnswers answers(list, options);
    JobSummary summary{answers.peak(), answers.leaks()};
    summary.warnings = answers.warnings(summary.isComplete);
    summary.isEstimate = isEstimate(overviewOf(*list.open(list.main())));
    return summary;
}

BlockSet JobQuestion::blocksIn(const ProcessList& list, const CombinedPeak& peak,
                               std::size_t process) const {
    if (kind == Kind::Allocated) return {BlockSet::Kind::Allocated};
    if (kind != Kind::LiveAtPeak && kind != Kind::LiveAtTime) return {};
    const Time own = (kind == Kind::LiveAtPeak ? peak.time : time) - list.offsetOf(process);
    // A block may be freed within the tick of its process's peak.
    if (kind == Kind::LiveAtPeak &&
        peak.shares[process] == overviewOf(*list.open(process)).total.peakBytes)
        return {BlockSet::Kind::LiveAtPeak};
    return {BlockSet::Kind::LiveAtTime, {own, own}};
}

SummedList sumOverJob(const ProcessList& list, const CombinedPeak& peak,
                      const JobQuestion& question, const std::stop_token& stop) {
    constexpr std::size_t kMostOpened = 200;
    JobOptions options{
        .hasSuppressions = !question.rules.empty(), .peak = peak, .detailed = question.detailed};
    options.optionsFor = [&](std::size_t process, const Capture& capture, Time) {
        if (stop.stop_requested()) throw Cancelled{};
        Question own{
            question.kind == JobQuestion::Kind::Allocated ? Metric::Allocated : Metric::Live,
            question.blocksIn(list, peak, process)};
        if (question.filterFor) own.set.filter = question.filterFor(capture);
        return ReportOptions{
            .suppressions = question.rules, .filter = own.set.filter, .question = own};
    };
    if (question.kind == JobQuestion::Kind::Leaks) return JobAnswers(list, options).leaks();

    const std::vector<std::size_t> asked = processesAskedBy(question, list, peak);
    const std::span opened = std::span(asked).first(std::min(asked.size(), kMostOpened));
    options.isAsked = [&](std::size_t process) { return std::ranges::count(opened, process) != 0; };
    SummedList sums = JobAnswers(list, options).selection();
    if (asked.size() > opened.size())
        sums.caveats.insert("This leaves out the " + formatProcesses(asked.size() - opened.size()) +
                            " with the least.");
    return sums;
}

}  // namespace tidemark::server
