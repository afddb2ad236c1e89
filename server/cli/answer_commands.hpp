// The commands that answer questions about captures: report, diff and check.
#pragma once

#include <algorithm>

#include "server/analysis/compare/process_list.hpp"
#include "server/base/error.hpp"
#include "server/output/report/question.hpp"

namespace tidemark::server {

// As the user gave them. An empty text was not given.
struct AnswerOptions {
    std::vector<std::string> files;
    bool json = false;
    std::size_t top = 0;
    std::vector<std::string> suppressions;
    FilterWords filter;
    TimeWords times;
    std::string metric;
    std::string grouping;
    std::string process;

    Suppressions readRules() const;
    // All of them, before anything is printed, so that a bad one leaves no output half written.
    // Each is narrowed to `process`, and has its main capture open.
    std::vector<ProcessList> listAll(ProcessList::Extent extent) const;
    // The times as they are on one process's clock. Throws Error if it had not started by then.
    TimeWords timesFor(const ProcessList& list, std::size_t index) const;
    ReportOptions optionsFor(const Capture& capture, const Suppressions& rules) const;
    Question questionFor(const Capture& capture, const ReportOptions& options,
                         const TimeWords& when) const;
    bool asksQuestion() const;
};

inline constexpr std::string_view kByProcess = "process";

struct ReportCommand : AnswerOptions {
    std::string tree;
    std::string order;
    bool histograms = false;
    bool zones = false;
    bool kernels = false;
    bool findings = false;
    bool jobOnly = false;

    void run() const;
};

struct DiffCommand : AnswerOptions {
    void run() const;
};

struct CheckCommand : AnswerOptions {
    std::optional<std::string> maxPeak;
    std::optional<std::string> maxLeaked;
    std::optional<std::string> maxUnfreed;
    std::optional<std::string> maxResident;
    bool noGrowth = false;
    bool allowIncomplete = false;
    std::optional<std::uint64_t> warmUpSteps;

    // Throws CheckFailed once it has said why.
    void run() const;
};

struct CheckFailed {};

// The enumerator at the place of `name`; the first if it is empty.
template <class Enum>
Enum enumeratorOf(const std::vector<std::string>& names, const std::string& name) {
    return static_cast<Enum>(name.empty() ? 0 : std::ranges::find(names, name) - names.begin());
}

// Calls `answer`, and names the file in any Error if there are several.
template <class Answer>
auto aboutFile(const AnswerOptions& options, std::size_t file, const Answer& answer) {
    try {
        return answer();
    } catch (const Error& error) {
        if (options.files.size() == 1) throw;
        throw Error(options.files[file] + ": " + error.what());
    }
}

bool terminalTakesBold();

// One result as it is. Several get their files' names, or in JSON become an array.
void printEach(const AnswerOptions& options, const std::function<void(std::size_t)>& print);

}  // namespace tidemark::server
