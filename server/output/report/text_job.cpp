// The report on a job of several processes: the job as a whole, and then its largest process.
#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/base/terminal.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/process_table.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kProcessRows = 12;
constexpr std::size_t kJobLeakRows = 5;
constexpr std::size_t kJobListRows = 20;
constexpr std::size_t kMostWarnings = 8;
constexpr std::size_t kDetailedProcesses = 5;

class TextJob {
public:
    TextJob(std::ostream& out, const JobAnswers& answers)
        : out_(out), answers_(answers), list_(answers.list()), page_(out, answers.options().bold) {}

    void write() {
        writeOpening();
        const ReportOptions& options = answers_.leaderOptions();
        if (options.asksForOverview()) return writeOverview();
        const std::optional<Question>& question = options.question;
        const bool isList = question && !question->tree && !question->histograms;
        if (isList) writeSummedSelection(*question);
        if (!isList || options.zones || options.kernels || options.findings)
            writeEachInDetail(isList);
    }

private:
    std::size_t rowsOr(std::size_t usual) const {
        return answers_.options().top != 0 ? answers_.options().top : usual;
    }

    void writeOpening() {
        bool isComplete = false;
        const std::vector<JobWarning> warnings = answers_.warnings(isComplete);
        page_.heading(
            list_.isNarrowed() ? "Chosen processes" : "Job",
            fmt::format("{} in {}, {}", formatProcesses(list_.size()), formatDuration(list_.end()),
                        list_.isBeingWritten() ? "still being recorded"
                        : isComplete           ? "complete"
                                               : "incomplete"));
        for (const JobWarning& warning : firstOf(warnings, kMostWarnings)) {
            // The largest process's own report has it.
            if (warning.processes == 1 && warning.process == answers_.leader() &&
                answers_.leaderOptions().asksForOverview())
                continue;
            page_.paragraph(describeWarning(list_, warning));
        }
        if (warnings.size() > kMostWarnings)
            page_.line(fmt::format("and {} more warnings", warnings.size() - kMostWarnings));
    }

    void writeOverview() {
        writePeak();
        const SummedList leaks = answers_.leaks();
        writeProcessTable(page_, list_, leaks, std::max(kProcessRows, answers_.options().top));
        if (leaks.bytesByProcess.size() > leaks.bytesByProcess.count(answers_.leader())) {
            page_.heading("Leaks of the job",
                          fmt::format("{} in {}", formatBytes(leaks.bytes),
                                      formatProcesses(leaks.bytesByProcess.size())));
            writeRows(leaks, rowsOr(kJobLeakRows), false);
        }
        writeOthersFindings();
        writeTitle(answers_.leader(), ", the largest; --process picks another");
        writeTextReport(out_, *list_.open(answers_.leader()), answers_.leaderOptions());
    }

    void writePeak() {
        const CombinedPeak& peak = answers_.peak();
        const bool isSampled = isEstimate(overviewOf(*list_.open(list_.main())));
        std::string summary =
            fmt::format("{} in blocks at {}", markedIf(isSampled, formatBytes(peak.bytes)),
                        formatDuration(peak.time));
        if (formatBytes(peak.upperBound) != formatBytes(peak.bytes))
            summary += fmt::format(" (at most {})", formatBytes(peak.upperBound));
        const std::optional<protocol::JobPeak> resident = residentPeakOf(list_);
        if (resident)
            summary += fmt::format(
                "; {} resident at {}", formatBytes(resident->residentBytes),
                formatDuration(std::max<Time>(resident->unixNs - list_.startUnixNs(), 0)));
        page_.heading("Peak of the job", summary);
        page_.paragraph(
            std::string("Shared pages count once. A row gives the pid and the peaks of its largest "
                        "process") +
            (resident ? ", and the share that they all had in the job's resident peak." : "."));
    }

    void writeRows(const SummedList& list, std::size_t rows, bool byCount) {
        using enum Table::Style;
        Table table(
            {{Right}, {Right}, {Right}, {Elastic}, {Left}, {Elastic}, {Elastic}, {Elastic}});
        std::uint64_t restBytes = list.bytes;
        for (const SummedList::Row& row : firstOf(list.rows, rows)) {
            const std::string bytes = markedIf(row.isEstimate, formatBytes(row.bytes));
            const std::string blocks = markedIf(row.isEstimate, formatCount(row.count, "block")) +
                                       (row.count == 1 ? " " : "");
            std::vector<std::string> cells =
                byCount ? std::vector{blocks, formatShare(row.count, list.count), bytes}
                        : std::vector{bytes, formatShare(row.bytes, list.bytes), blocks};
            std::string tag = row.tag;
            std::string processes = answers_.options().groupsByProcess
                                        ? ""
                                        : "in " + describeProcesses(list_, row.processes);
            for (const StackLine& line : row.lines) {
                cells.insert(cells.end(), {line.function, line.location, line.caller,
                                           std::exchange(tag, ""), std::exchange(processes, "")});
                table.add(std::exchange(cells, std::vector<std::string>(3)));
            }
            restBytes -= row.bytes;
        }
        page_.table(table);
        if (restBytes != 0) page_.line("and more, " + formatBytes(restBytes));
        for (const std::string& caveat : list.caveats) page_.paragraph(caveat);
    }

    void writeSummedSelection(const Question& question) {
        const SummedList selection = answers_.selection();
        const std::string& description = answers_.options().description;
        page_.heading("Blocks",
                      fmt::format("{} in {} of {}, {}", formatBytes(selection.bytes),
                                  formatCount(selection.count, "block"),
                                  formatProcesses(selection.bytesByProcess.size()),
                                  description.empty() ? question.description : description));
        writeRows(selection, rowsOr(kJobListRows), goesByCount(question.metric));
    }

    // The main process and the largest few, with one of each name.
    std::vector<std::size_t> notableProcesses() const {
        std::vector<std::size_t> notable;
        std::set<std::string_view> names;
        for (const std::size_t process : list_.largestFirst())
            if (process == list_.main() || (notable.size() < kDetailedProcesses &&
                                            names.insert(list_[process].row.name).second))
                notable.push_back(process);
        return notable;
    }

    // Those of a process that is small beside the job would only distract.
    void writeOthersFindings() {
        constexpr std::uint64_t kLeastShare = 20;
        for (const std::size_t process : notableProcesses()) {
            if (process == answers_.leader()) continue;
            const std::optional<JobAnswers::Opened> opened = answers_.open(process);
            if (!opened) continue;
            const Findings findings = Answers(*opened->capture, opened->options, false).findings();
            const auto first = std::ranges::find_if(findings.list, [&](const Finding& finding) {
                return finding.kind != FindingKind::Temporary &&
                       finding.bytes >= answers_.peak().bytes / kLeastShare;
            });
            if (first == findings.list.end()) continue;
            page_.heading("Finding in " + list_[process].title(),
                          findings.list.size() == 1
                              ? "1"
                              : "the first of " + formatCount(findings.list.size()));
            Sheet sheet(page_, *opened->capture, 1);
            writeFinding(sheet, *first, false);
        }
    }

    static bool hasAnswer(const JobAnswers::Opened& opened) {
        const ReportOptions& options = opened.options;
        Answers answers(*opened.capture, options, false);
        return options.question || (options.zones && !answers.zones().empty()) ||
               (options.kernels && !answers.kernels().empty()) ||
               (options.findings && !answers.findings().list.empty());
    }

    // Trees, histograms and tables are not summed.
    void writeEachInDetail(bool isListWritten) {
        constexpr std::size_t kMostTried = 100;
        const std::vector<std::size_t> order = list_.largestFirst();
        std::size_t tried = 0;
        std::size_t written = 0;
        for (; tried < std::min(order.size(), kMostTried) && written < kDetailedProcesses;
             ++tried) {
            std::optional<JobAnswers::Opened> opened = answers_.open(order[tried]);
            if (opened && isListWritten) opened->options.question.reset();
            if (!opened || (!hasAnswer(*opened) && order[tried] != answers_.leader())) continue;
            writeTitle(order[tried], "");
            writeTextReport(out_, *opened->capture, opened->options);
            ++written;
        }
        if (tried < order.size())
            out_ << fmt::format("\nThis leaves out {} with lower peaks; --process picks one.\n",
                                formatProcesses(order.size() - tried));
    }

    void writeTitle(std::size_t process, std::string_view remark) {
        out_ << fmt::format("\n==> {}{} <==\n", printable(list_[process].title()), remark);
    }

    std::ostream& out_;
    const JobAnswers& answers_;
    const ProcessList& list_;
    Page page_;
};

}  // namespace

void writeTextJob(std::ostream& out, const JobAnswers& answers) { TextJob(out, answers).write(); }

}  // namespace tidemark::server
