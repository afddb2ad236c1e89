// The live bytes that a program would have had, with the lifetimes of findings tightened.
#pragma once

#include "server/analysis/findings/findings.hpp"
#include "server/model/series.hpp"
#include "server/query/curves.hpp"

namespace tidemark::server {

// Making one replays the capture. It is then cheap to draw at any zoom, from any thread.
class WhatIfCurve {
public:
    // `finding` is a place in `findings.list`; with none, all of them are acted on. `capture` is
    // the one that they were found in. For a finding with no savings, this is the real curve.
    WhatIfCurve(CapturePtr capture, const Findings& findings, std::optional<std::size_t> finding,
                const Scope& scope, const std::stop_token& stop = {});

    // Like memoryCurve().
    Curve in(const Viewport& view) const;

private:
    CapturePtr capture_;
    std::vector<SampleRun> runs_;
};

}  // namespace tidemark::server
