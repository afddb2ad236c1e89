// The parts of the JSON outputs that tell of one capture.
#pragma once

#include "server/output/report/json_stacks.hpp"
#include "server/query/holders.hpp"
#include "server/query/overview.hpp"
#include "server/query/pointer_scans.hpp"

namespace tidemark::server {

struct Change;
struct CombinedPeak;
struct DeviceAnswer;
struct Difference;
struct Finding;
struct Findings;
struct KernelSummary;
struct Leaks;
struct Question;
struct ReportOptions;
struct Selection;

inline constexpr auto kOneLine = JsonWriter::Layout::OneLine;

// How many groups of a list get a stack each. `top` may raise it.
std::size_t jsonGroupLimit(std::size_t top);

// Each method adds fields to the object that is open.
struct JsonSheet {
    // `top` may raise the number of groups in a list that get a stack each.
    JsonSheet(JsonWriter& writer, const Capture& ofCapture, std::size_t top = 0);

    // `complete`, `process`, `caveats` and the like.
    void recording() const;
    void process() const;
    void totals(const protocol::Totals& figures, const Scope& scope) const;
    // A number of blocks, or null if the capture does not know them.
    void count(std::string_view name, std::uint64_t blocks) const;
    void device(std::int32_t number) const;
    void stack(std::string_view name, StackIndex index) const;
    // `stack`, and `joined_stacks` if the sites have others too.
    void largestStack(StackIndex leader, std::span<const SiteIndex> sites) const;
    void group(const HolderGroup& holder, Grouping grouping = Grouping::StackAndLabel) const;
    void holders(const std::string& name, const Holders& list,
                 Grouping grouping = Grouping::StackAndLabel) const;
    // `scan`, `leaks`, `reachable`, `runtime_kept`, `suppressed` and `suppressions`.
    void leaks(const Leaks& sorted) const;
    // `holders`, which is empty if `scan` is null.
    void holderTree(const ScanPtr& scan) const;
    // This capture is the later side.
    void changes(const std::string& name, const Capture& before, const Difference& difference,
                 Grouping grouping = Grouping::StackAndLabel) const;

    void finding(const Finding& found) const;
    void findings(const Findings& found) const;
    void selection(const Question& question, const Selection& selected) const;
    void zones(const std::vector<ZoneSummary>& table) const;
    void kernels(const std::vector<KernelSummary>& table) const;
    void devices(const std::vector<DeviceAnswer>& answers) const;
    void failures() const;

    JsonWriter& json;
    const Capture& capture;
    const Overview& overview;
    std::size_t groupLimit;
    mutable JsonStacks stacks;
};

// All that a report on one capture has.
void writeReportFields(JsonWriter& json, const Capture& capture, const ReportOptions& options);
void writePeakFields(JsonWriter& json, const CombinedPeak& peak, bool estimated);
void writeChangeFields(JsonWriter& json, const Change& change, bool hasCounts);

}  // namespace tidemark::server
