#include "client/collector/procfs.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "client/system/clock.hpp"

namespace tidemark::client::procfs {
namespace {

std::string pathOf(std::uint32_t pid, std::string_view entry) {
    return ("/proc/" + std::to_string(pid) + "/").append(entry);
}

std::string readFile(std::uint32_t pid, std::string_view entry) {
    return procfs::readFile(pathOf(pid, entry));
}

// The number after `name`, or 0.
std::uint64_t fieldOf(const std::string& text, std::string_view name, int base = 10) {
    const std::size_t at = text.find(name);
    return at == std::string::npos ? 0
                                   : std::strtoull(text.c_str() + at + name.size(), nullptr, base);
}

// The fields of /proc/PID/stat are numbered as in proc(5). The second is a name, which may have
// spaces.
std::uint64_t statField(std::uint32_t pid, int number) {
    const std::string stat = readFile(pid, "stat");
    std::size_t at = stat.rfind(')');
    for (int field = 2; field < number && at != std::string::npos; ++field)
        at = stat.find(' ', at + 1);
    return at == std::string::npos ? 0 : fieldOf(stat.substr(at), "");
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

std::string readFile(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    std::string text;
    std::array<char, 4096> part{};
    for (ssize_t bytes = 0; (bytes = read(file, part.data(), part.size())) > 0;)
        text.append(part.data(), bytes);
    close(file);
    if (text.ends_with('\n') || text.ends_with('\0')) text.pop_back();
    return text;
}

std::string programIn(const std::string& firstArgument, const std::string& executable) {
    const auto fileName = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
    const std::size_t space = firstArgument.find(' ');
    if (space == std::string::npos || fileName(firstArgument) == fileName(executable) ||
        access(firstArgument.c_str(), X_OK) == 0)
        return fileName(firstArgument);
    return fileName(
        firstArgument.substr(0, space - (space > 0 && firstArgument[space - 1] == ':' ? 1 : 0)));
}

protocol::Process describe(std::uint32_t pid) {
    protocol::Process process{.pid = pid, .commandLine = readFile(pid, "cmdline")};
    process.commandLine.resize(std::min<std::size_t>(process.commandLine.size(), 4096));
    const std::string program = process.commandLine.substr(0, process.commandLine.find('\0'));
    process.name = programIn(program, executable(pid));
    std::ranges::replace(process.commandLine, '\0', ' ');
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    process.host = host.data();
    return process;
}

std::string threadName(std::uint32_t pid, std::uint64_t systemId) {
    return readFile(pid, "task/" + std::to_string(systemId) + "/comm");
}

std::string executable(std::uint32_t pid) { return readLink(pid, "exe"); }

BinaryPaths::BinaryPaths(std::uint32_t pid)
    : pid_(pid), executable_(executable(pid)), folder_(readLink(pid, "cwd")) {}

std::string BinaryPaths::of(std::string_view loaderName) {
    if (loaderName.empty()) return executable_;
    if (loaderName.find('/') == std::string_view::npos || loaderName[0] == '/')
        return std::string(loaderName);
    // The process may have changed folders, before loading it or since.
    const std::string maps = readFile(pid_, "maps");
    const std::string ending = std::string(loaderName.substr(loaderName.rfind('/'))) + "\n";
    if (const std::size_t found = maps.find(ending); found != std::string::npos) {
        const std::size_t start = maps.find('/', maps.rfind('\n', found) + 1);
        return maps.substr(start, found + ending.size() - 1 - start);
    }
    return (folder_ + "/").append(loaderName);
}

Resident resident(std::uint32_t pid) {
    std::uint32_t thread = pid;
    std::string status = readFile(pid, "status");
    // The first thread may end before the others do.
    if (status.find("\nRssAnon:") == std::string::npos && fieldOf(status, "\nThreads:") > 1) {
        std::error_code gone;
        for (std::filesystem::directory_iterator entry(pathOf(pid, "task"), gone), end;
             !gone && entry != end && thread == pid; entry.increment(gone))
            thread = std::stoul(entry->path().filename());
        status = readFile(pid, "task/" + std::to_string(thread) + "/status");
    }
    const auto bytesOf = [&](std::string_view name) { return fieldOf(status, name) << 10; };
    return {bytesOf("\nRssAnon:"), bytesOf("\nRssFile:"), bytesOf("\nRssShmem:"),
            bytesOf("\nVmHWM:"),   bytesOf("\nVmSwap:"),  thread};
}

std::uint64_t minorFaults(std::uint32_t pid) { return statField(pid, 10); }

bool hasReapedChildren(std::uint32_t pid) { return statField(pid, 11) != 0; }

Activity activity(std::uint32_t pid) {
    constexpr std::int64_t kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
    const std::string stat = readFile(pid, "stat");
    const std::size_t nameEnd = stat.rfind(") ");
    if (nameEnd == std::string::npos) return {};
    // By their numbers in proc(5). The third is a letter.
    std::array<std::int64_t, 25> fields{};
    char* next = const_cast<char*>(stat.c_str()) + std::min(nameEnd + 3, stat.size());
    for (std::size_t field = 4; field < fields.size(); ++field)
        fields[field] = std::strtoll(next, &next, 10);
    return {.faults = fields[10] + fields[12],
            .residentBytes = fields[24] * getpagesize(),
            .cpuNs = (fields[14] + fields[15]) * (1'000'000'000 / sysconf(_SC_CLK_TCK)),
            .startTicks = fields[22],
            .isForkedCopy = (fields[9] & kForkedWithoutExec) != 0};
}

std::vector<Area> areas(std::uint32_t pid) {
    constexpr std::string_view kLazyFree = "LazyFree:";
    std::vector<Area> areas;
    // The C++ library's streams would bring its locales into the app's library.
    const std::unique_ptr<FILE, int (*)(FILE*)> smaps(
        std::fopen(pathOf(pid, "smaps").c_str(), "re"), std::fclose);
    std::array<char, 2 * PATH_MAX> text{};
    while (smaps && std::fgets(text.data(), text.size(), smaps.get()) != nullptr) {
        const std::string line = text.data();
        if (line.starts_with(kLazyFree) && !areas.empty()) {
            areas.back().lazyFreeBytes = fieldOf(line, kLazyFree) << 10;
        } else if (std::isupper(line[0]) == 0) {
            areas.push_back({fieldOf(line, "", 16), fieldOf(line, "-", 16)});
        }
    }
    return areas;
}

// Linux before 5.9 tells only whether there is any.
std::uint64_t seccompFilters(std::uint32_t pid) {
    const std::string status = readFile(pid, "status");
    return std::max<std::uint64_t>(fieldOf(status, "\nSeccomp_filters:"),
                                   fieldOf(status, "\nSeccomp:") != 0 ? 1 : 0);
}

std::uint32_t parentOf(std::uint32_t pid) { return fieldOf(readFile(pid, "status"), "\nPPid:"); }

std::vector<std::uint32_t> children(std::uint32_t pid) {
    std::vector<std::uint32_t> found;
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(pathOf(pid, "task"), gone), end;
         !gone && thread != end; thread.increment(gone)) {
        std::string list = procfs::readFile(thread->path() / "children");
        char* next = list.data();
        while (const std::uint32_t child = std::strtoul(next, &next, 10)) found.push_back(child);
    }
    return found;
}

Credentials credentials(std::uint32_t pid) {
    const std::string status = readFile(pid, "status");
    const auto numbersAfter = [&](std::string_view name) {
        std::vector<std::uint32_t> numbers;
        std::size_t at = status.find(name);
        const std::size_t end = status.find('\n', at + 1);
        for (; (at = status.find_first_of("0123456789", at)) < end;
             at = status.find_first_of(" \t\n", at))
            numbers.push_back(std::strtoul(&status[at], nullptr, 10));
        return numbers;
    };
    const std::vector users = numbersAfter("\nUid:");
    const std::vector groups = numbersAfter("\nGid:");
    if (users.size() < 2 || groups.size() < 2) return {};
    return {users[1], groups[1], numbersAfter("\nGroups:")};
}

bool hasOwnViewOfFiles(std::uint32_t pid) {
    return readFile(pid, "mountinfo") != procfs::readFile("/proc/self/mountinfo");
}

bool isAskedToEnd(std::uint32_t pid) {
    const std::string status = readFile(pid, "status");
    const std::uint64_t pending =
        fieldOf(status, "\nShdPnd:", 16) & ~fieldOf(status, "\nSigIgn:", 16);
    return std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
                               [&](int signal) { return (pending >> (signal - 1) & 1) != 0; });
}

std::int64_t startUnixNs(std::uint32_t pid) {
    const auto ticks = static_cast<std::int64_t>(statField(pid, 22));
    return readClock(CLOCK_REALTIME) - readClock(CLOCK_BOOTTIME) +
           ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK));
}

}  // namespace tidemark::client::procfs
