// A binary as glibc's loader has mapped it. Nothing here takes a lock or calls malloc.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>

#include "client/stacks/modules.hpp"

namespace tidemark::client {

struct AddressRange {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;

    bool contains(std::uintptr_t address) const { return address - begin < end - begin; }
    bool operator==(const AddressRange&) const = default;
};

class ElfImage {
public:
    static std::optional<ElfImage> at(std::uintptr_t address);
    // The extent of the binary at `address`, or an empty range. Cheaper than at().
    static AddressRange mappingAt(std::uintptr_t address);

    LoadedModule describe() const;
    // True only for binaries that were loaded at start-up, though not for all of them.
    bool staysLoaded() const;
    // The address of .eh_frame_hdr, or 0.
    std::uintptr_t unwindIndex() const { return unwindIndex_; }
    // The readable segment that holds `address`, or an empty range.
    AddressRange segmentAt(std::uintptr_t address) const;

private:
    using ProgramHeader = ElfW(Phdr);

    std::span<const std::uint8_t> buildId() const;

    const link_map* link_ = nullptr;
    AddressRange mapping_;
    std::uintptr_t unwindIndex_ = 0;
    std::span<const ProgramHeader> headers_;
};

}  // namespace tidemark::client
