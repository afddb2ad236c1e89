#include "server/source/session/own_processes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "server/base/quantities.hpp"

namespace tidemark::server {
namespace {

// With spaces in place of NULs and newlines. Empty once the process is gone.
std::string startOfProcEntry(std::uint32_t pid, const char* entry) {
    constexpr std::size_t kMostBytes = 4096;
    std::string text(kMostBytes, ' ');
    std::ifstream(fmt::format("/proc/{}/{}", pid, entry)).read(text.data(), kMostBytes);
    std::ranges::replace_if(
        text, [](char c) { return c == '\0' || c == '\n'; }, ' ');
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
}

}  // namespace

std::uint64_t residentBytesOf(std::uint32_t pid) {
    std::uint64_t mappedPages = 0;
    std::uint64_t residentPages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", pid)) >> mappedPages >> residentPages;
    return residentPages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

std::vector<OwnProcess> ownProcesses() {
    std::vector<OwnProcess> processes;
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
         entry.increment(error)) {
        const auto pid = static_cast<std::uint32_t>(
            parseWholeNumber(entry->path().filename().string()).value_or(0));
        struct stat status {};
        if (pid == 0 || pid == static_cast<std::uint32_t>(::getpid()) ||
            ::stat(entry->path().c_str(), &status) != 0 || status.st_uid != ::geteuid())
            continue;
        OwnProcess process{pid, startOfProcEntry(pid, "comm"), startOfProcEntry(pid, "cmdline"),
                           residentBytesOf(pid)};
        if (!process.commandLine.empty()) processes.push_back(std::move(process));
    }
    std::ranges::stable_sort(processes, std::greater{}, &OwnProcess::residentBytes);
    return processes;
}

}  // namespace tidemark::server
