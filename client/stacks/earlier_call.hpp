// Tells whether a call into this library is still under way. It need not be: a signal handler that
// interrupts it can leave by longjmp, setcontext or an exception.
#pragma once

#include <cstdint>

#include "client/stacks/elf_image.hpp"

namespace tidemark::client {

// Names the running call of the function that this is inlined into. It is a multiple of 8.
[[gnu::always_inline]] inline std::uintptr_t thisCall() {
    return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
}

bool isOwnCode(std::uintptr_t address);
// Its code and its data.
AddressRange ownLibrary();

enum class CallFate : std::uint8_t {
    Calling,      // it has called other code, which has come back into this library
    Interrupted,  // by a signal handler, which is still running
    Abandoned,
    Unknown,  // it was on a stack that cannot be seen from here
};

// Looks for a call of this thread among the callers. It must have begun before the thread last
// entered this library. This takes no lock, never calls malloc, and leaves errno alone.
CallFate fateOf(std::uintptr_t call);

}  // namespace tidemark::client
