#include "server/analysis/findings/what_if_curve.hpp"

#include "server/analysis/findings/slack.hpp"
#include "server/query/coverage.hpp"
#include "server/query/curve_painter.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kMaxRuns = 1 << 19;

class RunWriter final : public SlackListener {
public:
    RunWriter(std::vector<SampleRun>& runs, std::optional<std::size_t> finding,
              const Capture& capture)
        : runs_(runs),
          finding_(finding),
          runSamples_(2 * overviewOf(capture).events / kMaxRuns + 1),
          longestRun_(overviewOf(capture).end / static_cast<Time>(kMaxRuns)) {
        runs_.push_back({.count = 1});
    }

    void live(std::size_t /*scope*/, std::int64_t bytes) override { bytes_ += bytes; }

    void absent(std::size_t /*scope*/, std::uint32_t finding, std::int64_t bytes) override {
        if (finding_.value_or(finding) == finding) bytes_ -= bytes;
    }

    void settle(std::size_t /*scope*/, Time time) override {
        SampleRun& run = runs_.back();
        time = std::max(time, run.end);
        const auto value = static_cast<double>(bytes_);
        const SampleRun sample{
            .begin = time, .end = time, .min = value, .max = value, .last = value, .count = 1};
        if (run.count >= runSamples_ || time - run.begin > longestRun_)
            return runs_.push_back(sample);
        run.absorb(sample);
        ++run.count;
    }

private:
    std::vector<SampleRun>& runs_;
    std::optional<std::size_t> finding_;
    std::uint64_t runSamples_;
    Time longestRun_;
    std::int64_t bytes_ = 0;
};

}  // namespace

WhatIfCurve::WhatIfCurve(CapturePtr capture, const Findings& findings,
                         std::optional<std::size_t> finding, const Scope& scope,
                         const std::stop_token& stop)
    : capture_(std::move(capture)) {
    const Slack none;
    RunWriter writer(runs_, finding, *capture_);
    replaySlack(*capture_, findings.slack ? *findings.slack : none, {scope}, writer, stop);
}

Curve WhatIfCurve::in(const Viewport& view) const {
    const Columns columns(view);
    if (columns.empty()) return Curve(columns.count());
    CurvePainter painter(columns);
    auto run = std::ranges::lower_bound(runs_, view.range.begin, {}, &SampleRun::end);
    if (run != runs_.begin()) --run;
    for (; run != runs_.end() && run->begin <= view.range.end; ++run) painter.add(*run);
    return painter.finish(*capture_, blindSpotsOf(*capture_));
}

}  // namespace tidemark::server
