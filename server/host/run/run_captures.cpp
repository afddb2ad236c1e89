#include "server/host/run/run_captures.hpp"

#include <fmt/format.h>

#include "server/host/run/ranks.hpp"

namespace tidemark::server {
namespace {

// What a process did before exec is kept only past one of these, which shells stay far below.
constexpr std::uint64_t kAllocationsWorthKeeping = 20'000;
constexpr std::uint64_t kPeakWorthKeeping = std::uint64_t{8} << 20;

// A child's capture is closed when the child ends, and the program may remove it after that.
void noticeIfRemoved(SavedCapture& capture, const protocol::Process& process) {
    if (capture.path.empty() || !capture.failure.empty()) return;
    const std::optional<protocol::Process> writer = client::writerOf(capture.path);
    if (writer && writer->recordingId == process.recordingId) return;
    capture = {.failure = fmt::format("the capture of {} is lost: {} was removed or replaced",
                                      process.name, capture.path)};
}

}  // namespace

void RunCaptures::noteRefusal(std::uint32_t pid, const std::string& name,
                              const std::string& cause) {
    if (isProgram(pid)) {
        whyUnrecorded_ = cause;
    } else {
        complaints_.add(name + " was not recorded: " + cause);
        missed_.add(unrecordedNotice("The child process " + name, cause));
    }
}

void RunCaptures::keep(RecordedProcess recorded) {
    if (isProgram(recorded.process.pid) && !recorded.whyUnrecorded.empty()) {
        whyUnrecorded_ = recorded.whyUnrecorded;
        if (!recorded.path.empty()) recorded.outlet->discard();
        return;
    }
    if (recorded.path.empty()) return;
    closeCapture(recorded);
    if (isProgram(recorded.process.pid))
        result_.program = std::move(recorded);
    else
        result_.others.push_back(std::move(recorded));
}

// On the worker's thread, after the last of its symbols.
void RunCaptures::closeCapture(RecordedProcess& recorded) {
    symbols_.post(
        [this, path = recorded.path, outlet = std::move(recorded.outlet)](const std::stop_token&) {
            try {
                closed_[path] = outlet->close();
            } catch (const std::exception& error) {
                closed_[path].capture = {.path = path, .failure = error.what()};
            }
        });
}

void RunCaptures::setAside(RecordedProcess recorded, const client::Settings& next) {
    if (isProgram(recorded.process.pid) && !recorded.whyUnrecorded.empty())
        missed_.add(unrecordedNotice(recorded.process.name, recorded.whyUnrecorded));
    if (recorded.path.empty()) return;
    if (recorded.total.allocations < kAllocationsWorthKeeping &&
        recorded.total.peakBytes < kPeakWorthKeeping)
        return recorded.outlet->discard();
    try {
        const std::string aside = client::outputPath(next, recorded.process.pid, ++execs_ + 1);
        recorded.outlet->moveTo(aside);
        recorded.path = aside;
    } catch (const client::WriteError& error) {
        complaints_.add(error.what());
    }
    closeCapture(recorded);
    result_.others.push_back(std::move(recorded));
}

void RunCaptures::saveProgramAsUnrecorded() {
    const protocol::Process process = describe(launch_, program_);
    if (whyUnrecorded_.empty()) whyUnrecorded_ = explainAbsenceOf(launch_.program);
    complaints_.add(process.name + " was not recorded: " + whyUnrecorded_);
    client::Settings settings = settings_;
    settings.nameByRank = settings.rank.number >= 0 && !settings.rank.isAlone;
    const std::string path = client::outputPath(settings, program_, 0);
    try {
        const std::string earlier = saveUnrecorded(path, process, whyUnrecorded_, symbols_);
        if (!earlier.empty()) complaints_.add("the earlier " + path + " is kept as " + earlier);
    } catch (const std::exception& error) {
        complaints_.add(error.what());
    }
}

RunResult RunCaptures::settle() {
    if (!result_.program) saveProgramAsUnrecorded();
    symbols_.finish();
    std::vector<RecordedProcess*> all;
    if (result_.program) all.push_back(&*result_.program);
    for (RecordedProcess& other : result_.others) all.push_back(&other);
    complaints_.countUntoldAndStartAnew();
    for (RecordedProcess* const recorded : all) {
        Outlet::Outcome& outcome = closed_[recorded->path];
        noticeIfRemoved(outcome.capture, recorded->process);
        recorded->path = outcome.capture.path;
        recorded->trimmed = outcome.capture.trimmed;
        recorded->endsEarly = !outcome.capture.failure.empty();
        recorded->symbolProblems = outcome.symbolProblems;
        if (!outcome.capture.failure.empty()) complaints_.add(outcome.capture.failure);
        for (const std::string& warning : outcome.capture.warnings)
            complaints_.add("warning: " + warning);
    }
    complaints_.countUntoldAndStartAnew();
    std::erase_if(all, [](const RecordedProcess* recorded) { return recorded->path.empty(); });
    result_.ranks = settleRanks(all, settings_);
    std::erase_if(result_.others, [](const RecordedProcess& one) { return one.path.empty(); });
    result_.rankPattern = rankPattern(settings_);
    return std::move(result_);
}

}  // namespace tidemark::server
