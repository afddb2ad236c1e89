// Saves a text on one of the app's threads, and so with no heap and little stack.
#pragma once

#include <string_view>

namespace tidemark::client {

// Returns 0 or an errno. It follows the rule in client/files/destination.hpp, as an export.
int saveText(const char* path, std::string_view text);

}  // namespace tidemark::client
