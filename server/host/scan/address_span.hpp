// A range of addresses in the scanned process.
#pragma once

#include <cstdint>

namespace tidemark::server {

// Addresses in the scanned process, without `end`.
struct AddressSpan {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    std::uint64_t bytes() const { return end - begin; }
    bool contains(std::uint64_t address) const { return address - begin < end - begin; }
    bool operator==(const AddressSpan&) const = default;
};

}  // namespace tidemark::server
