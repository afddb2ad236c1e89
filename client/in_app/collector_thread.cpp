#include "client/in_app/collector_thread.hpp"

#include <unistd.h>
#include <clocale>
#include <utility>

#include "client/collector/collector.hpp"
#include "client/collector/procfs.hpp"
#include "client/in_app/isolation.hpp"
#include "client/outputs/outputs.hpp"
#include "client/recorder/current_thread.hpp"

namespace tidemark::client {
namespace {

using namespace std::chrono_literals;

// Longer than viewers are given at exit. Only a file system that hangs takes more.
constexpr auto kStallLimitAtExit = 10s;

void adoptThread(const char* name) {
    ignoreThisThread();
    pthread_setname_np(pthread_self(), name);
    // In the app's locale, strerror would look for translations with the app's malloc.
    uselocale(newlocale(LC_ALL_MASK, "C", nullptr));
}

}  // namespace

CollectorThread::CollectorThread(Region& region, Settings settings, std::uint32_t forkedFrom)
    : region_(region),
      settings_(std::move(settings)),
      forkedFrom_(forkedFrom),
      messages_(forkedFrom == 0 ? settings_.complaints : std::vector<std::string>()),
      thread_(startWithSignalsBlocked([this] { run(); })) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return started_; });
    const bool waits = settings_.waitForViewer && forkedFrom == 0;
    if (waits)
        messages_.push_back(endpoint_ ? "waiting for a viewer on " + toString(*endpoint_)
                                      : "not waiting for a viewer, since none can connect");
    printMessages();
    if (waits && endpoint_) changed_.wait(lock, [this] { return viewerJoined_ || finished_; });
}

void CollectorThread::stop() {
    stopping_.store(true);
    region_.wakeCollector();
    std::unique_lock lock(mutex_);
    for (std::uint32_t progress = region_.progress.load();
         !changed_.wait_for(lock, kStallLimitAtExit, [this] { return finished_; });) {
        const std::uint32_t before = std::exchange(progress, region_.progress.load());
        if (before != progress) continue;
        messages_.emplace_back("the capture is incomplete: writing it has stalled");
        return printMessages();
    }
    if (thread_.joinable()) thread_.join();
    printMessages();
}

template <class Change>
void CollectorThread::announce(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
}

void CollectorThread::run() {
    adoptThread("tidemark");
    takePrivateDescriptors();
    std::string failure;
    try {
        collect();
    } catch (const std::exception& error) {
        failure = error.what();
    }
    region_.close();
    announce([&] {
        if (!failure.empty()) messages_.push_back("recording has stopped: " + failure);
        started_ = finished_ = true;
    });
}

void CollectorThread::collect() {
    protocol::Process process = procfs::describe(getpid());
    process.forkedFrom = forkedFrom_;
    describeRecording(process, region_, settings_);
    Outputs outputs(settings_, process,
                    {.onThreadStart = [] { adoptThread("tidemark-net"); },
                     .onViewerJoined =
                         [this] {
                             region_.wakeCollector();
                             announce([this] { viewerJoined_ = true; });
                         }});
    const auto passOnComplaints = [&] {
        for (std::string& line : outputs.takeComplaints()) messages_.push_back(std::move(line));
    };
    Collector collector(region_, process, outputs.sinks());
    announce([&] {
        passOnComplaints();
        endpoint_ = outputs.endpoint();
        started_ = true;
    });

    collector.runUntil(stopping_);
    collector.finish(true);
    region_.close();
    outputs.close();
    announce(passOnComplaints);
}

void CollectorThread::printMessages() {
    for (const std::string& message : std::exchange(messages_, {})) printMessage(message);
}

}  // namespace tidemark::client
