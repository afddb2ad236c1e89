// The kinds of file that Tidemark writes, and how an earlier one of each is recognised.
#pragma once

#include <array>
#include <string_view>

namespace tidemark::client {

enum class FileKind { Capture, Export, Picture };

// It holds the first page of a database.
using ProbeBuffer = std::array<char, 4096>;

// Whether the open file is of that kind. `name` counts only where the contents cannot tell. For
// pprof and folded stacks, which only the server writes, see
// server/output/export/earlier_export.hpp.
bool isOfKind(FileKind kind, int file, std::string_view name, ProbeBuffer& buffer);

}  // namespace tidemark::client
