// Reads the names and line numbers of a live code object.
#pragma once

#include <span>

#include "client/python/layout.hpp"

namespace tidemark::client::python {

// `instruction` counts two-byte code units.
std::uint32_t lineOf(const Layout& layout, std::uintptr_t code, std::int32_t instruction);

// Writes a str as UTF-8, cut with an ellipsis if it does not fit, and returns how many bytes that
// took. The bytes of a file name that Python could not decode come back as they were.
std::size_t copyString(const Layout& layout, std::uintptr_t string, std::span<char> out);

// Whether the str `file` is the file name of a frozen module of importlib.
bool namesImportMachinery(const Layout& layout, std::uintptr_t file);

}  // namespace tidemark::client::python
