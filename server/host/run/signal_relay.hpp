// Makes this process stand for the program: signals sent to it reach the program, once, and it
// stops while the program is stopped.
//
// Nothing in a signal tells whether it was sent to a whole process group. So a second process, the
// witness, waits in the group: what reaches it too has reached the program already. It also wakes
// this process when somebody resumes or kills a stopped program.
#pragma once

#include <csignal>
#include <optional>

#include "server/host/run/program.hpp"
#include "server/host/run/run_link.hpp"

namespace tidemark::server {

class SignalRelay {
public:
    // Blocks every signal for good, and forks, so no other thread may be running. Throws Error.
    SignalRelay();

    const SignalState& original() const { return original_; }
    // Returns the link in the new process, which has no further use for this object. Throws Error.
    std::optional<RunLink> forkCollector();
    // Returns the program's wait status, or the collector's if that has ended without telling it.
    int standInForProgram();
    // From here on, Ctrl-C and the like end the calling process.
    static void release();

private:
    void take(const RunMessage& message);
    bool ask(RunMessage::Kind question);
    void handleSignal();
    void followStop();
    void stopWith(int signal);
    bool reachedWitness(int signal, pid_t sender);

    SignalState original_;
    File signals_;
    pid_t witness_ = 0;
    std::optional<File> witnessLink_;
    pid_t collector_ = 0;
    std::optional<RunLink> link_;
    pid_t program_ = 0;
    int newStop_ = 0;       // the signal that has stopped the program, until that is followed
    int deferredStop_ = 0;  // the signal that stopped the program while a SIGCONT was pending here
    std::optional<int> waitStatus_;
    bool areScansOver_ = false;
    bool goesOnInBackground_ = false;
};

}  // namespace tidemark::server
