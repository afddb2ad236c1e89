// A gate for CI: limits on one capture, and who breaks them.
#pragma once

#include "server/findings/findings.hpp"
#include "server/leaks/leaks.hpp"
#include "server/report/report.hpp"

namespace tidemark::server {

struct Limits {
    std::optional<std::uint64_t> maxPeak;
    std::optional<std::uint64_t> maxLeaked;
    bool noGrowth = false;
    bool allowIncomplete = false;
    std::optional<std::uint64_t> warmUpSteps;
};

struct CheckResult {
    struct Peak {
        std::uint64_t bytes = 0;
        Time time = 0;
        Holders holders;
    };
    struct Growth {
        Findings findings;                // without the suppressed ones
        std::vector<Finding> suppressed;  // the largest few
    };

    Limits limits;
    bool complete = false;
    std::uint64_t pausedAllocations = 0;
    // Those that were asked for.
    std::optional<Peak> peak;
    std::optional<Leaks> leaks;
    std::optional<Growth> growth;

    bool failsCompleteness() const { return !complete && !limits.allowIncomplete; }
    bool failsPeak() const { return peak && peak->bytes > limits.maxPeak; }
    bool failsLeaks() const { return leaks && leaks->leaked.bytes > limits.maxLeaked; }
    bool failsGrowth() const { return growth && !growth->findings.list.empty(); }
    bool passed() const {
        return !failsCompleteness() && !failsPeak() && !failsLeaks() && !failsGrowth();
    }
};

// The options' scope, filter and suppressions apply. Throws Error if the warm-up leaves no step.
CheckResult runCheck(const Capture& capture, const Limits& limits, const ReportOptions& options);

void writeTextCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options);
void writeJsonCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options);

}  // namespace tidemark::server
