#include "server/run/process_recording.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/collector/collector.hpp"
#include "client/collector/procfs.hpp"
#include "client/outputs/outputs.hpp"
#include "server/error.hpp"
#include "server/run/system_gauges.hpp"

namespace tidemark::server {

using namespace std::chrono_literals;

ProcessRecording::ProcessRecording(File link, std::uint32_t pid, Options options)
    : link_(std::move(link)),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "process " + std::to_string(pid)),
      region_(process_.name()),
      options_(std::move(options)),
      result_{client::procfs::describe(pid)} {
    if (!process_.isOpen())
        throw Error("cannot record " + process_.name() + ": it cannot be watched");
    region_->sampleBytes = options_.settings.sampleBytes;
    region_->open(options_.settings.stackDepth);
    thread_ = std::thread([this] { run(); });
}

ProcessRecording::~ProcessRecording() { finish(false); }

const RecordedProcess& ProcessRecording::finish(bool ended) {
    if (!thread_.joinable()) return result_;
    ended_ = ended;
    stopping_ = true;
    shutdown(link_.descriptor(), SHUT_RD);
    region_->wakeCollector();
    thread_.join();
    return result_;
}

void ProcessRecording::run() {
    try {
        collect();
    } catch (const std::exception& error) {
        result_.complaints.push_back("stopped recording " + process_.name() + ": " + error.what());
    }
    region_->close();
    shutdown(link_.descriptor(), SHUT_RDWR);
}

void ProcessRecording::collect() {
    protocol::Process& process = result_.process;
    recv(link_.descriptor(), &process.forkedFrom, sizeof process.forkedFrom, 0);
    client::describeRecording(process, *region_, options_.settings);
    std::atomic<bool> viewerJoined = false;
    client::Outputs outputs(options_.settings, process, {.onViewerJoined = [&] {
                                viewerJoined = true;
                                region_->wakeCollector();
                            }});
    client::Collector collector(*region_, process, outputs.sinks());
    if (options_.startViewer && outputs.endpoint()) {
        options_.startViewer(*outputs.endpoint());
        while (!viewerJoined && !stopping_ && options_.isViewerComing())
            std::this_thread::sleep_for(10ms);
    }
    SystemGauges gauges(process.pid, collector);
    const std::string program = client::procfs::executable(process.pid);
    region_.handOver(link_);

    std::string laterProgram;
    collector.runUntil(stopping_, [&] {
        if (!gauges.sampleIfDue()) return;
        const std::string now = client::procfs::executable(process.pid);
        if (!now.empty() && now != program) laterProgram = now;
    });
    collector.finish(ended_);
    outputs.close();
    result_ = {process,           outputs.path(),          ended_,
               collector.total(), collector.lostEvents(),  gauges.peakAnonymousBytes(),
               laterProgram,      outputs.takeComplaints()};
    const protocol::Tally& tally = collector.tally();
    result_.hostPeakBytes = collector.hostPeakBytes();
    result_.notices = tally.notices();
    result_.failures = tally.counts().failures;
    if (!tally.failures().empty()) result_.lastFailedBytes = tally.failures().back().bytes;
}

}  // namespace tidemark::server
