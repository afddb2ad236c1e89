#include "server/output/report/job_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "server/analysis/caveats.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/base/format.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;

constexpr std::size_t kChangesShown = 5;
constexpr std::size_t kMembersShown = 16;

std::uint64_t highestDevicePeak(const Overview& overview) {
    std::uint64_t peak = 0;
    for (const protocol::Totals& place : overview.places)
        if (place.key != protocol::kHost) peak = std::max(peak, place.peakBytes);
    return peak;
}

std::string describePeak(const CombinedPeak& peak, bool estimated) {
    const auto bytes = [&](std::uint64_t figure) {
        return markedIf(estimated, formatBytes(figure));
    };
    return fmt::format(
        "{} at {}{}; the peaks add up to {}", bytes(peak.bytes), formatDuration(peak.time),
        peak.upperBound > peak.bytes ? " (at most " + bytes(peak.upperBound) + ")" : "",
        bytes(peak.sumOfPeaks));
}

Difference gainsOf(Difference difference) {
    std::erase_if(difference.changes, [](const Change& change) { return change.bytes() <= 0; });
    difference.bytes = 0;
    for (const Change& change : difference.changes) difference.bytes += change.bytes();
    return difference;
}

}  // namespace

void writePeakFields(JsonWriter& json, const CombinedPeak& peak, bool estimated) {
    json.field("peak_bytes", peak.bytes);
    json.field("peak_time_ns", peak.time);
    json.field("peak_upper_bound_bytes", peak.upperBound);
    json.field("sum_of_peaks_bytes", peak.sumOfPeaks);
    json.field("estimated", estimated);
}

JobReport::JobReport(const std::vector<CapturePtr>& captures, const Suppressions& rules)
    : job_(alignCaptures(captures)), rules_(rules), outlier_(findOutlier(job_)) {
    const auto any = [&](const auto& test) {
        return std::ranges::any_of(captures,
                                   [&](const CapturePtr& one) { return test(overviewOf(*one)); });
    };
    const bool sampled = any([](const Overview& overview) { return isEstimate(overview); });
    parts_.push_back({"total", findCombinedPeak(job_), sampled});
    if (!any([](const Overview& overview) { return highestDevicePeak(overview) > 0; })) return;
    parts_.push_back({"host", findCombinedPeak(job_, JobMemory::Host), sampled});
    parts_.push_back({"devices", findCombinedPeak(job_, JobMemory::Devices)});
}

void JobReport::writeText(std::ostream& out, std::size_t top, bool bold) const {
    Page page(out, bold);
    page.heading("Job", fmt::format("{} processes in {}", formatCount(job_.members.size()),
                                    formatDuration(job_.end)));
    for (const std::string& caveat : firstOf(job_.caveats, kMembersShown)) page.paragraph(caveat);
    if (job_.caveats.size() > kMembersShown)
        page.line(fmt::format("and {} more such notes", job_.caveats.size() - kMembersShown));
    if (parts_.front().estimated) page.line("Figures marked ~ are estimates, from samples.");
    page.heading("Combined peak", describePeak(parts_.front().peak, parts_.front().estimated));
    for (const Part& part : std::span(parts_).subspan(1))
        page.line(fmt::format("{}: {}", part.name, describePeak(part.peak, part.estimated)));
    writeMembers(page, std::max(top, kMembersShown));
    writeOutlier(page, top != 0 ? top : kChangesShown);
}

void JobReport::writeMembers(Page& page, std::size_t top) const {
    std::vector<std::size_t> shown(job_.members.size());
    std::iota(shown.begin(), shown.end(), 0);
    std::ranges::stable_sort(shown, std::greater{}, [&](std::size_t index) {
        return overviewOf(*job_.members[index].capture).total.peakBytes;
    });
    shown.resize(std::min(shown.size(), top));
    std::ranges::sort(shown);

    Table table({{Elastic, "process"},
                 {Right, "held then"},
                 {Right, "own peak"},
                 {Right, "at"},
                 {Right, "on device"},
                 {Right, "allocations"},
                 {Right, "leaked"},
                 {Left}});
    for (const std::size_t index : shown) {
        const JobMember& member = job_.members[index];
        const Sheet sheet(page, *member.capture, top);
        const protocol::Totals& total = sheet.overview.total;
        const std::uint64_t onDevice = highestDevicePeak(sheet.overview);
        table.add(
            {member.name, sheet.bytes(parts_.front().peak.shares[index]),
             sheet.bytes(total.peakBytes), formatDuration(total.peakTime + member.offset),
             onDevice > 0 ? formatBytes(onDevice) : "",
             sheet.overview.process.unknown.turnover ? "" : sheet.count(total.allocations),
             sheet.bytes(findLeaks(*member.capture, rules_, {}, Grouping::StackAndLabel, {}, {1})
                             .leaked.bytes),
             outlier_ && outlier_->member == index ? "outlier" : ""});
    }
    page.table(table);
    if (const std::size_t more = job_.members.size() - shown.size(); more > 0)
        page.line(fmt::format("and {} more with lower peaks", formatCount(more)));
}

void JobReport::writeOutlier(Page& page, std::size_t top) const {
    if (!outlier_)
        return page.heading("Outlier", "none; no peak is a tenth above those of its peers");
    page.heading("Outlier", outlier_->message);
    page.line("At its peak it holds more of:");
    Sheet sheet(page, *job_.members[outlier_->member].capture, top);
    writeChanges(sheet, *job_.members[outlier_->typical].capture, gainsOf(outlier_->holders),
                 Grouping::StackAndLabel);
}

void JobReport::writeJson(JsonWriter& json, std::size_t given) const {
    const std::size_t index =
        std::ranges::find(job_.members, given, &JobMember::given) - job_.members.begin();
    const JobMember& member = job_.members[index];
    json.key("job").object([&] {
        json.field("start_unix_ns", job_.startUnixNs);
        json.field("duration_ns", job_.end);
        writePeakFields(json, parts_.front().peak, parts_.front().estimated);
        for (const Part& part : std::span(parts_).subspan(1))
            json.key(part.name).object([&] { writePeakFields(json, part.peak, part.estimated); });
        json.key("caveats").values(job_.caveats);
        json.fieldOrNull("outlier", outlier_ ? &job_.members[outlier_->member].name : nullptr);
        json.field("name", member.name);
        json.field("offset_ns", member.offset);
        json.field("bytes_at_peak", parts_.front().peak.shares[index]);
        if (!outlier_ || outlier_->member != index) return;
        const JobMember& typical = job_.members[outlier_->typical];
        json.field("message", outlier_->message);
        json.field("compared_with", typical.name);
        JsonSheet(json, *member.capture)
            .changes("holds_more", *typical.capture, gainsOf(outlier_->holders));
    });
}

}  // namespace tidemark::server
