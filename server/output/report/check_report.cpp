// A check's result as text and as JSON.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/base/terminal.hpp"
#include "server/output/report/check.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/question.hpp"
#include "server/output/report/resident_report.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kFaultsShown = 5;
constexpr std::string_view kWayOut = "; --allow-incomplete accepts that";

struct CheckPartNames {
    CheckPart part;
    std::string_view title;
    std::string_view inVerdict;
    std::string_view key;
};
constexpr std::array<CheckPartNames, 6> kCheckParts{{
    {CheckPart::Capture, "Capture", "incomplete capture", "capture"},
    {CheckPart::Peak, "Peak", "peak", "peak"},
    {CheckPart::Leaks, "Leaks", "leaks", "leaked"},
    {CheckPart::Unfreed, "Never freed", "never freed", "unfreed"},
    {CheckPart::Growth, "Growth", "growth", "growth"},
    {CheckPart::Resident, "Resident memory", "resident memory", "resident"},
}};

const CheckPartNames& namesOfPart(CheckPart part) {
    return kCheckParts.at(static_cast<std::size_t>(part));
}

// "events were lost, and it was cut short"
std::string causesOf(const std::vector<Doubt>& doubts, CheckPart part) {
    std::vector<std::string_view> causes;
    for (const Doubt& doubt : doubts)
        if (doubt.part == part && std::ranges::count(causes, doubt.cause) == 0)
            causes.push_back(doubt.cause);
    return fmt::to_string(fmt::join(causes, ", and "));
}

class TextCheck {
public:
    TextCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
              const ReportOptions& options)
        : result_(result),
          scope_(options.scope),
          page_(out, options.bold),
          sheet_(page_, capture, textCheckLimit(options).perPool) {}

    void write() {
        const Limits& limits = result_.limits;
        writeRecording(sheet_);
        writeBounds();
        if (result_.isDoubted(CheckPart::Capture)) {
            page_.heading("Capture", limits.allowIncomplete
                                         ? "incomplete, which --allow-incomplete accepts"
                                         : "FAILED, it does not show all that the check needs" +
                                               std::string(kWayOut));
            writeDoubts(CheckPart::Capture);
        }
        if (result_.peak && writeLimit(CheckPart::Peak, result_.peak->bytes, *limits.maxPeak))
            writeHolders(sheet_, result_.peak->holders, {.depth = kLongStack});
        if (limits.maxLeaked) {
            Leaks leaks = *result_.leaks;
            if (leaks.leaked.bytes == 0 && result_.isBroken(CheckPart::Leaks))
                writeOutcome(CheckPart::Leaks,
                             formatCount(leaks.lostCount, "lost block") +
                                 " with no bytes, but the limit of 0 B allows at most one");
            else if (!writeLimit(CheckPart::Leaks, leaks.leaked.bytes, *limits.maxLeaked) &&
                     leaks.leaked.bytes != 0)
                leaks.leaked = {};
            if (!isWindow(sheet_.capture)) writeLeaks(sheet_, leaks, kLongStack);
        }
        if (result_.unfreed &&
            writeLimit(CheckPart::Unfreed, result_.unfreed->bytes, *limits.maxUnfreed))
            writeHolders(sheet_, *result_.unfreed, {.depth = kLongStack});
        if (result_.growth) writeGrowth(*result_.growth);
        if (limits.maxResident) writeResident(*limits.maxResident);
    }

private:
    void writeBounds() {
        const Limits& limits = result_.limits;
        if (scope_ != Scope{})
            page_.line("Only " + describe(sheet_.overview, scope_) + " is checked.");
        if (limits.warmUpSteps > 0U)
            page_.line("The check starts after " + formatCount(*limits.warmUpSteps, "step") + ".");
        if (limits.range != kAllTime)
            page_.line(fmt::format("Only the time from {} to {} is checked.",
                                   sheet_.time(limits.range.begin), sheet_.time(limits.range.end)));
    }

    void writeDoubts(CheckPart part) {
        for (const Doubt& doubt : result_.doubts)
            if (doubt.part == part) page_.paragraph(doubt.message);
    }

    void writeOutcome(CheckPart part, const std::string& seen) {
        const std::string_view title = namesOfPart(part).title;
        if (!result_.isDoubted(part))
            return page_.heading(title, (result_.isBroken(part) ? "FAILED, " : "ok, ") + seen);
        page_.heading(title, result_.limits.allowIncomplete
                                 ? "not judged, which --allow-incomplete accepts"
                                 : "FAILED, it could not be judged" + std::string(kWayOut));
        const bool hasFigure = part != CheckPart::Growth && part != CheckPart::Resident &&
                               !hasOnlyResidentMemory(sheet_.capture) &&
                               (part != CheckPart::Leaks || !isWindow(sheet_.capture));
        if (hasFigure) page_.line("Of what was recorded, " + seen + ".");
        writeDoubts(part);
    }

    // Returns whether the limit is broken. Rounded figures that read the same would hide why one
    // is over the other, so the excess is given.
    bool writeLimit(CheckPart part, std::uint64_t bytes, std::uint64_t limit) {
        const bool over = bytes > limit;
        const auto size = [&](std::uint64_t figure) {
            return part == CheckPart::Resident ? formatBytes(figure) : sheet_.bytes(figure, scope_);
        };
        writeOutcome(
            part, fmt::format("{} is {} the limit of {}", size(bytes),
                              over ? size(bytes - limit) + " over" : "within", formatBytes(limit)));
        return over;
    }

    void writeResident(std::uint64_t limit) {
        if (!result_.resident) return writeOutcome(CheckPart::Resident, "");
        if (writeLimit(CheckPart::Resident, result_.resident->bytes, limit))
            writeResidentParts(page_, *result_.resident);
    }

    void writeGrowth(const CheckResult::Growth& growth) {
        const Findings& findings = growth.findings;
        const std::size_t count = findings.list.size();
        writeOutcome(CheckPart::Growth, count > 0 ? "at " + formatCount(count, "site") : "none");
        for (const Finding& finding : firstOf(findings.list, sheet_.top))
            writeFinding(sheet_, finding, true);
        sheet_.countTheRest(count, sheet_.top);
        for (const Finding& finding : growth.suppressed) {
            const StackLine line = stackSummary({sheet_.capture, finding.stack, finding.sites});
            page_.line(fmt::format("A suppression hid the growth of {} ({}), by {}.", line.function,
                                   line.location, sheet_.bytes(finding.bytes)));
        }
        for (const std::string& caveat : findings.caveats)
            if (std::ranges::count(result_.doubts, caveat, &Doubt::message) == 0)
                sheet_.sayOnce(caveat);
    }

    const CheckResult& result_;
    Scope scope_;
    Page page_;
    Sheet sheet_;
};

}  // namespace

std::string_view titleOf(CheckPart part) { return namesOfPart(part).title; }
std::string_view keyOf(CheckPart part) { return namesOfPart(part).key; }

std::set<CheckPart> brokenParts(const CheckResult& result) {
    std::set<CheckPart> broken;
    for (const CheckPartNames& names : kCheckParts)
        if (result.isBroken(names.part)) broken.insert(names.part);
    return broken;
}

std::string verdictOf(bool passed, const std::set<CheckPart>& broken,
                      const std::vector<Doubt>& doubts) {
    std::vector<std::string_view> faults;
    std::vector<std::string> unseen;
    for (const CheckPartNames& names : kCheckParts) {
        if (broken.contains(names.part)) faults.push_back(names.inVerdict);
        if (const std::string causes = causesOf(doubts, names.part); !causes.empty())
            unseen.push_back(fmt::format("{}{}: {}", names.inVerdict,
                                         names.part == CheckPart::Capture ? "" : " not judged",
                                         causes));
    }
    const std::string allUnseen = fmt::to_string(fmt::join(unseen, "; "));
    if (passed && unseen.empty()) return "passed";
    if (passed)
        return (causesOf(doubts, CheckPart::Capture).empty() ? "passed, with " : "passed, on an ") +
               allUnseen;
    return fmt::format("FAILED ({}{}{})", fmt::join(faults, ", "),
                       faults.empty() || unseen.empty() ? "" : "; ", allUnseen);
}

std::string verdictOf(const CheckResult& result) {
    return verdictOf(result.passed(), brokenParts(result), result.doubts);
}

void writeVerdict(std::ostream& out, std::string_view title, const std::string& verdict,
                  bool bold) {
    out << fmt::format("\n{}{}{}: {}\n", bold ? "\x1b[1m" : "", title, bold ? "\x1b[0m" : "",
                       printable(verdict));
}

GroupLimit textCheckLimit(const ReportOptions& options) {
    return textLimit(options.top != 0 ? options.top : kFaultsShown);
}

GroupLimit jsonCheckLimit(const ReportOptions& options) { return {jsonGroupLimit(options.top)}; }

void writeCheckSections(std::ostream& out, const Capture& capture, const CheckResult& result,
                        const ReportOptions& options) {
    TextCheck(out, capture, result, options).write();
}

void writeTextCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options) {
    writeCheckSections(out, capture, result, options);
    writeVerdict(out, "Check", verdictOf(result), options.bold);
}

void writeJsonCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options) {
    JsonWriter json(out);
    json.object([&] {
        json.field("passed", result.passed());
        json.field("verdict", verdictOf(result));
        writeCheckFields(json, capture, result, options);
    });
}

void writeDoubts(JsonWriter& json, const std::vector<Doubt>& doubts) {
    json.key("doubts").objects(doubts, [&](const Doubt& doubt) {
        json.field("kind", doubt.kind);
        json.field("about", keyOf(doubt.part));
        json.field("message", doubt.message);
    });
}

void writeCheckFields(JsonWriter& json, const Capture& capture, const CheckResult& result,
                      const ReportOptions& options) {
    const JsonSheet sheet(json, capture, options.top);
    const Limits& limits = result.limits;
    const auto writePart = [&](CheckPart part, const auto& writeMore) {
        json.key(namesOfPart(part).key).object([&] {
            json.field("passed", !result.fails(part));
            json.field("judged", !result.isDoubted(part));
            writeMore();
        });
    };
    const auto writeLimit = [&](std::uint64_t bytes, std::uint64_t limit) {
        json.field("bytes", bytes);
        json.field("limit_bytes", limit);
        json.field("estimated", isEstimate(sheet.overview, options.scope));
    };
    writeDoubts(json, result.doubts);
    sheet.recording();
    if (result.peak)
        writePart(CheckPart::Peak, [&] {
            writeLimit(result.peak->bytes, *limits.maxPeak);
            json.field("time_ns", result.peak->time);
            sheet.holders("peak_holders", result.peak->holders);
        });
    if (limits.maxLeaked)
        writePart(CheckPart::Leaks, [&] {
            writeLimit(result.leaks->leaked.bytes, *limits.maxLeaked);
            sheet.leaks(*result.leaks);
        });
    if (result.unfreed)
        writePart(CheckPart::Unfreed, [&] {
            writeLimit(result.unfreed->bytes, *limits.maxUnfreed);
            sheet.holders("unfreed", *result.unfreed);
        });
    if (limits.maxResident)
        writePart(CheckPart::Resident, [&] {
            const ResidentState peak = result.resident.value_or(ResidentState());
            json.fieldIf(result.resident.has_value(), "bytes", peak.bytes);
            json.field("limit_bytes", *limits.maxResident);
            json.fieldIf(result.resident.has_value(), "time_ns", peak.time);
            writeResidentParts(json, peak);
        });
    if (result.growth)
        writePart(CheckPart::Growth, [&] {
            sheet.findings(result.growth->findings);
            json.key("suppressed").objects(result.growth->suppressed, [&](const Finding& one) {
                sheet.finding(one);
            });
        });
}

}  // namespace tidemark::server
