#include <fmt/core.h>
#include <unistd.h>

#include <future>

#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/interruption.hpp"
#include "server/host/record/recorder.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

RecordRequest requestOf(const RecordCommand& command, bool showsProgress) {
    const auto app = protocol::parseEndpoint(command.address);
    if (!app)
        throw Error(fmt::format("'{}' is not an address such as 127.0.0.1:8187", command.address));
    if (command.output.empty() && (command.keep || !command.listen))
        throw Error("--output is required; see 'tidemark record --help'");
    if (command.output == "-")
        throw Error("a capture cannot go to standard output; name a file with -o");
    const std::optional<Time> patience = parseDuration(command.reconnect);
    if (!patience) throw Error("--reconnect takes a time such as 30s, not " + command.reconnect);
    RecordRequest request{*app, command.token, command.output, parseKeep(command.keep)};
    if (command.listen) request.relay = Relay::chooseAddress(*command.listen, command.token);
    request.reconnectFor = std::chrono::nanoseconds(std::min(*patience, kAllTime.end));
    request.tell = [showsProgress](const std::string& line) {
        if (showsProgress) fmt::print(stderr, kClearLine);
        say(line);
    };
    return request;
}

Recorder::Outcome runWithProgress(Recorder& recorder) {
    auto running = std::async(std::launch::async, [&] { return recorder.run(); });
    while (running.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout)
        fmt::print(stderr, "{}{} ", kClearLine, formatBytes(recorder.bytes()));
    fmt::print(stderr, kClearLine);
    return running.get();
}

void sayOutcome(const Recorder::Outcome& outcome) {
    const SavedCapture& capture = outcome.capture;
    for (const std::string& problem : outcome.symbolProblems) say("warning: " + problem);
    for (const std::string& warning : capture.warnings) say("warning: " + warning);
    if (!capture.failure.empty()) throw Error(capture.failure);
    const bool ended = outcome.whyIncomplete.empty();
    std::string line = ended ? "the app ended" : outcome.whyIncomplete;
    if (!capture.path.empty())
        line += fmt::format("; saved {} to {}{}{}", formatBytes(capture.bytes), capture.path,
                            capture.trimmed ? ", with only the newest detail" : "",
                            ended ? "" : ", incomplete");
    say(line);
}

}  // namespace

void RecordCommand::run() const {
    const bool showsProgress = ::isatty(STDERR_FILENO) == 1 && !output.empty();
    RecordRequest request = requestOf(*this, showsProgress);
    const Interruption interruption;
    std::optional<Recorder> recorder;
    try {
        recorder.emplace(std::move(request), interruption.token());
    } catch (const Cancelled&) {
        throw Error("interrupted before the app answered; nothing was saved");
    }

    const protocol::Process& process = recorder->stream().process();
    const std::string app = fmt::format("{} (pid {})", process.name, process.pid);
    if (!output.empty()) say(fmt::format("recording {} to {}; Ctrl-C stops", app, output));
    if (const auto relay = recorder->relayAddress())
        say(fmt::format("relaying {} to viewers on {}", app, toString(*relay)));
    sayOutcome(showsProgress ? runWithProgress(*recorder) : recorder->run());
}

}  // namespace tidemark::server
