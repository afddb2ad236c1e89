// A gate for CI: limits on one capture, and who breaks them. It never passes what it did not see.
#pragma once

#include <set>

#include "server/analysis/findings/findings.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/analysis/resident_account.hpp"
#include "server/output/report/report.hpp"

namespace tidemark::server {

struct Limits {
    std::optional<std::uint64_t> maxPeak;
    std::optional<std::uint64_t> maxLeaked;
    std::optional<std::uint64_t> maxUnfreed;
    bool noGrowth = false;
    bool allowIncomplete = false;
    std::optional<std::uint64_t> warmUpSteps;
    TimeRange range = kAllTime;  // of the peak, of growth, and of the allocation of leaked blocks
    std::optional<std::uint64_t> maxResident;
    bool isBounded = false;  // a warm-up or a range was asked for

    bool concernBlocks() const { return maxPeak || maxLeaked || maxUnfreed || noGrowth; }
};

// The parts of a verdict: the capture as a whole, and each limit.
enum class CheckPart { Capture, Peak, Leaks, Unfreed, Growth, Resident };

// Something that the check did not see, and that could change its verdict.
struct Doubt {
    CheckPart part = CheckPart::Capture;
    std::string_view kind;   // a fixed word, such as "killed"; docs/reference/json.md lists them
    std::string_view cause;  // a few words for the verdict: "events were lost"
    std::string message;     // whole sentences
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
    // Those that were asked for.
    std::optional<Peak> peak;
    std::optional<Leaks> leaks;      // for either limit on them
    std::optional<Holders> unfreed;  // lost or not, largest first
    std::optional<Growth> growth;
    std::optional<ResidentState> resident;  // at its highest; nothing if it was not measured
    std::vector<Doubt> doubts;              // a limit that is broken has none

    bool isBroken(CheckPart limit) const;
    bool isDoubted(CheckPart part) const;
    bool fails(CheckPart part) const {
        return isBroken(part) || (isDoubted(part) && !limits.allowIncomplete);
    }
    bool passed() const;
};

// The options' scope, filter and suppressions apply. Throws Error if the warm-up leaves no step.
// `listed` is textCheckLimit() or jsonCheckLimit(), if the result will be written in only one way.
CheckResult runCheck(const Capture& capture, const Limits& limits, const ReportOptions& options,
                     const GroupLimit& listed = {});
GroupLimit textCheckLimit(const ReportOptions& options);
GroupLimit jsonCheckLimit(const ReportOptions& options);

void writeTextCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options);
void writeJsonCheck(std::ostream& out, const Capture& capture, const CheckResult& result,
                    const ReportOptions& options);

// The parts of those two, for a check of several processes.
std::string_view titleOf(CheckPart part);  // "Never freed"
std::string_view keyOf(CheckPart part);    // "unfreed"
std::set<CheckPart> brokenParts(const CheckResult& result);
// "passed", or such as "FAILED (leaks; incomplete capture: it was cut short)"
std::string verdictOf(bool passed, const std::set<CheckPart>& broken,
                      const std::vector<Doubt>& doubts);
std::string verdictOf(const CheckResult& result);
void writeCheckSections(std::ostream& out, const Capture& capture, const CheckResult& result,
                        const ReportOptions& options);
// Unlike a heading, it is never clipped, since a CI log may show only this line.
void writeVerdict(std::ostream& out, std::string_view title, const std::string& verdict, bool bold);
void writeDoubts(JsonWriter& json, const std::vector<Doubt>& doubts);
void writeCheckFields(JsonWriter& json, const Capture& capture, const CheckResult& result,
                      const ReportOptions& options);

}  // namespace tidemark::server
