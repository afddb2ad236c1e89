// Tells from a process's page faults how much it may have copied by writing. A fault that brings in
// a new page raises resident memory, and one that copies a page does not. Pages that come and go
// between two looks pass for copies too, so only a count of the pages can be sure.
#pragma once

#include <algorithm>
#include <utility>

#include "client/collector/procfs.hpp"
#include "server/host/scan/process_memory.hpp"

namespace tidemark::server {

class CopyFaults {
public:
    CopyFaults() = default;
    CopyFaults(std::uint64_t faults, std::uint64_t residentBytes)
        : faults_(faults), residentBytes_(residentBytes) {}

    // Returns the bytes that may have been copied since the last call.
    std::uint64_t advance(std::uint64_t faults, const client::procfs::Resident& kernel) {
        const std::uint64_t resident = kernel.anonymousBytes + kernel.sharedBytes;
        const std::uint64_t faulted = (faults - std::min(faults, faults_)) * kPageBytes;
        const std::uint64_t grown =
            resident - std::min(resident, std::exchange(residentBytes_, resident)) + aheadBytes_;
        faults_ = std::max(faults_, faults);
        aheadBytes_ = std::min(grown - std::min(grown, faulted), kMostAheadBytes);
        return faulted - std::min(faulted, grown);
    }

private:
    static constexpr std::uint64_t kPageBytes = ProcessMemory::kPageBytes;
    // The two figures are not read at one instant. A wider difference comes from huge pages.
    static constexpr std::uint64_t kMostAheadBytes = std::uint64_t{2} << 20;

    std::uint64_t faults_ = 0;
    std::uint64_t residentBytes_ = 0;
    std::uint64_t aheadBytes_ = 0;  // growth whose faults may be yet to be seen
};

}  // namespace tidemark::server
