// How the two processes of `tidemark run` talk; see supervisor.hpp.
#pragma once

#include <sys/socket.h>
#include <optional>

#include "server/base/file.hpp"

namespace tidemark::server {

struct RunMessage {
    enum class Kind : int {
        // From the collector.
        Started,  // the value is the program's pid
        Stopped,  // the value is the signal that has stopped the program
        Ended,    // the value is its wait status
        ScansAreOver,
        GoesOnInBackground,
        Answer,
        // From the other process, which waits for an Answer to each.
        CatchUp,    // any new stop is told before the answer
        Interrupt,  // the answer is 1 if this Ctrl-C has skipped a scan
    };

    Kind kind = Kind::Answer;
    int value = 0;
};

class RunLink {
public:
    explicit RunLink(File socket) : socket_(std::move(socket)) {}

    // It is negative once the other end has gone.
    int descriptor() const { return isClosed_ ? -1 : socket_.descriptor(); }
    bool isClosed() const { return isClosed_; }

    void send(RunMessage::Kind kind, int value = 0) const {
        const RunMessage message{kind, value};
        ::send(socket_.descriptor(), &message, sizeof message, MSG_NOSIGNAL);
    }

    std::optional<RunMessage> receive(bool waits) {
        RunMessage message;
        const ssize_t bytes = TEMP_FAILURE_RETRY(
            recv(socket_.descriptor(), &message, sizeof message, waits ? 0 : MSG_DONTWAIT));
        if (bytes == sizeof message) return message;
        // If the other end has left a message unread, that error comes before its own messages.
        if (bytes < 0 && errno == ECONNRESET) return receive(waits);
        isClosed_ |= bytes >= 0 || errno != EAGAIN;
        return std::nullopt;
    }

private:
    File socket_;
    bool isClosed_ = false;
};

}  // namespace tidemark::server
