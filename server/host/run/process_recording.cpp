#include "server/host/run/process_recording.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "client/collector/procfs.hpp"
#include "client/rings/rendezvous.hpp"
#include "server/base/error.hpp"
#include "server/host/hooks/process_hooks.hpp"
#include "server/host/run/inherited_filters.hpp"
#include "server/host/run/process_name.hpp"
#include "server/host/run/process_scans.hpp"
#include "server/host/run/system_gauges.hpp"

namespace tidemark::server {

using namespace std::chrono_literals;

namespace {

using protocol::JobProcess;

constexpr protocol::Time kHoldingTime = 100'000'000;
constexpr std::size_t kMostHeldBytes = std::size_t{1} << 20;
constexpr protocol::Time kNamingInterval = 1'000'000'000;

// What a process did before exec is kept only past one of these, which shells stay far below.
constexpr std::uint64_t kAllocationsWorthKeeping = 20'000;
constexpr std::uint64_t kPeakWorthKeeping = std::uint64_t{8} << 20;

}  // namespace

std::string RecordedProcess::title() const {
    const std::string name = entry->row().name;
    return process.rank < 0 ? name : name + " (rank " + std::to_string(process.rank) + ")";
}

void saveUnrecorded(JobEntry& entry, protocol::Process process, std::optional<int> waitStatus,
                    const std::string& cause, SymbolWorker& symbols) {
    const client::SharedRegion region;
    process.origin = protocol::Origin::Run;
    region->open(0);
    client::describeRecording(process, *region, {});
    entry.publish();
    Outlet outlet(symbols);
    outlet.saveTo(entry.file(), entry.stream());
    client::Collector collector(*region, process, {&outlet});
    collector.notice(unrecordedNotice(process.name, cause), protocol::NoticeKind::Missed);
    collector.finish(true);
    entry.change([&](JobProcess& row) {
        row.name = process.name;
        row.state = JobProcess::State::Ended;
        row.waitStatus = waitStatus.value_or(protocol::kUnknownStatus);
        row.hasWarnings = true;
    });
}

ProcessRecording::ProcessRecording(File link, std::uint32_t pid, SymbolWorker& symbols,
                                   Options options)
    : link_(std::move(link)),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "process " + std::to_string(pid)),
      options_(std::move(options)),
      symbols_(symbols),
      result_{options_.launch != nullptr ? describe(*options_.launch, pid)
                                         : client::procfs::describe(pid),
              options_.entry, options_.isFirst},
      ownPid_(static_cast<std::int32_t>(pid)) {
    if (!process_.isOpen())
        throw Error("cannot record " + process_.name() + ": it cannot be watched");
    region_->sampleBytes = options_.settings.sampleBytes;
    region_->open(options_.settings.stackDepth);
    region_->fitBudgetTo(ownPid_);
    work_ = std::async(std::launch::async, [this] { run(); });
}

ProcessRecording::~ProcessRecording() {
    stop(Ending::GoesOn);
    work_.wait();
}

void ProcessRecording::stop(Ending ending, std::optional<int> waitStatus, std::uint64_t peakBytes) {
    if (stopping_) return;
    finalPeakBytes_ = peakBytes;
    ending_ = ending;
    waitStatus_ = waitStatus;
    stopping_ = true;
    shutdown(link_.descriptor(), SHUT_RD);
    region_->wakeCollector();
}

bool ProcessRecording::finishesWithin(std::chrono::milliseconds patience) const {
    return work_.wait_for(patience) == std::future_status::ready;
}

const RecordedProcess& ProcessRecording::result() const {
    work_.wait();
    return result_;
}

void ProcessRecording::run() {
    std::optional<client::CollectorPresence> presence;
    if (options_.isAttached) presence.emplace(*region_);
    result_.process.wasAttached = options_.isAttached;
    try {
        readHello();
        protocol::Process& process = result_.process;
        process.origin = protocol::Origin::Run;
        process.parent = client::procfs::parentOf(process.pid);
        client::describeRecording(process, *region_, options_.settings);
        options_.entry->change([&](JobProcess& row) {
            row.name = process.name;
            row.startUnixNs = process.startUnixNs;
        });
        if (options_.launch == nullptr) refreshName();
        collect();
    } catch (const std::exception& error) {
        const std::string cause = explain(error);
        options_.complain("stopped recording " + process_.name() + ": " + cause);
        tellFirstProcess("was not recorded to its end: " + cause);
        if (!hasHandedOver_) result_.whyUnrecorded = cause;
    }
    region_->close();
    shutdown(link_.descriptor(), SHUT_RDWR);
    finishRow();
}

void ProcessRecording::refreshName() {
    const std::string name = nameForPeople(result_.process.pid);
    if (!name.empty() && name != entry().row().name &&
        !options_.missed->hasCalledExec(ownPid_, arrival_))
        options_.entry->change([&](JobProcess& row) { row.name = name; });
}

void ProcessRecording::openOutputs(bool listens) {
    JobEntry& entry = *options_.entry;
    client::Settings settings = options_.settings;
    settings.output.clear();
    if (!listens) settings.listen.reset();
    settings.place = {result_.path(), entry.stream(), static_cast<std::uint32_t>(getpid())};
    const auto onViewerJoined = [this] {
        viewerJoined_ = true;
        region_->wakeCollector();
    };
    protocol::Process advertised = result_.process;
    if (!options_.isFirst) advertised.name = entry.row().name;
    outputs_.emplace(settings, advertised,
                     client::ViewerServer::Options{.onViewerJoined = onViewerJoined});
    std::ranges::for_each(outputs_->takeComplaints(), options_.complain);
    outlet_ = std::make_shared<Outlet>(symbols_);
    outlet_->saveTo(entry.file(), entry.stream());
    if (outputs_->server() != nullptr) outlet_->serve(*outputs_->server());
    entry.publish();
    stream_.release(*outlet_);
}

void ProcessRecording::finishRow() {
    const protocol::Totals& total = result_.total;
    const bool isDropped = ending_ == Ending::Replaced &&
                           total.allocations < kAllocationsWorthKeeping &&
                           total.peakBytes < kPeakWorthKeeping;
    if (stream_.isHeld() && !isDropped) openOutputs(false);
    if (!isDropped && (!entry().file() || entry().file()->error() != 0))
        tellFirstProcess("was not recorded: its capture could not be written");
    if (outlet_) {
        if (ending_ == Ending::Replaced && outputs_->server() != nullptr)
            outputs_->server()->hurry();
        outlet_->stopServing();
    }
    result_.outlet = std::move(outlet_);
    options_.jobResident->remove(options_.entry, result_.residentPeak,
                                 result_.process.startUnixNs + result_.residentPeak.info.time);
    options_.entry->change([&](JobProcess& row) {
        using enum JobProcess::State;
        row.state = isDropped                     ? Dropped
                    : ending_ == Ending::Replaced ? Replaced
                    : ending_ == Ending::Exited   ? Ended
                                                  : LeftRunning;
        if (stopping_ && waitStatus_) row.waitStatus = *waitStatus_;
        row.duration = duration_;
        row.allocations = total.allocations;
        row.peakBytes = total.peakBytes;
        row.residentPeakBytes = result_.residentPeak.total();
        row.mostLeakedBytes = mostLeakedBytes_.value_or(0);
        row.mayHaveLeaks = mostLeakedBytes_.has_value();
        row.hasWarnings = !result_.ended || !result_.notices.empty() || result_.lostEvents != 0 ||
                          result_.failures != 0;
    });
    outputs_.reset();
}

void ProcessRecording::readHello() {
    if (!link_.isOpen()) {
        arrival_ = options_.missed->noteArrival(ownPid_, false);
        return;
    }
    client::rendezvous::Hello hello{.bytes = 0};
    const bool hasGreeted = recv(link_.descriptor(), &hello, sizeof hello, 0) > 0;
    if (hasGreeted && hello.isOfThisBuild()) ownPid_ = static_cast<std::int32_t>(hello.pid);
    arrival_ = options_.missed->noteArrival(ownPid_, hello.forkedFrom != 0);
    if (hasGreeted && !hello.isOfThisBuild())
        throw Error("it has loaded the library of another version of Tidemark");
    result_.process.forkedFrom = hello.forkedFrom;
    if (hello.obstacle.kind == client::Obstacle::Kind::None) return;
    result_.whyUnrecorded = explain(hello.obstacle);
    shutdown(link_.descriptor(), SHUT_RDWR);
}

void ProcessRecording::readObstacle() {
    client::Obstacle obstacle;
    const auto receive = [&] {
        return recv(link_.descriptor(), &obstacle, sizeof obstacle, MSG_DONTWAIT);
    };
    // If the process has left a reply unread, that error comes first.
    ssize_t received = receive();
    if (received < 0 && errno == ECONNRESET) received = receive();
    if (received == sizeof obstacle) result_.whyUnrecorded = explain(obstacle);
}

void ProcessRecording::tellFirstProcess(const std::string& what) const {
    if (!options_.isFirst)
        options_.missed->add("The child process " + result_.process.name + " " + what + ".");
}

bool ProcessRecording::tellOfLaterProgram(client::Collector& collector) {
    if (ending_ == Ending::Replaced) return false;
    const auto later = options_.missed->takeLaterProgram(ownPid_, arrival_);
    if (!later) return false;
    const std::string what =
        "became " + later->program + ", which was not recorded: " + later->cause;
    collector.notice(result_.process.name + " " + what + ".", protocol::NoticeKind::Missed);
    tellFirstProcess(what);
    return true;
}

void ProcessRecording::tellOfMissed(client::Collector& collector) {
    if (const std::string& cause = result_.whyUnrecorded; !cause.empty()) {
        collector.notice(unrecordedNotice(result_.process.name, cause),
                         protocol::NoticeKind::Missed);
        tellFirstProcess("was not recorded: " + cause);
    }
    if (!options_.isFirst || ending_ == Ending::Replaced) return;
    for (const std::string& line : options_.missed->awaitAll())
        collector.notice(line, protocol::NoticeKind::Missed);
}

void ProcessRecording::awaitViewer(const protocol::Endpoint& endpoint) const {
    options_.startViewer(result_.process, endpoint);
    if (options_.isAttached) return;  // a service must not stand still for a viewer
    // A process that came here from inside malloc has its signals blocked until it is let go.
    while (!viewerJoined_ && !stopping_ && options_.isViewerComing() &&
           !client::procfs::isAskedToEnd(result_.process.pid)) {
        using client::rendezvous::kHoldOn;
        send(link_.descriptor(), &kHoldOn, sizeof kHoldOn, MSG_DONTWAIT | MSG_NOSIGNAL);
        std::this_thread::sleep_for(10ms);
    }
}

void ProcessRecording::collect() {
    const protocol::Process& process = result_.process;
    if (options_.isFirst || options_.settings.holdsRank) openOutputs(true);
    client::Collector collector(*region_, process, {&stream_});
    const bool mayWait = options_.startViewer && result_.whyUnrecorded.empty();
    if (mayWait && outputs_->endpoint())
        awaitViewer(*outputs_->endpoint());
    else if (mayWait)
        options_.complain("not waiting for a viewer, since none can connect");
    SystemGauges gauges(
        process, region_, collector, options_.limitBytes, link_.isOpen(),
        [this](const client::procfs::Resident& kernel, const protocol::ResidentSample& parts) {
            options_.jobResident->note(options_.entry, kernel, parts,
                                       result_.process.forkedFrom != 0);
        });
    ProcessScans scans(process, *region_, collector, symbols_, *options_.scanControl);
    ProcessHooks hooks(process, *region_);
    region_->scans.needsInDoubt = needsInDoubtFor(process.pid);
    region_->scans.sharesPids = static_cast<std::uint32_t>(ownPid_) == process.pid;
    region_->scans.isFirst = options_.isFirst;
    options_.missed->memory().handOver(link_.descriptor());
    region_.handOver(link_.descriptor());
    hasHandedOver_ = true;
    if (!link_.isOpen())
        collector.notice(process.name +
                             " is linked statically, so only its resident memory was recorded. "
                             "Link it dynamically to see its allocations.",
                         protocol::NoticeKind::Missed);

    const auto beforeScan = [&](bool isExiting) {
        gauges.sampleInPause(isExiting);
        if (!isExiting) return;
        refreshName();
        options_.jobResident->lookBeforeEndOf(options_.entry);
    };
    protocol::Time namingDue = kHoldingTime;
    const auto afterEachRead = [&] {
        hooks.serve();
        client::ViewerServer* const server = outputs_ ? outputs_->server() : nullptr;
        scans.serve(server != nullptr && server->takeScanRequest(), beforeScan);
        const protocol::Time age = client::readClock(CLOCK_MONOTONIC) - region_->start.ns;
        // A server gives its workers their titles after the fork, and may go on changing them.
        if (age >= namingDue) {
            namingDue = age + std::max(kNamingInterval, age);
            refreshName();
        }
        if (stream_.isHeld() && (age >= kHoldingTime || stream_.heldBytes() > kMostHeldBytes))
            openOutputs(true);
        if (gauges.takeTurn()) {
            watchForTrouble();
            if (!options_.missed->hasCalledExec(ownPid_, arrival_)) gauges.sample();
        }
        return gauges.longestRest();
    };
    try {
        collector.runUntil(stopping_, afterEachRead);
    } catch (const std::exception&) {
        summarise(collector);
        throw;
    }
    if (ending_ == Ending::Left) {
        gauges.sampleInPause(true);
        scans.scanBeforeLeaving();
        if (!options_.isAttached)
            collector.notice("The recording was stopped while " + process.name +
                                 " was still running, so \"at exit\" means that moment.",
                             protocol::NoticeKind::Remark);
        collector.stopReading();
    }
    collector.stopClock();
    duration_ = collector.now();
    readObstacle();
    const bool missedProgram = tellOfLaterProgram(collector);
    if (oomKill_ && !missedProgram) gauges.resident().noteOomKill(oomKill_->limitBytes);
    gauges.resident().finish(missedProgram ? 0 : finalPeakBytes_);
    result_.residentPeak = gauges.resident().peak();
    result_.residentLast = gauges.resident().last();
    result_.residentMostFree = gauges.resident().mostFree();
    const ProcessScans::Verdict verdict =
        scans.finish({.goesOn = ending_ == Ending::GoesOn,
                      .wasLeft = ending_ == Ending::Left,
                      .wasReplaced = ending_ == Ending::Replaced || missedProgram,
                      .waitStatus = waitStatus_,
                      .oomKill = oomKill_});
    result_.lostBytes = verdict.lostBytes;
    mostLeakedBytes_ = verdict.mostLeakedBytes;
    result_.ended = ending_ != Ending::GoesOn;
    tellOfMissed(collector);
    collector.finish(result_.ended && !missedProgram);
    result_.tellsOfSignal = waitStatus_ && WIFSIGNALED(*waitStatus_);
    summarise(collector);
    if ((ending_ == Ending::Exited || ending_ == Ending::Left) && !missedProgram &&
        (options_.isFirst || result_.lostBytes != 0))
        result_.ending = collector.restateEnding();
}

void ProcessRecording::watchForTrouble() {
    const int error = stream_.error();
    if (error != 0 && !std::exchange(savingHasStopped_, true))
        options_.complain("saving " + result_.path() +
                          " has stopped: " + std::generic_category().message(error));
}

void ProcessRecording::summarise(const client::Collector& collector) {
    const protocol::Tally& tally = collector.tally();
    result_.total = collector.total();
    result_.lostEvents = collector.lostEvents();
    result_.hostPeakBytes = collector.hostPeakBytes();
    result_.notices = tally.notices();
    result_.failures = tally.counts().failures;
    if (!tally.failures().empty()) result_.lastFailedBytes = tally.failures().back().bytes;
}

}  // namespace tidemark::server
