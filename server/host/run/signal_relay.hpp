// Makes this process stand for the program: signals sent to it reach the program, once, and it
// stops while the program is stopped.
//
// Nothing in a signal tells whether it was sent to a whole process group. So a second process, the
// witness, waits in the group: what reaches it too has reached the program already. It also wakes
// this process when somebody resumes or kills a stopped program.
#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "server/base/file.hpp"
#include "server/host/run/program.hpp"

namespace tidemark::server {

class SignalRelay {
public:
    // Blocks every signal for good, and forks, so no other thread may be running. Throws Error.
    SignalRelay();

    const SignalState& original() const { return original_; }
    // Readable when handleNext() has something to do.
    int descriptor() const { return signals_.descriptor(); }
    // Returns the program's wait status if it has ended. A Ctrl-C is first offered to
    // `takeInterrupt`, and is not passed on if that returns true.
    std::optional<int> handleNext(pid_t program, const std::function<bool()>& takeInterrupt);
    // The same once the program has ended.
    void discardNext(const std::function<bool()>& takeInterrupt) const;
    // From here on, Ctrl-C and the like end this process.
    void release() const;

private:
    std::optional<int> followProgram(pid_t program);
    void stopWith(int signal, pid_t program);
    bool reachedWitness(int signal, pid_t sender);

    SignalState original_;
    File signals_;
    pid_t witness_ = 0;
    File witnessLink_;
    int deferredStop_ = 0;  // the signal that stopped the program while a SIGCONT was pending here
};

}  // namespace tidemark::server
