// Each command writes its results to standard output, and throws Error for bad input.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/report/report.hpp"

namespace tidemark::server {

struct ListCommand {
    bool json = false;

    void run() const;
};

struct RecordCommand {
    std::string address;
    std::string output;
    std::optional<std::string> token;

    void run() const;
};

struct ReportCommand {
    std::vector<std::string> files;
    bool json = false;
    std::size_t top = TextOptions{}.top;

    void run() const;
};

struct RunCommand {
    std::vector<std::string> command;
    std::string output;
    bool view = false;

    // Ends this process as the program ended.
    [[noreturn]] void run() const;
};

struct SymbolizeCommand {
    std::string file;
    std::vector<std::string> debugFolders;

    void run() const;
};

// Becomes the viewer.
[[noreturn]] void runViewer(std::vector<std::string> arguments);

// One line on standard error.
void say(std::string_view message);

}  // namespace tidemark::server
