#include "client/in_app/exit_handlers.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" int __real___cxa_atexit(void (*handler)(void*), void* argument, void* library);
extern "C" int __wrap___cxa_atexit(void (* /*handler*/)(void*), void* /*argument*/,
                                   void* /*library*/) {
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace tidemark::client {

void addExitHandler(void (*handler)(void*)) { __real___cxa_atexit(handler, nullptr, nullptr); }

}  // namespace tidemark::client
