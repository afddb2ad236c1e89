// Saves a text on one of the app's threads, and so with no heap and little stack.
#pragma once

#include <string_view>

namespace tidemark::client {

// Returns 0 or an errno. An earlier file is replaced only by a whole new one, unless it cannot be
// replaced at all: then it is written over.
int saveText(const char* path, std::string_view text);

}  // namespace tidemark::client
