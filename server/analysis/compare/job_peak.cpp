#include "server/analysis/compare/job_peak.hpp"

#include <algorithm>
#include <set>

#include "server/analysis/resident_account.hpp"
#include "server/model/sum_limit.hpp"

namespace tidemark::server {
namespace {

// A time at which a process starts, with the sum of the peaks of all that run from then on.
struct Overlap {
    Time time = 0;
    std::uint64_t mostBytes = 0;
};

TimeRange lifeOf(const ProcessList& list, std::size_t index) {
    return {list.offsetOf(index), list.offsetOf(index) + list[index].row.duration};
}

bool hasBlocks(const ListedProcess& process) {
    return process.stream && process.row.peakBytes != 0;
}

// Highest first.
std::vector<Overlap> overlapsIn(const ProcessList& list) {
    std::vector<std::tuple<Time, bool, std::uint64_t>> changes;
    for (std::size_t index = 0; index < list.size(); ++index) {
        if (!hasBlocks(list[index])) continue;
        changes.emplace_back(lifeOf(list, index).begin, false, list[index].row.peakBytes);
        changes.emplace_back(lifeOf(list, index).end, true, list[index].row.peakBytes);
    }
    std::ranges::sort(changes);
    std::vector<Overlap> overlaps;
    std::uint64_t bytes = 0;
    for (const auto& [time, isEnd, peakBytes] : changes) {
        bytes = isEnd ? bytes - peakBytes : bytes + peakBytes;
        if (!isEnd) overlaps.push_back({time, bytes});
    }
    std::ranges::stable_sort(overlaps, std::greater{}, &Overlap::mostBytes);
    return overlaps;
}

void lookAmong(const ProcessList& list, const std::set<std::size_t>& chosen, CombinedPeak& best) {
    Job job;
    for (const std::size_t index : chosen) {
        job.members.push_back(
            {.capture = list.open(index), .given = index, .offset = list.offsetOf(index)});
        job.end = std::max(job.end, lifeOf(list, index).end);
    }
    const CombinedPeak found = findCombinedPeak(job);
    best.upperBound = std::max(best.upperBound, found.upperBound);
    if (found.bytes <= best.bytes) return;
    best.bytes = found.bytes;
    best.time = found.time;
    std::ranges::fill(best.shares, 0);
    for (std::size_t member = 0; member < job.members.size(); ++member)
        best.shares[job.members[member].given] = found.shares[member];
}

}  // namespace

CombinedPeak findJobPeak(const ProcessList& list, std::optional<std::uint64_t> limit) {
    constexpr std::size_t kOpenedAtOnce = 8;
    constexpr std::size_t kMostOpened = 64;
    CombinedPeak peak{.shares = std::vector<std::uint64_t>(list.size())};
    for (const ListedProcess& process : list.processes())
        addWithinLimit(peak.sumOfPeaks, process.row.peakBytes, "the peaks of these processes");
    if (list.size() == 1) {
        const protocol::Totals& total = overviewOf(*list.open(0)).total;
        return {total.peakBytes,
                total.peakTime + list.offsetOf(0),
                {total.peakBytes},
                total.peakBytes,
                total.peakBytes};
    }
    const std::vector<Overlap> overlaps = overlapsIn(list);
    auto next = overlaps.begin();
    const auto isOpenQuestion = [&] {
        return next != overlaps.end() && next->mostBytes > peak.bytes;
    };
    for (std::size_t opened = 0;
         isOpenQuestion() &&
         (opened < kMostOpened || (limit && peak.bytes <= *limit && next->mostBytes > *limit));) {
        std::set<std::size_t> chosen;
        for (; isOpenQuestion(); ++next) {
            std::set<std::size_t> more = chosen;
            for (std::size_t index = 0; index < list.size(); ++index)
                if (hasBlocks(list[index]) && lifeOf(list, index).contains(next->time))
                    more.insert(index);
            if (more.size() > chosen.size() && chosen.size() >= kOpenedAtOnce) break;
            chosen = std::move(more);
        }
        lookAmong(list, chosen, peak);
        opened += chosen.size();
    }
    peak.upperBound =
        std::max({peak.upperBound, peak.bytes, isOpenQuestion() ? next->mostBytes : 0});
    return peak;
}

std::optional<protocol::JobPeak> residentPeakOf(const ProcessList& list) {
    if (list.size() > 1) return list.residentPeak();
    const std::optional<ResidentAccount> account = residentAccountOf(*list.open(0));
    if (!account) return std::nullopt;
    return protocol::JobPeak{list[0].row.startUnixNs + account->peak.time, account->peak.bytes};
}

}  // namespace tidemark::server
