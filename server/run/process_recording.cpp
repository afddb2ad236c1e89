#include "server/run/process_recording.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/collector/collector.hpp"
#include "client/collector/procfs.hpp"
#include "server/error.hpp"
#include "server/run/system_gauges.hpp"

namespace tidemark::server {

using namespace std::chrono_literals;

ProcessRecording::ProcessRecording(File link, std::uint32_t pid, SymbolWorker& symbols,
                                   Options options)
    : link_(std::move(link)),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "process " + std::to_string(pid)),
      region_(process_.name()),
      options_(std::move(options)),
      outlet_(std::make_shared<Outlet>(symbols)),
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
    protocol::Process& process = result_.process;
    recv(link_.descriptor(), &process.forkedFrom, sizeof process.forkedFrom, 0);
    client::describeRecording(process, *region_, options_.settings);
    const auto onViewerJoined = [this] {
        viewerJoined_ = true;
        region_->wakeCollector();
    };
    std::optional<client::Outputs> outputs;
    try {
        outputs.emplace(options_.settings, process,
                        client::ViewerServer::Options{.onViewerJoined = onViewerJoined},
                        [this](const std::string& path) {
                            outlet_->saveTo(path, options_.settings.keepBytes);
                        });
        result_.path = outputs->path();
        result_.complaints = outputs->takeComplaints();
        collect(*outputs);
    } catch (const std::exception& error) {
        result_.complaints.push_back("stopped recording " + process_.name() + ": " + error.what());
    }
    region_->close();
    shutdown(link_.descriptor(), SHUT_RDWR);
    outlet_->stopServing();
    result_.outlet = outlet_;
}

void ProcessRecording::awaitViewer(const protocol::Endpoint& endpoint) const {
    options_.startViewer(endpoint);
    while (!viewerJoined_ && !stopping_ && options_.isViewerComing())
        std::this_thread::sleep_for(10ms);
}

void ProcessRecording::collect(client::Outputs& outputs) {
    const protocol::Process& process = result_.process;
    if (outputs.server() != nullptr) outlet_->serve(*outputs.server());
    client::Collector collector(*region_, process, {outlet_.get()});
    if (options_.startViewer && outputs.endpoint()) awaitViewer(*outputs.endpoint());
    SystemGauges gauges(process.pid, collector);
    const std::string program = client::procfs::executable(process.pid);
    region_.handOver(link_);

    collector.runUntil(stopping_, [&] {
        if (!gauges.sampleIfDue()) return;
        const std::string now = client::procfs::executable(process.pid);
        if (!now.empty() && now != program) result_.laterProgram = now;
    });
    collector.finish(ended_);
    result_.ended = ended_;
    result_.total = collector.total();
    result_.lostEvents = collector.lostEvents();
    result_.peakAnonymousBytes = gauges.peakAnonymousBytes();
    const protocol::Tally& tally = collector.tally();
    result_.hostPeakBytes = collector.hostPeakBytes();
    result_.notices = tally.notices();
    result_.failures = tally.counts().failures;
    if (!tally.failures().empty()) result_.lastFailedBytes = tally.failures().back().bytes;
}

}  // namespace tidemark::server
