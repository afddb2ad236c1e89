#include "server/output/report/job_check.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "server/base/format.hpp"
#include "server/base/terminal.hpp"
#include "server/output/report/job_answers.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/sheet.hpp"

namespace tidemark::server {
namespace {

using protocol::JobProcess;

constexpr std::size_t kShownChecks = 5;

std::uint64_t leakedBytesIn(const CheckResult& result) {
    return result.leaks ? result.leaks->leaked.bytes : 0;
}

auto severityOf(const CheckResult& result) {
    return std::tuple(!result.passed(), !brokenParts(result).empty(), leakedBytesIn(result),
                      result.unfreed ? result.unfreed->bytes : 0);
}

class JobChecker {
public:
    JobChecker(const ProcessList& list, const Limits& limits, const ProcessChecker& checker)
        : list_(list), checker_(checker), check_{limits} {}

    JobCheck run() {
        for (const std::size_t process : list_.largestFirst()) take(checkOne(process));
        if (!fitsTimes_) std::rethrow_exception(timesError_);
        std::ranges::stable_sort(failed_, std::greater{}, &FailedProcess::first);
        for (const auto& [severity, process] : failed_) check_.failed.push_back(process);
        addDoubtsOfAll();
        addSums();
        return std::move(check_);
    }

private:
    using FailedProcess = std::pair<decltype(severityOf(std::declval<CheckResult>())), std::size_t>;

    // A program that calls exec gives up its blocks, and is not scanned. Nor is one that is still
    // running, which is a doubt of the job's.
    ProcessCheck checkOne(std::size_t process) {
        Limits limits = check_.limits;
        const JobProcess::State state = list_[process].row.state;
        if (state == JobProcess::State::Replaced ||
            (state == JobProcess::State::Running && list_.isBeingWritten())) {
            limits.maxLeaked.reset();
            limits.maxUnfreed.reset();
        }
        if (list_.residentPeak() && !isBounded()) limits.maxResident.reset();
        try {
            ProcessCheck checked = checker_(process, limits, true);
            fitsTimes_ = true;
            return checked;
        } catch (const Error&) {
            if (!timesError_ || process == list_.main()) timesError_ = std::current_exception();
        }
        return checker_(process, limits, false);
    }

    bool isBounded() const { return check_.limits.isBounded; }

    // A helper that ends at once, or has no such pool, hides nothing if another process is judged.
    static bool isFineIfOthersLackIt(const Doubt& doubt) {
        return doubt.kind == "too_short" || doubt.kind == "no_match" ||
               doubt.kind == "not_measured" || doubt.kind == "nothing_recorded";
    }

    void take(ProcessCheck checked) {
        CheckResult& result = checked.result;
        std::vector<Doubt> excusable;
        std::ranges::copy_if(result.doubts, std::back_inserter(excusable), isFineIfOthersLackIt);
        std::erase_if(result.doubts, isFineIfOthersLackIt);
        const bool hasNoMatch = std::ranges::count(excusable, "no_match", &Doubt::kind) != 0;
        if (!doubtsOfAll_) doubtsOfAll_ = excusable;
        std::erase_if(*doubtsOfAll_, [&](const Doubt& earlier) {
            const auto isSame = [&](const Doubt& doubt) {
                return doubt.kind == earlier.kind &&
                       (doubt.kind != "no_match" ||
                        doubt.message.starts_with(
                            earlier.message.substr(0, earlier.message.find(". "))));
            };
            return std::ranges::none_of(excusable, isSame) &&
                   (!hasNoMatch || earlier.kind == "no_match");
        });
        if (std::ranges::count(excusable, "too_short", &Doubt::kind) != 0) result.growth.reset();
        if (!result.resident) result.limits.maxResident.reset();

        leakedBytes_ += leakedBytesIn(result);
        unfreedBytes_ += result.unfreed ? result.unfreed->bytes : 0;
        hasScope_ |= checked.options.scope != Scope{} || !checked.options.filter.pools.empty();
        for (const CheckPart part : brokenParts(result)) check_.broken.insert(part);
        for (const Doubt& doubt : result.doubts)
            if (std::ranges::count(check_.processDoubts, doubt.cause, &Doubt::cause) == 0)
                check_.processDoubts.push_back(doubt);
        if (!result.passed()) failed_.emplace_back(severityOf(result), checked.process);
        if (checked.process == list_.main()) check_.main = checked;
        if (result.passed() && result.doubts.empty() && leakedBytesIn(result) == 0) return;
        std::vector<ProcessCheck>& worst = check_.worst;
        worst.push_back(std::move(checked));
        std::ranges::stable_sort(worst, std::greater{},
                                 [](const ProcessCheck& one) { return severityOf(one.result); });
        worst.resize(std::min(worst.size(), kShownChecks));
    }

    void addDoubtOnCrashBeforeEvents() {
        constexpr std::array kOrdinaryEnds{SIGINT, SIGTERM, SIGHUP, SIGPIPE};
        const auto crashed = std::ranges::find_if(list_.processes(), [&](const ListedProcess& one) {
            const int status = one.row.waitStatus;
            return !one.stream && status != protocol::kUnknownStatus && WIFSIGNALED(status) &&
                   std::ranges::count(kOrdinaryEnds, WTERMSIG(status)) == 0;
        });
        if (crashed != list_.processes().end())
            check_.doubts.push_back(
                {CheckPart::Capture, "killed", "a process crashed or was killed",
                 crashed->title() + " ended with " + describeEnding(crashed->row) + "."});
    }

    void addDoubtsOfAll() {
        check_.doubts = *doubtsOfAll_;
        for (const std::string& notice : list_.notices())
            check_.doubts.push_back(
                {CheckPart::Capture, "missed", "allocations or a process went unrecorded", notice});
        addDoubtOnCrashBeforeEvents();
        if (list_.isBeingWritten())
            check_.doubts.push_back(
                {CheckPart::Capture, "recording", "it is still being recorded",
                 "Some processes are still running. Record with --wait, or end them first."});
    }

    void addSum(CheckPart part, std::uint64_t bytes, std::uint64_t limit) {
        check_.sums.push_back({part, bytes, limit});
        if (bytes > limit) check_.broken.insert(part);
    }

    // The peaks of one pool or one stretch of time are limited for each process only.
    void addSums() {
        const Limits& limits = check_.limits;
        if (limits.maxPeak && !hasScope_ && !isBounded()) {
            const CombinedPeak peak = findJobPeak(list_, limits.maxPeak);
            addSum(CheckPart::Peak, peak.bytes, *limits.maxPeak);
            if (peak.bytes <= *limits.maxPeak && peak.upperBound > *limits.maxPeak)
                check_.doubts.push_back({CheckPart::Peak, "gap",
                                         "the job's peak is not known exactly",
                                         "Together, the processes may have held " +
                                             formatBytes(peak.upperBound) + "."});
        }
        if (limits.maxLeaked) addSum(CheckPart::Leaks, leakedBytes_, *limits.maxLeaked);
        if (limits.maxUnfreed) addSum(CheckPart::Unfreed, unfreedBytes_, *limits.maxUnfreed);
        if (limits.maxResident && list_.residentPeak() && !isBounded())
            addSum(CheckPart::Resident, list_.residentPeak()->residentBytes, *limits.maxResident);
    }

    const ProcessList& list_;
    const ProcessChecker& checker_;
    JobCheck check_;
    std::vector<FailedProcess> failed_;
    std::optional<std::vector<Doubt>> doubtsOfAll_;
    std::uint64_t leakedBytes_ = 0;
    std::uint64_t unfreedBytes_ = 0;
    bool hasScope_ = false;
    bool fitsTimes_ = false;
    std::exception_ptr timesError_;
};

std::string verdictOfJob(const ProcessList& list, const JobCheck& check) {
    constexpr std::size_t kNamedProcesses = 3;
    std::vector<Doubt> doubts = check.processDoubts;
    doubts.insert(doubts.end(), check.doubts.begin(), check.doubts.end());
    const std::string verdict = verdictOf(check.passed(), check.broken, doubts);
    if (check.failed.empty())
        return fmt::format("{} in the job of {}", verdict, formatProcesses(list.size()));
    std::vector<std::string> names;
    for (const std::size_t process : firstOf(check.failed, kNamedProcesses))
        names.push_back(list[process].title());
    if (check.failed.size() > kNamedProcesses) names.emplace_back("...");
    return fmt::format("{} in {} of {}: {}", verdict, formatCount(check.failed.size()),
                       formatProcesses(list.size()), fmt::join(names, ", "));
}

}  // namespace

bool JobCheck::passed() const {
    return broken.empty() && (limits.allowIncomplete || (doubts.empty() && processDoubts.empty()));
}

JobCheck checkJob(const ProcessList& list, const Limits& limits, const ProcessChecker& checker) {
    return JobChecker(list, limits, checker).run();
}

void writeTextJobCheck(std::ostream& out, const ProcessList& list, const JobCheck& check) {
    const bool bold = check.main.options.bold;
    for (const ProcessCheck& one : check.worst.empty() ? std::span(&check.main, 1) : check.worst) {
        out << "==> " << printable(list[one.process].title()) << " <==\n";
        writeCheckSections(out, *one.capture, one.result, one.options);
        out << '\n';
    }
    out << "==> the job <==\n";
    Page page(out, bold);
    page.heading("Job",
                 fmt::format("{} in {}", formatProcesses(list.size()), formatDuration(list.end())));
    if (check.failed.size() > kShownChecks)
        page.line(formatCount(check.failed.size() - kShownChecks) +
                  " more fail too; --process picks one.");
    for (const Doubt& doubt : check.doubts) page.paragraph(doubt.message);
    if (!check.doubts.empty() && !check.limits.allowIncomplete)
        page.line("The check fails on what it cannot judge; --allow-incomplete accepts that.");
    for (const auto& [part, bytes, limit] : check.sums)
        page.heading(std::string(titleOf(part)) + " of the job",
                     fmt::format("{}, {} is {} the limit of {}", bytes > limit ? "FAILED" : "ok",
                                 formatBytes(bytes),
                                 bytes > limit ? formatBytes(bytes - limit) + " over" : "within",
                                 formatBytes(limit)));
    if (check.broken.contains(CheckPart::Peak))
        page.line("'tidemark report --at peak' shows what all the processes held then.");
    writeVerdict(out, "Check", verdictOfJob(list, check), bold);
}

void writeJsonJobCheck(std::ostream& out, const ProcessList& list, const JobCheck& check) {
    JsonWriter json(out);
    json.object([&] {
        json.field("passed", check.passed());
        json.field("verdict", verdictOfJob(list, check));
        writeCheckFields(json, *check.main.capture, check.main.result, check.main.options);
        json.key("job").object([&] {
            json.field("process_count", list.size());
            writeDoubts(json, check.doubts);
            for (const JobCheck::Sum& sum : check.sums)
                json.key(keyOf(sum.part)).object([&] {
                    json.field("passed", sum.bytes <= sum.limit);
                    json.field("bytes", sum.bytes);
                    json.field("limit_bytes", sum.limit);
                });
            json.key("failed").objects(
                check.failed,
                [&](std::size_t process) {
                    json.field("pid", list[process].row.pid);
                    json.field("name", list[process].row.name);
                },
                kOneLine);
        });
        json.key("processes").objects(check.worst, [&](const ProcessCheck& one) {
            json.field("name", list[one.process].row.name);
            json.field("passed", one.result.passed());
            json.field("verdict", verdictOf(one.result));
            writeCheckFields(json, *one.capture, one.result, one.options);
        });
    });
}

}  // namespace tidemark::server
