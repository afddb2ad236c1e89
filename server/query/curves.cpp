#include "server/query/curves.hpp"

#include "server/query/curve_painter.hpp"
#include "server/query/decode_plan.hpp"
#include "server/query/devices.hpp"
#include "server/query/stages.hpp"

namespace tidemark::server {
namespace {

// Enough to decode until the runs of a busy series are as narrow as 2,000 columns.
constexpr std::uint64_t kMemoryBudget = 650'000;
constexpr std::uint64_t kTimelineBudget = 500'000;

// Where a series' samples can be had again.
struct SampleSource {
    std::uint64_t budget = 0;
    std::function<const ChunkRef&(std::uint32_t chunk)> refOf;
    std::function<void(const SampleRun& leaf, std::vector<Sample>& samples)> samplesOf;
    bool outlined = false;
};

Curve paintSeries(const Capture& capture, const Series* series, const SampleSource& source,
                  const Viewport& view, const std::stop_token& stop) {
    throwIfStopped(stop);
    const Columns columns(view);
    if (series == nullptr || columns.empty()) return Curve(columns.count());
    const auto runs = series->cut([&](const SampleRun& run) { return columns.splits(run); });
    DecodePlan plan(columns);
    for (const SampleRun* run : runs)
        if (columns.splits(*run) && run->count != 0)
            plan.want(run->chunk, source.refOf(run->chunk), {run->begin, run->end});
    plan.settle(source.budget);

    CurvePainter painter(columns);
    std::vector<Sample> samples;
    for (const SampleRun* run : runs) {
        if (run->count == 0 && !source.outlined && columns.splits(*run)) continue;
        if (run->count == 0 || !columns.splits(*run) || !plan.includes(run->chunk)) {
            painter.add(*run);
            continue;
        }
        throwIfStopped(stop);
        source.samplesOf(*run, samples);
        for (const Sample& sample : samples)
            painter.add(Sample{std::clamp(sample.time, run->begin, run->end), sample.value});
    }
    return painter.finish(capture, source.outlined ? capture.unoutlined : capture.blindSpots);
}

template <class Item>
std::span<const Item> partOf(const std::vector<Item>& items, const SampleRun& leaf) {
    return std::span(items).subspan(leaf.first, leaf.count);
}

// `pick` gives a leaf's samples, out of its chunk's detail.
template <class Pick>
SampleSource timelineSource(const Capture& capture, Pick pick) {
    return {kTimelineBudget,
            [&capture](std::uint32_t chunk) -> const ChunkRef& {
                return capture.timeline.chunks[chunk];
            },
            [&capture, pick](const SampleRun& leaf, std::vector<Sample>& samples) {
                const auto detail = capture.timelineDetail(leaf.chunk);
                const auto picked = pick(*detail, leaf);
                samples.assign(picked.begin(), picked.end());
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
        const MemoryEvent* event = skipTo(leaf.first);
        samples.resize(leaf.count);
        double value = 0;
        for (Sample& sample : samples) {
            while (addsToScope_[event->site] == 0) ++event;
            value += changeOf(*event);
            sample = {event->time, value};
            ++event;
        }
        next_ = event;
        nextSample_ += leaf.count;
        for (Sample& sample : samples) sample.value += leaf.last - value;
    }

private:
    void load(std::uint32_t stage) {
        detail_ = capture_.memoryDetail(stage);
        stage_ = stage;
        next_ = detail_->batch.events.data();
        nextSample_ = 0;
        for (const SiteIndex site : detail_->sites)
            addsToScope_[site] = capture_.catalog.sites[site].addsTo(scope_) ? 1 : 0;
        allAdd_ = std::ranges::all_of(detail_->sites,
                                      [this](SiteIndex site) { return addsToScope_[site] != 0; });
    }

    const MemoryEvent* skipTo(std::size_t sample) {
        if (allAdd_) next_ += sample - std::exchange(nextSample_, sample);
        while (nextSample_ < sample) nextSample_ += addsToScope_[next_++->site];
        return next_;
    }

    const Capture& capture_;
    Scope scope_;
    std::vector<std::uint8_t> addsToScope_;
    std::shared_ptr<const MemoryDetail> detail_;
    std::uint32_t stage_ = 0;
    bool allAdd_ = false;
    const MemoryEvent* next_ = nullptr;
    std::size_t nextSample_ = 0;
};

std::optional<std::size_t> counterOf(const Capture& capture, Gauge gauge) {
    for (std::size_t counter = 0; counter < capture.timeline.counters.size(); ++counter)
        if (gaugeOfCounter(capture.catalog.texts[capture.timeline.counters[counter].name]) == gauge)
            return counter;
    return std::nullopt;
}

bool isOnHeapScale(const Capture& capture, const Scope& scope) {
    if (scope.kind == Scope::Kind::Pool) return capture.catalog.poolName(scope.key) == "malloc";
    return scope.kind == Scope::Kind::Total || scope.key == protocol::kHost;
}

Curve paintLiveBytes(const Capture& capture, const Scope& scope, const Viewport& view,
                     bool outlined, const std::stop_token& stop) {
    const ScopeHistory* history = capture.memory.find(scope);
    const SampleSource source{
        kMemoryBudget,
        [&](std::uint32_t stage) -> const ChunkRef& { return capture.memory.stages[stage].chunk; },
        ScopeSampler(capture, scope), outlined};
    return paintSeries(capture, history != nullptr ? &history->liveBytes : nullptr, source, view,
                       stop);
}

}  // namespace

Curve memoryCurve(const Capture& capture, const Scope& scope, const Viewport& view,
                  const std::stop_token& stop) {
    return paintLiveBytes(capture, scope, view, true, stop);
}

Curve detailedMemoryCurve(const Capture& capture, const Scope& scope, const Viewport& view,
                          const std::stop_token& stop) {
    return paintLiveBytes(capture, scope, view, false, stop);
}

Curve reservedCurve(const Capture& capture, PoolId pool, const Viewport& view,
                    const std::stop_token& stop) {
    const SharedVector<Series>& reserved = capture.timeline.reserved;
    const auto pick = [pool](const TimelineDetail& detail, const SampleRun& leaf) {
        return partOf(detail.reservations.at(pool), leaf);
    };
    return paintSeries(capture, pool < reserved.size() ? &reserved[pool] : nullptr,
                       timelineSource(capture, pick), view, stop);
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
    const auto pick = [&](const TimelineDetail& detail, const SampleRun& leaf) {
        return partOf(detail.counters.at(counters[counter].name), leaf);
    };
    return paintSeries(capture, counter < counters.size() ? &counters[counter].values : nullptr,
                       timelineSource(capture, pick), view, stop);
}

std::optional<Gauge> gaugeOfCounter(std::string_view name) {
    if (name == "Resident anon (MiB)") return Gauge::ResidentAnonymous;
    if (name == "Limit (MiB)") return Gauge::Limit;
    return std::nullopt;
}

std::vector<Gauge> gaugesOf(const Capture& capture, const Scope& scope) {
    std::vector<Gauge> gauges;
    for (const Gauge gauge : {Gauge::ResidentAnonymous, Gauge::Limit})
        if (isOnHeapScale(capture, scope) && counterOf(capture, gauge)) gauges.push_back(gauge);
    return gauges;
}

Curve gaugeCurve(const Capture& capture, Gauge gauge, const Viewport& view,
                 const std::stop_token& stop) {
    const std::size_t counter =
        counterOf(capture, gauge).value_or(capture.timeline.counters.size());
    Curve curve = counterCurve(capture, counter, view, stop);
    for (CurveColumn& column : curve)
        for (double* value : {&column.min, &column.max, &column.last}) *value *= 1 << 20;
    return curve;
}

Curve deviceCurve(const Capture& capture, std::int32_t device, DeviceFigure figure,
                  const Viewport& view, const std::stop_token& stop) {
    const DeviceHistory* history = capture.timeline.find(device);
    const auto pick = [=](const TimelineDetail& detail, const SampleRun& leaf) {
        return samplesOf(partOf(detail.snapshots.at(device), leaf), figure);
    };
    return paintSeries(capture,
                       history != nullptr ? &history->figures[std::size_t(figure)] : nullptr,
                       timelineSource(capture, pick), view, stop);
}

}  // namespace tidemark::server
