#include "server/run/process_recording.hpp"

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
#include "server/error.hpp"
#include "server/run/process_scans.hpp"
#include "server/run/system_gauges.hpp"

namespace tidemark::server {

using namespace std::chrono_literals;

ProcessRecording::ProcessRecording(File link, std::uint32_t pid, SymbolWorker& symbols,
                                   Options options)
    : link_(std::move(link)),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "process " + std::to_string(pid)),
      region_(process_.name()),
      options_(std::move(options)),
      symbols_(symbols),
      outlet_(std::make_shared<Outlet>(symbols)),
      result_{client::procfs::describe(pid)} {
    if (!process_.isOpen())
        throw Error("cannot record " + process_.name() + ": it cannot be watched");
    region_->sampleBytes = options_.settings.sampleBytes;
    region_->open(options_.settings.stackDepth);
    work_ = std::async(std::launch::async, [this] { run(); });
}

ProcessRecording::~ProcessRecording() {
    stop(Ending::GoesOn);
    work_.wait();
}

void ProcessRecording::stop(Ending ending, std::optional<int> waitStatus) {
    if (stopping_) return;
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
    const auto onViewerJoined = [this] {
        viewerJoined_ = true;
        region_->wakeCollector();
    };
    std::optional<client::Outputs> outputs;
    try {
        readHello();
        client::describeRecording(result_.process, *region_, options_.settings);
        outputs.emplace(options_.settings, result_.process,
                        client::ViewerServer::Options{.onViewerJoined = onViewerJoined},
                        [this](const std::string& path) {
                            outlet_->saveTo(path, options_.settings.keepBytes);
                        });
        result_.path = outputs->path();
        std::ranges::for_each(outputs->takeComplaints(), options_.complain);
        collect(*outputs);
        if (ending_ == Ending::Replaced && outputs->server() != nullptr) outputs->server()->hurry();
    } catch (const std::exception& error) {
        options_.complain("stopped recording " + process_.name() + ": " + error.what());
    }
    region_->close();
    shutdown(link_.descriptor(), SHUT_RDWR);
    outlet_->stopServing();
    result_.outlet = outlet_;
}

void ProcessRecording::readHello() {
    client::rendezvous::Hello hello{.bytes = 0};
    if (recv(link_.descriptor(), &hello, sizeof hello, 0) > 0 && !hello.isOfThisBuild())
        throw Error("it has loaded the library of another version of Tidemark");
    result_.process.forkedFrom = hello.forkedFrom;
    image_ = client::procfs::imageOf(result_.process.pid);
}

void ProcessRecording::awaitViewer(const protocol::Endpoint& endpoint) const {
    options_.startViewer(result_.process, endpoint);
    // A process that came here from inside malloc has its signals blocked until it is let go.
    while (!viewerJoined_ && !stopping_ && options_.isViewerComing() &&
           !client::procfs::isAskedToEnd(result_.process.pid)) {
        using client::rendezvous::kHoldOn;
        send(link_.descriptor(), &kHoldOn, sizeof kHoldOn, MSG_DONTWAIT | MSG_NOSIGNAL);
        std::this_thread::sleep_for(10ms);
    }
}

void ProcessRecording::collect(client::Outputs& outputs) {
    const protocol::Process& process = result_.process;
    if (outputs.server() != nullptr) outlet_->serve(*outputs.server());
    client::Collector collector(*region_, process, {outlet_.get()});
    if (options_.startViewer && outputs.endpoint())
        awaitViewer(*outputs.endpoint());
    else if (options_.startViewer)
        options_.complain("not waiting for a viewer, since none can connect");
    SystemGauges gauges(process.pid, region_, collector);
    ProcessScans scans(process, *region_, collector, symbols_, *options_.scanControl);
    region_.handOver(link_);

    collector.runUntil(stopping_, [&] {
        scans.serve(outputs.server() != nullptr && outputs.server()->takeScanRequest());
        if (gauges.takeTurn()) {
            watchForTrouble();
            if (laterProgram_.empty()) gauges.sample();
        }
        return gauges.longestRest();
    });
    const bool missedProgram = !laterProgram_.empty() && ending_ != Ending::Replaced;
    if (missedProgram)
        collector.notice(process.name + " became " + laterProgram_ +
                             ", which was not recorded: it is static, setuid or sanitized, "
                             "LD_PRELOAD was cleared, or it failed to start.",
                         protocol::NoticeKind::Missed);
    scans.finish({.goesOn = ending_ == Ending::GoesOn,
                  .wasReplaced = ending_ == Ending::Replaced || missedProgram,
                  .waitStatus = waitStatus_});
    result_.ended = ending_ != Ending::GoesOn;
    collector.finish(result_.ended && !missedProgram);
    result_.peakAnonymousBytes = gauges.peakAnonymousBytes();
    result_.peakFileBytes = gauges.peakFileBytes();
    result_.tellsOfSignal = waitStatus_ && WIFSIGNALED(*waitStatus_);
    summarise(collector);
}

void ProcessRecording::watchForTrouble() {
    const std::uint32_t pid = result_.process.pid;
    if (const std::string now = client::procfs::imageOf(pid);
        !now.empty() && !image_.empty() && now != image_) {
        if (std::string path = client::procfs::executable(pid); !path.empty())
            laterProgram_ = std::move(path);
    }
    const int error = outlet_->error();
    if (error != 0 && !std::exchange(savingHasStopped_, true))
        options_.complain("saving " + result_.path +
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
