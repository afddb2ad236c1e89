// What other hooks tell those that follow the start of programs.
#pragma once

#include <sys/types.h>

namespace tidemark::client {

// A program that is killed as it starts has not been missed. The arguments are the result of kill()
// and what it was given. Returns that result.
int noteSignal(int result, pid_t target, int signal);

// Stands in for syscall() where the number is SYS_execve.
long execBySystemCall(long number, const char* path, char* const* arguments,
                      char* const* environment);

}  // namespace tidemark::client
