#include <fcntl.h>

#include <tuple>

#include "server/cli/commands.hpp"
#include "server/error.hpp"
#include "server/session/add_symbols.hpp"
#include "server/session/capture_file.hpp"

namespace tidemark::server {

void SymbolizeCommand::run() const {
    // Other readers make do without saving the names. Here that is the whole point.
    std::ignore = CaptureFile(file);
    {
        File writable(::open(file.c_str(), O_WRONLY | O_CLOEXEC), file);
        if (!writable.isOpen()) throwSystemError("write", file);
        if (!writable.tryLock()) throw Error(file + " is still being written");
    }
    std::vector<std::string> problems = addSymbols(file);
    for (const std::string& folder : debugFolders) problems = addSymbols(file, folder);
    for (const std::string& problem : problems) say("warning: " + problem);
}

}  // namespace tidemark::server
