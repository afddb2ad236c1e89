#include "server/source/session/session_base.hpp"

#include "server/model/overview.hpp"

namespace tidemark::server {

SessionBase::SessionBase(SessionStatus::State state, Listener listener)
    : listener_(std::move(listener)), status_{.state = state} {}

SessionStatus SessionBase::status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
}

CapturePtr SessionBase::capture() const {
    const std::scoped_lock lock(mutex_);
    return capture_;
}

void SessionBase::wait() { waitUnlessStopped({}); }

void SessionBase::waitUnlessStopped(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [this] { return !status_.busy(); })) throw Cancelled{};
}

void SessionBase::publish(const std::function<void(SessionStatus&)>& change, CapturePtr capture) {
    {
        const std::scoped_lock lock(mutex_);
        change(status_);
        if (capture) {
            status_.warnings = overviewOf(*capture).symbolProblems;
            capture_.swap(capture);  // the old snapshot is freed outside the lock
        } else if (status_.state == SessionStatus::State::Cancelled ||
                   status_.state == SessionStatus::State::Failed) {
            capture_.swap(capture);
        }
    }
    changed_.notify_all();
    if (listener_) listener_();
}

bool SessionBase::changeState(SessionStatus::State from, SessionStatus::State to) {
    const std::scoped_lock lock(mutex_);
    if (status_.state != from) return false;
    status_.state = to;
    return true;
}

}  // namespace tidemark::server
