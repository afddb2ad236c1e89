// The JSON report on a job. docs/reference/json.md lists its fields.
#include <sys/wait.h>

#include "server/analysis/caveats.hpp"
#include "server/output/report/job_answers.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/question.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

using protocol::JobProcess;

// The others have only what the job's table says.
constexpr std::size_t kFullyReportedProcesses = 500;

class JsonJob {
public:
    JsonJob(std::ostream& out, const JobAnswers& answers)
        : answers_(answers), list_(answers.list()), json_(out) {}

    void write() {
        const SummedList leaks = answers_.leaks();
        json_.object([&] {
            writeReport(list_.main());
            if (answers_.options().groupsByProcess)
                json_.key("selection").object([&] { writeSelection(); });
            json_.key("job").object([&] { writeJob(leaks); });
            const std::set<std::size_t> inFull = fullyReported(leaks);
            json_.key("processes").open('[');
            for (std::size_t process = 0; process < list_.size(); ++process) {
                if (inFull.contains(process))
                    json_.object([&] { writeReport(process); });
                else
                    json_.object([&] { writeBrief(process); }, kOneLine);
            }
            json_.close(']');
        });
    }

private:
    // Those that leak or have warnings come before the largest.
    std::set<std::size_t> fullyReported(const SummedList& leaks) const {
        std::vector<std::size_t> order = list_.largestFirst();
        std::ranges::stable_sort(order, std::greater{}, [&](std::size_t process) {
            const auto leaked = leaks.bytesByProcess.find(process);
            return std::tuple(process == list_.main() || process == answers_.leader(),
                              list_[process].row.hasWarnings,
                              leaked != leaks.bytesByProcess.end() ? leaked->second : 0);
        });
        const auto chosen =
            firstOf(order, std::max(kFullyReportedProcesses, answers_.options().top));
        return {chosen.begin(), chosen.end()};
    }

    void writePlace(std::size_t index) {
        constexpr std::array kStates{"running", "ended", "replaced", "replaced", "left_running"};
        const ListedProcess& process = list_[index];
        const JobProcess& row = process.row;
        const bool hasStatus = row.waitStatus != protocol::kUnknownStatus;
        json_.field("name", row.name);
        json_.fieldIf(process.parent != index, "parent_pid", list_[process.parent].row.pid);
        json_.field("state", kStates.at(static_cast<std::size_t>(row.state)));
        json_.fieldIf(hasStatus && WIFEXITED(row.waitStatus), "exit_status",
                      WEXITSTATUS(row.waitStatus));
        json_.fieldIf(hasStatus && WIFSIGNALED(row.waitStatus), "signal", WTERMSIG(row.waitStatus));
        json_.field("offset_ns", list_.offsetOf(index));
        json_.field("bytes_at_job_peak", answers_.peak().shares[index]);
        json_.field("resident_bytes_at_job_peak", process.residentAtPeak);
    }

    void writeReport(std::size_t process) {
        writePlace(process);
        std::optional<JobAnswers::Opened> opened = answers_.open(process);
        if (!opened) {
            const ReportOptions& asked = answers_.leaderOptions();
            opened = {list_.open(process), {asked.top, false, asked.suppressions}};
            json_.field("options_apply", false);
        }
        if (answers_.options().groupsByProcess) opened->options.question.reset();
        writeReportFields(json_, *opened->capture, opened->options);
    }

    void writeBrief(std::size_t process) {
        const JobProcess& row = list_[process].row;
        writePlace(process);
        json_.field("brief", true);
        json_.field("duration_ns", row.duration);
        json_.key("process").object(
            [&] {
                json_.field("pid", row.pid);
                json_.field("name", row.name);
            },
            kOneLine);
        json_.key("total").object(
            [&] {
                json_.field("allocations", row.allocations);
                json_.field("peak_bytes", row.peakBytes);
            },
            kOneLine);
    }

    void writeJob(const SummedList& leaks) {
        const CombinedPeak& peak = answers_.peak();
        bool isComplete = false;
        const std::vector<JobWarning> warnings = answers_.warnings(isComplete);
        json_.field("complete", isComplete);
        json_.field("recording", list_.isBeingWritten());
        json_.field("process_count", list_.size());
        json_.field("start_unix_ns", list_.startUnixNs());
        json_.field("duration_ns", list_.end());
        writePeakFields(json_, peak, isEstimate(overviewOf(*list_.open(list_.main()))));
        const std::optional<protocol::JobPeak> measured = residentPeakOf(list_);
        const protocol::JobPeak resident = measured.value_or(protocol::JobPeak());
        json_.fieldIf(measured.has_value(), "resident_peak_bytes", resident.residentBytes);
        json_.fieldIf(measured.has_value(), "resident_peak_time_ns",
                      resident.unixNs - list_.startUnixNs());
        json_.key("warnings").objects(warnings, [&](const JobWarning& warning) {
            json_.field("message", warning.text);
            json_.field("processes", warning.processes);
        });
        json_.field("leaked_bytes", leaks.bytes);
        writeRows("leaks", leaks);
        if (answers_.leaderOptions().question)
            json_.key("selection").object([&] { writeSelection(); });
    }

    void writeSelection() {
        if (!selection_) selection_ = answers_.selection();
        const Question& question = answers_.leaderOptions().question.value();
        const JobOptions& options = answers_.options();
        json_.field("description",
                    options.description.empty() ? question.description : options.description);
        json_.field("metric", nameOf(question.metric));
        json_.field("group_by", options.groupsByProcess ? "process" : nameOf(question.grouping));
        json_.field("count", selection_->count);
        json_.field("bytes", selection_->bytes);
        writeRows("groups", *selection_);
    }

    void writeRows(std::string_view name, const SummedList& list) {
        json_.key(name).objects(
            firstOf(list.rows, jsonGroupLimit(answers_.options().top)),
            [&](const SummedList::Row& row) {
                json_.field("name", row.lines.front().function);
                json_.field("location", row.lines.front().location);
                json_.field("count", row.count);
                json_.field("bytes", row.bytes);
                json_.field("estimated", row.isEstimate);
                json_.key("pids").open('[', kOneLine);
                for (const std::size_t process : row.processes) json_.value(list_[process].row.pid);
                json_.close(']');
            },
            kOneLine);
    }

    const JobAnswers& answers_;
    const ProcessList& list_;
    JsonWriter json_;
    std::optional<SummedList> selection_;
};

}  // namespace

void writeJsonJob(std::ostream& out, const JobAnswers& answers) { JsonJob(out, answers).write(); }

}  // namespace tidemark::server
