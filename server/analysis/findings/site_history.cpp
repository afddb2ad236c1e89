#include "server/analysis/findings/site_history.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxSamples = 128;
constexpr std::int64_t kNoiseShare = 20;  // one in this many of the most that a site held
// A smaller fall hides no growth.
constexpr std::int64_t kLeastFallShare = 10;
// A thread may have to wait for a core in the middle of a realloc.
constexpr Slot kLongestBriefFall = 100'000'000;

}  // namespace

void SiteHistory::add(Slot slot, std::int64_t bytes) {
    append({slot, slot, bytes, bytes, bytes});
    while (samples_.size() > kMaxSamples) {
        ++widthBits_;
        for (const SiteSample& sample : std::exchange(samples_, {})) append(sample);
    }
}

void SiteHistory::append(const SiteSample& sample) {
    if (samples_.empty() || samples_.back().first >> widthBits_ != sample.first >> widthBits_)
        return samples_.push_back(sample);
    SiteSample& last = samples_.back();
    last = {last.first, sample.last, std::min(last.floor, sample.floor),
            std::max(last.ceiling, sample.ceiling), sample.bytes};
}

void BriefFallFilter::add(SiteHistory& history, Slot time, std::int64_t bytes) {
    if (history.samples().empty()) return history.add(time, bytes);
    if (fallTime_ != kNoFall) {
        const Slot length = time - fallTime_;
        timeInFalls_ += length;
        // Otherwise ever larger temporaries would pass for a block that stays.
        const bool isMostlyHeld = timeInFalls_ <= (time - history.samples().front().first) / 2;
        if (bytes >= history.samples().back().bytes && length <= kLongestBriefFall && isMostlyHeld)
            fallTime_ = kNoFall;
        finish(history);
    }
    const std::int64_t held = history.samples().back().bytes;
    if (held - bytes <= held / kLeastFallShare) return history.add(time, bytes);
    fallTime_ = time;
    fallBytes_ = bytes;
}

void BriefFallFilter::finish(SiteHistory& history) {
    if (fallTime_ != kNoFall) history.add(std::exchange(fallTime_, kNoFall), fallBytes_);
}

std::size_t samplesBeforeFall(std::span<const SiteSample> samples) {
    const std::int64_t noise =
        std::ranges::max(samples, {}, &SiteSample::bytes).bytes / kNoiseShare;
    std::size_t top = samples.size() - 1;
    for (std::size_t at = top; at-- > 0 && samples[at].bytes >= samples[top].bytes - noise;)
        if (samples[at].bytes > samples[top].bytes) top = at;
    std::size_t kept = top + 1;
    while (kept < samples.size() && samples[kept].bytes >= samples[top].bytes - noise) ++kept;
    return kept;
}

std::vector<std::size_t> gainsOf(std::span<const SiteSample> samples, std::int64_t start) {
    std::vector<std::size_t> gains;
    std::int64_t highest = start;
    for (std::size_t at = 0; at < samples.size(); ++at) {
        if (samples[at].bytes > highest) gains.push_back(at);
        highest = std::max(highest, samples[at].bytes);
    }
    return gains;
}

}  // namespace tidemark::server
