#include "server/host/resident/resident_watch.hpp"

#include "client/system/clock.hpp"
#include "server/host/scan/scan_failure.hpp"
#include "server/query/resident.hpp"

namespace tidemark::server {
namespace {

using protocol::ResidentBreakdown;
using protocol::ResidentKind;
using protocol::ResidentSample;

// Changes are measured against the resident bytes, as one part in this many.
constexpr std::uint64_t kShareWorthASample = 500;
constexpr std::uint64_t kShareWorthABreakdown = 100;
constexpr std::uint64_t kShareWorthACount = 50;
constexpr std::uint64_t kShareOfCopiesWorthACount = 8;  // of the inherited bytes
constexpr std::uint64_t kLeastChangeBytes = std::uint64_t{32} << 10;
constexpr std::uint64_t kLeastBytesWorthACount = std::uint64_t{512} << 10;
constexpr std::uint64_t kLeastBytesForAYield = std::uint64_t{8} << 20;
constexpr std::int64_t kLateStartNs = 50'000'000;
// An ordinary count leaves enough of the budget for those that matter more.
constexpr double kCountsInReserve = 2;

std::uint64_t distanceBetween(std::uint64_t one, std::uint64_t other) {
    return std::max(one, other) - std::min(one, other);
}

bool differ(const ResidentSample& one, const ResidentSample& other, std::uint64_t share) {
    std::uint64_t distance = 0;
    for (std::size_t kind = 0; kind < protocol::kResidentKinds; ++kind)
        distance += distanceBetween(one.bytes[kind], other.bytes[kind]);
    return distance >= std::max(kLeastChangeBytes, one.total() / share);
}

}  // namespace

ResidentWatch::ResidentWatch(const protocol::Process& process, const client::SharedRegion& region,
                             client::Collector& collector, std::uint64_t limitBytes,
                             bool hasRecorder)
    : process_(process),
      region_(region),
      collector_(collector),
      limitBytes_(limitBytes),
      hasRecorder_(hasRecorder),
      counter_(process, *region, collector, hasRecorder),
      copies_(process, collector, counter_) {
    if (process.wasAttached) kernelsPeakBytes_ = client::procfs::resident(process.pid).peakBytes;
    if (process.forkedFrom == 0) return;
    const client::procfs::Resident kernel = client::procfs::resident(process.pid);
    const std::uint64_t faults = client::procfs::minorFaults(process.pid);
    count_ = countAtFork(kernel, faults);
    copyFaults_ = {faults, kernel.anonymousBytes + kernel.sharedBytes};
    counter_.beginWith(kernel.anonymousBytes);
    if (kernel.anonymousBytes < CopyWatch::kLeastParentBytes) return;
    parent_ = client::procfs::parentOf(process.pid);
    parentsActivity_ = client::procfs::activity(parent_);
    // Its recording begins with its first allocation, and the parent may have written much by then.
    if (client::readClock(CLOCK_REALTIME) - client::procfs::startUnixNs(process.pid) > kLateStartNs)
        parentsCopyFaultBytes_ = kernel.anonymousBytes;
}

ResidentSample ResidentWatch::sample(const client::procfs::Resident& kernel) {
    take(read(kernel), false);
    lookForCopies();
    return sampleOf(moments_.last());
}

ResidentSample ResidentWatch::sampleInPause(const client::procfs::Resident& kernel,
                                            bool isExiting) {
    take(read(kernel), isExiting);
    if (isExiting) moments_.beginExit();
    return sampleOf(moments_.last());
}

void ResidentWatch::noteOomKill(std::uint64_t limitBytes) {
    wasOomKilled_ = true;
    if (limitBytes != 0) limitBytes_ = limitBytes;
}

ResidentBreakdown ResidentWatch::mostFree() const {
    const auto& state = moments_.mostFree();
    return state ? state->breakdown : ResidentBreakdown{};
}

void ResidentWatch::finish(std::uint64_t peakBytes) {
    if (latest_.kernel.anonymousBytes != 0 && !region_->scans.hasReachedEnd) {
        client::procfs::Resident kernel = latest_.kernel;
        kernel.peakBytes = peakBytes;
        addSpikeBefore(read(kernel));
    }
    writeBreakdowns(true);
}

// The events are read up to the instant of the kernel's figures, however long that takes.
ResidentReading ResidentWatch::read(const client::procfs::Resident& kernel) {
    if (process_.forkedFrom != 0 || kernel.anonymousBytes >= CopyWatch::kLeastParentBytes)
        copyFaultBytes_ += copyFaults_.advance(client::procfs::minorFaults(process_.pid), kernel);
    if (parent_ != 0) followParent();
    collector_.catchUp();
    ResidentReading reading{collector_.now(), kernel, collector_.takeLiveFigures()};
    if (hasRecorder_) reading.ringBytes = region_.touchedBytes();
    reading.copyFaultBytes = copyFaultBytes_;
    reading.parentsCopyFaultBytes = parentsCopyFaultBytes_;
    return reading;
}

// A page that the parent writes to or gives up may be left to this process alone.
void ResidentWatch::followParent() {
    const client::procfs::Activity now = client::procfs::activity(parent_);
    const client::procfs::Activity before = std::exchange(parentsActivity_, now);
    const std::int64_t faulted = std::max<std::int64_t>(now.faults - before.faults, 0) *
                                 static_cast<std::int64_t>(ProcessMemory::kPageBytes);
    parentsCopyFaultBytes_ +=
        std::max<std::int64_t>(faulted - (now.residentBytes - before.residentBytes), 0);
    if (now.residentBytes == 0) parent_ = 0;
}

void ResidentWatch::take(const ResidentReading& reading, bool isLastChance) {
    addSpikeBefore(reading);
    mostBlockBytes_ = std::max(mostBlockBytes_, reading.live.mostBlockBytes);
    latest_ = reading;
    latest_.live.mostBlockBytes = mostBlockBytes_;
    if (isCountDue(latest_, isLastChance))
        count(latest_);
    else
        add(latest_);
    writeBreakdowns(false);
}

// The kernel keeps the highest RSS, so no peak is lost between two readings.
void ResidentWatch::addSpikeBefore(const ResidentReading& reading) {
    const client::procfs::Resident& kernel = reading.kernel;
    const bool hasFallen =
        kernel.peakBytes > kernel.total() || reading.live.mostBlockBytes - reading.live.blockBytes >
                                                 kernel.total() / kShareWorthABreakdown;
    if (kernel.peakBytes > kernelsPeakBytes_ && hasFallen) {
        ResidentReading spike = readingOfSpike(latest_, reading);
        spike.live.mostBlockBytes = std::max(mostBlockBytes_, spike.live.mostBlockBytes);
        add(spike);
    }
    kernelsPeakBytes_ = std::max(kernelsPeakBytes_, kernel.peakBytes);
}

bool ResidentWatch::isCountDue(const ResidentReading& reading, bool isLastChance) const {
    // A job may have thousands of children that are too small to matter.
    if (!hasCounted_ && region_->scans.isFirst && (isLastChance || !hasRecorder_)) return true;
    if (!hasCounted_ && process_.wasAttached) return true;
    const ResidentEstimate estimate = estimateResident(count_, reading);
    const std::uint64_t total = estimate.parts.total();
    const std::uint64_t notable = std::max(kLeastBytesWorthACount, total / kShareWorthACount);
    if (estimate.doubtBytes < notable) return false;
    const std::uint64_t unexplained = estimate.parts[ResidentKind::Unexplained];
    const std::uint64_t inherited = count_.pages.parts[ResidentKind::Inherited];
    const bool hasNews =
        (inherited > notable && estimate.doubtBytes > inherited / kShareOfCopiesWorthACount) ||
        unexplained > count_.pages.parts[ResidentKind::Unexplained] + notable ||
        (hasMuchFree(estimate.parts) && estimate.parts[ResidentKind::AllocatorFree] / 3 * 2 >
                                            count_.pages.parts[ResidentKind::AllocatorFree]);
    if (isLastChance) return hasNews || counter_.isLastCountAffordable(reading);
    return counter_.affordableCounts(reading) >=
           (hasNews || !hasCounted_ ? 1 : 1 + kCountsInReserve);
}

void ResidentWatch::count(const ResidentReading& reading) {
    const client::LongWork work(*region_);
    hasCounted_ = true;
    PageCounter::Result counted;
    try {
        counted = counter_.count(reading);
    } catch (const ScanFailure&) {
        // It has just ended, or may not be looked into. What no event accounts for stays
        // unexplained.
        return add(reading);
    }
    count_ = {reading, counted.pages, copyYieldOf(counted.pages, reading)};
    // What the process did during the count is settled now, or it would stay in doubt for good.
    ResidentSample& parts = count_.pages.parts = estimateResident(count_, reading).parts;
    parts[ResidentKind::Files] = parts[ResidentKind::Shared] = 0;
    mostBlockBytes_ = count_.reading.live.mostBlockBytes = reading.live.blockBytes;
    moments_.refinePeak(count_);
    add(count_.reading);
    if (!hasMuchFree(counted.pages.parts)) return;

    ResidentMoments::FreeState state{withLimit(moments_.last())};
    protocol::ResidentInfo& info = state.breakdown.info;
    info.moment = protocol::ResidentMoment::MostFree;
    info.allocator = nameOf(counted.pages.keeperOfFree);
    info.arenas = counted.pages.arenasWithFree;
    if (counted.knowsAllBlocks) {
        const std::uint64_t freeBytes = sampleOf(state.breakdown)[ResidentKind::AllocatorFree];
        info.releasableBytes =
            std::min(freeBytes, counted.pages.wholeFreeBytes + reading.live.lazilyFreedBytes);
        info.pinnedBytes = freeBytes - info.releasableBytes;
    }
    std::vector<client::Index> sites(counted.pins.size());
    std::ranges::transform(counted.pins, sites.begin(), &Pin::site);
    state.sites = collector_.keepSites(sites);
    for (const Pin& pin : counted.pins)
        state.breakdown.pins.push_back(
            {(*state.sites)[pin.site].id, pin.count, pin.bytes, pin.freeBytes});
    moments_.proposeFree(std::move(state));
}

void ResidentWatch::add(const ResidentReading& reading) {
    const ResidentEstimate estimate = estimateResident(count_, reading);
    moments_.add(reading, estimate, count_);
    const ResidentSample parts = shownParts(estimate, reading);
    if (!differ(parts, writtenSample_, kShareWorthASample)) return;
    writtenSample_ = parts;
    collector_.write(writtenSample_);
}

// Pages also come and go with no event, as in the heap of a runtime.
double ResidentWatch::copyYieldOf(const PageCount& pages, const ResidentReading& reading) const {
    const std::uint64_t suspect = likelyCopiesBetween(count_.reading, reading);
    if (suspect < kLeastBytesForAYield) return count_.copyYield;
    const std::uint64_t before = count_.pages.parts[ResidentKind::Inherited];
    const std::uint64_t copied = before - std::min(before, pages.parts[ResidentKind::Inherited]);
    return static_cast<double>(std::min(copied, suspect)) / static_cast<double>(suspect);
}

void ResidentWatch::lookForCopies() {
    std::optional<CopyWatch::Copies> copies = copies_.look(latest_);
    if (!copies) return;
    ResidentBreakdown breakdown = last();
    breakdown.info.moment = protocol::ResidentMoment::MostCopied;
    breakdown.info.isEstimate = copies->isEstimate;
    breakdown.info.copiedBytes = copies->bytes;
    breakdown.info.copiers = copies->children;
    breakdown.copies = std::move(copies->sites);
    collector_.write(std::move(breakdown), std::move(copies->keptSites));
}

void ResidentWatch::writeBreakdowns(bool evenIfAlike) {
    const auto write = [&](const ResidentBreakdown& breakdown,
                           std::shared_ptr<const client::LiveSites> sites = nullptr) {
        ResidentBreakdown& written = written_[static_cast<std::size_t>(breakdown.info.moment)];
        const bool isOutdated =
            differ(sampleOf(breakdown), sampleOf(written), kShareWorthABreakdown) ||
            breakdown.info.isEstimate != written.info.isEstimate ||
            breakdown.info.duration > 2 * written.info.duration;
        if (breakdown.parts.empty() || !(isOutdated || evenIfAlike)) return;
        written = breakdown;
        collector_.write(breakdown, std::move(sites));
    };
    write(peak());
    write(last());
    if (const auto& state = moments_.mostFree()) write(state->breakdown, state->sites);
}

ResidentBreakdown ResidentWatch::withLimit(ResidentBreakdown breakdown) const {
    breakdown.info.limitBytes = limitBytes_;
    breakdown.info.endsInOomKill =
        wasOomKilled_ && breakdown.info.moment == protocol::ResidentMoment::Last;
    return breakdown;
}

}  // namespace tidemark::server
