// The socket that a run's processes connect to in order to be recorded; see
// client/rings/rendezvous.hpp.
#pragma once

#include <sys/types.h>
#include <functional>
#include <optional>

#include "server/base/file.hpp"

namespace tidemark::server {

class ProcessListener {
public:
    struct Arrival {
        File link;
        pid_t pid;

        // Whether it has gone on without an answer. It has then sent more than its Hello.
        bool hasGivenUpWaiting() const;
    };

    // Throws Error.
    ProcessListener();

    const std::string& name() const { return name_; }
    // Readable when a process is waiting.
    int descriptor() const { return socket_.descriptor(); }
    bool hasWaiting() const;

    // With no descriptor left, a process must still hear that it will not be recorded. This sets
    // one aside for that.
    void reserveDescriptor();
    // The waiting process, unless it is another user's and not `isOfRun`, or has to be turned away
    // for want of a descriptor.
    std::optional<Arrival> accept(const std::function<bool(pid_t)>& isOfRun,
                                  const std::function<void()>& onTurnedAway);

private:
    std::string name_;
    File socket_;
    std::optional<File> spare_;
};

}  // namespace tidemark::server
