// Finds a function's entry in its binary's .eh_frame section.
#pragma once

#include <cstdint>
#include <optional>

#include "client/stacks/dwarf_reader.hpp"
#include "client/stacks/elf_image.hpp"

namespace tidemark::client {

// A frame description entry (FDE), with what it inherits from its common entry (CIE).
struct FrameDescription {
    AddressRange code;
    DwarfReader commonInstructions;
    DwarfReader instructions;
    std::uint64_t codeFactor = 0;
    std::int64_t dataFactor = 0;
    std::uint8_t pointerEncoding = 0;
    bool hasAugmentation = false;
    bool isSignalTrampoline = false;
};

std::optional<FrameDescription> findFrameDescription(const ElfImage& image, std::uintptr_t address);

}  // namespace tidemark::client
