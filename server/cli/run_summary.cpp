#include "server/cli/run_summary.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "server/analysis/resident_account.hpp"
#include "server/base/format.hpp"
#include "server/cli/commands.hpp"
#include "server/host/record/ending_capture.hpp"
#include "server/output/report/job_answers.hpp"

namespace tidemark::server {
namespace {

bool isSampled(const RecordedProcess& recorded) { return recorded.process.sampleBytes != 0; }

std::string peakOf(const RecordedProcess& recorded) {
    return markedIf(isSampled(recorded), formatBytes(recorded.total.peakBytes));
}

std::optional<ResidentAccount> residentAccountOf(const RecordedProcess& recorded) {
    if (recorded.residentPeak.parts.empty()) return std::nullopt;
    ResidentAccount account{ResidentState(recorded.residentPeak),
                            ResidentState(recorded.residentLast)};
    if (!recorded.residentMostFree.parts.empty())
        account.mostFree.emplace(recorded.residentMostFree);
    account.recordedPeakBytes = recorded.hostPeakBytes;
    account.hasBlocks = recorded.total.hasHadBlock() ||
                        std::ranges::count(recorded.notices, protocol::NoticeKind::Missed,
                                           &protocol::Notice::kind) == 0;
    account.wasOomKilled = recorded.residentLast.info.endsInOomKill;
    return account;
}

void sayFigures(const RecordedProcess& recorded) {
    const std::optional<ResidentAccount> resident = residentAccountOf(recorded);
    if (resident && !resident->hasBlocks) return say(resident->explainDifference());
    const protocol::Totals& total = recorded.total;
    const auto mark = [&](const std::string& figure) {
        return markedIf(isSampled(recorded), figure);
    };
    say(fmt::format(
        "{}: peak {}, {} in {}, {} in {} live at the end", recorded.title(), peakOf(recorded),
        mark(formatBytes(total.allocatedBytes)), mark(formatCount(total.allocations, "allocation")),
        mark(formatBytes(total.liveBytes())), mark(formatCount(total.liveCount(), "block"))));
    if (isSampled(recorded))
        say("figures with ~ are estimates, from one sample in about " +
            formatBytes(recorded.process.sampleBytes));
    if (resident && (resident->differsMuch() || resident->wasOomKilled))
        say(resident->explainDifference());
}

std::string leaksOf(const RecordedProcess& recorded, const Suppressions& rules) {
    try {
        for (const JobListing::Process& listed : listJob(recorded.path()).processes)
            if (listed.stream && listed.stream->id == recorded.entry->stream())
                return summariseLeaks(recorded.ending.empty()
                                          ? *listed.stream
                                          : makeEndingCapture(*listed.stream, recorded.ending),
                                      rules);
        return "its detail was dropped to keep the file small";
    } catch (const std::exception& error) {
        return error.what();
    }
}

void sayLeaks(const RunResult& result, const Suppressions& rules) {
    say((result.others != 0 ? result.program->title() + " itself: " : "") +
        leaksOf(*result.program, rules));
    for (const std::string& problem : result.symbolProblems) say("warning: " + problem);
    if (!result.symbolProblems.empty())
        say("for names, install its -dbgsym package or use 'tidemark symbolize --debug-dir'");
}

void sayTroubles(const RunResult& result) {
    for (const auto& [text, processes] : result.troubles)
        say(processes > 1 ? fmt::format("in {}: {}", formatProcesses(processes), text) : text);
    if (result.untoldTroubles != 0)
        say(fmt::format("and {} more such lines", result.untoldTroubles));
}

void sayOthers(const RunResult& result, bool isSaved, const Suppressions& rules) {
    say(fmt::format("other processes: {}; the largest is {} (pid {}), with a peak of {}",
                    formatCount(result.others), result.largest->title(),
                    result.largest->process.pid, peakOf(*result.largest)));
    if (const std::optional<RecordedProcess>& leakiest = result.leakiest; leakiest && isSaved)
        say(fmt::format("the child {} (pid {}): {}", leakiest->title(), leakiest->process.pid,
                        leaksOf(*leakiest, rules)));
    if (result.leaking > 1 && isSaved)
        say(fmt::format("{} of the other processes have lost blocks; the report adds them up",
                        formatCount(result.leaking)));
}

std::string quotedForShell(const std::string& word) {
    const auto isPlain = [](unsigned char c) { return std::isalnum(c) || std::strchr("/._-+", c); };
    if (std::ranges::all_of(word, isPlain)) return word;
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return quoted + "'";
}

// Under mpirun, each rank has a `tidemark` of its own, which knows only how the others are named.
void sayHowToCompare(const RunResult& result) {
    std::string files;
    if (result.rankFiles.size() > 1) {
        for (const std::string& path : result.rankFiles) files += " " + quotedForShell(path);
    } else if (result.lowestRank == 0) {
        for (const std::string& part : result.rankPattern)
            files += (files.empty() ? " " : "[0-9]*") + quotedForShell(part);
    }
    if (!files.empty()) say("compare the ranks with: tidemark report" + files);
}

}  // namespace

void saySummary(const std::string& program, const RunResult& result, const Suppressions& rules) {
    if (WIFSIGNALED(result.waitStatus) && !(result.program && result.program->tellsOfSignal))
        say(fmt::format("{} was ended by a signal: {}", program,
                        strsignal(WTERMSIG(result.waitStatus))));
    sayTroubles(result);
    const bool isSaved = !result.saved.path.empty() && result.saved.failure.empty();
    if (result.program && !result.saved.path.empty())
        sayFigures(*result.program);
    else
        say("nothing was recorded of " + program);
    if (result.program && isSaved) sayLeaks(result, rules);
    if (result.others != 0) sayOthers(result, isSaved, rules);
    if (isSaved && (result.program || result.others != 0))
        say("saved " + result.saved.path +
            (result.saved.trimmed ? ", with only the newest detail" : "") +
            "; read it with 'tidemark report' or 'tidemark view'");
    sayHowToCompare(result);
}

void sayGoesOn(const std::vector<protocol::JobProcess>& running, std::uint64_t keepBytes) {
    const protocol::JobProcess& first = running.front();
    say(fmt::format(
        "{}{} still running, so recording goes on in the background{}",
        first.pid != 0 ? fmt::format("{} (pid {})", first.name, first.pid) : first.name,
        running.size() == 1 ? " is" : fmt::format(" and {} more are", running.size() - 1),
        keepBytes != 0 ? ", within " + formatBytes(keepBytes) + " on disk" : ""));
    say(
        fmt::format("it ends with the last process, or with 'tidemark stop {}'; to wait for that, "
                    "run with --wait",
                    getpid()));
}

}  // namespace tidemark::server
