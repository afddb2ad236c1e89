#include "client/collector/procfs.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

namespace tidemark::client::procfs {
namespace {

std::string pathOf(std::uint32_t pid, std::string_view entry) {
    return ("/proc/" + std::to_string(pid) + "/").append(entry);
}

// The start of the file, less its last newline or NUL.
std::string readFile(std::uint32_t pid, std::string_view entry) {
    const int file = open(pathOf(pid, entry).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    std::string text(4096, '\0');
    text.resize(std::max<ssize_t>(read(file, text.data(), text.size()), 0));
    close(file);
    if (text.ends_with('\n') || text.ends_with('\0')) text.pop_back();
    return text;
}

std::string readLink(std::uint32_t pid, std::string_view entry) {
    std::string target(PATH_MAX, '\0');
    target.resize(
        std::max<ssize_t>(readlink(pathOf(pid, entry).c_str(), target.data(), target.size()), 0));
    if (constexpr std::string_view kDeleted = " (deleted)"; target.ends_with(kDeleted))
        target.resize(target.size() - kDeleted.size());
    return target;
}

}  // namespace

protocol::Process describe(std::uint32_t pid) {
    protocol::Process process{.pid = pid, .commandLine = readFile(pid, "cmdline")};
    const std::string program = process.commandLine.substr(0, process.commandLine.find('\0'));
    process.name = program.substr(program.rfind('/') + 1);
    std::ranges::replace(process.commandLine, '\0', ' ');
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    process.host = host.data();
    return process;
}

std::string threadName(std::uint32_t pid, std::uint64_t systemId) {
    return readFile(pid, "task/" + std::to_string(systemId) + "/comm");
}

std::string binaryPath(std::uint32_t pid, std::string_view loaderName) {
    if (loaderName.empty()) return readLink(pid, "exe");
    const bool isRelative = loaderName.find('/') != std::string_view::npos && loaderName[0] != '/';
    return isRelative ? readLink(pid, "cwd").append("/").append(loaderName)
                      : std::string(loaderName);
}

std::size_t runningThreads(std::uint32_t pid) {
    const std::string status = readFile(pid, "status");
    constexpr std::string_view kField = "\nThreads:";
    const std::size_t field = status.find(kField);
    if (field == std::string::npos) return 0;
    const bool mainEnded = status.find("\nState:\tZ") != std::string::npos;
    return std::strtoul(status.c_str() + field + kField.size(), nullptr, 10) - (mainEnded ? 1 : 0);
}

}  // namespace tidemark::client::procfs
