#include <fmt/core.h>

#include <iostream>

#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/answer_commands.hpp"
#include "server/output/report/job_difference.hpp"

namespace tidemark::server {
namespace {

// One side's moment, as each process of a job has it.
class JobMoment {
public:
    // Of two jobs, each process has its own peak. Two moments of one job lie on the job's clock.
    JobMoment(const DiffCommand& command, const ProcessList& list, std::string word)
        : command_(command), list_(list), word_(std::move(word)) {
        if (list.size() == 1) return;
        if (word_.starts_with("step:") || word_.starts_with("mark:")) borrowFromLargest();
        if (const std::optional<Time> time = parseDuration(word_)) {
            // The report rounds the length that it shows, and that figure must be usable.
            if (*time > list.end() && formatDuration(*time) == formatDuration(list.end()))
                word_ = "end";
            else
                range_ = {*time, *time};
        }
        if (word_ == "peak" && command.files.size() == 1 && command.filter.pools.empty() &&
            command.filter.device.empty()) {
            const Time time = findJobPeak(list).time;
            range_ = {time, time};
        }
    }

    // What a process held at its end is no growth since a moment at which it was already gone.
    void leaveOutThoseEndedBy(const JobMoment& earlier) { earlier_ = &earlier; }

    // Throws Error if the process has no such moment, or was not running then.
    Question questionFor(std::size_t process, const Capture& capture,
                         const ReportOptions& options) const {
        const auto ask = [&](const TimeWords& when) {
            return command_.questionFor(capture, options, when);
        };
        if (hadEnded(process, capture) ||
            (earlier_ != nullptr && word_ == "end" && earlier_->hadEnded(process, capture)))
            throw Error(list_[process].title() + " had ended by then");
        if (hasItsOwn(capture)) return ask({.at = word_});
        AnswerOptions onJobsClock;
        const auto wordFor = [](Time time) { return fmt::format("{}ns", time); };
        if (isLive() || range_->length() == 0)
            onJobsClock.times = {.at = wordFor(range_->end)};
        else
            onJobsClock.times = {.from = wordFor(range_->begin), .to = wordFor(range_->end)};
        return ask(onJobsClock.timesFor(list_, process));
    }

    std::string description() const {
        if (word_ == "peak" && range_) return "live at the job's peak";
        if (!isLive()) return command_.metric + (word_.empty() ? "" : " in " + word_);
        if (word_.empty() || word_ == "peak") return "live at each process's peak";
        if (word_ == "start" || word_ == "end") return "live at each process's " + word_;
        return "live at " + word_;
    }

private:
    bool isLive() const {
        return enumeratorOf<Metric>(kMetricNames, command_.metric) == Metric::Live;
    }

    std::optional<TimeRange> rangeIn(const Capture& capture) const {
        try {
            return rangeOf(capture, {.from = word_, .to = word_}, {});
        } catch (const Error&) {
            return std::nullopt;
        }
    }

    bool hasItsOwn(const Capture& capture) const {
        return !range_ || (isNamed_ && rangeIn(capture));
    }

    bool hadEnded(std::size_t process, const Capture& capture) const {
        return range_ && !hasItsOwn(capture) &&
               list_.offsetOf(process) + overviewOf(capture).end <
                   (isLive() ? range_->end : range_->begin);
    }

    // Workers seldom have steps or marks, and must not drop out for that.
    void borrowFromLargest() {
        isNamed_ = true;
        for (const std::size_t process : list_.largestFirst()) {
            const std::optional<TimeRange> own = rangeIn(*list_.open(process));
            if (!own) continue;
            const Time offset = list_.offsetOf(process);
            range_ = {own->begin + offset, own->end + offset};
            return;
        }
    }

    const DiffCommand& command_;
    const ProcessList& list_;
    std::string word_;
    bool isNamed_ = false;            // it is a step or a mark
    std::optional<TimeRange> range_;  // on the job's clock; nothing if each process has its own
    const JobMoment* earlier_ = nullptr;
};

ReportOptions optionsAt(const DiffCommand& command, const JobMoment& moment, std::size_t process,
                        const Capture& capture, const Suppressions& rules) {
    ReportOptions options = command.optionsFor(capture, rules);
    if (command.asksQuestion()) options.question = moment.questionFor(process, capture, options);
    return options;
}

}  // namespace

void DiffCommand::run() const {
    if (files.size() == 1 && times.from.empty())
        throw Error("give two captures, or two moments of one, as in --from step:3 --to step:9");
    if (files.size() == 2 && times.from.empty() != times.to.empty())
        throw Error("give both --from and --to, or --at for the same moment of each capture");
    const Suppressions rules = readRules();
    const std::vector<ProcessList> lists = listAll(ProcessList::Extent::WholeJob);
    const std::size_t last = files.size() - 1;
    const JobMoment from(*this, lists.front(), times.hasRange() ? times.from : times.at);
    JobMoment to(*this, lists.back(),
                 !times.hasRange()  ? times.at
                 : times.to.empty() ? "end"
                                    : times.to);
    if (last == 0) to.leaveOutThoseEndedBy(from);

    const bool isOfJobs = std::ranges::any_of(
        lists, [this](const ProcessList& list) { return json ? list.isJob() : list.size() > 1; });
    if (!isOfJobs) {
        const auto sideOf = [&](std::size_t file, const JobMoment& moment) {
            const CapturePtr capture = lists[file].open(0);
            return aboutFile(*this, file, [&] {
                return DiffSide{capture, files[file], optionsAt(*this, moment, 0, *capture, rules)};
            });
        };
        const DiffSide before = sideOf(0, from);
        const DiffSide after = sideOf(last, to);
        if (!json) return writeTextDiff(std::cout, before, after);
        writeJsonDiff(std::cout, before, after);
        std::cout << '\n';
        return;
    }

    const auto jobOptionsAt = [&](const JobMoment& moment) {
        JobOptions options{top, terminalTakesBold(), !rules.empty()};
        options.optionsFor = [&](std::size_t index, const Capture& capture, Time /*peak*/) {
            return optionsAt(*this, moment, index, capture, rules);
        };
        if (asksQuestion()) options.description = moment.description();
        return options;
    };
    const JobOptions earlier = jobOptionsAt(from);
    const JobOptions later = jobOptionsAt(to);
    const JobAnswers first =
        aboutFile(*this, 0, [&] { return JobAnswers(lists.front(), earlier); });
    const JobAnswers second =
        aboutFile(*this, last, [&] { return JobAnswers(lists.back(), later); });
    const JobDiffSide before(first, files.front());
    const JobDiffSide after(second, files.back());
    const JobDifference difference(before, after);
    if (!json) return writeTextJobDiff(std::cout, difference);
    writeJsonJobDiff(std::cout, difference);
    std::cout << '\n';
}

}  // namespace tidemark::server
