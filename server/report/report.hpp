// The answers about one capture. They depend on what it holds, and not on where it came from.
#pragma once

#include <iosfwd>

#include "server/query/types.hpp"

namespace tidemark::server {

struct TextOptions {
    std::size_t top = 5;  // rows in each list
    bool bold = false;    // headings, with terminal escapes
};

// One screen.
void writeTextReport(std::ostream& out, const Capture& capture, const TextOptions& options = {});

// One object, with nothing cut. docs/command-line.md lists its fields.
void writeJsonReport(std::ostream& out, const Capture& capture);

}  // namespace tidemark::server
