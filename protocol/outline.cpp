#include "protocol/outline.hpp"

#include <algorithm>
#include <limits>

namespace tidemark::protocol {
namespace {

void addRun(std::vector<OutlineRun>& runs, const OutlineRun& run, Time width) {
    if (runs.empty() || runs.back().begin / width != run.begin / width) return runs.push_back(run);
    OutlineRun& earlier = runs.back();
    earlier.end = run.end;
    earlier.min = std::min(earlier.min, run.min);
    earlier.max = std::max(earlier.max, run.max);
    earlier.last = run.last;
}

}  // namespace

void Outline::beginRun(Time time, Ledger& ledger) {
    endRun(ledger);
    begin_ = time;
    due_ = time - time % width_ + width_;
}

void Outline::endRun(Ledger& ledger) {
    for (OutlineRun run : ledger.takeExtremes()) {
        run.begin = begin_;
        run.end = end_;
        addRun(runs_[{run.scope, run.key}], run, width_);
    }
    while (isTooFine()) coarsen();
}

bool Outline::isTooFine() const {
    std::size_t all = 0;
    for (const auto& [scope, runs] : runs_) {
        if (runs.size() > kMaxRunsPerScope) return true;
        all += runs.size();
    }
    return all > kMaxRuns;
}

void Outline::coarsen() {
    width_ *= 2;
    for (auto& [scope, runs] : runs_) {
        std::vector<OutlineRun> wider;
        for (const OutlineRun& run : runs) addRun(wider, run, width_);
        runs = std::move(wider);
    }
}

std::vector<OutlineRun> Outline::runs(Ledger& ledger) {
    if (abandoned_) return {};
    endRun(ledger);
    due_ = 0;
    std::vector<OutlineRun> all;
    for (const auto& [scope, runs] : runs_) all.insert(all.end(), runs.begin(), runs.end());
    return all;
}

void Outline::abandon() {
    abandoned_ = true;
    due_ = std::numeric_limits<Time>::max();
    runs_.clear();
}

}  // namespace tidemark::protocol
