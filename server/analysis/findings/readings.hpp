// When live bytes are read in order to judge growth: at the ends of steps, or else all the time.
#pragma once

#include "server/query/spans.hpp"

namespace tidemark::server {

struct StepEnd {
    Time time = 0;
    double number = 0;
};

struct Readings {
    TimeRange range;             // what is live at its start is no growth
    std::vector<StepEnd> steps;  // if there are none, the range is judged by time
    std::string problem;         // a sentence, if growth cannot be judged

    bool bySnapshots = false;  // the steps are the snapshots of an imported file

    bool bySteps() const { return !steps.empty(); }
};

Readings planReadings(const Capture& capture, const std::vector<StepRange>& steps,
                      std::optional<std::uint64_t> warmUpSteps, const TimeRange& range);

// For the time after the last step, if the run goes on for longer than its steps took.
std::optional<Readings> planReadingsAfter(const Capture& capture,
                                          const std::vector<StepRange>& steps, TimeRange range);

}  // namespace tidemark::server
