// Each command writes its results to standard output, and throws Error for bad input.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/analysis/compare/process_list.hpp"

namespace tidemark::server {

struct ImportCommand {
    std::string file;
    std::string output;

    void run() const;
};

struct ExportCommand {
    std::string file;
    std::string format;
    std::string output;
    bool perDevice = false;
    std::optional<std::string> pool;
    std::optional<std::string> weight;
    std::string process;

    void run() const;
};

struct ListCommand {
    bool json = false;

    void run() const;
};

struct RecordCommand {
    std::string address;
    std::string output;
    std::optional<std::string> token;
    std::optional<std::string> listen;
    std::optional<std::string> keep;
    std::string reconnect = "30s";

    void run() const;
};

struct RunCommand {
    std::vector<std::string> command;
    std::string output;
    bool view = false;
    std::optional<std::string> sample;
    std::optional<std::string> keep;
    std::vector<std::string> suppressions;
    bool noScan = false;
    bool wait = false;

    // Ends this process as the program ended.
    [[noreturn]] void run() const;
};

struct AttachCommand {
    std::uint32_t pid = 0;
    std::string output;
    std::optional<std::string> duration;
    bool view = false;
    std::optional<std::string> sample;
    std::optional<std::string> keep;
    std::vector<std::string> suppressions;
    bool noScan = false;

    void run() const;
};

struct ScanCommand {
    std::uint32_t pid = 0;
    bool json = false;
    std::size_t top = 0;
    std::vector<std::string> suppressions;

    void run() const;
};

struct StopCommand {
    std::uint32_t pid = 0;

    void run() const;
};

struct SymbolizeCommand {
    std::string file;
    std::vector<std::string> debugFolders;

    void run() const;
};

// The value of --sample, or 0 without one.
std::uint64_t parseSample(const std::optional<std::string>& text);

// Becomes the viewer.
[[noreturn]] void runViewer(std::vector<std::string> arguments);

// A capture, another tool's file or the address of a running app, with its warnings said. Its rows
// are complete. If `process` is not empty, it is narrowed to that.
ProcessList loadJob(const std::string& file, const std::string& process,
                    ProcessList::Extent extent = ProcessList::Extent::WholeJob);

// One line on standard error.
void say(std::string_view message);

}  // namespace tidemark::server
