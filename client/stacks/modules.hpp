// Finds the binary that holds a code address. It takes no lock, and never calls malloc.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace tidemark::client {

// Valid while the binary stays loaded, as it does while it is on the caller's stack.
struct LoadedModule {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::uintptr_t bias = 0;  // an address in the process, less this, is one in the ELF file
    const char* path = "";    // as the loader has it: maybe relative; empty for the executable
    std::span<const std::uint8_t> buildId;
    std::uint64_t identity = 0;  // never 0; tells a binary from a rebuilt one, wherever it lies
};

std::optional<LoadedModule> findModule(std::uintptr_t address);

}  // namespace tidemark::client
