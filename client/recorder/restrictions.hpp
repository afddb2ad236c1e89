// Gets recording ready for a seccomp filter, or for strict mode, as the app asks for one. The host
// sends those calls of prctl() and syscall() here.
#pragma once

#include <cstdint>

namespace tidemark::client {

// The arguments are those of syscall().
bool isRestrictingCall(long number, std::uint64_t first, std::uint64_t second, std::uint64_t third);

// These make such a call, and return as syscall() and prctl() do.
long restrictBySystemCall(long number, std::uint64_t first, std::uint64_t second,
                          std::uint64_t third, std::uint64_t fourth, std::uint64_t fifth);
int restrictByPrctl(int option, std::uint64_t second, std::uint64_t third, std::uint64_t fourth,
                    std::uint64_t fifth);

}  // namespace tidemark::client
