// What the session of a file and that of a running app have in common.
#pragma once

#include <condition_variable>
#include <mutex>

#include "server/source/session/session.hpp"

namespace tidemark::server {

// The status and snapshot that a session's threads share with its users.
class SessionBase : public Session {
public:
    SessionStatus status() const override;
    CapturePtr capture() const override;
    void wait() override;

protected:
    SessionBase(SessionStatus::State state, Listener listener);

    bool hasListener() const { return listener_ != nullptr; }
    // As wait(), but throws Cancelled after a stop request.
    void waitUnlessStopped(const std::stop_token& stop);
    // Changes the status, and with it the capture if one is given; then tells the listener.
    void publish(const std::function<void(SessionStatus&)>& change, CapturePtr capture = nullptr);
    // Without telling the listener. False if the state was not `from`.
    bool changeState(SessionStatus::State from, SessionStatus::State to);

private:
    const Listener listener_;
    mutable std::mutex mutex_;
    std::condition_variable_any changed_;
    SessionStatus status_;
    CapturePtr capture_;
};

}  // namespace tidemark::server
