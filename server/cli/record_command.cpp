#include <fmt/core.h>
#include <unistd.h>

#include <future>

#include "server/cli/commands.hpp"
#include "server/cli/interruption.hpp"
#include "server/session/recorder.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

std::vector<std::string> runWithProgress(Recorder& recorder) {
    const bool onTerminal = ::isatty(STDERR_FILENO) == 1;
    auto running = std::async(std::launch::async, [&] { return recorder.run(); });
    while (onTerminal &&
           running.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
        fmt::print(stderr, "\r\x1b[K{} ", formatBytes(recorder.bytes()));
    }
    if (onTerminal) fmt::print(stderr, "\r\x1b[K");
    return running.get();
}

}  // namespace

void RecordCommand::run() const {
    const auto app = protocol::parseEndpoint(address);
    if (!app) throw Error(fmt::format("'{}' is not an address such as 127.0.0.1:8187", address));
    if (output == "-") throw Error("a capture cannot go to standard output; name a file with -o");
    const Interruption interruption;
    std::optional<Recorder> recorder;
    try {
        recorder.emplace(*app, token, output, interruption.token());
    } catch (const Cancelled&) {
        throw Error("interrupted before the app answered; nothing was saved");
    }

    const AppStream& stream = recorder->stream();
    say(fmt::format("recording {} (pid {}) to {}; Ctrl-C stops", stream.process().name,
                    stream.process().pid, output));
    for (const std::string& problem : runWithProgress(*recorder)) say("warning: " + problem);
    const std::string saved = fmt::format("saved {} to {}", formatBytes(recorder->bytes()), output);
    if (stream.appEnded()) return say("the app ended; " + saved);
    say(fmt::format("{}; {}, incomplete", stream.whyDisconnected(), saved));
}

}  // namespace tidemark::server
