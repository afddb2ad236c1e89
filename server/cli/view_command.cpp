#include <unistd.h>

#include "server/base/file.hpp"
#include "server/cli/commands.hpp"
#include "server/host/run/program.hpp"

namespace tidemark::server {

void runViewer(std::vector<std::string> arguments) {
    std::string viewer = besideThisCommand("tidemark-viewer");
    std::vector<char*> argv{viewer.data()};
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    ::execv(viewer.c_str(), argv.data());
    throwSystemError("run", viewer);
}

}  // namespace tidemark::server
