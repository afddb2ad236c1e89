#include "server/query/curves.hpp"

#include "server/query/curve_painter.hpp"
#include "server/query/decode_plan.hpp"
#include "server/query/stages.hpp"

namespace tidemark::server {
namespace {

// Enough to decode until the runs of a busy series are as narrow as 2,000 columns.
constexpr std::uint64_t kMemoryBudget = 650'000;
constexpr std::uint64_t kTimelineBudget = 500'000;
constexpr std::uint64_t kSiteBudget = 2'000'000;

// Where a series' samples can be had again.
struct SampleSource {
    std::uint64_t budget = 0;
    std::function<const ChunkRef&(std::uint32_t chunk)> refOf;
    std::function<void(const SampleRun& leaf, std::vector<Sample>& samples)> samplesOf;
};

Curve paintSeries(const Capture& capture, const Series* series, const SampleSource& source,
                  const Viewport& view, const std::stop_token& stop) {
    throwIfStopped(stop);
    const Columns columns(view);
    if (series == nullptr || columns.empty()) return Curve(columns.count());
    const auto runs = series->cut([&](const SampleRun& run) { return columns.splits(run); });
    DecodePlan plan(columns);
    for (const SampleRun* run : runs)
        if (columns.splits(*run))
            plan.want(run->chunk, source.refOf(run->chunk), {run->begin, run->end});
    plan.settle(source.budget);

    CurvePainter painter(columns);
    std::vector<Sample> samples;
    for (const SampleRun* run : runs) {
        if (!columns.splits(*run) || !plan.includes(run->chunk)) {
            painter.add(*run);
            continue;
        }
        throwIfStopped(stop);
        source.samplesOf(*run, samples);
        for (const Sample& sample : samples)
            painter.add(Sample{std::clamp(sample.time, run->begin, run->end), sample.value});
    }
    return painter.finish(capture);
}

template <class Pick>
SampleSource timelineSource(const Capture& capture, Pick pick) {
    return {kTimelineBudget,
            [&capture](std::uint32_t chunk) -> const ChunkRef& {
                return capture.timeline.chunks[chunk];
            },
            [&capture, pick](const SampleRun& leaf, std::vector<Sample>& samples) {
                const auto detail = capture.timelineDetail(leaf.chunk);
                const auto first = pick(*detail).begin() + leaf.first;
                samples.assign(first, first + leaf.count);
            }};
}

double changeOf(const MemoryEvent& event) {
    const auto size = static_cast<std::int64_t>(event.size);
    return static_cast<double>(size * (1 - 2 * static_cast<std::int64_t>(event.isFree)));
}

// Gives the samples of a scope's leaves, which are asked for in order.
class ScopeSampler {
public:
    ScopeSampler(const Capture& capture, const Scope& scope)
        : capture_(capture), scope_(scope), addsToScope_(capture.catalog.sites.size()) {}

    void operator()(const SampleRun& leaf, std::vector<Sample>& samples) {
        if (!detail_ || leaf.chunk != stage_) load(leaf.chunk);
        samples.clear();
        double value = 0;
        while (samples.size() < leaf.count) {
            const MemoryEvent& event = detail_->batch.events[nextEvent_++];
            if (addsToScope_[event.site] == 0 || nextSample_++ < leaf.first) continue;
            value += changeOf(event);
            samples.push_back({event.time, value});
        }
        for (Sample& sample : samples) sample.value += leaf.last - value;
    }

private:
    void load(std::uint32_t stage) {
        detail_ = capture_.memoryDetail(stage);
        stage_ = stage;
        nextEvent_ = nextSample_ = 0;
        for (const SiteIndex site : detail_->sites)
            addsToScope_[site] = capture_.catalog.sites[site].addsTo(scope_) ? 1 : 0;
    }

    const Capture& capture_;
    Scope scope_;
    std::vector<std::uint8_t> addsToScope_;
    std::shared_ptr<const MemoryDetail> detail_;
    std::uint32_t stage_ = 0;
    std::size_t nextEvent_ = 0;
    std::size_t nextSample_ = 0;
};

// By site: 1 if its blocks add to the curve, -1 if they are taken out of it, else 0.
using Weights = std::vector<std::int8_t>;

Weights weightsOf(const Capture& capture, const SiteShare& share) {
    const std::vector<bool> own = maskOf(capture, share.sites);
    Weights weights(own.size());
    for (SiteIndex site = 1; site < own.size(); ++site) {
        const bool lent = share.leavesOutLentBytes && own[capture.catalog.sites[site].container];
        weights[site] = static_cast<std::int8_t>((own[site] ? 1 : 0) - (lent ? 1 : 0));
    }
    return weights;
}

double bytesIn(const HoldingsSample& sample, const Weights& sites) {
    double bytes = 0;
    for (const auto& [site, holding] : sample.sites)
        bytes += sites[site] * static_cast<double>(holding.bytes);
    return bytes;
}

double bytesAt(const Capture& capture, Time time, const Weights& sites,
               const std::stop_token& stop) {
    const std::vector<protocol::Holding> held = holdingsAt(capture, time, stop);
    double bytes = 0;
    for (SiteIndex site = 1; site < held.size(); ++site)
        bytes += sites[site] * static_cast<double>(held[site].bytes);
    return bytes;
}

// Blocks may overlap inside their parent's, and so add up to more than it has.
Curve atLeastZero(Curve curve) {
    for (CurveColumn& column : curve)
        for (double* value : {&column.min, &column.max, &column.last})
            *value = std::max(*value, 0.0);
    return curve;
}

void paintSitesExactly(const Capture& capture, const Weights& sites, const TimeRange& range,
                       CurvePainter& painter, const std::stop_token& stop) {
    const MemoryIndex& memory = capture.memory;
    double bytes = bytesAt(capture, range.begin - 1, sites, stop);
    painter.add(Sample{std::max(range.begin - 1, memory.stages[0].begin), bytes});
    const auto paint = [&](std::size_t stage, std::span<const MemoryEvent> events) {
        if (events.empty()) {
            bytes = bytesIn(memory.holdings[sampleBefore(capture, stage + 1)], sites);
            painter.add(Sample{memory.stages[stage].end, bytes});
        }
        for (const MemoryEvent& event : events) {
            if (sites[event.site] == 0 || event.time < range.begin) continue;
            bytes += sites[event.site] * changeOf(event);
            painter.add(Sample{event.time, bytes});
        }
    };
    visitStages(capture, stagesIn(capture, range), stop, paint);
}

void paintSitesSampled(const Capture& capture, const Weights& sites, const StageRange& stages,
                       CurvePainter& painter, const std::stop_token& stop) {
    const MemoryIndex& memory = capture.memory;
    const std::size_t last = sampleBefore(capture, stages.last);
    for (std::size_t index = sampleBefore(capture, stages.first); index <= last; ++index) {
        throwIfStopped(stop);
        const HoldingsSample& sample = memory.holdings[index];
        const Time time = std::max(memory.after(sample.stages).end, memory.stages[0].begin);
        painter.add(Sample{time, bytesIn(sample, sites)});
    }
    const Time end = memory.stages.back().end;
    painter.add(Sample{end, bytesAt(capture, end, sites, stop)});
}

}  // namespace

Curve memoryCurve(const Capture& capture, const Scope& scope, const Viewport& view,
                  const std::stop_token& stop) {
    const ScopeHistory* history = capture.memory.find(scope);
    const SampleSource source{
        kMemoryBudget,
        [&](std::uint32_t stage) -> const ChunkRef& { return capture.memory.stages[stage].chunk; },
        ScopeSampler(capture, scope)};
    return paintSeries(capture, history != nullptr ? &history->liveBytes : nullptr, source, view,
                       stop);
}

Curve reservedCurve(const Capture& capture, PoolId pool, const Viewport& view,
                    const std::stop_token& stop) {
    const SharedVector<Series>& reserved = capture.timeline.reserved;
    const auto pick = [pool](const TimelineDetail& detail) -> const std::vector<Sample>& {
        return detail.reservations.at(pool);
    };
    return paintSeries(capture, pool < reserved.size() ? &reserved[pool] : nullptr,
                       timelineSource(capture, pick), view, stop);
}

SiteCurve siteCurve(const Capture& capture, const SiteShare& share, const Viewport& view,
                    const std::stop_token& stop) {
    throwIfStopped(stop);
    const Columns columns(view);
    if (columns.empty() || capture.memory.stages.empty()) return {Curve(columns.count())};
    const StageRange stages = stagesIn(capture, columns.range());
    const bool sampled = costOf(capture, stages) > kSiteBudget;
    const Weights weights = weightsOf(capture, share);
    CurvePainter painter(columns);
    if (sampled)
        paintSitesSampled(capture, weights, stages, painter, stop);
    else
        paintSitesExactly(capture, weights, columns.range(), painter, stop);
    return {atLeastZero(painter.finish(capture)), sampled, std::ranges::count(weights, -1) > 0};
}

std::vector<std::string> counterNames(const Capture& capture) {
    std::vector<std::string> names(capture.timeline.counters.size());
    for (std::size_t counter = 0; counter < names.size(); ++counter)
        names[counter] = capture.catalog.texts[capture.timeline.counters[counter].name];
    return names;
}

Curve counterCurve(const Capture& capture, std::size_t counter, const Viewport& view,
                   const std::stop_token& stop) {
    const SharedVector<Counter>& counters = capture.timeline.counters;
    const auto pick = [&](const TimelineDetail& detail) -> const std::vector<Sample>& {
        return detail.counters.at(counters[counter].name);
    };
    return paintSeries(capture, counter < counters.size() ? &counters[counter].values : nullptr,
                       timelineSource(capture, pick), view, stop);
}

}  // namespace tidemark::server
