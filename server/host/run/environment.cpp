#include "server/host/run/environment.hpp"

#include "client/injected/switches.hpp"
#include "client/rings/rendezvous.hpp"
#include "server/base/error.hpp"
#include "server/host/run/program.hpp"

namespace tidemark::server {
namespace {

std::string inherited(const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

// An empty entry would stand for the current folder.
std::string joinPaths(const std::string& first, const std::string& second) {
    return first + (first.empty() || second.empty() ? "" : ":") + second;
}

}  // namespace

std::map<std::string, std::string> recordingVariables(const std::string& socketName) {
    const std::filesystem::path preload = besideThisCommand(TIDEMARK_PRELOAD_FROM_BINDIR);
    if (preload.string().find(':') != std::string::npos)
        throw Error("cannot preload " + preload.string() +
                    ": move Tidemark to a path with no colon");
    const std::filesystem::path parts = preload.parent_path();
    std::map<std::string, std::string> variables{
        {"LD_PRELOAD", joinPaths(preload, inherited("LD_PRELOAD"))},
        {"PYTHONPATH", joinPaths(inherited("PYTHONPATH"), parts / "python/under_run")},
        {client::rendezvous::kVariable, socketName}};
    // The loader splits LD_PRELOAD at spaces, but not its search path.
    if (preload.string().find(' ') != std::string::npos) {
        variables["LD_PRELOAD"] = joinPaths(preload.filename(), inherited("LD_PRELOAD"));
        variables["LD_LIBRARY_PATH"] = joinPaths(inherited("LD_LIBRARY_PATH"), parts);
    }
    // A hook that is switched off does nothing, but a script may switch it on for one command.
    for (const client::Injection& hook : client::kInjections)
        if ((hook.isUnset() || hook.isWanted()) && std::filesystem::exists(parts / hook.library))
            variables[hook.variable] = parts / hook.library;
    return variables;
}

}  // namespace tidemark::server
