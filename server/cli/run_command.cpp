#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "server/cli/commands.hpp"
#include "server/error.hpp"
#include "server/run/supervisor.hpp"
#include "server/session/add_symbols.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kSlack = std::uint64_t{64} << 20;

// Allocators, stacks and code generators add to resident memory, but seldom this much.
bool muchIsUnseen(const RecordedProcess& recorded) {
    return recorded.peakAnonymousBytes > 3 * recorded.total.peakBytes + kSlack;
}

void summarise(const RecordedProcess& recorded) {
    const protocol::Totals& total = recorded.total;
    say(fmt::format("{}: peak {}, {} in {} allocations, {} in {} blocks live at the end",
                    recorded.process.name, formatBytes(total.peakBytes),
                    formatBytes(total.allocatedBytes), formatCount(total.allocations),
                    formatBytes(total.liveBytes()), formatCount(total.liveCount())));
    if (recorded.lostEvents != 0)
        say(fmt::format("warning: {} events were lost, so these figures may be wrong",
                        formatCount(recorded.lostEvents)));
    if (muchIsUnseen(recorded))
        say(
            fmt::format("warning: {} of anonymous memory was resident, far more than was seen; the "
                        "program may have an allocator of its own linked in",
                        formatBytes(recorded.peakAnonymousBytes)));
    if (recorded.peakAnonymousBytes != 0 &&
        total.peakBytes > 3 * recorded.peakAnonymousBytes + kSlack)
        say(fmt::format(
            "much of the peak was never touched: about {} of anonymous memory was resident",
            formatBytes(recorded.peakAnonymousBytes)));
}

void summarise(const std::vector<RecordedProcess>& others) {
    const RecordedProcess& largest = *std::ranges::max_element(
        others, {}, [](const RecordedProcess& other) { return other.total.peakBytes; });
    say(fmt::format("other captures beside it: {}; the highest peak is {} of {}, in {}",
                    formatCount(others.size()), formatBytes(largest.total.peakBytes),
                    largest.process.name, largest.path));
    if (const auto running = std::ranges::count(others, false, &RecordedProcess::ended))
        say(fmt::format("processes that go on unrecorded, with incomplete captures: {}", running));
}

// So that whoever waits for this process sees what they would have seen of the program.
[[noreturn]] void endLike(int waitStatus) {
    if (WIFEXITED(waitStatus)) std::exit(WEXITSTATUS(waitStatus));
    const int signal = WTERMSIG(waitStatus);
    const rlimit noCore{};
    setrlimit(RLIMIT_CORE, &noCore);
    std::signal(signal, SIG_DFL);
    sigset_t allButThat;
    sigfillset(&allButThat);
    sigdelset(&allButThat, signal);
    sigprocmask(SIG_SETMASK, &allButThat, nullptr);
    std::raise(signal);
    std::exit(128 + signal);
}

}  // namespace

void RunCommand::run() const {
    const RunResult result = runProgram({command, output, view});
    for (const std::string& complaint : result.complaints) say(complaint);
    if (WIFSIGNALED(result.waitStatus))
        say(fmt::format("{} was ended by a signal: {}", command[0],
                        strsignal(WTERMSIG(result.waitStatus))));
    if (result.program) {
        summarise(*result.program);
        try {
            const std::vector<std::string> problems = addSymbols(result.program->path);
            for (const std::string& problem : problems) say("warning: " + problem);
            if (!problems.empty())
                say("for names, install its -dbgsym package or use 'tidemark symbolize "
                    "--debug-dir'");
            say("saved " + result.program->path +
                "; read it with 'tidemark report' or 'tidemark view'");
        } catch (const Error& error) {
            say(error.what());
        }
    } else {
        say("nothing was recorded of " + command[0] +
            (result.complaints.empty() ? ": it has a sanitizer, or too little address space" : ""));
    }
    if (!result.others.empty()) summarise(result.others);
    endLike(result.waitStatus);
}

}  // namespace tidemark::server
