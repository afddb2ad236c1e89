// Keeps Tidemark's threads and the app from noticing each other. Linux only.
#pragma once

#include <functional>
#include <string_view>
#include <thread>

namespace tidemark::client {

// The thread, and those that it starts, never run a signal handler. Nor can SIGPIPE or SIGXFSZ from
// their writes end the app.
std::thread startWithSignalsBlocked(std::function<void()> body);

// Gives the calling thread, and those that it starts, an empty descriptor table. The app can then
// close or reuse any descriptor, and its children inherit none of Tidemark's.
void takePrivateDescriptors();

// Whether malloc is glibc's own, which never calls Tidemark.
bool usesSystemAllocator();

// One line on the standard error, past stdio and its locks. It is dropped if the app has put
// another file there since noteStandardError().
void noteStandardError();
void printMessage(std::string_view message);

}  // namespace tidemark::client
