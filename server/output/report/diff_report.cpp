#include "server/output/report/diff_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/both_sides.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/question.hpp"
#include "server/output/report/resident_report.hpp"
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
    std::array<Holders, 2> holders;  // with their sums and caveats, and no groups
    Difference difference;
};

Shares sharesOf(const DiffSide& side, const Topic& topic) {
    const ReportOptions& options = side.options;
    const Question question = options.question ? *options.question
                                               : questionOf(*side.capture, topic.metric, topic.when,
                                                            options.scope, options.filter);
    return findShares(*side.capture, blocksOf(*side.capture, question, options.suppressions),
                      question.grouping, {});
}

Holders sumsOf(const Shares& shares) {
    Holders sums{.caveat = shares.caveat};
    for (const Share& share : shares.list) {
        sums.count += share.count;
        sums.bytes += share.bytes;
    }
    return sums;
}

std::vector<Topic> topicsOf(const DiffSide& before, const DiffSide& after) {
    if (const auto& question = after.options.question)
        return {{"Change", "changes", question->metric}};
    const Overview& first = overviewOf(*before.capture);
    const Overview& second = overviewOf(*after.capture);
    const bool areInstants = first.isOneInstant() && second.isOneInstant();
    std::vector<Topic> topics{{areInstants ? "Live" : "Peak", "peak_holders", Metric::Live}};
    if (!isWindow(*before.capture) && !isWindow(*after.capture))
        topics.push_back({"Leaks", "leaks", Metric::Leaked});
    else if (!areInstants)
        topics.push_back({"Live at the end", "leaks", Metric::Live, {"end"}});
    if (!first.process.unknown.turnover && !second.process.unknown.turnover)
        topics.push_back({"Allocated", "allocated", Metric::Allocated});
    return topics;
}

// Each comparison lists `rows` changes at most.
std::vector<Comparison> compareAll(const DiffSide& before, const DiffSide& after,
                                   std::size_t rows) {
    const auto& question = after.options.question;
    const Grouping grouping = question ? question->grouping : Grouping::StackAndLabel;
    Comparer comparer(*before.capture, *after.capture, grouping);
    std::vector<Comparison> all;
    for (const Topic& topic : topicsOf(before, after)) {
        const auto [was, is] = forBothSides(*before.capture, *after.capture, [&](std::size_t side) {
            return sharesOf(side == 0 ? before : after, topic);
        });
        all.push_back({topic,
                       grouping,
                       {sumsOf(was), sumsOf(is)},
                       comparer.compare(was, is, {rows, goesByCount(topic.metric)})});
    }
    return all;
}

// Nothing if a side has no breakdown. Resident memory has no answer to a question or a filter.
std::optional<std::pair<ResidentState, ResidentState>> residentPeaksOf(const DiffSide& before,
                                                                       const DiffSide& after) {
    if (after.options.question || !after.options.filter.empty() || after.options.scope != Scope{})
        return std::nullopt;
    const std::optional<ResidentAccount> first = residentAccountOf(*before.capture);
    const std::optional<ResidentAccount> second = residentAccountOf(*after.capture);
    if (!first || !second) return std::nullopt;
    return std::pair(first->peak, second->peak);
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
    const std::size_t rows = options.top != 0   ? options.top
                             : options.question ? kRowsOfOneList
                                                : kRowsOfSeveralLists;
    const bool hasNoBlocks = !options.question && hasOnlyResidentMemory(*before.capture) &&
                             hasOnlyResidentMemory(*after.capture);
    const std::vector<Comparison> comparisons =
        hasNoBlocks ? std::vector<Comparison>() : compareAll(before, after, rows);
    Page page(out, options.bold);
    Sheet sheet(page, *after.capture, rows);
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
    if (const auto peaks = residentPeaksOf(before, after))
        writeResidentChange(page, peaks->first, peaks->second);
}

void writeJsonDiff(std::ostream& out, const DiffSide& before, const DiffSide& after) {
    JsonWriter json(out);
    json.object([&] { writeDiffFields(json, before, after); });
}

void writeDiffFields(JsonWriter& json, const DiffSide& before, const DiffSide& after) {
    const std::vector<Comparison> comparisons =
        compareAll(before, after, jsonGroupLimit(after.options.top));
    const JsonSheet sheet(json, *after.capture, after.options.top);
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
    json.key("resident");
    if (const auto peaks = residentPeaksOf(before, after))
        json.object([&] { writeResidentChange(json, peaks->first, peaks->second); });
    else
        json.null();
}

}  // namespace tidemark::server
