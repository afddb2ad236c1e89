#include "server/output/export/export_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {

void ProcessExport::warn(const std::string& sentence) {
    if (std::ranges::count(warnings, sentence) == 0) warnings.push_back(sentence);
}

std::optional<PoolId> findPoolNamed(const Capture& capture, const std::string& name) {
    for (const protocol::PoolDef& pool : definedPools(capture))
        if (pool.name == name) return pool.id;
    return std::nullopt;
}

ExportRun::ExportRun(const ProcessList& processes, std::optional<std::string> poolName,
                     FoldedWeight stackWeight, Outputs& to, std::stop_token stopToken,
                     const std::function<void(double)>& tell)
    : list(processes),
      weight(stackWeight),
      outputs(to),
      stop(std::move(stopToken)),
      progress(tell, expectedEvents()),
      poolName_(std::move(poolName)),
      ownWarnings_(processes.notices()) {}

std::vector<std::size_t> ExportRun::recorded() const {
    std::vector<std::size_t> places = list.largestFirst();
    std::ranges::sort(places);
    return places;
}

std::uint64_t ExportRun::expectedEvents() const {
    if (!isJob()) return overviewOf(*list.open(0)).events;
    std::uint64_t events = 0;
    for (const ListedProcess& process : list.processes()) events += 2 * process.row.allocations;
    return events;
}

void ExportRun::visit(std::size_t index, const Visit& write) {
    throwIfStopped(stop);
    const CapturePtr capture = list.open(index);
    const std::optional<PoolId> pool = poolName_ ? findPoolNamed(*capture, *poolName_) : PoolId{0};
    if (!pool) return;
    ProcessExport process{*this, *capture, index, list[index], isJob() ? list.offsetOf(index) : 0,
                          *pool};
    for (const Caveat& caveat : caveatsOf(*capture))
        if (caveat.warns || caveat.kind == kUnknownsCaveat) process.warn(caveat.text);
    write(process);
    takeWarnings(process);
}

void ExportRun::forEachProcess(const Visit& write) {
    for (const std::size_t index : recorded()) visit(index, write);
}

// The sum of the processes' own peaks is an amount that the job may never have held.
std::optional<BlockSet> ExportRun::blocksAtPeak(const ProcessExport& process) {
    if (!isJob() || poolName_) return BlockSet{BlockSet::Kind::LiveAtPeak};
    if (!peak_) {
        peak_ = findJobPeak(list);
        if (formatBytes(peak_->upperBound) != formatBytes(peak_->bytes))
            warn(fmt::format(
                "The peak is the highest that was found, {}. The job may have held up to {}.",
                formatBytes(peak_->bytes), formatBytes(peak_->upperBound)));
    }
    if (peak_->shares[process.index] == 0) return std::nullopt;
    const Time time = peak_->time - process.offset;
    if (time == overviewOf(process.capture).total.peakTime)
        return BlockSet{BlockSet::Kind::LiveAtPeak};
    return BlockSet{BlockSet::Kind::LiveAtTime, {time, time}};
}

void ExportRun::takeWarnings(ProcessExport& process) {
    constexpr std::size_t kMostOfAJob = 10;
    for (std::string& text : process.warnings) {
        const auto known = std::ranges::find(processWarnings_, text, &ProcessWarning::text);
        if (known != processWarnings_.end())
            ++known->processes;
        else if (!isJob() || processWarnings_.size() < kMostOfAJob)
            processWarnings_.push_back({std::move(text), process.index, 1});
        else
            ++untoldWarnings_;
    }
}

std::vector<std::string> ExportRun::warnings() const {
    std::vector<std::string> all;
    for (const auto& [text, first, processes] : processWarnings_) {
        if (!isJob())
            all.push_back(text);
        else if (processes == 1)
            all.push_back(list[first].title() + ": " + text);
        else
            all.push_back(fmt::format("In {} processes: {}", formatCount(processes), text));
    }
    if (untoldWarnings_ != 0)
        all.push_back(fmt::format("This leaves out {}; --process gives those of one process.",
                                  formatCount(untoldWarnings_, "warning")));
    all.insert(all.end(), ownWarnings_.begin(), ownWarnings_.end());
    return all;
}

}  // namespace tidemark::server
