#include <unistd.h>

#include "server/cli/commands.hpp"
#include "server/error.hpp"
#include "server/session/file.hpp"

namespace tidemark::server {

void runViewer(std::vector<std::string> arguments) {
    std::string viewer =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("tidemark-viewer");
    std::vector<char*> argv{viewer.data()};
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    ::execv(viewer.c_str(), argv.data());
    if (errno == ENOENT) throw Error("the viewer is not installed: there is no " + viewer);
    throwSystemError("run", viewer);
}

}  // namespace tidemark::server
