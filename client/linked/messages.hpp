// Lines for the app's standard error. They go past stdio and its locks, and take no memory.
#pragma once

#include <initializer_list>
#include <string_view>

namespace tidemark::client {

void noteStandardError();

// Writes the parts one after another. They are dropped if the app has put another file there since
// noteStandardError(), or if seccomp forbids it.
void printOnStandardError(std::initializer_list<std::string_view> parts);

}  // namespace tidemark::client
