// Turns the toolchain's names into short ones that read like the source code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tidemark::server {

// Drops return types, parameters, anonymous namespaces and long template arguments from a
// demangled name: "(anonymous namespace)::load(int)::cache" gives "load::cache".
std::string plainName(std::string_view demangled);

// The plain name of a variable's or a function's ELF symbol.
std::string plainSymbol(std::string_view symbol);

// The plain name of a class, or for the block that std::make_shared allocates, of the class in it.
std::string plainClass(std::string_view demangled);

// Splits at each `separator` that is outside all brackets.
std::vector<std::string> splitOutsideBrackets(std::string_view text, std::string_view separator);

// Cuts a name to the most bytes that a capture keeps, between characters.
void limitLength(std::string& name);

}  // namespace tidemark::server
