#include "server/host/run/process_listener.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/outputs/outputs.hpp"
#include "client/rings/rendezvous.hpp"

namespace tidemark::server {

ProcessListener::ProcessListener()
    : name_(fmt::format("tidemark-{:016x}", client::randomNumber())),
      socket_(client::rendezvous::listenOn(name_), "a socket") {
    if (!socket_.isOpen()) throwSystemError("listen on", socket_.name());
}

bool ProcessListener::hasWaiting() const {
    pollfd waiting{descriptor(), POLLIN};
    return poll(&waiting, 1, 0) > 0;
}

void ProcessListener::reserveDescriptor() {
    spare_.emplace(fcntl(descriptor(), F_DUPFD_CLOEXEC, 0), "spare");
}

std::optional<ProcessListener::Arrival> ProcessListener::accept(
    const std::function<bool(pid_t)>& isOfRun, const std::function<void()>& onTurnedAway) {
    File link(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC), "a process");
    if (!link.isOpen()) {
        spare_.reset();
        close(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
        reserveDescriptor();
        onTurnedAway();
        return std::nullopt;
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    // Root's programs may change user; anybody else's processes are not ours.
    if (getsockopt(link.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != geteuid() && !isOfRun(peer.pid)))
        return std::nullopt;
    return Arrival{std::move(link), peer.pid};
}

bool ProcessListener::Arrival::hasGivenUpWaiting() const {
    int unread = 0;
    return ioctl(link.descriptor(), FIONREAD, &unread) == 0 &&
           static_cast<std::size_t>(unread) > sizeof(client::rendezvous::Hello);
}

}  // namespace tidemark::server
