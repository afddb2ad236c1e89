#include "server/query/resident.hpp"

#include "server/model/capture.hpp"
#include "server/query/decode_plan.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kResidentBudget = 500'000;

// Takes runs in order of time. A column begins with the sample that holds at its start.
class ResidentPainter {
public:
    explicit ResidentPainter(const Columns& columns) : columns_(columns), curve_(columns.count()) {}

    // Its highest sample goes to every column that it touches.
    void add(const ResidentRun& run) {
        const int last = std::min(columns_.of(run.end), columns_.count() - 1);
        for (int column = columns_.of(run.begin); column <= last; ++column) {
            moveTo(column);
            if (column >= 0 && (!curve_[column] || run.highest.total() > curve_[column]->total()))
                curve_[column] = run.highest;
            holding_ = run.last;
        }
    }

    ResidentCurve finish(const Capture& capture) {
        moveTo(columns_.count() - 1);
        for (const TimeRange& gap : capture.blindSpots) blankBetween(gap.begin, gap.end);
        blankBetween(capture.overview.end, Block::kAlive);
        return std::move(curve_);
    }

private:
    void moveTo(int column) {
        while (column_ < column) curve_[++column_] = holding_;
    }
    void blankBetween(Time after, Time before) {
        for (int column = columns_.of(after) + 1; column < columns_.of(before); ++column)
            curve_[column].reset();
    }

    const Columns& columns_;
    ResidentCurve curve_;
    int column_ = -1;
    std::optional<ResidentSample> holding_;
};

}  // namespace

BreakdownPtr residentBreakdown(const Capture& capture, ResidentMoment moment) {
    return capture.breakdowns.at(static_cast<std::size_t>(moment));
}

ResidentSample sampleOf(const ResidentBreakdown& breakdown) {
    ResidentSample sample{breakdown.info.time};
    for (const protocol::ResidentPart& part : breakdown.parts) sample[part.kind] += part.bytes;
    return sample;
}

std::optional<ResidentRun> allResidentSamples(const Capture& capture) {
    std::optional<ResidentRun> all;
    for (const ResidentRun* run :
         capture.timeline.resident.cut([](const ResidentRun& /*run*/) { return false; })) {
        if (all)
            all->absorb(*run);
        else
            all = *run;
    }
    return all;
}

ResidentCurve residentCurve(const Capture& capture, const Viewport& view,
                            const std::stop_token& stop) {
    throwIfStopped(stop);
    const Columns columns(view);
    if (columns.empty()) return ResidentCurve(columns.count());
    const auto isSplit = [&](const ResidentRun& run) { return columns.splits(run); };
    const std::vector<const ResidentRun*> runs = capture.timeline.resident.cut(isSplit);
    DecodePlan plan(columns);
    for (const ResidentRun* run : runs)
        if (isSplit(*run))
            plan.want(run->chunk, capture.timeline.chunks[run->chunk], {run->begin, run->end});
    plan.settle(kResidentBudget);

    ResidentPainter painter(columns);
    for (const ResidentRun* run : runs) {
        if (!isSplit(*run) || !plan.includes(run->chunk)) {
            painter.add(*run);
            continue;
        }
        throwIfStopped(stop);
        const auto detail = capture.timelineDetail(run->chunk);
        Time latest = run->begin;
        for (ResidentSample sample : std::span(detail->resident).subspan(run->first, run->count)) {
            sample.time = latest = std::max(latest, sample.time);
            painter.add(ResidentRun::of(sample));
        }
    }
    return painter.finish(capture);
}

}  // namespace tidemark::server
