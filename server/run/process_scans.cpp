#include "server/run/process_scans.hpp"

#include <sys/wait.h>
#include <cstring>

namespace tidemark::server {

class ProcessScans::Scheduler {
public:
    const protocol::Process& process;
    client::Collector& collector;
};

ProcessScans::ProcessScans(const protocol::Process& process, client::Region& /*region*/,
                           client::Collector& collector, SymbolWorker& /*symbols*/,
                           ScanControl& /*control*/)
    : scheduler_(std::make_unique<Scheduler>(process, collector)) {}

ProcessScans::~ProcessScans() = default;

void ProcessScans::serve(bool /*viewerAsks*/) {}

void ProcessScans::finish(const Ending& ending) {
    const int status = ending.waitStatus.value_or(0);
    if (WIFSIGNALED(status))
        scheduler_->collector.notice(scheduler_->process.name + " was ended by a signal: " +
                                         strsignal(WTERMSIG(status)) + ".",
                                     protocol::NoticeKind::Killed);
}

}  // namespace tidemark::server
