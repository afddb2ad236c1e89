#include "server/output/report/job_difference.hpp"

#include <algorithm>

#include "server/output/report/answers.hpp"
#include "server/output/report/question.hpp"

namespace tidemark::server {
namespace {

using SummedFigure = ProcessSums::Figure;

// Resident memory differs from run to run, so only a clear change of it counts. That finds the
// regression of a process whose blocks are not recorded. Where the blocks explain it, they lead.
SummedFigure leadingFigure(const ProcessSums& before, const ProcessSums& after,
                           const std::optional<Question>& question) {
    if (question) return goesByCount(question->metric) ? &ProcessSums::count : &ProcessSums::bytes;
    constexpr std::uint64_t kResidentNoiseBytes = std::uint64_t{4} << 20;
    constexpr std::uint64_t kResidentNoiseShare = 10;
    const std::uint64_t peak = distanceBetween(before.peakBytes, after.peakBytes);
    const std::uint64_t leaked = distanceBetween(before.leakedBytes, after.leakedBytes);
    const std::uint64_t resident =
        distanceBetween(before.residentPeakBytes, after.residentPeakBytes);
    const bool areMeasured = (before.residentPeakBytes != 0 || before.processes == 0) &&
                             (after.residentPeakBytes != 0 || after.processes == 0);
    const std::uint64_t noise =
        std::max(kResidentNoiseBytes * std::max(before.processes, after.processes),
                 before.residentPeakBytes / kResidentNoiseShare);
    if (areMeasured && resident > noise && resident / 2 > std::max(peak, leaked))
        return &ProcessSums::residentPeakBytes;
    return leaked > peak ? &ProcessSums::leakedBytes : &ProcessSums::peakBytes;
}

ProcessSums sumOfMembers(const JobDiffSide& side, const std::vector<std::size_t>& members) {
    ProcessSums sums;
    for (const std::size_t process : members) sums += side.processes[process];
    return sums;
}

std::vector<std::pair<std::size_t, std::size_t>> pairsWithin(const JobDifference& difference,
                                                             const KindChange& kind) {
    const bool isOneJob = &difference.before.list == &difference.after.list;
    const auto fitting = [&](const JobDiffSide& side, std::vector<std::size_t> members) {
        std::erase_if(members, [&](std::size_t process) { return !side.fitsOptions[process]; });
        return members;
    };
    const std::vector<std::size_t> before = fitting(difference.before, kind.members.before);
    const std::vector<std::size_t> after = fitting(difference.after, kind.members.after);
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    if (isOneJob) {
        for (const std::size_t process : fitting(difference.after, before))
            pairs.emplace_back(process, process);
        return pairs;
    }
    const auto figures = [&](const JobDiffSide& side, const std::vector<std::size_t>& members) {
        std::vector<std::uint64_t> all(members.size());
        std::ranges::transform(members, all.begin(), [&](std::size_t process) {
            return side.processes[process].*kind.leading;
        });
        return all;
    };
    pairs = pairAlike(figures(difference.before, before), figures(difference.after, after));
    for (auto& [earlier, later] : pairs) {
        earlier = before[earlier];
        later = after[later];
    }
    return pairs;
}

}  // namespace

ProcessSums& ProcessSums::operator+=(const ProcessSums& other) {
    processes += other.processes;
    peakBytes += other.peakBytes;
    residentPeakBytes += other.residentPeakBytes;
    leakedBytes += other.leakedBytes;
    bytes += other.bytes;
    count += other.count;
    return *this;
}

JobDiffSide::JobDiffSide(const JobAnswers& jobAnswers, std::string fileName)
    : answers(jobAnswers),
      list(jobAnswers.list()),
      name(std::move(fileName)),
      processes(list.size()),
      fitsOptions(list.size()) {
    warnings = answers.warnings(isComplete);
    for (std::size_t process = 0; process < list.size(); ++process) measure(process);
    if (!answers.leaderOptions().question) {
        const SummedList leaks = answers.leaks();
        for (const auto& [process, bytes] : leaks.bytesByProcess)
            processes[process].leakedBytes = bytes;
        caveats.insert(leaks.caveats.begin(), leaks.caveats.end());
    }
    for (const ProcessSums& process : processes) total += process;
}

bool JobDiffSide::isWhole() const {
    const ReportOptions& options = answers.leaderOptions();
    return !options.question && options.filter.empty() && options.scope == Scope{};
}

std::optional<DiffSide> JobDiffSide::open(std::size_t process) const {
    std::optional<JobAnswers::Opened> opened = answers.open(process);
    if (!opened) return std::nullopt;
    return DiffSide{opened->capture, name, std::move(opened->options)};
}

void JobDiffSide::measure(std::size_t process) {
    const protocol::JobProcess& row = list[process].row;
    ProcessSums& sums = processes[process];
    if (isWhole()) {
        sums = {1, row.peakBytes, row.residentPeakBytes};
        fitsOptions[process] = list[process].stream.has_value();
        return;
    }
    sums.processes = answers.leaderOptions().question ? 0 : 1;
    const std::optional<DiffSide> side = list[process].stream ? open(process) : std::nullopt;
    if (!side) return;
    const ReportOptions& options = side->options;
    const Question question = options.question ? *options.question
                                               : questionOf(*side->capture, Metric::Live, {},
                                                            options.scope, options.filter);
    // A program that calls exec gives up its blocks, and is not scanned.
    if (question.metric == Metric::Leaked && row.state == protocol::JobProcess::State::Replaced)
        return;
    fitsOptions[process] = true;
    sums.processes = 1;
    const Shares shares =
        findShares(*side->capture, blocksOf(*side->capture, question, options.suppressions),
                   Grouping::Pool, {});
    for (const Share& share : shares.list) {
        (options.question ? sums.bytes : sums.peakBytes) += share.bytes;
        sums.count += share.count;
    }
    if (!shares.caveat.empty()) caveats.insert(shares.caveat);
}

std::string_view KindChange::verdict() const {
    if (before.processes == 0) return "came";
    if (after.processes == 0) return "went";
    const std::int64_t change = changeOf(leading);
    return change > 0 ? "grew" : change < 0 ? "shrank" : "same";
}

JobDifference::JobDifference(const JobDiffSide& earlier, const JobDiffSide& later)
    : before(earlier), after(later) {
    const std::optional<Question>& question = after.answers.leaderOptions().question;
    for (PairedKind& members : pairKinds(before.list, after.list)) {
        const ProcessSums was = sumOfMembers(before, members.before);
        const ProcessSums is = sumOfMembers(after, members.after);
        if (was.processes + is.processes != 0)
            kinds.push_back({std::move(members), was, is, leadingFigure(was, is, question)});
    }
    std::ranges::stable_sort(kinds, std::greater{}, [](const KindChange& kind) {
        return std::pair(distanceBetween(kind.before.*kind.leading, kind.after.*kind.leading),
                         distanceBetween(kind.before.processes, kind.after.processes));
    });

    // Where nothing has changed, the largest process is of most interest.
    std::pair<std::uint64_t, std::uint64_t> most;
    for (const KindChange& kind : kinds) {
        for (const auto& pair : pairsWithin(*this, kind)) {
            const ProcessSums& was = before.processes[pair.first];
            const ProcessSums& is = after.processes[pair.second];
            const SummedFigure figure = leadingFigure(was, is, question);
            const std::pair weight(distanceBetween(was.*figure, is.*figure),
                                   after.list[pair.second].size());
            if (mostChanged && weight <= most) continue;
            most = weight;
            mostChanged = pair;
        }
    }
}

}  // namespace tidemark::server
