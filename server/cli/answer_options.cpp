#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <future>
#include <iostream>
#include <set>
#include <thread>

#include "client/system/own_limits.hpp"
#include "server/base/quantities.hpp"
#include "server/base/terminal.hpp"
#include "server/cli/answer_commands.hpp"
#include "server/cli/commands.hpp"
#include "server/source/session/live_state.hpp"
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

CapturePtr loadWithProgress(const StreamInFile& stream) {
    const std::unique_ptr<Session> opened = Session::open(stream);
    Session& session = *opened;
    std::jthread progress;
    if (::isatty(STDERR_FILENO) == 1 && ::gettid() == ::getpid())
        progress =
            std::jthread([&](const std::stop_token& done) { showProgressOf(session, done); });
    session.wait();
    progress = {};
    const SessionStatus status = session.status();
    if (status.state != SessionStatus::State::Loaded) throw Error(status.message);
    static std::mutex mutex;
    static std::set<std::string> said;
    const std::scoped_lock lock(mutex);
    for (const std::string& warning : status.warnings)
        if (said.insert(warning).second) say("warning: " + warning);
    return session.capture();
}

}  // namespace

bool terminalTakesBold() {
    const char* terminal = std::getenv("TERM");
    return ::isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr &&
           terminal != nullptr && std::string_view(terminal) != "dumb";
}

// A file may have a name that reads as an address; if it exists, it wins.
ProcessList loadJob(const std::string& file, const std::string& process,
                    ProcessList::Extent extent) {
    const std::optional<protocol::Endpoint> app = protocol::parseEndpoint(file);
    std::error_code unknown;
    if (app && file.find('/') == std::string::npos && !std::filesystem::exists(file, unknown)) {
        ProcessList live(readLiveState(*app));
        if (const protocol::JobProcess& row = live[0].row;
            row.state != protocol::JobProcess::State::Ended)
            say(
                fmt::format("{} is still running, so this is its state so far, and its live blocks "
                            "need not be leaks; 'tidemark scan {}' tells which are lost",
                            row.name, row.pid));
        return live;
    }
    ProcessList list(file, extent, loadWithProgress);
    list.completeRows();
    if (!process.empty()) list.narrowTo(process);
    list.open(list.main());
    return list;
}

Suppressions AnswerOptions::readRules() const {
    return readSuppressions({suppressions.begin(), suppressions.end()});
}

std::vector<ProcessList> AnswerOptions::listAll(ProcessList::Extent extent) const {
    // A job may be a file for each process, and each stays open.
    client::raiseOwnLimits();
    std::vector<std::future<ProcessList>> loading;
    std::vector<ProcessList> lists;
    while (lists.size() < files.size()) {
        while (loading.size() < std::min(files.size(), lists.size() + kLoadedAtOnce))
            loading.push_back(
                std::async(loading.empty() ? std::launch::deferred : std::launch::async, loadJob,
                           files[loading.size()], process, extent));
        lists.push_back(loading[lists.size()].get());
    }
    return lists;
}

TimeWords AnswerOptions::timesFor(const ProcessList& list, std::size_t index) const {
    const Time offset = list.size() > 1 ? list.offsetOf(index) : 0;
    const auto shifted = [&](const std::string& word, bool mayBeEarlier) {
        const std::optional<Time> time = parseDuration(word);
        if (!time || offset == 0) return word;
        if (*time < offset && !mayBeEarlier)
            throw Error(list[index].title() + " had not started by " + word);
        return fmt::format("{}ns", std::max<Time>(*time - offset, 0));
    };
    return {shifted(times.at, false), shifted(times.from, true), shifted(times.to, false)};
}

ReportOptions AnswerOptions::optionsFor(const Capture& capture, const Suppressions& rules) const {
    return {top, terminalTakesBold(), rules, filterOf(capture, filter), scopeOf(capture, filter)};
}

Question AnswerOptions::questionFor(const Capture& capture, const ReportOptions& options,
                                    const TimeWords& when) const {
    Question question = questionOf(capture, enumeratorOf<Metric>(kMetricNames, metric), when,
                                   options.scope, options.filter);
    question.grouping =
        grouping == kByProcess ? Grouping::Pool : enumeratorOf<Grouping>(kGroupingNames, grouping);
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
