// A blocking write that has sent some of its bytes returns early when its thread is stopped. Many
// programs take that for a whole write, or for an error, so the thread is made to send the rest.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

namespace tidemark::server {

// For a thread that the caller has stopped with ptrace. It does nothing unless the thread is on its
// way back from such a call of write or send. The thread needs no tracer afterwards.
void resumePartialWrite(pid_t thread, user_regs_struct registers);

}  // namespace tidemark::server
