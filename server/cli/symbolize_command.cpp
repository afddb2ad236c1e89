#include <tuple>

#include "server/base/output_file.hpp"
#include "server/cli/commands.hpp"
#include "server/source/session/add_symbols.hpp"
#include "server/source/session/capture_file.hpp"

namespace tidemark::server {

void SymbolizeCommand::run() const {
    // Other readers make do without saving the names. Here that is the whole point.
    std::ignore = CaptureFile(file);
    std::ignore = openToAppend(file);
    std::vector<std::string> problems = addSymbols(file);
    for (const std::string& folder : debugFolders) problems = addSymbols(file, folder);
    for (const std::string& problem : problems) say("warning: " + problem);
}

}  // namespace tidemark::server
