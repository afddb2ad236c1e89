// The sum of several captures' live bytes, and its peak.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "server/analysis/compare/job.hpp"
#include "server/model/sum_limit.hpp"
#include "server/query/holders.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

constexpr Time kTimeStep = protocol::kBlockTimeStep;
constexpr Time kColumns = 1024;
constexpr std::size_t kCurveBudget = 20'000;

// One term of the sum.
struct Term {
    const JobMember& member;
    std::size_t index;  // of the member
    Scope scope;
    protocol::Totals totals;
};

std::vector<Term> termsOf(const Job& job, JobMemory memory) {
    std::vector<Term> terms;
    for (std::size_t index = 0; index < job.members.size(); ++index) {
        const JobMember& member = job.members[index];
        const Overview& overview = overviewOf(*member.capture);
        if (memory == JobMemory::Total) {
            terms.push_back({member, index, {}, overview.total});
            continue;
        }
        for (const protocol::Totals& place : overview.places)
            if ((place.key == protocol::kHost) == (memory == JobMemory::Host))
                terms.push_back({member, index, {Scope::Kind::Place, place.key}, place});
    }
    return terms;
}

Curve curveOf(const Term& term, const Viewport& view, const std::stop_token& stop) {
    return detailedMemoryCurve(*term.member.capture, term.scope, term.member.ownView(view), stop);
}

// Several processes may map one object of shared memory, which its label names.
class SharedObjects {
public:
    SharedObjects(const Job& job, JobMemory memory, std::stop_token stop) : stop_(std::move(stop)) {
        if (memory == JobMemory::Devices) return;
        std::set<std::string> labels;
        bool isAnyMappedTwice = false;
        for (std::size_t index = 0; index < job.members.size(); ++index)
            for (const PoolInfo& pool : overviewOf(*job.members[index].capture).pools) {
                if (pool.definition.name != "shared") continue;
                const Term& term = terms_.emplace_back(Term{
                    job.members[index], index, {Scope::Kind::Pool, pool.totals.key}, pool.totals});
                for (const HolderGroup& group : groupsOf(term, {BlockSet::Kind::Allocated}))
                    isAnyMappedTwice |= !group.label.empty() && !labels.insert(group.label).second;
            }
        if (!isAnyMappedTwice) terms_.clear();
    }

    // The pools that hold them. None if no object is mapped by two processes.
    const std::vector<Term>& terms() const { return terms_; }

    // By member. Each object counts for the process that has the most of it.
    std::map<std::size_t, std::uint64_t> sharesAt(Time time) const {
        std::map<std::size_t, std::uint64_t> shares;
        std::map<std::string, std::pair<std::uint64_t, std::size_t>> most;
        for (const Term& term : terms_) {
            const Time own = time - term.member.offset;
            if (own < 0 || own > overviewOf(*term.member.capture).end) continue;
            for (const HolderGroup& group :
                 groupsOf(term, {BlockSet::Kind::LiveAtTime, {own, own}}))
                if (group.label.empty())
                    shares[term.index] += group.bytes;
                else if (auto& largest = most[group.label]; group.bytes > largest.first)
                    largest = {group.bytes, term.index};
        }
        for (const auto& [label, largest] : most) shares[largest.second] += largest.first;
        return shares;
    }

private:
    std::vector<HolderGroup> groupsOf(const Term& term, BlockSet set) const {
        set.scope = term.scope;
        return findHolders(*term.member.capture, set, Grouping::Label, stop_).groups;
    }

    std::stop_token stop_;
    std::vector<Term> terms_;
};

// Columns that are whole ticks wide.
struct Grid {
    Time begin = 0;
    Time width = kTimeStep;
    int columns = 1;

    Grid(Time from, Time length)
        : begin(from),
          width((length + kTimeStep * kColumns - 1) / (kTimeStep * kColumns) * kTimeStep),
          columns(static_cast<int>((length + width - 1) / width)) {}

    Time startOf(std::size_t column) const { return begin + width * static_cast<Time>(column); }
    // Its edges lie between ticks, so that rounding moves no event to another column.
    Viewport view() const {
        return {{begin - kTimeStep / 2, startOf(columns) - kTimeStep / 2}, columns};
    }
};

bool meetsGap(const Term& term, const TimeRange& range) {
    return std::ranges::any_of(overviewOf(*term.member.capture).gaps, [&](const Gap& gap) {
        return gap.kind != Gap::Kind::Lost && gap.range.begin + term.member.offset <= range.end &&
               range.begin - term.member.offset <= gap.range.end;
    });
}

// The sum of the terms' maxima in a column bounds the sum in it, so only the columns that could
// beat the best tick so far are looked into.
class PeakSearch {
public:
    PeakSearch(const Job& job, JobMemory memory, std::stop_token stop)
        : terms_(termsOf(job, memory)),
          shared_(job, memory, stop),
          whole_(0, job.end + kTimeStep),
          stop_(std::move(stop)) {
        peak_.shares.resize(job.members.size());
    }

    CombinedPeak run() {
        search(whole_);
        countSharedObjects();
        for (const Term& term : terms_) {
            addWithinLimit(peak_.sumOfPeaks, term.totals.peakBytes, "the peaks of these captures");
            if (term.totals.peakBytes <= peak_.bytes) continue;  // else it lies in a gap
            moveTo(term.totals.peakTime + term.member.offset, term.totals.peakBytes);
            peak_.shares[term.index] = peak_.bytes;
        }
        peak_.upperBound = std::max({peak_.upperBound, peak_.bytes, boundInGaps()});
        return peak_;
    }

private:
    using Heights = std::vector<std::uint64_t>;  // by column

    Heights heightsOf(const Term& term, const Grid& grid) const {
        Heights heights;
        for (const CurveColumn& column : curveOf(term, grid.view(), stop_))
            heights.push_back(column.known ? static_cast<std::uint64_t>(column.max) : 0);
        return heights;
    }

    void moveTo(Time time, std::uint64_t bytes) {
        peak_.time = time;
        peak_.bytes = bytes;
        std::ranges::fill(peak_.shares, 0);
    }

    // The search takes the largest pool of shared memory to hold all the others' objects too.
    // Returns that pool's heights.
    Heights takeOutShared(const Grid& grid, std::vector<Heights>& parts) const {
        Heights largest(grid.columns);
        for (const Term& pool : shared_.terms()) {
            Heights& part =
                parts[std::ranges::find(terms_, pool.index, &Term::index) - terms_.begin()];
            const Curve curve = curveOf(pool, grid.view(), stop_);
            for (std::size_t column = 0; column < curve.size(); ++column) {
                if (!curve[column].known) continue;
                const auto most = static_cast<std::uint64_t>(curve[column].max);
                const auto least = static_cast<std::uint64_t>(curve[column].min);
                part[column] -= std::min(part[column], grid.width == kTimeStep ? most : least);
                largest[column] = std::max(largest[column], most);
            }
        }
        return largest;
    }

    void countSharedObjects() {
        if (shared_.terms().empty()) return;
        for (const auto& [member, bytes] : shared_.sharesAt(peak_.time))
            peak_.shares[member] += bytes;
        peak_.bytes = std::reduce(peak_.shares.begin(), peak_.shares.end());
    }

    void search(const Grid& grid) {
        std::vector<Heights> parts;
        parts.reserve(terms_.size());
        for (const Term& term : terms_) parts.push_back(heightsOf(term, grid));
        Heights sums = takeOutShared(grid, parts);
        for (const Heights& part : parts)
            std::ranges::transform(sums, part, sums.begin(), std::plus{});
        curves_ += terms_.size();
        // The rest go by time, so that each chunk is decoded once.
        const std::size_t highest = std::ranges::max_element(sums) - sums.begin();
        visit(grid, highest, sums[highest], parts);
        for (std::size_t column = 0; column < sums.size(); ++column)
            if (column != highest) visit(grid, column, sums[column], parts);
    }

    void visit(const Grid& grid, std::size_t column, std::uint64_t sum,
               const std::vector<Heights>& parts) {
        if (sum <= peak_.bytes) return;
        if (grid.width == kTimeStep) {
            moveTo(grid.startOf(column), sum);
            for (std::size_t term = 0; term < terms_.size(); ++term)
                peak_.shares[terms_[term].index] += parts[term][column];
        } else if (curves_ < kCurveBudget || peak_.bytes == 0) {
            search({grid.startOf(column), grid.width});
        } else {
            peak_.upperBound = std::max(peak_.upperBound, sum);
        }
    }

    std::uint64_t boundInGaps() const {
        Heights sums(whole_.columns);
        std::vector<bool> unsure(sums.size());
        for (const Term& term : terms_) {
            const Heights heights = heightsOf(term, whole_);
            for (std::size_t column = 0; column < sums.size(); ++column) {
                const bool gap =
                    meetsGap(term, {whole_.startOf(column), whole_.startOf(column + 1)});
                sums[column] += gap ? term.totals.peakBytes : heights[column];
                unsure[column] = unsure[column] || gap;
            }
        }
        std::uint64_t bound = 0;
        for (std::size_t column = 0; column < sums.size(); ++column)
            if (unsure[column]) bound = std::max(bound, sums[column]);
        return bound;
    }

    std::vector<Term> terms_;
    SharedObjects shared_;
    Grid whole_;
    std::stop_token stop_;
    CombinedPeak peak_;
    std::size_t curves_ = 0;
};

}  // namespace

Curve combinedCurve(const Job& job, JobMemory memory, const Viewport& view,
                    const std::stop_token& stop) {
    Curve sum(std::max(view.columns, 0));
    for (const Term& term : termsOf(job, memory)) {
        const Curve curve = curveOf(term, view, stop);
        for (std::size_t index = 0; index < sum.size(); ++index) {
            if (!curve[index].known) continue;
            const bool atEdge = (index > 0 && !curve[index - 1].known) ||
                                (index + 1 < sum.size() && !curve[index + 1].known);
            sum[index] = {true, sum[index].min + (atEdge ? 0 : curve[index].min),
                          sum[index].max + curve[index].max, sum[index].last + curve[index].last};
        }
    }
    return sum;
}

CombinedPeak findCombinedPeak(const Job& job, JobMemory memory, const std::stop_token& stop) {
    return PeakSearch(job, memory, stop).run();
}

}  // namespace tidemark::server
