#include "server/host/run/viewer_wait.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

namespace tidemark::server {

void ViewerWait::applyTo(ProcessRecording::Options& options) {
    if (!viewer_.empty())
        holdForOwnViewer(options);
    else if (options.settings.waitForViewer)
        holdForAnyViewer(options);
}

bool ViewerWait::isViewer(pid_t pid) {
    const std::scoped_lock lock(mutex_);
    return viewers_.erase(pid) != 0;
}

void ViewerWait::holdForAnyViewer(ProcessRecording::Options& options) {
    options.startViewer = [this](const protocol::Process& held,
                                 const protocol::Endpoint& endpoint) {
        complaints_.tellAlways(fmt::format("waiting for a viewer on {}, holding {} (pid {})",
                                           toString(endpoint), held.name, held.pid));
    };
    options.isViewerComing = [] { return true; };
}

void ViewerWait::holdForOwnViewer(ProcessRecording::Options& options) {
    // A wrapper that execs, or a launcher, gives up its viewer for one on the real program.
    options.startViewer = [this](const protocol::Process&, const protocol::Endpoint& endpoint) {
        if (const pid_t earlier = viewerPid_; earlier != 0) kill(earlier, SIGTERM);
        const std::scoped_lock lock(mutex_);
        viewerPid_ = start({.program = viewer_,
                            .arguments = {viewer_, toString(endpoint)},
                            .signals = signals_,
                            .detached = true});
        viewers_.insert(viewerPid_);
    };
    options.isViewerComing = [this] {
        if (waitpid(viewerPid_, nullptr, WNOHANG) != 0) viewerPid_ = 0;
        return viewerPid_ != 0;
    };
}

}  // namespace tidemark::server
