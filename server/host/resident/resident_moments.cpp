#include "server/host/resident/resident_moments.hpp"

#include <algorithm>
#include <cmath>

#include "server/query/resident.hpp"

namespace tidemark::server {
namespace {

using protocol::ResidentBreakdown;
using protocol::ResidentKind;
using protocol::ResidentSample;

// RSS often stays up after the blocks that raised it are freed, and then creeps a little higher.
// The peak is described as it was reached, unless a later moment is higher by one part in this
// many.
constexpr std::uint64_t kPeakShare = 100;
constexpr std::uint64_t kLeastStepShare = 8;  // of that margin
constexpr std::uint64_t kEstimateShare = 50;
constexpr std::uint64_t kLeastDoubtBytes = std::uint64_t{1} << 20;
constexpr protocol::Time kLastingTime = 100'000'000;
constexpr protocol::Time kLastingShareOfRun = 5;

std::uint64_t freeBytesIn(const ResidentBreakdown& breakdown) {
    return sampleOf(breakdown)[ResidentKind::AllocatorFree];
}

double byteSecondsOf(const ResidentBreakdown& breakdown) {
    return static_cast<double>(freeBytesIn(breakdown)) *
           static_cast<double>(breakdown.info.duration);
}

}  // namespace

ResidentBreakdown ResidentMoments::Moment::breakdown() const {
    return {{.time = reading.time,
             .isEstimate = estimate.doubtBytes >
                           std::max(kLeastDoubtBytes, estimate.parts.total() / kEstimateShare),
             .ownBytes = estimate.ownBytes,
             .swapBytes = reading.kernel.swapBytes},
            namedParts(shownParts(estimate, reading), heaps)};
}

void ResidentMoments::add(const ResidentReading& reading, const ResidentEstimate& estimate,
                          const ResidentCount& count) {
    const ResidentReading before = last_.reading;
    last_ = {reading, estimate, count.pages.heaps};
    followPeak();
    creditLateMappings();
    followFree(before);
}

void ResidentMoments::followPeak() {
    const ResidentSample& now = last_.estimate.parts;
    const ResidentSample& described = peak_.estimate.parts;
    const std::uint64_t margin = described.total() / kPeakShare;
    if (now.total() > highest_.total()) highest_ = now;
    // A copy from the parent takes memory too, although it leaves RSS as it was.
    const bool hasCopiedMore =
        now[ResidentKind::Copied] > described[ResidentKind::Copied] + margin &&
        now.total() + margin >= highest_.total();
    // The last step of a rise may be small, and would leave too little of the margin for creep.
    const bool isStillRising = now.total() > described.total() &&
                               now[ResidentKind::LiveBlocks] >
                                   described[ResidentKind::LiveBlocks] + margin / kLeastStepShare;
    if (now.total() > described.total() + margin || isStillRising || hasCopiedMore) peak_ = last_;
}

// The pages of mappings are found some time after their first use, and are unexplained until then.
void ResidentMoments::creditLateMappings() {
    const ResidentSample& now = last_.estimate.parts;
    ResidentSample& described = peak_.estimate.parts;
    const auto fallOf = [](std::uint64_t before, std::uint64_t after) {
        return before - std::min(before, after);
    };
    const std::uint64_t explained =
        fallOf(fallOf(described[ResidentKind::Unexplained], now[ResidentKind::Unexplained]),
               fallOf(described.total(), now.total()));
    const std::uint64_t found =
        std::min(explained, fallOf(now[ResidentKind::Mappings], described[ResidentKind::Mappings]));
    described[ResidentKind::Unexplained] -= found;
    described[ResidentKind::Mappings] += found;
}

void ResidentMoments::refinePeak(const ResidentCount& count) {
    const ResidentEstimate refined = estimateResident(count, peak_.reading);
    const auto errorOf = [](const ResidentEstimate& estimate) {
        return estimate.doubtBytes + 4 * estimate.parts[ResidentKind::Unexplained];
    };
    if (errorOf(refined) >= errorOf(peak_.estimate)) return;
    if (highest_.time == peak_.reading.time) highest_ = refined.parts;
    peak_.estimate = refined;
    peak_.heaps = count.pages.heaps;
}

ResidentBreakdown ResidentMoments::peak() const {
    Moment peak = peak_;
    ResidentSample& parts = peak.estimate.parts;
    // What RSS crept up by goes to the parts that have risen, of which code is the likeliest.
    for (std::size_t kind = protocol::kResidentKinds; kind-- != 0;)
        if (parts.total() < highest_.total() && parts.bytes[kind] < highest_.bytes[kind])
            parts.bytes[kind] += std::min(highest_.total() - parts.total(),
                                          highest_.bytes[kind] - parts.bytes[kind]);
    ResidentBreakdown breakdown = peak.breakdown();
    breakdown.info.moment = protocol::ResidentMoment::Peak;
    return breakdown;
}

std::size_t ResidentMoments::levelOf(std::uint64_t bytes) {
    return static_cast<std::size_t>(std::log2(static_cast<double>(bytes + 1)) * kLevelsPerDoubling);
}

void ResidentMoments::followFree(const ResidentReading& before) {
    const client::LiveFigures& live = last_.reading.live;
    const bool onlyFrees =
        live.blocks < before.live.blocks &&
        live.allocations - before.live.allocations < (before.live.blocks - live.blocks) / 4;
    if (!onlyFrees && !isExiting_) steadyTime_ += last_.reading.time - before.time;
    freeSince_.resize(
        levelOf(shownParts(last_.estimate, last_.reading)[ResidentKind::AllocatorFree]) + 1,
        steadyTime_);
    judgeProposal();
}

void ResidentMoments::proposeFree(FreeState state) {
    if (!isExiting_) proposal_ = std::move(state);
    judgeProposal();
}

// A state lasts while three quarters of its free bytes stay free.
void ResidentMoments::judgeProposal() {
    const auto prolong = [this](ResidentBreakdown& state) {
        const std::size_t level = levelOf(freeBytesIn(state) / 4 * 3) + 1;
        if (level < freeSince_.size()) state.info.duration = steadyTime_ - freeSince_[level];
        return level < freeSince_.size();
    };
    if (isMostFreeLasting_) isMostFreeLasting_ = prolong(mostFree_->breakdown);
    if (!proposal_) return;
    ResidentBreakdown& proposed = proposal_->breakdown;
    if (!prolong(proposed)) return proposal_.reset();
    const protocol::Time lasting = std::min(kLastingTime, last_.reading.time / kLastingShareOfRun);
    if (proposed.info.duration < lasting ||
        (mostFree_ && byteSecondsOf(proposed) < byteSecondsOf(mostFree_->breakdown)))
        return;
    mostFree_ = std::exchange(proposal_, std::nullopt);
    isMostFreeLasting_ = true;
}

}  // namespace tidemark::server
