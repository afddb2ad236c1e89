#include "server/base/format.hpp"
#include "server/model/resident_names.hpp"
#include "server/output/export/stack_texts.hpp"
#include "server/output/export/trace_events.hpp"

namespace tidemark::server {
namespace {

using protocol::kHost;

// Perfetto is slow with millions of samples, so a longer capture's curves are thinned.
constexpr std::uint64_t kMaxExactEvents = 200'000;
constexpr Time kThinnedStretches = 30'000;

// Of each stretch of time it keeps the lowest, the highest and the last value.
class BytesCounter {
public:
    BytesCounter(TraceEvents& trace, std::string name, Time stretch)
        : trace_(trace), name_(std::move(name)), stretch_(stretch) {}

    void add(const BlockEvent& event) {
        bytes_ += event.adds() ? event.size : 0 - event.size;
        if (event.kind == BlockEvent::Kind::Cut) return;
        if (event.time >= stretchEnd_) flush();
        const Value value{++values_, event.time, bytes_};
        if (last_.number == 0) {
            low_ = high_ = value;
            stretchEnd_ = event.time + stretch_;
        }
        if (bytes_ < low_.bytes) low_ = value;
        if (bytes_ > high_.bytes) high_ = value;
        last_ = value;
    }

    void flush() {
        if (last_.number == 0) return;
        std::array kept{low_, high_, std::exchange(last_, {})};
        std::ranges::sort(kept, {}, &Value::number);
        std::uint64_t written = 0;
        for (const Value& value : kept)
            if (std::exchange(written, value.number) != value.number)
                trace_.counter(name_, "bytes", value.time, static_cast<double>(value.bytes));
    }

    void dropToZero(Time time) {
        if (bytes_ != 0) trace_.counter(name_, "bytes", time, 0);
    }

private:
    struct Value {
        std::uint64_t number = 0;
        Time time = 0;
        std::uint64_t bytes = 0;
    };

    TraceEvents& trace_;
    std::string name_;
    Time stretch_;
    Time stretchEnd_ = 0;
    std::uint64_t bytes_ = 0;
    std::uint64_t values_ = 0;
    Value low_;
    Value high_;
    Value last_;
};

class ChromeWriter final : public WalkVisitor {
public:
    // `stretch` is 0 if no curve is thinned.
    ChromeWriter(TraceFile& file, ProcessExport& process, Time stretch)
        : process_(process), catalog_(process.capture.catalog), trace_(file, process) {
        counters_.emplace_back(trace_, "total", stretch);
        for (PoolId pool = 1; pool < catalog_.pools.size(); ++pool)
            counters_.emplace_back(trace_, "pool " + catalog_.poolName(pool), stretch);
    }

    void write() {
        walk(process_, kAllEvents & ~eventKinds<protocol::Access>(), *this);
        writeEndedZones();
        for (BytesCounter& counter : counters_) counter.flush();
        if (process_.run.isJob()) endCurves();
    }

    void block(const WalkedBlock& block) override {
        if (block.site.container == 0) counters_[0].add(block.event);
        counters_[block.site.pool].add(block.event);
    }

    void event(const Event& event) override {
        std::visit([&](const auto& record) { add(record, typeOf(event)); }, event);
    }

    void gap(const WalkedGap& gap) override {
        trace_.span(trace_.track(kHost, "gaps"), "gap", gap.gap.description, gap.gap.range, {});
        if (gap.eventsMissing) lastStep_ = gap.gap.range.end;
    }

private:
    struct EndedZone {
        protocol::Zone zone;
        std::string_view type;
    };

    // A viewer draws a counter's last value up to the end of the trace, and the job may go on.
    void endCurves() {
        using State = protocol::JobProcess::State;
        const State state = process_.listed.row.state;
        if (state != State::Ended && state != State::Replaced) return;
        ResidentSample nothing;
        nothing.time = process_.capture.overview.end;
        for (BytesCounter& counter : counters_) counter.dropToZero(nothing.time);
        add(nothing, {});
    }

    void add(const protocol::Zone& zone, std::string_view type) {
        const auto endOf = [](const protocol::Zone& any) { return any.start + any.duration; };
        if (!endedZones_.empty() && endOf(endedZones_.back().zone) != endOf(zone))
            writeEndedZones();
        endedZones_.push_back({zone, type});
    }

    // Of spans with equal times, Perfetto takes the first for the outer one.
    void writeEndedZones() {
        std::ranges::stable_sort(endedZones_, {},
                                 [](const EndedZone& ended) { return ended.zone.depth; });
        for (const auto& [zone, type] : endedZones_) writeZone(zone, type);
        endedZones_.clear();
    }

    void writeZone(const protocol::Zone& zone, std::string_view type) {
        // Caller-timed zones overlap in any way, but not within one thread and depth.
        const std::size_t lane = std::size_t{zone.thread} << 32 | zone.depth;
        const protocol::ThreadDef& thread = catalog_.threads[zone.thread];
        const TraceTrack track =
            thread.systemId != 0
                ? trace_.thread(zone.thread)
                : trace_.track(kHost, thread.name.empty() ? "zones" : thread.name, lane);
        trace_.span(track, type, catalog_.texts[zone.name],
                    {zone.start, zone.start + zone.duration}, [&](Fields& out) {
                        out.number("allocated_bytes", zone.allocatedBytes);
                        out.number("freed_bytes", zone.freedBytes);
                        out.number("peak_bytes", zone.peakBytes);
                    });
    }

    void add(const UnendedZone& zone, std::string_view /*type*/) {
        add(static_cast<const protocol::Zone&>(zone), "open_zone");
    }

    void add(const protocol::GpuWork& work, std::string_view type) {
        // The work of a graph overlaps on its stream.
        std::vector<Time>& ends = laneEnds_[{work.device, work.stream}];
        auto lane = std::ranges::find_if(ends, [&](Time end) { return end <= work.start; });
        if (lane == ends.end()) lane = ends.insert(lane, 0);
        *lane = work.start + work.duration;
        const TraceTrack track =
            trace_.track(work.device, fmt::format("stream {}", work.stream), lane - ends.begin());
        trace_.span(track, type, catalog_.texts[work.name], {work.start, *lane}, [&](Fields& out) {
            if (work.bytes != 0) out.number("bytes", work.bytes);
            if (work.correlation != 0) out.number("correlation", work.correlation);
            out.knownText("zone", work.launch.zone);
        });
    }

    void add(const protocol::Step& step, std::string_view type) {
        const TimeRange range{std::min(std::exchange(lastStep_, step.time), step.time), step.time};
        trace_.span(trace_.track(kHost, "steps"), type, fmt::format("step {}", step.number), range,
                    {});
    }

    void add(const protocol::Wait& wait, std::string_view type) {
        trace_.span(trace_.track(kHost, "waits", wait.thread), type, "waiting for the collector",
                    {wait.start, wait.start + wait.duration}, {});
    }

    void add(const protocol::Mark& mark, std::string_view type) {
        trace_.instant(trace_.thread(mark.thread), type, catalog_.texts[mark.text], mark.time, {});
    }

    void add(const protocol::ZoneMetric& metric, std::string_view type) {
        trace_.instant(trace_.thread(metric.thread), type, catalog_.texts[metric.name], metric.time,
                       [&](Fields& out) { out.real("value", metric.value); });
    }

    void add(const protocol::CounterSample& sample, std::string_view /*type*/) {
        trace_.counter(catalog_.texts[sample.name], "value", sample.time, sample.value);
    }

    void add(const protocol::Reservation& now, std::string_view /*type*/) {
        trace_.counter("pool " + catalog_.poolName(now.pool), "reserved", now.time,
                       static_cast<double>(now.bytes));
    }

    void add(const protocol::DeviceSnapshot& snapshot, std::string_view /*type*/) {
        trace_.counter(formatPlace(snapshot.device), "used", snapshot.time,
                       figureOf(snapshot, DeviceFigure::Used));
    }

    void add(const ResidentSample& sample, std::string_view /*type*/) {
        for (const ResidentKindNames& names : kResidentKindNames)
            if (sample[names.kind] != lastResident_[names.kind])
                trace_.counter(fmt::format("resident: {}", names.name), "bytes", sample.time,
                               static_cast<double>(sample[names.kind]));
        lastResident_ = sample;
    }

    // Failures, anomalies, losses and notices.
    template <class Record>
    void add(const Record& record, std::string_view type) {
        trace_.instant(trace_.track(kHost, "problems"), type, type, record.time, [&](Fields& out) {
            describe(out, record);
            if constexpr (requires { record.stack; }) out.text("frames", stackTexts_(record.stack));
        });
    }

    ProcessExport& process_;
    const Catalog& catalog_;
    TraceEvents trace_;
    StackTexts stackTexts_{process_.capture};
    std::deque<BytesCounter> counters_;  // the total's, then by pool
    std::map<std::pair<std::int32_t, std::uint64_t>, std::vector<Time>> laneEnds_;
    std::vector<EndedZone> endedZones_;  // all at one time, and not yet written
    Time lastStep_ = 0;
    ResidentSample lastResident_;
};

}  // namespace

void writeChromeTrace(ExportRun& run) {
    const ProcessList& list = run.list;
    const Time begin = list.open(list.main())->overview.begin;
    TraceFile file(run.outputs[0],
                   run.isJob() ? std::min<Time>(begin + list.offsetOf(list.main()), 0) : begin);
    const Time stretch =
        run.expectedEvents() > kMaxExactEvents ? list.end() / kThinnedStretches : 0;
    run.forEachProcess(
        [&](ProcessExport& process) { ChromeWriter(file, process, stretch).write(); });
    file.finish();
}

}  // namespace tidemark::server
