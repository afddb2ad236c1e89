// The sections of a text report, and what they share.
#pragma once

#include <map>
#include <set>

#include "server/output/report/page.hpp"
#include "server/query/holders.hpp"
#include "server/query/overview.hpp"
#include "server/query/pointer_scans.hpp"

namespace tidemark::server {

struct DeviceAnswer;
struct Difference;
struct Finding;
struct Findings;
struct KernelSummary;
struct Leaks;
struct Question;
struct RowStacks;
struct Selection;

template <class T>
std::span<const T> firstOf(const std::vector<T>& items, std::size_t count) {
    return std::span(items).first(std::min(count, items.size()));
}

// A page that tells of one capture.
struct Sheet {
    Sheet(Page& onPage, const Capture& ofCapture, std::size_t rows);

    // With the mark of an estimate, if the scope or the group has sampled blocks.
    std::string bytes(std::uint64_t figure, const Scope& scope = {}) const;
    std::string bytes(std::uint64_t figure, const HolderGroup& group) const;
    // Counts are empty if the capture does not know its blocks.
    std::string blocks(std::uint64_t figure, const Scope& scope = {}) const;
    std::string blocks(std::uint64_t figure, const HolderGroup& group) const;
    std::string count(std::uint64_t figure, const Scope& scope = {}) const;
    // "1.41 MiB in 90 blocks", or only the bytes if the capture does not know its blocks.
    std::string bytesInBlocks(std::uint64_t figure, std::uint64_t blockCount,
                              const Scope& scope = {}) const;
    std::string time(Time figure) const;
    // The same, or "none".
    std::string sum(const Holders& holders, const Scope& scope = {}) const;
    // "\"w\" in tensors"
    std::string tagOf(const HolderGroup& group) const;
    // "a 3 MiB, b 2 MiB, and 4 more"
    std::string listLargest(const std::map<std::string, std::uint64_t>& parts, const Scope& scope,
                            std::size_t limit) const;
    void countTheRest(std::size_t all, std::size_t shown, std::string_view detail = "") const;
    void sayOnce(const std::string& sentence);
    // Pools, places and anomalies are few as a rule, and each one matters.
    std::size_t longTop() const { return std::max<std::size_t>(top, 16); }

    Page& page;
    const Capture& capture;
    const Overview& overview;
    std::size_t top;
    std::set<std::string> said;
};

struct HolderLayout {
    Grouping grouping = Grouping::StackAndLabel;
    bool byCount = false;
    std::size_t depth = 1;  // the most lines that one stack gets
};

// All that writeHolders() needs of a list to show `rows` of it.
inline GroupLimit textLimit(std::size_t rows, Grouping grouping = Grouping::StackAndLabel) {
    return {.perPool = rows, .joinsRelatedStacks = grouping == Grouping::StackAndLabel};
}

// What stands in the place of a stack. Empty if the grouping is by stack.
std::string titleOfGroup(const HolderGroup& group, Grouping grouping);

// The program, and the caveats.
void writeRecording(Sheet& sheet);
// `holders` were found with textLimit(), and are in the order of `layout`.
void writeHolders(Sheet& sheet, const Holders& holders, const HolderLayout& layout = {});
// "103 KiB lost in 101 blocks", "4.10 KiB in 3 blocks, never freed" or "none"
std::string sumOfLeaks(const Sheet& sheet, const Leaks& leaks);
// The lists, what is still reachable, and what the runtimes and the suppressions took.
void writeLeaks(Sheet& sheet, const Leaks& leaks, std::size_t depth);
// Nothing if `scan` is null. It leaves out the holders of what `leaks` says the runtimes keep.
void writeHolderSection(Sheet& sheet, const ScanPtr& scan, const Leaks& leaks);
// `leaks` is from findLeaksIn().
void writeRequestedScan(Sheet& sheet, const Leaks& leaks);
void writeOwners(Sheet& sheet, const Holders& owners, const Scope& scope);
// The sheet's capture is the later side.
void writeChanges(Sheet& sheet, const Capture& before, const Difference& difference,
                  Grouping grouping);
void writeSelection(Sheet& sheet, const Question& question, const Selection& selection);
void writeDevice(Sheet& sheet, const DeviceAnswer& device);
void writeFailures(Sheet& sheet);
void writeZones(Sheet& sheet, const std::vector<ZoneSummary>& zones, const std::string& summary,
                bool inFull);
void writeKernels(Sheet& sheet, const std::vector<KernelSummary>& kernels,
                  const std::string& summary, bool inFull);
void writeFinding(Sheet& sheet, const Finding& finding, bool inFull);
void writeFindings(Sheet& sheet, const Findings& findings, bool inFull);
void writeAnomalies(Sheet& sheet);

// Adds a row for each line of a stack, with `lead` before the first.
void addStack(Table& table, std::string lead, const RowStacks& row, std::size_t depth);

}  // namespace tidemark::server
