#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "server/base/terminal.hpp"
#include "server/cli/answer_commands.hpp"
#include "server/cli/commands.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kLoadedAtOnce = 4;
constexpr std::chrono::milliseconds kProgressPeriod{400};

// On a terminal, a reading that takes long shows how far it is. The line is gone afterwards.
void showProgressOf(const Session& session, const std::stop_token& done) {
    std::mutex mutex;
    std::condition_variable_any tick;
    std::unique_lock lock(mutex);
    std::string line;
    while (!tick.wait_for(lock, done, kProgressPeriod, [&] { return done.stop_requested(); })) {
        line =
            fmt::format("tidemark: reading the capture: {:3.0f}%", 100 * session.status().progress);
        std::cerr << '\r' + line;
    }
    if (!line.empty()) std::cerr << '\r' + std::string(line.size(), ' ') + '\r';
}

CapturePtr awaitCapture(Session& session) {
    std::jthread progress;
    if (::isatty(STDERR_FILENO) == 1)
        progress =
            std::jthread([&](const std::stop_token& done) { showProgressOf(session, done); });
    session.wait();
    progress = {};
    const SessionStatus status = session.status();
    if (status.state != SessionStatus::State::Loaded) throw Error(status.message);
    for (const std::string& warning : status.warnings) say("warning: " + warning);
    return session.capture();
}

bool terminalTakesBold() {
    const char* terminal = std::getenv("TERM");
    return ::isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr &&
           terminal != nullptr && std::string_view(terminal) != "dumb";
}

}  // namespace

CapturePtr loadCapture(const std::string& file) { return awaitCapture(*Session::open(file)); }

Suppressions AnswerOptions::readRules() const {
    return readSuppressions({suppressions.begin(), suppressions.end()});
}

std::vector<CapturePtr> AnswerOptions::loadAll() const {
    std::vector<std::unique_ptr<Session>> sessions;
    std::vector<CapturePtr> captures;
    while (captures.size() < files.size()) {
        while (sessions.size() < std::min(files.size(), captures.size() + kLoadedAtOnce))
            sessions.push_back(Session::open(files[sessions.size()]));
        const std::unique_ptr<Session> next = std::move(sessions[captures.size()]);
        captures.push_back(awaitCapture(*next));
    }
    return captures;
}

ReportOptions AnswerOptions::optionsFor(const Capture& capture, const Suppressions& rules) const {
    return {top, terminalTakesBold(), rules, filterOf(capture, filter), scopeOf(capture, filter)};
}

Question AnswerOptions::questionFor(const Capture& capture, const ReportOptions& options,
                                    const TimeWords& when) const {
    Question question = questionOf(capture, enumeratorOf<Metric>(kMetricNames, metric), when,
                                   options.scope, options.filter);
    question.grouping = enumeratorOf<Grouping>(kGroupingNames, grouping);
    return question;
}

bool AnswerOptions::asksQuestion() const {
    return !times.at.empty() || times.hasRange() || !metric.empty() || !grouping.empty();
}

void printEach(const AnswerOptions& options, const std::function<void(std::size_t)>& print) {
    const bool several = options.files.size() > 1;
    if (options.json && several) std::cout << '[';
    for (std::size_t file = 0; file < options.files.size(); ++file) {
        if (file > 0) std::cout << (options.json ? ",\n" : "\n");
        if (!options.json && several)
            std::cout << "==> " << printable(options.files[file]) << " <==\n";
        print(file);
    }
    if (options.json) std::cout << (several ? "]\n" : "\n");
}

}  // namespace tidemark::server
