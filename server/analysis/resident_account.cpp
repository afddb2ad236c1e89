#include "server/analysis/resident_account.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/base/format.hpp"
#include "server/query/curves.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

using protocol::ResidentPart;

// Nobody comes to a profiler about less.
constexpr std::uint64_t kLeastTellingBytes = std::uint64_t{16} << 20;
// An interpreter or a toolkit has this much code resident before it has done anything.
constexpr std::uint64_t kUsualCodeBytes = std::uint64_t{64} << 20;
constexpr std::size_t kPartsInSentence = 3;

bool isTellingShare(std::uint64_t bytes, std::uint64_t whole) {
    return bytes >= kLeastTellingBytes && bytes >= whole / 5;
}

std::uint64_t excessOver(std::uint64_t bytes, std::uint64_t other) {
    return bytes - std::min(bytes, other);
}

auto isPartLike(const ResidentPart& part) {
    return [&](const ResidentPart& other) {
        return other.kind == part.kind && other.name == part.name;
    };
}

ResidentBreakdown breakdownOfSample(const ResidentSample& sample, const BreakdownPtr& like) {
    ResidentBreakdown breakdown{like ? like->info : protocol::ResidentInfo{}};
    breakdown.info.time = sample.time;
    breakdown.info.isEstimate = true;
    std::vector<std::string> heaps;
    if (like)
        for (const ResidentPart& part : like->parts)
            if (part.kind == ResidentKind::OpaqueHeap) heaps.push_back(part.name);
    for (const ResidentKindNames& names : kResidentKindNames)
        breakdown.parts.push_back(
            {names.kind, heaps.size() == 1 ? heaps[0] : "", sample[names.kind]});
    return breakdown;
}

// The group also holds `tidemark`, and what the program took after the last sample was saved.
bool isNearLimit(const Capture& capture, const ResidentAccount& account) {
    constexpr std::uint64_t kCollectorBytes = std::uint64_t{32} << 20;
    constexpr Time kUnsavedTime = 200'000'000;
    const ResidentState& last = account.last;
    const Time before = overviewOf(capture).end - kUnsavedTime;
    const std::optional<ResidentSample> earlier = residentCurve(capture, {{before, before}, 1})[0];
    const std::uint64_t wholeRise = overviewOf(capture).gaps.empty() ? last.bytes : 0;
    const std::uint64_t rise = earlier ? excessOver(last.bytes, earlier->total()) : wholeRise;
    // The kernel drops the pages of files before it kills.
    const std::uint64_t held = last.bytes - last.bytesOf(ResidentKind::Files) + last.ownBytes;
    return account.limitBytes != 0 && held >= account.limitBytes / 4 &&
           held + rise + kCollectorBytes >= account.limitBytes / 100 * 85;
}

std::string joinParts(std::span<const ResidentPart> parts) {
    std::string text;
    for (const ResidentPart& part : parts)
        text += fmt::format("{}{} ({})",
                            &part == &parts.front()  ? ""
                            : &part == &parts.back() ? " and "
                                                     : ", ",
                            part.name, formatBytes(part.bytes));
    return text;
}

// The largest parts that the recorded peak leaves out. It has an opaque heap or shared memory only
// if those were mapped through libc, which shows in its size. There are none unless they make up
// most of the difference.
std::vector<ResidentPart> partsBeyondRecordedPeak(const ResidentAccount& account) {
    using enum ResidentKind;
    const ResidentState& peak = account.peak;
    std::uint64_t spare =
        excessOver(account.recordedPeakBytes, peak.bytesOf(LiveBlocks) + peak.bytesOf(Mappings));
    const std::uint64_t difference = peak.bytes - account.recordedPeakBytes;
    std::vector<ResidentPart> parts;
    std::uint64_t told = 0;
    for (const ResidentPart& part : peak.parts) {
        if (part.kind == LiveBlocks || part.kind == Mappings || part.bytes == 0) continue;
        if ((part.kind == OpaqueHeap || part.kind == Shared) && spare >= part.bytes / 10 * 9) {
            spare = excessOver(spare, part.bytes);
        } else if (parts.size() < kPartsInSentence && told < difference / 4 * 3) {
            parts.push_back(part);
            told += part.bytes;
        }
    }
    if (told < difference / 2) parts.clear();
    return parts;
}

bool isFarAboveRecordedPeak(const ResidentAccount& account) {
    const ResidentState& peak = account.peak;
    const std::uint64_t usualCode = std::min(peak.bytesOf(ResidentKind::Files), kUsualCodeBytes);
    return isTellingShare(excessOver(peak.bytes - usualCode, account.recordedPeakBytes),
                          peak.bytes);
}

bool isFarBelowRecordedPeak(const ResidentAccount& account) {
    return isTellingShare(excessOver(account.recordedPeakBytes, account.peak.bytes),
                          account.recordedPeakBytes);
}

bool hasLargeOpaqueHeap(const ResidentAccount& account) {
    return isTellingShare(account.peak.bytesOf(ResidentKind::OpaqueHeap), account.peak.bytes);
}

bool keptMuchFree(const ResidentAccount& account) {
    return account.mostFree &&
           isTellingShare(account.mostFree->bytesOf(ResidentKind::AllocatorFree),
                          account.peak.bytes);
}

}  // namespace

ResidentState::ResidentState(const ResidentBreakdown& breakdown)
    : time(breakdown.info.time),
      isEstimate(breakdown.info.isEstimate),
      bytes(breakdown.total()),
      ownBytes(breakdown.info.ownBytes),
      swapBytes(breakdown.info.swapBytes),
      parts{{ResidentKind::Unexplained, std::string(namesOf(ResidentKind::Unexplained).name)}} {
    for (ResidentPart part : breakdown.parts) {
        part.name = std::string(nameOf(part));
        if (const auto known = std::ranges::find_if(parts, isPartLike(part)); known != parts.end())
            known->bytes += part.bytes;
        else if (part.bytes != 0)
            parts.push_back(std::move(part));
    }
    std::ranges::stable_sort(parts, std::greater{}, &ResidentPart::bytes);
}

ResidentState::ResidentState(const ResidentSample& sample, const BreakdownPtr& like)
    : ResidentState(breakdownOfSample(sample, like)) {}

std::uint64_t ResidentState::bytesOf(ResidentKind kind) const {
    std::uint64_t sum = 0;
    for (const ResidentPart& part : parts) sum += part.kind == kind ? part.bytes : 0;
    return sum;
}

std::uint64_t ResidentState::bytesLike(const ResidentPart& part) const {
    const auto found = std::ranges::find_if(parts, isPartLike(part));
    return found == parts.end() ? 0 : found->bytes;
}

bool ResidentAccount::differsMuch() const {
    return !hasBlocks || isFarAboveRecordedPeak(*this) || isFarBelowRecordedPeak(*this) ||
           hasLargeOpaqueHeap(*this) || keptMuchFree(*this);
}

std::string ResidentAccount::explainDifference() const {
    const std::string opening = "Resident memory (RSS) peaked at " + formatBytes(peak.bytes);
    if (hasBlocks && isFarAboveRecordedPeak(*this)) {
        const std::vector<ResidentPart> beyond = partsBeyondRecordedPeak(*this);
        return fmt::format("{}, but the recorded blocks at only {}. {}.", opening,
                           formatBytes(recordedPeakBytes),
                           beyond.empty() ? "It consisted of " + listParts(peak)
                                          : "Most of the difference is " + joinParts(beyond));
    }
    if (isFarBelowRecordedPeak(*this))
        return fmt::format(
            "{}, but the recorded blocks at {}. The kernel counts a page only once the program has "
            "written to it{}.",
            opening, formatBytes(recordedPeakBytes),
            peak.swapBytes == 0 ? "" : ", and " + formatBytes(peak.swapBytes) + " was swapped out");
    if (mostFree && keptMuchFree(*this))
        return fmt::format("{}. At {}, the allocator kept {} resident that the program had freed.",
                           opening, formatDuration(mostFree->time),
                           formatBytes(mostFree->bytesOf(ResidentKind::AllocatorFree)));
    return fmt::format("{}: {}.", opening, listParts(peak));
}

std::string ResidentAccount::explainLikelyKill() const {
    return fmt::format(
        "Resident memory was last seen at {}, and the control group's limit is {}. Unless the "
        "recording is still going on, the likely cause is that the kernel's OOM killer ended both "
        "the program and tidemark.",
        formatBytes(last.bytes), formatBytes(limitBytes));
}

std::optional<ResidentAccount> residentAccountOf(const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    const BreakdownPtr peak = residentBreakdown(capture, ResidentMoment::Peak);
    const BreakdownPtr last = residentBreakdown(capture, ResidentMoment::Last);
    const BreakdownPtr newest = last ? last : peak;
    const std::optional<ResidentRun> samples = allResidentSamples(capture);
    if (!newest && !samples) return std::nullopt;

    ResidentAccount account;
    if (peak) account.peak = ResidentState(*peak);
    if (newest) account.last = ResidentState(*newest);
    // Until the end, samples are written more often than breakdowns.
    if (samples && (!last || (!overview.ended && samples->end > last->info.time)))
        account.last = ResidentState(samples->last, newest);
    if (samples && (!peak || (!overview.ended && samples->highest.total() > peak->total())))
        account.peak = ResidentState(samples->highest, newest);
    if (account.last.bytes > account.peak.bytes || account.peak.parts.empty())
        account.peak = account.last;
    if (const BreakdownPtr mostFree = residentBreakdown(capture, ResidentMoment::MostFree))
        account.mostFree.emplace(*mostFree);

    account.limitBytes = newest ? newest->info.limitBytes : 0;
    if (const double limit = gaugeCurve(capture, Gauge::Limit, {{0, overview.end}, 1})[0].last;
        account.limitBytes == 0 && limit > 0 && limit < 0x1p62)
        account.limitBytes = static_cast<std::uint64_t>(limit);
    for (const protocol::Totals& place : overview.places)
        if (place.key == protocol::kHost) account.recordedPeakBytes = place.peakBytes;
    account.hasBlocks = !hasOnlyResidentMemory(capture);
    account.wasOomKilled = last && last->info.endsInOomKill;
    account.stopsNearLimit = !overview.ended && !account.wasOomKilled && account.limitBytes != 0 &&
                             isNearLimit(capture, account);
    return account;
}

bool hasOnlyResidentMemory(const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    return overview.pools.empty() && overview.hasNotice(protocol::NoticeKind::Missed) &&
           (residentBreakdown(capture, ResidentMoment::Peak) || allResidentSamples(capture));
}

std::string listParts(const ResidentState& state) {
    std::vector<ResidentPart> parts;
    std::uint64_t rest = state.bytes;
    for (const ResidentPart& part : state.parts) {
        const bool isMinor = !parts.empty() && part.bytes <= state.bytes / 50;
        if (parts.size() == kPartsInSentence || isMinor) break;
        parts.push_back(part);
        rest -= part.bytes;
    }
    if (rest != 0) parts.push_back({.name = "other parts", .bytes = rest});
    return joinParts(parts);
}

std::vector<ResidentPart> partsOfAll(const std::vector<const ResidentState*>& states) {
    std::vector<ResidentPart> all;
    for (const ResidentState* state : states) {
        for (const ResidentPart& part : state->parts) {
            if (const auto known = std::ranges::find_if(all, isPartLike(part)); known != all.end())
                known->bytes = std::max(known->bytes, part.bytes);
            else
                all.push_back(part);
        }
    }
    std::ranges::stable_sort(all, std::greater{}, &ResidentPart::bytes);
    return all;
}

}  // namespace tidemark::server
