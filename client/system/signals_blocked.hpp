#pragma once

#include <csignal>

#include "client/system/permits.hpp"

namespace tidemark::client {

// On the calling thread, while this lives, unless a seccomp filter forbids it.
class SignalsBlocked {
public:
    SignalsBlocked() {
        sigset_t all;
        sigfillset(&all);
        if (permit_) pthread_sigmask(SIG_SETMASK, &all, &previous_);
    }
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked() {
        if (permit_) pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
    }

    void keepBlocked() { sigfillset(&previous_); }

private:
    Permit permit_{need::kSignalMask};
    sigset_t previous_{};
};

}  // namespace tidemark::client
