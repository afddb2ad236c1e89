// Has a process scanned before SIGINT, SIGTERM, SIGHUP or SIGPIPE ends it. Wherever the program
// leaves one of them at its default action, a handler stands in for that, and the program is told
// SIG_DFL.
#pragma once

namespace tidemark::client {

void watchEndSignals();
// Gives the signals their real default action, for good.
void leaveEndSignals();
// Never returns if such a signal has come. An exec would end the thread that is to raise it again.
void waitIfDying();

}  // namespace tidemark::client
