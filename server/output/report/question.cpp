// Moments, and the blocks that they select.
#include "server/output/report/question.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/base/error.hpp"
#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/query/scan.hpp"
#include "server/query/spans.hpp"

namespace tidemark::server {
namespace {

using Kind = BlockSet::Kind;

struct Moment {
    TimeRange range;  // only a step has a length
    std::string name;
    bool isStep = false;
};

Moment instant(Time time, std::string name) { return {{time, time}, std::move(name)}; }

Moment findStep(const Capture& capture, std::string_view word) {
    const std::vector<StepRange> steps = listSteps(capture);
    if (steps.empty())
        throw Error("this capture has no steps; TIDEMARK_STEP() or tidemark.step() ends one");
    const auto number = word == "last" ? steps.back().number : parseWholeNumber(word);
    const auto step = std::ranges::find(steps, number, &StepRange::number);
    if (step == steps.end())
        throw Error(fmt::format("this capture has no step {}; its steps run from {} to {}", word,
                                steps.front().number, steps.back().number));
    return {step->range, fmt::format("step {}", step->number), true};
}

Moment findMark(const Capture& capture, std::string_view text) {
    std::optional<Time> time;
    scanEvents(capture, kAllTime, eventKinds<protocol::Mark>(), [&](const Event& event) {
        const auto& mark = std::get<protocol::Mark>(event);
        if (!time && textOf(capture, mark.text) == text) time = mark.time;
    });
    if (!time) throw Error(fmt::format("this capture has no mark \"{}\"", text));
    return instant(*time, fmt::format("the mark \"{}\"", text));
}

Moment findMoment(const Capture& capture, std::string_view word, const Scope& scope) {
    const Overview& overview = overviewOf(capture);
    if (word == "start") return instant(0, "the start");
    if (word == "end") return instant(overview.end, "the end");
    if (word == "peak") return instant(totalsOf(overview, scope).peakTime, "the peak");
    if (word.starts_with("step:")) return findStep(capture, word.substr(5));
    if (word.starts_with("mark:")) return findMark(capture, word.substr(5));
    const std::optional<Time> time = parseDuration(word);
    if (!time)
        throw Error(
            fmt::format("\"{}\" is no moment; give a time with its unit, such as 1.5s or "
                        "200ms, or step:N, mark:TEXT, start, peak or end",
                        word));
    return instant(*time, formatTime(*time, overview.process.timeUnit));
}

// The report rounds the length that it shows, and that figure must be usable.
void requireWithin(const Capture& capture, const Moment& moment) {
    const Time end = overviewOf(capture).end;
    if (moment.range.begin > end && formatDuration(moment.range.begin) != formatDuration(end))
        throw Error(fmt::format("{} lies past the capture's end, at {}", moment.name,
                                formatTime(end, overviewOf(capture).process.timeUnit)));
}

Moment findSpan(const Capture& capture, const TimeWords& words, const Scope& scope) {
    if (!words.at.empty()) {
        Moment step = findMoment(capture, words.at, scope);
        if (!step.isStep)
            throw Error("this sums over time, so give --from and --to, or --at step:N");
        return {step.range, "in " + step.name};
    }
    const Moment from = findMoment(capture, words.from.empty() ? "start" : words.from, scope);
    const Moment to = findMoment(capture, words.to.empty() ? "end" : words.to, scope);
    requireWithin(capture, from);
    if (from.range.begin > to.range.end)
        throw Error(fmt::format("--from ({}) lies after --to ({})", from.name, to.name));
    return {{from.range.begin, to.range.end}, fmt::format("from {} to {}", from.name, to.name)};
}

Question liveAt(const Capture& capture, const std::string& word, const Scope& scope) {
    if (word.empty() || word == "peak")
        return {.set = {Kind::LiveAtPeak}, .description = "live at the peak"};
    if (word == "end") return {.set = {Kind::LiveAtEnd}, .description = "live at the end"};
    const Moment moment = findMoment(capture, word, scope);
    requireWithin(capture, moment);
    const Time time = std::min(moment.range.end, overviewOf(capture).end);
    return {.set = {Kind::LiveAtTime, {time, time}},
            .description = (moment.isStep ? "live at the end of " : "live at ") + moment.name};
}

Question overAllTime(Metric metric) {
    if (metric == Metric::Leaked) return {metric, {Kind::LiveAtEnd}, "leaked"};
    if (metric == Metric::Temporary) return {metric, {Kind::Temporary}, "freed at once"};
    return {metric, {Kind::Allocated}, "allocated in all"};
}

Question overSpan(Metric metric, const Moment& span) {
    const auto ask = [&](Kind kind, std::string_view before, std::string_view after = "") {
        return Question{
            metric, {kind, span.range}, fmt::format("{} {}{}", before, span.name, after)};
    };
    switch (metric) {
        case Metric::Live: return ask(Kind::KeptInRange, "allocated", " and still live then");
        case Metric::Leaked: return ask(Kind::LeakedInRange, "allocated", " and leaked");
        case Metric::Temporary: return ask(Kind::TemporaryInRange, "freed at once");
        default: return ask(Kind::AllocatedInRange, "allocated");
    }
}

}  // namespace

TimeRange rangeOf(const Capture& capture, const TimeWords& words, const Scope& scope) {
    const bool given = words.hasRange() || words.at.starts_with("step:");
    return given ? findSpan(capture, words, scope).range : kAllTime;
}

Question questionOf(const Capture& capture, Metric metric, const TimeWords& words,
                    const Scope& scope, const Filter& filter) {
    Question question =
        metric == Metric::Live && !words.hasRange() ? liveAt(capture, words.at, scope)
        : words.hasRange() || !words.at.empty() ? overSpan(metric, findSpan(capture, words, scope))
                                                : overAllTime(metric);
    question.set.scope = scope;
    question.set.filter = filter;
    if (scope != Scope{}) question.description += ", of " + describe(overviewOf(capture), scope);
    return question;
}

}  // namespace tidemark::server
