#pragma once

#include <csignal>
#include <thread>

namespace tidemark::server {

// Turns Ctrl-C and SIGTERM into a stop request. Make it before any other thread.
class Interruption {
public:
    Interruption() {
        sigemptyset(&signals_);
        sigaddset(&signals_, SIGINT);
        sigaddset(&signals_, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
        waiter_ = std::jthread([this] {
            int signal = 0;
            sigwait(&signals_, &signal);
            source_.request_stop();
        });
    }
    ~Interruption() { pthread_kill(waiter_.native_handle(), SIGINT); }

    std::stop_token token() const { return source_.get_token(); }

private:
    sigset_t signals_{};
    std::stop_source source_;
    std::jthread waiter_;
};

}  // namespace tidemark::server
