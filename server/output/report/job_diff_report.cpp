// The diff of two jobs, as text and as JSON. docs/reference/json.md lists the fields.
#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/base/format.hpp"
#include "server/base/terminal.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/job_difference.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/question.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

// One figure of the job as a whole. A side has nothing if it was not measured.
struct JobFigure {
    std::string_view title;
    std::string_view key;
    std::optional<std::uint64_t> before;
    std::optional<std::uint64_t> after;
};

// Those in bytes, where there is no question.
std::vector<JobFigure> figuresOfJobs(const JobDiffSide& before, const JobDiffSide& after) {
    const auto resident = [](const JobDiffSide& side) -> std::optional<std::uint64_t> {
        const std::optional<protocol::JobPeak> peak = residentPeakOf(side.list);
        return peak ? std::optional(peak->residentBytes) : std::nullopt;
    };
    std::vector<JobFigure> figures{
        {"peak", "peak"},
        {"resident peak", "resident_peak"},
        {"leaked", "leaks", before.total.leakedBytes, after.total.leakedBytes}};
    if (!after.isWhole()) return figures;
    figures[0].before = before.answers.peak().bytes;
    figures[0].after = after.answers.peak().bytes;
    figures[1].before = resident(before);
    figures[1].after = resident(after);
    return figures;
}

bool isEitherSampled(const JobDifference& difference) {
    const auto isSampled = [](const ProcessList& list) {
        return isEstimate(overviewOf(*list.open(list.main())));
    };
    return isSampled(difference.before.list) || isSampled(difference.after.list);
}

std::set<std::string> caveatsOfBoth(const JobDifference& difference) {
    std::set<std::string> caveats = difference.before.caveats;
    caveats.insert(difference.after.caveats.begin(), difference.after.caveats.end());
    return caveats;
}

// One that stands for the kind: of the later job, unless it is gone.
std::pair<const ProcessList&, std::size_t> exampleOf(const JobDifference& difference,
                                                     const KindChange& kind) {
    if (kind.members.after.empty()) return {difference.before.list, kind.members.before.front()};
    return {difference.after.list, kind.members.after.front()};
}

class TextJobDiff {
public:
    TextJobDiff(std::ostream& out, const JobDifference& difference)
        : out_(out),
          difference_(difference),
          before_(difference.before),
          after_(difference.after),
          question_(after_.answers.leaderOptions().question),
          page_(out, after_.answers.options().bold) {}

    void write() {
        writeSide("Before", before_, &before_.list != &after_.list);
        writeSide("After", after_, true);
        writeSums();
        writeKinds();
        if (!difference_.mostChanged) return;
        const auto [earlier, later] = *difference_.mostChanged;
        const std::string was = before_.list[earlier].title();
        const std::string is = after_.list[later].title();
        out_ << fmt::format("\n==> {}, which changed most; --process picks another <==\n",
                            printable(was == is ? is : was + " and " + is));
        writeTextDiff(out_, before_.open(earlier).value(), after_.open(later).value());
    }

private:
    using enum Table::Style;

    std::string bytes(std::uint64_t figure) const {
        return markedIf(isSampled_, formatBytes(figure));
    }

    void writeSide(std::string_view title, const JobDiffSide& side, bool withWarnings) {
        constexpr std::size_t kWarningsOfASide = 3;
        const std::string& moment = side.answers.options().description;
        page_.heading(title,
                      fmt::format("{}, {}, {}", side.name,
                                  !moment.empty() ? moment
                                                  : formatProcesses(side.list.size()) + " in " +
                                                        formatDuration(side.list.end()),
                                  side.list.isBeingWritten() ? "still being recorded"
                                  : side.isComplete          ? "complete"
                                                             : "incomplete"));
        if (!withWarnings) return;
        for (const JobWarning& warning : firstOf(side.warnings, kWarningsOfASide))
            page_.paragraph(describeWarning(side.list, warning));
        if (side.warnings.size() > kWarningsOfASide)
            page_.line(fmt::format("and {} more; tidemark report shows them",
                                   side.warnings.size() - kWarningsOfASide));
    }

    void writeSums() {
        Table table({{Left}, {Right, "before"}, {Right, "after"}, {Right, "change"}});
        const auto addCounts = [&](const std::string& title, ProcessSums::Figure figure) {
            const std::uint64_t was = before_.total.*figure;
            const std::uint64_t is = after_.total.*figure;
            table.add({title, formatCount(was), formatCount(is),
                       formatCountChange(static_cast<std::int64_t>(is - was))});
        };
        const std::vector<JobFigure> figures =
            question_
                ? std::vector<JobFigure>{{"bytes", "", before_.total.bytes, after_.total.bytes}}
                : figuresOfJobs(before_, after_);
        for (const auto& [title, key, was, is] : figures) {
            if (!was && !is) continue;
            const bool isRough = isSampled_ && key != "resident_peak";
            const auto text = [&](const std::optional<std::uint64_t>& figure) {
                return figure ? markedIf(isRough, formatBytes(*figure)) : "not known";
            };
            table.add({std::string(title), text(was), text(is),
                       was && is ? markedIf(isRough,
                                            formatByteChange(static_cast<std::int64_t>(*is - *was)))
                                 : ""});
        }
        if (question_) addCounts("blocks", &ProcessSums::count);
        addCounts("processes", &ProcessSums::processes);
        page_.heading(after_.list.isNarrowed() ? "Chosen processes" : "Job",
                      question_ ? "the sums over the processes" : "all processes together");
        page_.table(table);
        const Filter& filter = after_.answers.leaderOptions().filter;
        if (!filter.empty())
            page_.paragraph("Both hold only " +
                            describe(*after_.list.open(after_.answers.leader()), filter) + ".");
        for (const std::string& caveat : caveatsOfBoth(difference_)) page_.paragraph(caveat);
    }

    // "3 kinds grew, 1 came, and 5 are the same"
    std::string summaryOfKinds() const {
        std::string summary;
        for (const std::string_view verdict : {"grew", "shrank", "came", "went", "same"}) {
            const auto count = static_cast<std::uint64_t>(
                std::ranges::count(difference_.kinds, verdict, &KindChange::verdict));
            if (count == 0) continue;
            summary += fmt::format(
                "{} {}", summary.empty() ? formatCount(count, "kind") : ", " + formatCount(count),
                verdict == "same" ? "stayed the same" : verdict);
        }
        return summary;
    }

    // A new leak matters even if it is small beside the changes of other processes' peaks.
    std::set<std::size_t> shownKinds(std::size_t& changed) const {
        constexpr std::size_t kKindRows = 12;
        constexpr std::size_t kLeakingKindRows = 5;
        const std::vector<KindChange>& kinds = difference_.kinds;
        std::vector<std::size_t> order;
        for (std::size_t kind = 0; kind < kinds.size(); ++kind)
            if (kinds[kind].verdict() != "same" ||
                kinds[kind].changeOf(&ProcessSums::processes) != 0)
                order.push_back(kind);
        changed = order.size();
        const std::size_t top = after_.answers.options().top;
        const auto largest = firstOf(order, top != 0 ? top : kKindRows);
        std::set<std::size_t> shown(largest.begin(), largest.end());
        const auto newLeaks = [&](std::size_t kind) {
            return kinds[kind].changeOf(&ProcessSums::leakedBytes);
        };
        std::ranges::stable_sort(order, std::greater{}, newLeaks);
        for (const std::size_t kind : firstOf(order, kLeakingKindRows))
            if (newLeaks(kind) > 0) shown.insert(kind);
        return shown;
    }

    std::vector<std::string> cellsOf(const KindChange& kind) const {
        const auto [list, example] = exampleOf(difference_, kind);
        std::string name = list[example].row.name;
        if (!kind.members.before.empty())
            if (const std::string& was = before_.list[kind.members.before.front()].row.name;
                was != name)
                name += ", was " + was;
        const std::size_t parent = list[example].parent;
        const std::uint64_t was = kind.before.processes;
        const std::uint64_t is = kind.after.processes;
        const auto change = [&](ProcessSums::Figure figure) {
            const std::int64_t amount = kind.changeOf(figure);
            return amount != 0 ? markedIf(isSampled_, formatByteChange(amount)) : "";
        };
        const auto main = question_ ? &ProcessSums::bytes : &ProcessSums::peakBytes;
        const std::int64_t blocks = question_ ? kind.changeOf(&ProcessSums::count) : 0;
        const bool isByResident = kind.leading == &ProcessSums::residentPeakBytes;
        return {std::string(kind.verdict()),
                name,
                parent != example ? list[parent].row.name : "",
                was != is ? formatCount(was) + " to " + formatCount(is)
                : is > 1  ? formatCount(is)
                          : "",
                was != 0 ? bytes(kind.before.*main) : "",
                is != 0 ? bytes(kind.after.*main) : "",
                change(main),
                blocks != 0 ? markedIf(isSampled_, formatCountChange(blocks)) : "",
                change(&ProcessSums::leakedBytes),
                isByResident ? formatByteChange(kind.changeOf(kind.leading)) : ""};
    }

    void writeKinds() {
        Table table({{Left},
                     {Elastic, "process"},
                     {Elastic, "parent"},
                     {Right, "count"},
                     {Right, question_ ? "before" : "peak before"},
                     {Right, "after"},
                     {Right, "change"},
                     {Right, "blocks"},
                     {Right, "leaked"},
                     {Right, "peak RSS"}});
        std::size_t changed = 0;
        const std::set<std::size_t> shown = shownKinds(changed);
        bool hasSums = false;
        for (const std::size_t index : shown) {
            const KindChange& kind = difference_.kinds[index];
            table.add(cellsOf(kind));
            hasSums |= std::max(kind.before.processes, kind.after.processes) > 1;
        }
        page_.heading("Processes", summaryOfKinds());
        if (!shown.empty()) page_.table(table);
        if (changed > shown.size())
            page_.line(
                fmt::format("and {} more; --top shows them", formatCount(changed - shown.size())));
        if (hasSums && !question_)
            page_.paragraph("A row of several processes gives the sum of their own peaks.");
        if (!shown.empty() && difference_.kinds.front().verdict() == "came")
            page_.paragraph(
                "The largest change is a new process, which has nothing to be compared with. "
                "tidemark report --process NAME shows what it holds.");
    }

    std::ostream& out_;
    const JobDifference& difference_;
    const JobDiffSide& before_;
    const JobDiffSide& after_;
    const std::optional<Question>& question_;
    Page page_;
    bool isSampled_ = isEitherSampled(difference_);
};

class JsonJobDiff {
public:
    JsonJobDiff(std::ostream& out, const JobDifference& difference)
        : difference_(difference),
          before_(difference.before),
          after_(difference.after),
          json_(out) {}

    void write() {
        json_.object([&] {
            writeFirstProcesses();
            json_.key("job").object([&] { writeJob(); });
        });
    }

private:
    void writeFirstProcesses() {
        const std::optional<DiffSide> was = before_.open(before_.list.main());
        const std::optional<DiffSide> is = after_.open(after_.list.main());
        if (was && is) return writeDiffFields(json_, *was, *is);
        const auto plain = [](const JobDiffSide& side) {
            const ReportOptions& asked = side.answers.leaderOptions();
            return DiffSide{side.list.open(side.list.main()),
                            side.name,
                            {asked.top, false, asked.suppressions}};
        };
        json_.field("options_apply", false);
        writeDiffFields(json_, plain(before_), plain(after_));
    }

    void writeJob() {
        json_.field("complete", before_.isComplete && after_.isComplete);
        json_.field("estimated", isEitherSampled(difference_));
        json_.key("before").object([&] { writeSide(before_); });
        json_.key("after").object([&] { writeSide(after_); });
        json_.key("summary").object([&] {
            if (hasQuestion()) return writeAnswers(before_.total, after_.total);
            for (const JobFigure& figure : figuresOfJobs(before_, after_))
                writeBytes(figure.key, figure.before, figure.after);
        });
        json_.key("caveats").values(caveatsOfBoth(difference_));
        const auto kinds = firstOf(difference_.kinds, jsonGroupLimit(after_.answers.options().top));
        json_.key("kinds").objects(kinds, [&](const KindChange& kind) { writeKind(kind); });
        json_.field("kinds_omitted", difference_.kinds.size() - kinds.size());
        json_.key("most_changed");
        const bool isToldAbove = before_.list.size() == 1 && after_.list.size() == 1;
        if (!difference_.mostChanged || isToldAbove) return json_.null();
        const std::size_t earlier = difference_.mostChanged->first;
        const std::size_t later = difference_.mostChanged->second;
        json_.object([&] {
            json_.field("name", after_.list[later].row.name);
            writeDiffFields(json_, before_.open(earlier).value(), after_.open(later).value());
        });
    }

    bool hasQuestion() const { return after_.answers.leaderOptions().question.has_value(); }

    void writeSide(const JobDiffSide& side) {
        json_.field("complete", side.isComplete);
        json_.field("process_count", side.total.processes);
        json_.field("duration_ns", side.list.end());
        if (hasQuestion()) json_.field("description", side.answers.options().description);
        json_.key("warnings").objects(side.warnings, [&](const JobWarning& warning) {
            json_.field("message", warning.text);
            json_.field("processes", warning.processes);
        });
    }

    void writeBytes(std::string_view key, std::optional<std::uint64_t> was,
                    std::optional<std::uint64_t> is) {
        json_.key(key);
        if (!was || !is) return json_.null();
        json_.object(
            [&] {
                json_.field("bytes_change", static_cast<std::int64_t>(*is - *was));
                json_.field("bytes_before", *was);
                json_.field("bytes_after", *is);
            },
            kOneLine);
    }

    void writeAnswers(const ProcessSums& was, const ProcessSums& is) {
        const Change change{{.count = was.count, .bytes = was.bytes},
                            {.count = is.count, .bytes = is.bytes}};
        json_.key("changes").object([&] { writeChangeFields(json_, change, true); }, kOneLine);
    }

    void writeKind(const KindChange& kind) {
        const auto [list, example] = exampleOf(difference_, kind);
        const std::size_t parent = list[example].parent;
        const std::vector<std::size_t>& earlier = kind.members.before;
        json_.field("name", list[example].row.name);
        json_.fieldOrNull("name_before",
                          earlier.empty() ? nullptr : &before_.list[earlier.front()].row.name);
        json_.fieldIf(parent != example, "parent", list[parent].row.name);
        json_.field("change", kind.verdict());
        json_.field("processes_before", kind.before.processes);
        json_.field("processes_after", kind.after.processes);
        if (hasQuestion()) return writeAnswers(kind.before, kind.after);
        writeBytes("peaks", kind.before.peakBytes, kind.after.peakBytes);
        writeBytes("resident_peaks", kind.before.residentPeakBytes,
                   after_.isWhole() ? std::optional(kind.after.residentPeakBytes) : std::nullopt);
        writeBytes("leaks", kind.before.leakedBytes, kind.after.leakedBytes);
    }

    const JobDifference& difference_;
    const JobDiffSide& before_;
    const JobDiffSide& after_;
    JsonWriter json_;
};

}  // namespace

void writeTextJobDiff(std::ostream& out, const JobDifference& difference) {
    TextJobDiff(out, difference).write();
}

void writeJsonJobDiff(std::ostream& out, const JobDifference& difference) {
    JsonJobDiff(out, difference).write();
}

}  // namespace tidemark::server
