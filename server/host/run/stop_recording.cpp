#include "server/host/run/stop_recording.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>

#include "client/collector/procfs.hpp"
#include "server/base/file.hpp"
#include "server/source/session/discovery.hpp"

namespace tidemark::server {
namespace {

// The collector has adopted the job's orphans, so it is an ancestor of each process.
protocol::Advert findBackgroundRecording(std::uint32_t pid) {
    const std::vector<protocol::Advert> recordings = backgroundRecordings();
    for (std::uint32_t next = pid; next > 1; next = client::procfs::parentOf(next))
        if (const auto found = std::ranges::find(recordings, next, &protocol::Advert::pid);
            found != recordings.end())
            return *found;
    if (::kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH)
        throw Error(
            fmt::format("there is no process {}; tidemark list shows your recordings", pid));
    throw Error(fmt::format(
        "process {} is not being recorded in the background; to end a 'tidemark attach' or a "
        "'tidemark run' that has not returned, press Ctrl-C there",
        pid));
}

}  // namespace

protocol::Advert stopRecording(std::uint32_t pid) {
    protocol::Advert recording = findBackgroundRecording(pid);
    const auto collector = static_cast<pid_t>(recording.pid);
    const File watched(static_cast<int>(syscall(SYS_pidfd_open, collector, 0)), "the recording");
    if ((!watched.isOpen() || sigqueue(collector, SIGTERM, {}) != 0) && errno != ESRCH)
        throwSystemError("stop", watched.name());
    pollfd end{watched.descriptor(), POLLIN};
    if (watched.isOpen()) TEMP_FAILURE_RETRY(poll(&end, 1, -1));
    return recording;
}

}  // namespace tidemark::server
