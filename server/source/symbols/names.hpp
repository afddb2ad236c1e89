// The names of functions, as their authors wrote them.
#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <string_view>

namespace tidemark::server {

bool isMangled(std::string_view name);

// Also drops what the toolchain appends, as in "grow.cold" and "memcpy@GLIBC_2.14".
std::string demangle(std::string_view symbol);

// Null if the function has no mangled name, as in C, or in C++ when it is local to its file.
const char* mangledName(Dwarf_Die function);

// With the namespaces and classes around it, but no parameters.
std::string qualifiedName(Dwarf_Die function);

}  // namespace tidemark::server
