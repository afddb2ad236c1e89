#include "server/host/run/memory_group.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <vector>

#include "client/collector/procfs.hpp"

namespace tidemark::server {
namespace {

using client::procfs::readFile;

// Version 1 writes "no limit" as the highest multiple of the page size.
constexpr std::uint64_t kNoMemoryLimit = std::uint64_t{1} << 62;

std::vector<std::string_view> piecesOf(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

bool listsMemory(std::string_view names) {
    return std::ranges::count(piecesOf(names, ','), "memory") != 0;
}

std::optional<std::uint64_t> leadingNumberOf(std::string_view text, int base = 10) {
    std::uint64_t number = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), number, base).ec != std::errc())
        return std::nullopt;
    return number;
}

// In a file whose lines are a name, a space and a number.
std::optional<std::uint64_t> numberInFile(const std::string& file, const std::string& name) {
    const std::string text = '\n' + readFile(file);
    const std::size_t at = text.find('\n' + name + ' ');
    if (at == std::string::npos) return std::nullopt;
    return leadingNumberOf(std::string_view(text).substr(at + name.size() + 2));
}

// mountinfo writes blanks and backslashes as three octal digits. The top folder becomes empty.
std::string pathInMountInfo(std::string_view field) {
    std::string path;
    while (!field.empty()) {
        const auto code = field[0] == '\\' && field.size() >= 4
                              ? leadingNumberOf(field.substr(1, 3), 8)
                              : std::nullopt;
        path += code ? static_cast<char>(*code) : field[0];
        field.remove_prefix(code ? 4 : 1);
    }
    return path == "/" ? "" : path;
}

struct GroupName {
    std::string path;  // empty for the top group
    bool isVersion1 = false;
};

// A machine can have both versions. The memory controller is then in version 1, if it is listed.
std::optional<GroupName> memoryGroupIn(std::string_view membership) {
    std::optional<GroupName> group;
    for (const std::string_view line : piecesOf(membership, '\n')) {
        const std::vector<std::string_view> fields = piecesOf(line, ':');
        if (fields.size() < 3) continue;
        const std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
        const GroupName named{std::string(path == "/" ? "" : path), listsMemory(fields[1])};
        if (named.isVersion1) return named;
        if (fields[0] == "0") group = named;
    }
    return group;
}

}  // namespace

// A container may have only its own part of the hierarchy mounted. Of the mounts that have the
// group, this takes the one that shows the most groups above it.
MemoryGroup::MemoryGroup(const std::string& membership, const std::string& root) {
    const std::optional<GroupName> group = memoryGroupIn(membership);
    if (!group) return;
    isVersion1_ = group->isVersion1;
    const std::string mounts = readFile(root + "/proc/self/mountinfo");
    for (const std::string_view line : piecesOf(mounts, '\n')) {
        if (line.find(isVersion1_ ? " - cgroup " : " - cgroup2 ") == std::string_view::npos)
            continue;
        const std::vector<std::string_view> fields = piecesOf(line, ' ');
        if (fields.size() < 10 || (isVersion1_ && !listsMemory(fields.back()))) continue;
        const std::string top = pathInMountInfo(fields[3]);
        if (!(group->path + '/').starts_with(top + '/')) continue;
        const std::string mount = root + pathInMountInfo(fields[4]);
        const std::string path = group->path.substr(top.size());
        std::error_code unreadable;
        // A group outside this process's cgroup namespace has ".." in its path.
        if ((path + '/').starts_with("/../") || (!mount_.empty() && path.size() < path_.size()) ||
            !std::filesystem::is_directory(mount + path, unreadable))
            continue;
        mount_ = mount;
        path_ = path;
    }
}

std::string MemoryGroup::membershipOf(std::uint32_t pid, const std::string& root) {
    return readFile(root + "/proc/" + std::to_string(pid) + "/cgroup");
}

std::uint64_t MemoryGroup::limitBytes() const {
    if (mount_.empty()) return 0;
    std::uint64_t lowest = kNoMemoryLimit;
    const auto lowerTo = [&](std::optional<std::uint64_t> limit) {
        lowest = std::min(lowest, limit.value_or(lowest));
    };
    if (isVersion1_) {
        lowerTo(leadingNumberOf(readFile(mount_ + path_ + "/memory.limit_in_bytes")));
        // This also covers the groups above the mount.
        lowerTo(numberInFile(mount_ + path_ + "/memory.stat", "hierarchical_memory_limit"));
    } else {
        for (std::string path = path_ + '/'; !path.empty();) {
            path.resize(path.rfind('/'));
            lowerTo(leadingNumberOf(readFile(mount_ + path + "/memory.max")));
        }
    }
    return lowest == kNoMemoryLimit ? 0 : lowest;
}

std::optional<std::uint64_t> MemoryGroup::oomKills() const {
    if (mount_.empty()) return std::nullopt;
    if (isVersion1_) return numberInFile(mount_ + path_ + "/memory.oom_control", "oom_kill");
    // A group without the memory controller is counted in the nearest one above that has it. The
    // file memory.events, which older kernels have alone, can include the groups below.
    for (std::string path = path_ + '/'; !path.empty();) {
        path.resize(path.rfind('/'));
        for (const char* file : {"/memory.events.local", "/memory.events"})
            if (const auto kills = numberInFile(mount_ + path + file, "oom_kill")) return kills;
    }
    return std::nullopt;
}

std::optional<std::uint64_t> oomKillsOfMachine(const std::string& root) {
    return numberInFile(root + "/proc/vmstat", "oom_kill");
}

}  // namespace tidemark::server
