#include "server/host/run/missed_processes.hpp"

#include <fmt/core.h>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "client/collector/failure.hpp"
#include "server/base/file.hpp"
#include "server/host/run/program.hpp"

namespace tidemark::server {
namespace {

using client::Obstacle;
using client::StartNote;

constexpr std::size_t kMaxMissedLines = 8;
constexpr std::int64_t kLongestExpectedStartNs = 1'000'000'000;

std::string programIn(const StartNote& note) {
    const std::string path(note.program.data(), strnlen(note.program.data(), note.program.size()));
    if (path.empty()) return "a program";
    return path.size() < note.program.size() - 1 ? path : "..." + path;
}

// Nothing for a program that could have been recorded, but was killed before it ran.
std::optional<MissedProcesses::Unrecorded> unrecordedIn(const StartNote& note) {
    const std::string program = programIn(note);
    if (note.obstacle.kind != Obstacle::Kind::None) return {{program, explain(note.obstacle)}};
    if (note.wasSignalled.load() && preloadObstacleOf(program).empty()) return std::nullopt;
    return {{program, explainAbsenceOf(program)}};
}

}  // namespace

std::string explain(Obstacle obstacle) {
    std::string text(obstacle.cause());
    if (obstacle.error == 0 || obstacle.error == ENOMEM) return text;
    return text + " (" + std::generic_category().message(obstacle.error) + ")";
}

std::string explain(const std::exception& failure) {
    const auto* const ofCall = dynamic_cast<const SystemError*>(&failure);
    if (ofCall != nullptr && ofCall->number == ENOMEM)
        return client::explainFailure(std::bad_alloc());
    return client::explainFailure(failure);
}

std::string explainAbsenceOf(const std::string& program) {
    if (std::string obstacle = preloadObstacleOf(program); !obstacle.empty()) return obstacle;
    return "it failed to start, could not load the recorder, or is in another network namespace";
}

std::string unrecordedNotice(const std::string& name, const std::string& cause) {
    return name + " was not recorded: " + cause + ".";
}

std::optional<MissedProcesses::Ticket> MissedProcesses::latestNote(std::int32_t pid,
                                                                   std::uint64_t after,
                                                                   std::uint64_t before) {
    std::optional<Ticket> latest;
    family().forEachNote([&](const StartNote& note, Ticket ticket) {
        // A note of a forked child that could not connect is about no new program.
        if (note.pid.load() != pid || ticket.turn <= after || ticket.turn >= before ||
            note.obstacle.kind > Obstacle::Kind::SeccompOfStarter ||
            (pid == StartNote::kAnyPid && note.obstacle.kind != Obstacle::Kind::None))
            return;
        latest = ticket;
        after = ticket.turn;
    });
    return latest;
}

// A spawned program can connect before its parent has learnt its pid. That is looked for first, so
// that a pid which comes in between is not overlooked.
void MissedProcesses::strikeOutArrivals(bool isFinal) {
    std::erase_if(arrivals_, [&](const Arrival& arrival) {
        const bool mayCome = !isFinal && latestNote(StartNote::kPidToCome, 0, arrival.turn);
        std::optional<Ticket> note = latestNote(arrival.pid, 0, arrival.turn);
        if (!note && mayCome) return false;
        if (!note && isFinal) note = latestNote(StartNote::kPidToCome, 0, arrival.turn);
        if (!note) note = latestNote(StartNote::kAnyPid, 0, arrival.turn);
        if (note) family().strikeOut(*note);
        return true;
    });
}

std::uint64_t MissedProcesses::noteArrival(std::int32_t pid, bool isForked) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t turn = family().takeTurn();
    if (!isForked) arrivals_.push_back({pid, turn});
    strikeOutArrivals(false);
    return turn;
}

bool MissedProcesses::hasCalledExec(std::int32_t pid, std::uint64_t arrival) {
    const std::scoped_lock lock(mutex_);
    return latestNote(pid, arrival, UINT64_MAX).has_value();
}

std::optional<MissedProcesses::Unrecorded> MissedProcesses::takeLaterProgram(
    std::int32_t pid, std::uint64_t arrival) {
    const std::scoped_lock lock(mutex_);
    const std::optional<Ticket> note = latestNote(pid, arrival, UINT64_MAX);
    if (!note) return std::nullopt;
    std::optional<Unrecorded> later = unrecordedIn(family().notes[note->index]);
    family().strikeOut(*note);
    return later;
}

std::string MissedProcesses::programOf(std::int32_t pid) {
    const std::scoped_lock lock(mutex_);
    const std::optional<Ticket> note = latestNote(pid, 0, UINT64_MAX);
    const std::string path = note ? programIn(family().notes[note->index]) : "";
    return path.substr(path.rfind('/') + 1);
}

void MissedProcesses::addLine(const std::string& line) {
    if (std::ranges::find(lines_, line) != lines_.end()) return;
    if (lines_.size() < kMaxMissedLines)
        lines_.push_back(line);
    else
        ++untold_;
}

void MissedProcesses::add(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    addLine(line);
}

// In this order, since a process writes its note before exec takes the shared memory from it.
bool MissedProcesses::expectsMore() {
    if (memory_.isInUseElsewhere()) return true;
    const std::scoped_lock lock(mutex_);
    strikeOutArrivals(false);
    const std::int64_t now = client::readClock(CLOCK_MONOTONIC);
    bool expects = false;
    family().forEachNote([&](const StartNote& note, Ticket /*unused*/) {
        const std::int32_t pid = note.pid.load();
        expects |= note.obstacle.kind == Obstacle::Kind::None && !note.wasSignalled.load() &&
                   note.startedNs > now - kLongestExpectedStartNs &&
                   (pid <= 0 || kill(pid, 0) == 0);
    });
    return expects;
}

void MissedProcesses::addAbsent() {
    strikeOutArrivals(true);
    family().forEachNote([&](const StartNote& note, Ticket /*unused*/) {
        if (const std::optional<Unrecorded> child = unrecordedIn(note))
            addLine(unrecordedNotice("The child process " + child->program, child->cause));
    });
    untold_ += family().unnoted.load();
}

void MissedProcesses::close(bool isFinal, bool areAllGone) {
    const std::scoped_lock lock(mutex_);
    if (areAllGone && memory_.isInUseElsewhere())
        addLine("A forked child was still running when the run ended, and went on unrecorded.");
    isClosed_ = true;
    isFinal_ = isFinal;
    closing_.notify_all();
}

std::vector<std::string> MissedProcesses::awaitAll() {
    std::unique_lock lock(mutex_);
    closing_.wait(lock, [this] { return isClosed_; });
    const bool isFinal = isFinal_;
    lock.unlock();
    return takeNew(isFinal);
}

std::vector<std::string> MissedProcesses::takeNew(bool isFinal) {
    const std::scoped_lock lock(mutex_);
    const bool isLastCall = isFinal && !std::exchange(hasAddedAbsent_, true);
    if (isLastCall) addAbsent();
    std::vector<std::string> lines(
        lines_.begin() + static_cast<std::ptrdiff_t>(std::exchange(takenLines_, lines_.size())),
        lines_.end());
    if (isLastCall && untold_ != 0)
        lines.push_back(
            fmt::format("More child processes may not have been recorded: {}.", untold_));
    return lines;
}

}  // namespace tidemark::server
