#include "server/query/block_filter.hpp"
#include "server/query/event_stream.hpp"
#include "server/query/scan.hpp"
#include "server/query/tables.hpp"
#include "server/query/zone_sums.hpp"

namespace tidemark::server {
namespace {

using protocol::GpuWork;

// Charges the blocks of each device to the work that runs on it.
class WorkMeter {
public:
    WorkMeter(const Capture& capture, const Filter& filter)
        : catalog_(capture.catalog),
          filter_(capture,
                  {.pools = filter.pools, .minSize = filter.minSize, .maxSize = filter.maxSize}) {
        std::vector<bool> lends(catalog_.sites.size());
        std::vector<SiteIndex> innermost;
        for (auto site = static_cast<SiteIndex>(lends.size()); site-- > 1;) {
            lends[catalog_.sites[site].container] = true;
            if (!lends[site] && catalog_.sites[site].place != protocol::kHost)
                innermost.push_back(site);
        }
        filter_.keepOnly(innermost);
        hasBlocks_ = !innermost.empty();
    }

    bool hasBlocks() const { return hasBlocks_; }

    void start(const GpuWork& work, protocol::ZoneTotals& totals) {
        retire(work.start);
        running_.push_back({work.start + work.duration, work.device, &totals});
    }

    void take(std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events) {
            if (running_.empty()) return;
            if (!filter_.passes(event)) continue;
            retire(event.time);
            if (event.kind == BlockEvent::Kind::Allocate) charge(event, event.size, 0);
            if (event.kind == BlockEvent::Kind::Free) charge(event, 0, event.size);
            if (event.kind != BlockEvent::Kind::Cut) continue;
            const std::uint64_t after = (&event + 1)->size;
            const std::uint64_t kept = std::min(event.size, after);
            charge(event, after - kept, event.size - kept);
        }
    }

private:
    struct Running {
        Time end = 0;
        std::int32_t device = 0;
        protocol::ZoneTotals* totals = nullptr;
        std::uint64_t allocated = 0;
        std::uint64_t freed = 0;
    };

    void retire(Time now) {
        std::erase_if(running_, [now](const Running& work) { return work.end < now; });
    }

    void charge(const BlockEvent& event, std::uint64_t allocated, std::uint64_t freed) {
        for (Running& work : running_) {
            if (work.device != catalog_.sites[event.site].place) continue;
            work.allocated += allocated;
            work.freed += freed;
            const std::uint64_t held = work.allocated - std::min(work.allocated, work.freed);
            absorb(*work.totals, {.min = work.totals->min,
                                  .allocatedBytes = allocated,
                                  .freedBytes = freed,
                                  .peakBytes = held});
        }
    }

    const Catalog& catalog_;
    BlockFilter filter_;
    bool hasBlocks_ = false;
    std::vector<Running> running_;
};

}  // namespace

Time KernelSummary::mean() const { return meanOf(totals); }

std::vector<KernelSummary> kernelTable(const Capture& capture, const TimeRange& range,
                                       const Filter& filter, const std::stop_token& stop) {
    TextMatcher matcher(capture.catalog, filter.text);
    const auto counts = [&](const GpuWork& work) {
        return range.contains(work.start) &&
               (filter.thread == 0 || work.launch.thread == filter.thread) &&
               (matcher.text(work.name) || matcher.text(work.launch.zone) ||
                matcher.stack(work.launch.stack));
    };
    std::map<std::pair<protocol::Id, protocol::GpuWorkKind>, KernelSummary> sums;
    Bounds<Time> busy;
    visitChunks(capture, eventKinds<GpuWork>(), range, stop, [&](const Records& records) {
        for (const GpuWork& work : records.gpu.work) {
            if (!counts(work)) continue;
            KernelSummary& sum = sums[{work.name, work.kind}];
            absorb(sum.totals, {0, 1, work.duration, work.duration, work.duration});
            sum.movedBytes += work.bytes;
            busy.add(work.start);
            busy.add(work.start + work.duration);
        }
    });
    if (sums.empty()) return {};

    WorkMeter meter(capture, filter);
    const auto start = [&](const Event& event) {
        const auto& work = std::get<GpuWork>(event);
        if (counts(work)) meter.start(work, sums[{work.name, work.kind}].totals);
    };
    if (meter.hasBlocks())
        scanAll(
            capture, {busy.low, busy.high}, eventKinds<GpuWork>(),
            [&](std::span<const BlockEvent> events) { meter.take(events); }, start, stop);

    std::vector<KernelSummary> rows;
    rows.reserve(sums.size());
    for (const auto& [key, sum] : sums)
        rows.push_back({capture.catalog.texts[key.first], key.second, sum.totals, sum.movedBytes});
    sortLongestFirst(rows);
    return rows;
}

}  // namespace tidemark::server
