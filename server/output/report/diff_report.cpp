#include "server/output/report/diff_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/question.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kRowsOfSeveralLists = 5;
constexpr std::size_t kRowsOfOneList = 20;

struct Topic {
    std::string title;
    std::string key;
    Metric metric = Metric::Live;
    TimeWords when;
};

struct Comparison {
    Topic topic;
    Grouping grouping{};
    std::array<Holders, 2> holders;
    Difference difference;
};

Comparison compare(const DiffSide& before, const DiffSide& after, const Topic& topic) {
    Comparison comparison{topic};
    for (std::size_t index = 0; const DiffSide* side : {&before, &after}) {
        const ReportOptions& options = side->options;
        const Question question = options.question
                                      ? *options.question
                                      : questionOf(*side->capture, topic.metric, topic.when,
                                                   options.scope, options.filter);
        comparison.grouping = question.grouping;
        comparison.holders[index++] = findHolders(*side->capture, question, options.suppressions);
    }
    comparison.difference =
        findDifference({*before.capture, comparison.holders[0]},
                       {*after.capture, comparison.holders[1]}, comparison.grouping);
    if (goesByCount(topic.metric))
        std::ranges::stable_sort(comparison.difference.changes, std::greater{},
                                 [](const Change& change) { return std::abs(change.count()); });
    return comparison;
}

std::vector<Comparison> compareAll(const DiffSide& before, const DiffSide& after) {
    if (const auto& question = after.options.question)
        return {compare(before, after, {"Change", "changes", question->metric})};
    const protocol::Process& first = overviewOf(*before.capture).process;
    const protocol::Process& second = overviewOf(*after.capture).process;
    const bool areInstants =
        overviewOf(*before.capture).isOneInstant() && overviewOf(*after.capture).isOneInstant();
    std::vector<Comparison> all;
    all.push_back(
        compare(before, after, {areInstants ? "Live" : "Peak", "peak_holders", Metric::Live}));
    if (!isWindow(*before.capture) && !isWindow(*after.capture))
        all.push_back(compare(before, after, {"Leaks", "leaks", Metric::Leaked}));
    else if (!areInstants)
        all.push_back(compare(before, after, {"Live at the end", "leaks", Metric::Live, {"end"}}));
    if (!first.unknown.turnover && !second.unknown.turnover)
        all.push_back(compare(before, after, {"Allocated", "allocated", Metric::Allocated}));
    return all;
}

bool isEstimate(const DiffSide& side) {
    return server::isEstimate(overviewOf(*side.capture), side.options.scope);
}

void writeSide(Page& page, const std::string& title, const DiffSide& side, bool withCaveats) {
    const Overview& overview = overviewOf(*side.capture);
    const auto& question = side.options.question;
    page.heading(title,
                 side.name + ", " +
                     (question ? question->description
                               : overview.programName() + ", " +
                                     (overview.isOneInstant()
                                          ? "one instant"
                                          : formatTime(overview.end, overview.process.timeUnit))));
    if (!withCaveats) return;
    for (const Caveat& caveat : caveatsOf(*side.capture))
        if (caveat.warns) page.paragraph(caveat.text);
}

std::string summaryOf(const Comparison& comparison, bool estimate, bool hasCounts) {
    const auto& [before, after] = comparison.holders;
    const Difference& difference = comparison.difference;
    const auto mark = [&](const std::string& figure) { return markedIf(estimate, figure); };
    if (!hasCounts)
        return fmt::format("{}, from {} to {}", mark(formatByteChange(difference.bytes)),
                           mark(formatBytes(before.bytes)), mark(formatBytes(after.bytes)));
    if (difference.changes.empty())
        return fmt::format("no change, {} in {}", mark(formatBytes(after.bytes)),
                           mark(formatCount(after.count, "block")));
    return fmt::format("{}, from {} to {}; blocks {}, from {} to {}",
                       mark(formatByteChange(difference.bytes)), mark(formatBytes(before.bytes)),
                       mark(formatBytes(after.bytes)), mark(formatCountChange(difference.count)),
                       mark(formatCount(before.count)), mark(formatCount(after.count)));
}

void writeSideFields(JsonWriter& json, const DiffSide& side) {
    const JsonSheet sheet(json, *side.capture);
    sheet.recording();
    json.key("total").object([&] { sheet.totals(sheet.overview.total, {}); });
    if (const auto& question = side.options.question)
        json.field("description", question->description);
}

void writeSums(JsonWriter& json, const Comparison& comparison, bool hasCounts) {
    const auto& [before, after] = comparison.holders;
    writeChangeFields(json,
                      {{.count = before.count, .bytes = before.bytes},
                       {.count = after.count, .bytes = after.bytes}},
                      hasCounts);
    std::set<std::string> caveats{before.caveat, after.caveat};
    caveats.erase("");
    json.key("caveats").values(caveats);
}

}  // namespace

void writeTextDiff(std::ostream& out, const DiffSide& before, const DiffSide& after) {
    const ReportOptions& options = after.options;
    const std::vector<Comparison> comparisons = compareAll(before, after);
    Page page(out, options.bold);
    Sheet sheet(page, *after.capture,
                options.top != 0   ? options.top
                : options.question ? kRowsOfOneList
                                   : kRowsOfSeveralLists);
    writeSide(page, "Before", before, before.capture != after.capture);
    writeSide(page, "After", after, true);
    if (!options.filter.empty())
        page.paragraph("Both hold only " + describe(*after.capture, options.filter) + ".");
    for (const Comparison& comparison : comparisons) {
        page.heading(comparison.topic.title,
                     summaryOf(comparison, isEstimate(before) || isEstimate(after),
                               bothKnowBlocks(*before.capture, *after.capture)));
        writeChanges(sheet, *before.capture, comparison.difference, comparison.grouping);
        for (const Holders& holders : comparison.holders) sheet.sayOnce(holders.caveat);
    }
}

void writeJsonDiff(std::ostream& out, const DiffSide& before, const DiffSide& after) {
    const std::vector<Comparison> comparisons = compareAll(before, after);
    JsonWriter json(out);
    const JsonSheet sheet(json, *after.capture, after.options.top);
    json.object([&] {
        json.field("complete", overviewOf(*before.capture).complete() && sheet.overview.complete());
        json.field("estimated", isEstimate(before) || isEstimate(after));
        json.key("before").object([&] { writeSideFields(json, before); });
        json.key("after").object([&] { writeSideFields(json, after); });
        json.key("summary").object([&] {
            for (const Comparison& comparison : comparisons)
                json.key(comparison.topic.key).object([&] {
                    writeSums(json, comparison, bothKnowBlocks(*before.capture, *after.capture));
                });
        });
        for (const Comparison& comparison : comparisons)
            sheet.changes(comparison.topic.key, *before.capture, comparison.difference,
                          comparison.grouping);
    });
}

}  // namespace tidemark::server
