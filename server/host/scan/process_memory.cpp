#include "server/host/scan/process_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <fstream>

#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {
namespace {

File openInProc(const std::string& path) {
    File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
    if (!file.isOpen())
        throw ScanFailure(fmt::format("{} could not be read ({})", path, std::strerror(errno)));
    return file;
}

std::optional<MemoryArea> parseAreaHeading(const std::string& line) {
    MemoryArea area;
    std::array<char, 5> access{};
    int nameAt = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                    &area.span.begin, &area.span.end, access.data(), &area.fileOffset, &area.inode,
                    &nameAt) != 5)
        return std::nullopt;
    area.name = line.substr(nameAt);
    area.isReadable = access[0] == 'r';
    area.isWritable = access[1] == 'w';
    area.isExecutable = access[2] == 'x';
    area.isShared = access[3] == 's';
    area.isDevice = area.name.starts_with("/dev/") && !area.name.starts_with("/dev/zero") &&
                    !area.name.starts_with("/dev/shm/") &&
                    !area.name.starts_with("/dev/hugepages/");
    return area;
}

void addAreaField(MemoryArea& area, std::string_view line) {
    const std::string_view field = line.substr(0, line.find(':'));
    const auto bytes = [&] {
        return std::strtoull(line.data() + field.size() + 1, nullptr, 10) << 10;
    };
    if (field == "Rss") {
        area.residentBytes += bytes();
    } else if (field == "Anonymous") {
        area.privateBytes += bytes();
    } else if (field == "Swap" || field.ends_with("_Hugetlb")) {
        area.isInSwap |= field == "Swap" && bytes() != 0;
        area.residentBytes += bytes();
        area.privateBytes += bytes();
    } else if (field == "VmFlags") {
        area.isDevice |= line.find(" io") != line.npos || line.find(" pf") != line.npos;
    }
}

}  // namespace

ProcessMemory::ProcessMemory(std::uint32_t pid, std::uint32_t thread)
    : folder_(fmt::format("/proc/{}/task/{}/", pid, thread)),
      memory_(openInProc(folder_ + "mem")),
      pageMap_(openInProc(folder_ + "pagemap")) {}

void ProcessMemory::listAreas(Detail detail) {
    const std::string path = folder_ + (detail == Detail::AddressesOnly ? "maps" : "smaps");
    std::ifstream list(path);
    for (std::string line; std::getline(list, line);) {
        if (std::isupper(line[0]) != 0 && !areas_.empty())
            addAreaField(areas_.back(), line);
        else if (std::optional<MemoryArea> area = parseAreaHeading(line))
            areas_.push_back(std::move(*area));
    }
    if (areas_.empty()) throw ScanFailure(path + " could not be read");
}

const MemoryArea* ProcessMemory::areaAt(std::uint64_t address) const {
    const auto area = std::ranges::upper_bound(areas_, address, {},
                                               [](const MemoryArea& one) { return one.span.end; });
    return area != areas_.end() && area->span.contains(address) ? &*area : nullptr;
}

std::span<const MemoryArea> ProcessMemory::areasIn(AddressSpan span) const {
    const auto first = std::ranges::partition_point(
        areas_, [=](const MemoryArea& one) { return one.span.end <= span.begin; });
    return {first, std::partition_point(first, areas_.end(), [=](const MemoryArea& one) {
                return one.span.begin < span.end;
            })};
}

void ProcessMemory::readPageMap(std::uint64_t address, std::span<std::uint64_t> entries) const {
    if (pread(pageMap_.descriptor(), entries.data(), entries.size_bytes(),
              static_cast<off_t>(address / kPageBytes * sizeof entries[0])) !=
        static_cast<ssize_t>(entries.size_bytes()))
        throw ScanFailure("the process was killed during the scan");
}

bool ProcessMemory::read(std::uint64_t address, std::span<std::uint8_t> into) const {
    bool isWhole = true;
    while (!into.empty()) {
        auto done =
            pread(memory_.descriptor(), into.data(), into.size(), static_cast<off_t>(address));
        if (done == 0) throw ScanFailure("the process was killed during the scan");
        if (done < 0) {
            isWhole = false;
            done = static_cast<ssize_t>(std::min(into.size(), kPageBytes - address % kPageBytes));
            std::ranges::fill(into.first(done), 0);
        }
        address += done;
        into = into.subspan(done);
    }
    return isWhole;
}

std::vector<AddressSpan> ProcessMemory::writtenPages(const MemoryArea& area,
                                                     AddressSpan part) const {
    std::vector<std::uint64_t> entries(part.bytes() / kPageBytes);
    readPageMap(part.begin, entries);
    std::vector<AddressSpan> runs;
    std::uint64_t page = part.begin;
    for (const std::uint64_t entry : entries) {
        if ((entry & (kPagePresent | kPageSwapped)) != 0 &&
            (area.isShared || (entry & kPageOfFile) == 0)) {
            if (runs.empty() || runs.back().end != page) runs.push_back({page});
            runs.back().end = page + kPageBytes;
        }
        page += kPageBytes;
    }
    return runs;
}

std::vector<std::uint64_t> ProcessMemory::epollValues() const {
    namespace fs = std::filesystem;
    std::vector<std::uint64_t> values;
    std::error_code gone;
    for (fs::directory_iterator entry(folder_ + "fd", gone), end; !gone && entry != end;
         entry.increment(gone)) {
        if (fs::read_symlink(entry->path(), gone) != "anon_inode:[eventpoll]") continue;
        std::ifstream info(folder_ + "fdinfo/" + entry->path().filename().string());
        for (std::string word; info >> word;)
            if (word == "data:") info >> std::hex >> values.emplace_back();
    }
    return values;
}

}  // namespace tidemark::server
