// When live bytes are read in order to judge growth: at the ends of steps, or else at even times.
#pragma once

#include "server/query/spans.hpp"

namespace tidemark::server {

struct Reading {
    Time time = 0;
    double at = 0;  // the step's number, or the time
};

struct Readings {
    std::vector<Reading> list;
    bool bySteps = false;
    std::string problem;  // a sentence, if the list is empty
};

Readings planReadings(const Capture& capture, const std::vector<StepRange>& steps,
                      std::optional<std::uint64_t> warmUpSteps);

// At even times after the last step, if the run goes on for longer than its steps took. Else none.
Readings planReadingsAfter(const Capture& capture, const std::vector<StepRange>& steps);

}  // namespace tidemark::server
