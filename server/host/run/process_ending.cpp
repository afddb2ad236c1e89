#include "server/host/run/process_ending.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <algorithm>
#include <cstring>

#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

int fatalSignalOf(const ProcessEnding& ending) {
    return ending.waitStatus && WIFSIGNALED(*ending.waitStatus) ? WTERMSIG(*ending.waitStatus) : 0;
}

bool isOrdinaryEnd(int signal) { return std::ranges::count(client::kEndSignals, signal) != 0; }

}  // namespace

std::optional<protocol::Notice> noticeOfDeath(const std::string& program,
                                              const ProcessEnding& ending,
                                              const client::ScanChannel& channel) {
    using protocol::NoticeKind;
    if (const std::optional<OomKill>& kill = ending.oomKill)
        return protocol::Notice{
            .text = fmt::format("{} was ended by the kernel's OOM killer, because {}.", program,
                                kill->limitBytes == 0
                                    ? "the machine ran out of memory"
                                    : "memory ran out. Its control group's limit is " +
                                          formatBytes(kill->limitBytes)),
            .kind = NoticeKind::Killed};
    if (const int signal = fatalSignalOf(ending))
        return protocol::Notice{
            .text = fmt::format("{} was ended by a signal: {}.", program, strsignal(signal)),
            .kind = isOrdinaryEnd(signal) ? NoticeKind::Remark : NoticeKind::Killed};
    // Before Linux 6.15, a child's status may be gone by the time that it is looked for.
    if (ending.waitStatus || ending.goesOn || ending.wasLeft || ending.wasReplaced ||
        channel.facts == 0 || channel.hasReachedEnd)
        return std::nullopt;
    return protocol::Notice{
        .text = program + " ended without calling exit, so it probably crashed or was killed.",
        .kind = NoticeKind::Killed};
}

std::string whyNotScanned(const ProcessEnding& ending, const client::ScanChannel& channel) {
    if (!channel.scansAtExit)
        return ending.wasLeft ? "it was recorded with --no-scan"
                              : "the program was run with --no-scan";
    if (ending.wasReplaced) return "the process went on as another program";
    if (channel.facts == 0) return "the recorder did not start";
    if (ending.oomKill) return "the OOM killer ended the program at once";
    if (const int signal = fatalSignalOf(ending)) {
        const char* const name = sigabbrev_np(signal);
        return name != nullptr ? fmt::format("the signal SIG{} ended the program at once", name)
                               : fmt::format("signal {} ended the program at once", signal);
    }
    if (channel.hasReachedEnd) return "Tidemark was too busy when the program ended";
    return "the program ended without calling exit";
}

}  // namespace tidemark::server
