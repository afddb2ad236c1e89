#include "client/linked/app_recording.hpp"

#include <sys/socket.h>
#include <thread>

#include "client/collector/collector.hpp"
#include "client/collector/failure.hpp"
#include "client/collector/procfs.hpp"
#include "client/outputs/outputs.hpp"
#include "client/system/futex.hpp"

namespace tidemark::client {
namespace {

// What does not fit is left out. It allocates nothing, since memory may be what has run out.
void addLine(LinkedChannel::Messages& lines, std::string_view start, std::string_view rest = {}) {
    constexpr std::string_view kName = "tidemark: ";
    auto* end = std::find(lines.begin(), lines.end() - 1, '\0');
    if (kName.size() + start.size() + rest.size() + 2 > static_cast<std::size_t>(lines.end() - end))
        return;
    for (const std::string_view part : {kName, start, rest, std::string_view("\n")})
        end = std::ranges::copy(part, end).out;
}

class AppRecording {
public:
    AppRecording(const ArrivedProcess& arrived, const Settings& settings)
        : link_(arrived.link), settings_(settings), process_(procfs::describe(arrived.pid)) {
        region_->open(settings.stackDepth);
        region_->fitBudgetTo(static_cast<pid_t>(arrived.pid));
        process_.forkedFrom = arrived.forkedFrom;
        process_.origin = protocol::Origin::Linked;
        describeRecording(process_, *region_, settings);
        channel_.waitsForViewer.store(settings.waitForViewer && arrived.forkedFrom == 0);
    }

    void run(const SharedMemory& family, const std::function<void()>& onStarted) {
        try {
            collect(family, onStarted);
        } catch (const std::exception& error) {
            if (!watcher_.joinable()) throw;
            addLine(channel_.atEnd, "recording has stopped: ", explainFailure(error));
        }
        region_->close();
    }

private:
    void collect(const SharedMemory& family, const std::function<void()>& onStarted) {
        Outputs outputs(settings_, process_, {.onViewerJoined = [this] { letAppGoOn(); }});
        Collector collector(*region_, process_, outputs.sinks());
        writeFirstMessages(outputs);
        watchForEnd();
        onStarted();
        family.handOver(link_);
        region_.handOver(link_);
        // An app that waits for a viewer must see that its collector is alive.
        collector.runUntil(channel_.isEnding, [this] {
            return channel_.waitsForViewer.load() != 0 ? std::chrono::milliseconds(100)
                                                       : std::chrono::nanoseconds::max();
        });
        const LongWork work(*region_);
        collector.finish(channel_.hasCalledExit.load());
        outputs.close(channel_.hasCalledExit.load());
        for (const std::string& line : outputs.takeComplaints()) addLine(channel_.atEnd, line);
    }

    void writeFirstMessages(Outputs& outputs) {
        const bool isFirst = process_.forkedFrom == 0;
        if (isFirst)
            for (const std::string& line : settings_.complaints) addLine(channel_.atStart, line);
        for (const std::string& line : outputs.takeComplaints()) addLine(channel_.atStart, line);
        if (!isFirst || !settings_.waitForViewer) return;
        if (const auto endpoint = outputs.endpoint())
            return addLine(channel_.atStart, "waiting for a viewer on ", toString(*endpoint));
        addLine(channel_.atStart, "not waiting for a viewer, since none can connect");
        letAppGoOn();
    }

    void letAppGoOn() {
        channel_.waitsForViewer.store(0);
        futexWakeAll(channel_.waitsForViewer);
        region_->wakeCollector();
    }

    void watchForEnd() {
        watcher_ = std::jthread([this] {
            // The process hangs up once it has mapped its region.
            for (char obstacle = 0; recv(link_, &obstacle, sizeof obstacle, 0) > 0;) continue;
            region_.waitUntilUnused();
            channel_.isEnding.store(true);
            region_->wakeCollector();
        });
    }

    int link_;
    const Settings& settings_;
    protocol::Process process_;
    SharedRegion region_;
    LinkedChannel& channel_ = region_->linked;
    std::jthread watcher_;
};

}  // namespace

void recordProcess(const ArrivedProcess& arrived, const Settings& settings,
                   const SharedMemory& family, const std::function<void()>& onStarted) {
    AppRecording(arrived, settings).run(family, onStarted);
}

}  // namespace tidemark::client
