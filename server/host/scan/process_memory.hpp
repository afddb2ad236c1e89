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

    bool isAnonymous() const { return !isShared && (name.empty() || name.starts_with("[anon:")); }
    // Pointers can be only where the process has written.
    bool mayHoldPointers() const {
        return !isDevice && (isShared ? isWritable && residentBytes != 0 : privateBytes != 0);
    }
};

class ProcessMemory {
public:
    static constexpr std::uint64_t kPageBytes = 4096;
    // Bits of an entry of the page map.
    static constexpr std::uint64_t kPagePresent = std::uint64_t{1} << 63;
    static constexpr std::uint64_t kPageSwapped = std::uint64_t{1} << 62;
    static constexpr std::uint64_t kPageOfFile = std::uint64_t{1} << 61;     // or of shared memory
    static constexpr std::uint64_t kPageExclusive = std::uint64_t{1} << 56;  // mapped only once

    enum class Detail { AddressesOnly, WithResidentBytes };

    // `thread` is any that has not ended. Throws ScanFailure.
    ProcessMemory(std::uint32_t pid, std::uint32_t thread);

    // Until then there are none. Resident bytes take the kernel about 10 ms for each GiB.
    void listAreas(Detail detail = Detail::WithResidentBytes);
    const std::vector<MemoryArea>& areas() const { return areas_; }
    const MemoryArea* areaAt(std::uint64_t address) const;
    std::span<const MemoryArea> areasIn(AddressSpan span) const;

    // What cannot be read becomes zeros. Returns whether all of it was read.
    bool read(std::uint64_t address, std::span<std::uint8_t> into) const;
    template <class T>
    T read(std::uint64_t address) const {
        T value{};
        read(address, {reinterpret_cast<std::uint8_t*>(&value), sizeof value});
        return value;
    }

    // One entry for each page from `address` on.
    void readPageMap(std::uint64_t address, std::span<std::uint64_t> entries) const;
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
