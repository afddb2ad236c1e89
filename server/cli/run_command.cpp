#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "server/base/error.hpp"
#include "server/base/output_file.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/run_summary.hpp"
#include "server/host/run/supervisor.hpp"
#include "server/source/session/keep_rule.hpp"

namespace tidemark::server {
namespace {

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

std::uint64_t parseSample(const std::optional<std::string>& text) {
    constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 30;
    if (!text) return 0;
    const std::uint64_t bytes = parseSize(*text, "--sample");
    if (bytes == 0 || bytes > kMaxBytes) throw Error("--sample takes from 1 to 1G, not " + *text);
    return bytes;
}

void RunCommand::run() const {
    const Suppressions rules = readSuppressions({suppressions.begin(), suppressions.end()});
    if (output == "-") throw Error("a capture cannot go to standard output; name a file with -o");
    // The program would find the new capture in place of the file that it was to read.
    Paths inputs(command.begin(), command.end());
    inputs.insert(inputs.end(), suppressions.begin(), suppressions.end());
    inputs.emplace_back("/dev/stdin");
    checkIsNotInput(output, inputs);
    RunRequest request{
        {output, view, parseSample(sample), std::nullopt, !noScan, say}, command, wait};
    if (keep) request.keepBytes = parseKeep(keep);
    request.summarise = [&](const RunResult& result,
                            const std::vector<protocol::JobProcess>& running) {
        saySummary(command[0], result, rules);
        if (!running.empty())
            sayGoesOn(running, request.keepBytes.value_or(kDefaultBackgroundBytes));
    };
    endLike(runProgram(request));
}

}  // namespace tidemark::server
