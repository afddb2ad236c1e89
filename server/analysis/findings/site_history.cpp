#include "server/analysis/findings/site_history.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxSamples = 128;
constexpr std::int64_t kNoiseShare = 20;  // one in this many of the most that a site held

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
