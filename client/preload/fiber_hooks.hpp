// Follows a program from one ucontext fiber to another, so that each has its own zones and owners.
#pragma once

#include <ucontext.h>
#include <cstdint>

namespace tidemark::client {

// Called before makecontext turns `context` into a new fiber that runs `function`.
void noteNewFiber(ucontext_t& context, std::uintptr_t function);

}  // namespace tidemark::client
