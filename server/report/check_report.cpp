#include <fmt/core.h>

#include "server/report/caveats.hpp"
#include "server/report/check.hpp"
#include "server/report/json_sheet.hpp"
#include "server/report/question.hpp"
#include "server/report/sheet.hpp"
#include "server/report/stack_lines.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kFaultsShown = 5;

std::string outcomeOf(bool fails) { return fails ? "FAILED" : "ok"; }

// Rounded figures that read the same would hide why one is over the other.
std::string againstLimit(const Sheet& sheet, const Scope& scope, std::uint64_t bytes,
                         std::uint64_t limit) {
    const bool over = bytes > limit;
    return fmt::format("{}, {} is {} the limit of {}", outcomeOf(over), sheet.bytes(bytes, scope),
                       over ? sheet.bytes(bytes - limit, scope) + " over" : "within",
                       formatBytes(limit));
}

void writeGrowth(Sheet& sheet, const CheckResult::Growth& growth) {
    const Findings& findings = growth.findings;
    const std::size_t count = findings.list.size();
    sheet.page.heading("Growth", count > 0 ? "FAILED, at " + formatCount(count, "site")
                                 : findings.judgedGrowth ? "ok, none"
                                                         : "not judged");
    for (const Finding& finding : firstOf(findings.list, sheet.top))
        writeFinding(sheet, finding, true);
    sheet.countTheRest(count, sheet.top);
    for (const Finding& finding : growth.suppressed) {
        const StackLine line = stackSummary(sheet.capture, finding.stack);
        sheet.page.line(fmt::format("A suppression hid the growth of {} ({}), by {}.",
                                    line.function, line.location, sheet.bytes(finding.bytes)));
    }
    for (const std::string& caveat : findings.caveats) sheet.sayOnce(caveat);
}

std::string verdictOf(const CheckResult& result) {
    std::string faults;
    for (const auto& [fails, name] : {std::pair{result.failsCompleteness(), "incomplete capture"},
                                      {result.failsPeak(), "peak"},
                                      {result.failsLeaks(), "leaks"},
                                      {result.failsGrowth(), "growth"}})
        if (fails) faults += (faults.empty() ? "" : ", ") + std::string(name);
    if (!faults.empty()) return "FAILED (" + faults + ")";
    std::string verdict = "passed";
    if (!result.complete) verdict += ", on an incomplete capture";
    if (result.pausedAllocations > 0)
        verdict += ", without " + formatCount(result.pausedAllocations, "allocation") +
                   " made while recording was paused";
    if (result.growth && !result.growth->findings.judgedGrowth)
        verdict += ", but growth could not be judged";
    return verdict;
}

}  // namespace

void writeTextCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options) {
    Page page(out, options.bold);
    Sheet sheet(page, capture, options.top != 0 ? options.top : kFaultsShown);
    const Limits& limits = result.limits;
    writeRecording(sheet);
    if (options.scope != Scope{})
        page.line("Only " + describe(sheet.overview, options.scope) + " is checked.");
    if (limits.warmUpSteps > 0U)
        page.line("The check starts after " + formatCount(*limits.warmUpSteps, "step") + ".");
    if (result.failsCompleteness())
        page.heading("Capture", "FAILED, it is incomplete; --allow-incomplete accepts that");
    if (result.peak) {
        page.heading("Peak",
                     againstLimit(sheet, options.scope, result.peak->bytes, *limits.maxPeak));
        if (result.failsPeak()) writeHolders(sheet, result.peak->holders, {.depth = kLongStack});
    }
    if (result.leaks) {
        Leaks leaks = *result.leaks;
        page.heading("Leaks",
                     againstLimit(sheet, options.scope, leaks.leaked.bytes, *limits.maxLeaked));
        if (!result.failsLeaks()) leaks.leaked = {};
        writeLeaks(sheet, leaks, kLongStack);
    }
    if (result.growth) writeGrowth(sheet, *result.growth);
    page.heading("Check", verdictOf(result));
}

void writeJsonCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options) {
    JsonWriter json(out);
    const JsonSheet sheet(json, capture, options.top);
    const auto writeLimit = [&](bool fails, std::uint64_t bytes, std::uint64_t limit) {
        json.field("passed", !fails);
        json.field("bytes", bytes);
        json.field("limit_bytes", limit);
        json.field("estimated", isEstimate(sheet.overview, options.scope));
    };
    json.object([&] {
        json.field("passed", result.passed());
        json.field("verdict", verdictOf(result));
        sheet.recording();
        if (result.peak)
            json.key("peak").object([&] {
                writeLimit(result.failsPeak(), result.peak->bytes, *result.limits.maxPeak);
                json.field("time_ns", result.peak->time);
                sheet.holders("peak_holders", result.peak->holders);
            });
        if (result.leaks)
            json.key("leaked").object([&] {
                writeLimit(result.failsLeaks(), result.leaks->leaked.bytes,
                           *result.limits.maxLeaked);
                sheet.leaks(*result.leaks);
            });
        if (result.growth)
            json.key("growth").object([&] {
                json.field("passed", !result.failsGrowth());
                json.field("judged", result.growth->findings.judgedGrowth);
                sheet.findings(result.growth->findings);
                json.key("suppressed").objects(result.growth->suppressed, [&](const Finding& one) {
                    sheet.finding(one);
                });
            });
    });
}

}  // namespace tidemark::server
