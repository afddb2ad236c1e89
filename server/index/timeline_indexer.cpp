#include "server/index/timeline_indexer.hpp"

#include "server/model/metric_sums.hpp"
#include "server/model/sum_limit.hpp"

namespace tidemark::server {
namespace {

// On average. A chunk's lanes get equally many leaves, so the few long spans of an outer row are
// kept one by one, and can be drawn without decoding the many inside them.
constexpr std::size_t kSpansPerLeaf = 128;
constexpr std::size_t kResidentSamplesPerLeaf = 256;

bool countsAnything(const protocol::TimelineInfo& info) {
    return (info.inheritedFrees | info.pausedAllocations | info.pausedFrees |
            info.droppedGpuRecords) != 0;
}

}  // namespace

TimelineIndexer::TimelineIndexer(Capture& capture)
    : overview_(capture.overview), catalog_(capture.catalog), index_(capture.timeline) {}

void TimelineIndexer::add(const protocol::Timeline& timeline, const ChunkRef& chunk) {
    const Records records = resolve(Records{timeline}, catalog_);
    index(records, chunk);
    setOpenZones(records.timeline.openZones);
    for (const protocol::Access& access : records.timeline.accesses) ++accesses_[access.pool];
    for (const protocol::Step& step : records.timeline.steps) index_.stepList.push(step);
    tally_.add(timeline);
    checkSums(tally_);
    metricsChanged_ = metricsChanged_ || !timeline.metrics.empty();
    overview_.events += timeline.zones.size() + timeline.counters.size() + timeline.steps.size() +
                        timeline.marks.size() + timeline.accesses.size() + timeline.metrics.size() +
                        timeline.snapshots.size() + timeline.failures.size() +
                        timeline.resident.size();
}

void TimelineIndexer::add(const protocol::Gpu& gpu, const ChunkRef& chunk) {
    index(resolve(Records{.gpu = gpu}, catalog_), chunk);
    tally_.add(gpu);
    checkSums(tally_);
    overview_.events += gpu.work.size();
}

void TimelineIndexer::restore(const protocol::CheckpointEnd& checkpoint, Time time) {
    tally_.restore(checkpoint);
    checkSums(tally_);
    metricsChanged_ = true;
    residentGapEnd_ = time;
    std::vector<protocol::Zone> openZones = checkpoint.openZones;
    for (protocol::Zone& zone : openZones) zone = resolve(zone, catalog_);
    setOpenZones(openZones);
    for (const protocol::PoolReserved& reserved : checkpoint.reserved)
        addLoneSample(reservedOf(reserved.pool), {time, static_cast<double>(reserved.bytes)});
    for (const protocol::DeviceSnapshot& snapshot : tally_.snapshots()) addSnapshots({snapshot});

    Pyramid<SpanRun>& failures = index_.failures.runs;
    const Time seenUntil = failures.empty() ? kAllTime.begin : failures.lastLeaf().end;
    for (const protocol::OutOfMemory& failure : tally_.failures())
        if (failure.time > seenUntil) failures.push(placeFailure(failure));
}

void TimelineIndexer::index(const Records& records, ChunkRef chunk) {
    const ChunkContents contents(records);
    if (contents.kinds == 0 && !countsAnything(records.timeline.info)) return;
    const TimelineDetail detail = detailOf(records);
    chunk.events = static_cast<std::uint32_t>(detail.items + records.timeline.accesses.size());
    index_.chunks.push(chunk);
    index_.contents.push(contents);
    for (const auto& [key, spans] : detail.lanes)
        addSpans(key, spans, detail.items / kSpansPerLeaf / detail.lanes.size() + 1);
    for (const auto& [name, samples] : detail.counters) {
        const auto [counter, isNew] = counters_.try_emplace(name);
        if (isNew) counter->second = index_.counters.push({name});
        addSamples(index_.counters.edit(counter->second).values, samples);
    }
    for (const auto& [pool, samples] : detail.reservations) addSamples(reservedOf(pool), samples);
    for (const auto& [device, snapshots] : detail.snapshots) addSnapshots(snapshots);
    addResident(detail.resident);
}

void TimelineIndexer::addSpans(const LaneKey& key, const std::vector<SpanRun>& spans,
                               std::size_t leaves) {
    Lane& lane = laneOf(key);
    const std::size_t perLeaf = (spans.size() + leaves - 1) / leaves;
    for (std::size_t first = 0; first < spans.size(); first += perLeaf) {
        SpanRun leaf = spans[first];
        leaf.chunk = static_cast<std::uint32_t>(index_.chunks.size() - 1);
        leaf.first = static_cast<std::uint32_t>(first);
        for (std::size_t next = first + 1; next < std::min(first + perLeaf, spans.size()); ++next)
            leaf.absorb(spans[next]);
        overview_.begin = std::min(overview_.begin, leaf.begin);
        overview_.end = std::max(overview_.end, leaf.end);
        lane.runs.push(leaf);
    }
}

void TimelineIndexer::addSamples(Series& series, const std::vector<Sample>& samples) const {
    SeriesWriter writer(series, index_.chunks.size() - 1);
    for (const Sample& sample : samples) writer.set(sample.time, sample.value);
    writer.finish();
}

// They are of one device. A lone one need be in no chunk, since its leaf is never decoded.
void TimelineIndexer::addSnapshots(const std::vector<protocol::DeviceSnapshot>& snapshots) {
    DeviceHistory* history = historyOf(snapshots.front().device);
    if (history == nullptr) return;
    for (std::size_t figure = 0; figure < kDeviceFigures; ++figure)
        addSamples(history->figures[figure], samplesOf(snapshots, DeviceFigure(figure)));
}

// A time that goes back is taken as the latest so far.
void TimelineIndexer::addResident(std::span<const ResidentSample> samples) {
    Time latest = index_.resident.empty() ? kAllTime.begin : index_.resident.lastLeaf().end;
    const auto runOf = [&](ResidentSample sample) {
        sample.time = latest = std::max(latest, sample.time);
        return ResidentRun::of(sample);
    };
    for (std::size_t first = 0; first < samples.size(); first += kResidentSamplesPerLeaf) {
        const std::size_t count = std::min(kResidentSamplesPerLeaf, samples.size() - first);
        ResidentRun leaf = runOf(samples[first]);
        leaf.chunk = static_cast<std::uint32_t>(index_.chunks.size() - 1);
        leaf.first = static_cast<std::uint32_t>(first);
        leaf.count = static_cast<std::uint32_t>(count);
        for (const ResidentSample& sample : samples.subspan(first + 1, count - 1))
            leaf.absorb(runOf(sample));
        index_.resident.push(leaf);
        residentGapEnd_.reset();
    }
}

// A lone sample need be in no chunk, since its leaf is never decoded.
void TimelineIndexer::resumeResident(const ResidentBreakdown& last) {
    if (!residentGapEnd_) return;
    ResidentSample sample{*residentGapEnd_};
    for (const protocol::ResidentPart& part : last.parts) sample[part.kind] += part.bytes;
    addResident({&sample, 1});
}

void TimelineIndexer::setOpenZones(const std::vector<protocol::Zone>& zones) {
    index_.openZones.clear();
    for (const protocol::Zone& zone : zones) {
        auto [key, span] = placeZone(zone);
        span.kind = Span::Kind::OpenZone;
        laneOf(key);
        index_.openZones.push_back({trackOf(key), key.row, span, zone});
    }
}

std::size_t TimelineIndexer::trackOf(const LaneKey& key) {
    const bool gpu = key.kind == LaneKey::Kind::Gpu;
    const LaneKey firstRow{gpu ? key.kind : LaneKey::Kind::Zones, key.device, key.owner};
    const auto [entry, isNew] = tracks_.try_emplace(firstRow);
    if (isNew) {
        const SpanTrack info =
            gpu ? SpanTrack{SpanTrack::Kind::GpuStream, 0, key.device, key.owner}
                : SpanTrack{SpanTrack::Kind::Thread, static_cast<ThreadIndex>(key.owner)};
        const Lane waits{{.kind = LaneKey::Kind::Waits, .owner = key.owner}};
        entry->second = index_.tracks.push({info, {Lane{firstRow}}, waits});
    }
    return entry->second;
}

Lane& TimelineIndexer::laneOf(const LaneKey& key) {
    if (key.kind == LaneKey::Kind::Steps) return index_.steps;
    if (key.kind == LaneKey::Kind::Marks) return index_.marks;
    if (key.kind == LaneKey::Kind::Failures) return index_.failures;
    Track& track = index_.tracks.edit(trackOf(key));
    if (key.kind == LaneKey::Kind::Waits) return track.waits;
    for (auto row = static_cast<std::uint32_t>(track.rows.size()); row <= key.row; ++row)
        track.rows.push_back({{key.kind, key.device, key.owner, row}});
    track.info.rows = static_cast<int>(track.rows.size());
    return track.rows[key.row];
}

Series& TimelineIndexer::reservedOf(PoolId pool) {
    index_.reserved.growTo(pool + 1);
    return index_.reserved.edit(pool);
}

// Null for more devices than the Tally keeps.
DeviceHistory* TimelineIndexer::historyOf(std::int32_t device) {
    if (!devices_.contains(device)) {
        if (devices_.size() == protocol::kMaxPools) return nullptr;
        devices_[device] = index_.devices.push({device});
    }
    return &index_.devices.edit(devices_[device]);
}

void TimelineIndexer::publish() {
    index_.zoneTotals = tally_.zones();
    index_.anomalies = tally_.anomalies();
    overview_.counts = tally_.counts();
    overview_.notices = tally_.notices();
    overview_.snapshots = tally_.snapshots();
    overview_.anomalyCounts = {};
    for (const protocol::Anomaly& anomaly : index_.anomalies)
        overview_.anomalyCounts[static_cast<std::size_t>(anomaly.kind)] += anomaly.count;
    publishPools();
    publishFailures();
    if (std::exchange(metricsChanged_, false)) publishMetrics();
}

void TimelineIndexer::publishPools() {
    const auto idOf = [](const PoolInfo& pool) { return pool.definition.id; };
    for (PoolInfo& pool : overview_.pools) pool.accesses = accesses_[idOf(pool)];
    for (const protocol::PoolReserved& reserved : tally_.reserved()) {
        const auto pool = std::ranges::lower_bound(overview_.pools, reserved.pool, {}, idOf);
        if (pool != overview_.pools.end() && idOf(*pool) == reserved.pool)
            pool->reserved = reserved;
    }
}

void TimelineIndexer::publishFailures() {
    overview_.failures.clear();
    for (const protocol::OutOfMemory& failure : tally_.failures())
        overview_.failures.push_back(
            {failure.time, catalog_.threadIds.at(failure.thread), catalog_.pools[failure.pool],
             catalog_.stackIds.at(failure.stack), failure.bytes, failure.liveBytes,
             failure.reservedBytes, failure.deviceFreeBytes, failure.deviceTotalBytes});
}

void TimelineIndexer::publishMetrics() {
    MetricSums sums;
    for (protocol::MetricTotals totals : tally_.metrics()) {
        totals.zone = catalog_.textIds.at(totals.zone);
        totals.name = catalog_.textIds.at(totals.name);
        sums.add(totals);
    }
    overview_.metrics = sums.summaries(catalog_);
}

}  // namespace tidemark::server
