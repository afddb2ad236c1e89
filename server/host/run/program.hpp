// Finding, checking and starting the program that is to be profiled.
#pragma once

#include <sys/types.h>
#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "protocol/records.hpp"

namespace tidemark::server {

// Looks in PATH as a shell does. Throws an Error with the cause and the remedy if the program is
// missing, or nothing of it could be recorded.
std::filesystem::path findRecordableProgram(const std::string& command);
// For a script, this is about its interpreter.
bool isLinkedStatically(const std::filesystem::path& program);

// Why the loader preloads nothing into a program, in words that begin with "it". Empty if it does,
// or if that cannot be told.
std::string preloadObstacleOf(const std::string& command);

// A file that is installed with this command, given its path from the command's folder.
std::filesystem::path besideThisCommand(const std::filesystem::path& relative);

// What a program inherits, and this process changes for itself.
struct SignalState {
    sigset_t mask{};
    bool ignoresChildren = false;
};

struct Launch {
    std::filesystem::path program;
    std::vector<std::string> arguments;            // from argv[0]
    std::map<std::string, std::string> variables;  // beside this process's own
    SignalState signals;
    pid_t standIn = 0;      // the process that a service manager takes for the program
    bool detached = false;  // out of the terminal's reach, and with no descriptor but stderr
};

// Throws Error.
pid_t start(const Launch& launch);

// Of the process that was started, even if it is gone.
protocol::Process describe(const Launch& launch, std::uint32_t pid);

// A pipe or socket must close when the program closes it. Standard error stays.
void letGoOfInheritedStreams();

}  // namespace tidemark::server
