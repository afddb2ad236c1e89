// Reads the memory of a process that stands still, without bringing in any page.
#pragma once

#include <optional>

#include "server/base/file.hpp"
#include "server/host/scan/address_span.hpp"

namespace tidemark::server {

// One entry of /proc/PID/smaps.
struct MemoryArea {
    AddressSpan span;
    std::uint64_t fileOffset = 0;
    std::uint64_t inode = 0;
    std::string name;  // a path, a name such as "[heap]", or empty
    bool isReadable = false;
    bool isWritable = false;
    bool isExecutable = false;
    bool isShared = false;
    bool isInSwap = false;            // in part
    bool isDevice = false;            // reading it could have effects
    std::uint64_t residentBytes = 0;  // or swapped
    std::uint64_t privateBytes = 0;   // of those, the ones that no file holds

    // Pointers can be only where the process has written.
    bool mayHoldPointers() const {
        return !isDevice && (isShared ? isWritable && residentBytes != 0 : privateBytes != 0);
    }
};

class ProcessMemory {
public:
    static constexpr std::uint64_t kPageBytes = 4096;

    // `thread` is any that has not ended. Throws ScanFailure.
    ProcessMemory(std::uint32_t pid, std::uint32_t thread);

    // It takes the kernel about 10 ms for each GiB. Until then there are none.
    void listAreas();
    const std::vector<MemoryArea>& areas() const { return areas_; }
    const MemoryArea* areaAt(std::uint64_t address) const;

    // What cannot be read becomes zeros. Returns whether all of it was read.
    bool read(std::uint64_t address, std::span<std::uint8_t> into) const;
    template <class T>
    T read(std::uint64_t address) const {
        T value{};
        read(address, {reinterpret_cast<std::uint8_t*>(&value), sizeof value});
        return value;
    }

    // The runs of pages in `part` of `area` that the process may have written.
    std::vector<AddressSpan> writtenPages(const MemoryArea& area, AddressSpan part) const;
    // The values that the kernel keeps for the process's epoll sets, which are often pointers.
    std::vector<std::uint64_t> epollValues() const;

private:
    std::string folder_;
    File memory_;
    File pageMap_;
    std::vector<MemoryArea> areas_;
};

}  // namespace tidemark::server
