// The library's threads work until after all static destructors, so its own statics (Asio's error
// categories among them) are never destroyed: the linker sends their registration nowhere.
#pragma once

namespace tidemark::client {

// Called during exit, this runs `handler` after the destructors of all libraries.
void addExitHandler(void (*handler)(void*));

}  // namespace tidemark::client
