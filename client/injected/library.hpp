// Tables of functions that are found at run time, so that a hook loads wherever it is injected.
#pragma once

#include <dlfcn.h>

namespace tidemark::client {

struct Library {
    void* handle = nullptr;
    const char* missing = nullptr;  // a required function that it lacks

    void* require(const char* name) {
        void* const function = dlsym(handle, name);
        if (function == nullptr) missing = name;
        return function;
    }
};

}  // namespace tidemark::client

// Members of a table whose first member is `library`. An optional one may be null.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name
#define TIDEMARK_REQUIRED(name) \
    decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.require(#name))
#define TIDEMARK_OPTIONAL(name) \
    decltype(&::name) name = reinterpret_cast<decltype(&::name)>(dlsym(library.handle, #name))
// NOLINTEND(bugprone-macro-parentheses)
