#include "server/cli/run_summary.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "server/analysis/resident_account.hpp"
#include "server/base/format.hpp"
#include "server/cli/commands.hpp"
#include "server/host/record/ending_capture.hpp"

namespace tidemark::server {
namespace {

bool isSampled(const RecordedProcess& recorded) { return recorded.process.sampleBytes != 0; }

std::string peakOf(const RecordedProcess& recorded) {
    return markedIf(isSampled(recorded), formatBytes(recorded.total.peakBytes));
}

std::string titleOf(const RecordedProcess& recorded) {
    const protocol::Process& process = recorded.process;
    return process.rank < 0 ? process.name
                            : fmt::format("{} (rank {})", process.name, process.rank);
}

const RecordedProcess& highestOf(const std::vector<RecordedProcess>& processes) {
    return *std::ranges::max_element(
        processes, {}, [](const RecordedProcess& one) { return one.total.peakBytes; });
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
        "{}: peak {}, {} in {}, {} in {} live at the end", titleOf(recorded), peakOf(recorded),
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
        if (recorded.ending.empty()) return summariseLeaks(recorded.path, rules);
        return summariseLeaks(makeEndingCapture(recorded.path, recorded.ending).name(), rules);
    } catch (const std::exception& error) {
        return error.what();
    }
}

void sayLeaks(const RecordedProcess& program, const Suppressions& rules) {
    if (program.endsEarly) return;
    say(leaksOf(program, rules));
    for (const std::string& problem : program.symbolProblems) say("warning: " + problem);
    if (!program.symbolProblems.empty())
        say("for names, install its -dbgsym package or use 'tidemark symbolize --debug-dir'");
    say("saved " + program.path + (program.trimmed ? ", with only the newest detail" : "") +
        "; read it with 'tidemark report' or 'tidemark view'");
}

// Of every process, since a wrapper's or a launcher's own capture has none of them.
void sayTroubles(const RunResult& result) {
    constexpr std::size_t kMaxLines = 10;
    std::set<std::string> said;
    const auto sayOnce = [&](const std::string& line) {
        if (said.insert(line).second && said.size() <= kMaxLines) say(line);
    };
    const auto tell = [&](const RecordedProcess& recorded) {
        for (const protocol::Notice& notice : recorded.notices) sayOnce(notice.text);
        if (recorded.lostEvents != 0)
            sayOnce(fmt::format("warning: {} events were lost, so the figures of {} may be wrong",
                                formatCount(recorded.lostEvents), recorded.path));
        if (recorded.failures != 0)
            sayOnce(fmt::format("{} ran out of memory: {}, the last for {}; see {}",
                                titleOf(recorded),
                                formatCount(recorded.failures, "failed allocation"),
                                formatBytes(recorded.lastFailedBytes), recorded.path));
    };
    if (result.program) tell(*result.program);
    std::ranges::for_each(result.others, tell);
    if (said.size() > kMaxLines)
        say(fmt::format("and {} more such lines", said.size() - kMaxLines));
}

void sayOthers(const std::vector<RecordedProcess>& others, const Suppressions& rules) {
    const RecordedProcess& highest = highestOf(others);
    say(fmt::format("other captures beside it: {}; the highest peak is {} of {}, in {}",
                    formatCount(others.size()), peakOf(highest), titleOf(highest), highest.path));
    if (const RecordedProcess& leakiest =
            *std::ranges::max_element(others, {}, &RecordedProcess::lostBytes);
        leakiest.lostBytes != 0 && !leakiest.endsEarly)
        say(fmt::format("the child {}, in {}: {}", titleOf(leakiest), leakiest.path,
                        leaksOf(leakiest, rules)));
    if (const auto running = std::ranges::count(others, false, &RecordedProcess::ended))
        say(fmt::format("processes that go on unrecorded, with incomplete captures: {}", running));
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
    if (result.ranks.size() > 1) {
        for (const RecordedProcess& rank : result.ranks) files += " " + quotedForShell(rank.path);
    } else if (result.ranks.size() == 1 && result.ranks[0].process.rank == 0) {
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
    if (result.program) {
        sayFigures(*result.program);
        sayLeaks(*result.program, rules);
    } else {
        say("nothing was recorded of " + program);
    }
    if (!result.others.empty()) sayOthers(result.others, rules);
    sayHowToCompare(result);
}

}  // namespace tidemark::server
