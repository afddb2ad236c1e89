// Turns the files of other tools, and Tidemark's own exports, into captures.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "server/base/file.hpp"

namespace tidemark::server {

struct ImportWatch {
    std::stop_token stop;
    std::function<void(double)> progress;  // from 0 to 1; may be empty
};

struct Imported {
    std::string format;                // such as "an RMM log"
    std::vector<std::string> notices;  // what was skipped or assumed; they are in the capture too
};

// False for a capture, even one that is cut short.
bool needsImport(const File& file);

// Whether it may have several processes once it is imported: a job's export, or a packed capture.
bool importsAsJob(const File& file);

// Tells the format from the content, and writes a capture to the empty file `output`. Throws
// Cancelled, or an Error that names the line or offset; `output` is then of no use.
Imported importFile(const File& input, File& output, const ImportWatch& watch = {});

}  // namespace tidemark::server
