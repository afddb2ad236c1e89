#include "client/stacks/eh_frame.hpp"

#include <algorithm>
#include <span>

#include "client/stacks/machine.hpp"

namespace tidemark::client {
namespace {

// Both are offsets from the start of .eh_frame_hdr.
struct [[gnu::packed]] IndexEntry {
    std::int32_t code;
    std::int32_t description;
};

// The address of the last description that starts at or before `address`, or 0.
std::uintptr_t searchIndex(const ElfImage& image, std::uintptr_t address) {
    constexpr std::uint8_t kIndexEntryEncoding = 0x3b;  // the only one that linkers write
    const std::uintptr_t base = image.unwindIndex();
    DwarfReader header(image, base);
    const std::uint8_t version = header.byte();
    const std::uint8_t sectionEncoding = header.byte();
    const std::uint8_t countEncoding = header.byte();
    if (version != 1 || header.byte() != kIndexEntryEncoding) return 0;
    header.number(sectionEncoding);
    const std::uint64_t count = header.number(countEncoding);
    if (count > header.size() / sizeof(IndexEntry)) return 0;

    const std::span index(reinterpret_cast<const IndexEntry*>(header.position()), count);
    const auto after = std::ranges::partition_point(
        index, [&](const IndexEntry& entry) { return base + entry.code <= address; });
    return after == index.begin() ? 0 : base + after[-1].description;
}

DwarfReader entryAt(const ElfImage& image, std::uintptr_t address) {
    DwarfReader reader(image, address);
    const auto length = reader.fixed<std::uint32_t>();
    return reader.take(length == UINT32_MAX ? reader.fixed<std::uint64_t>() : length);
}

bool readAugmentation(DwarfReader letters, DwarfReader data, FrameDescription& description) {
    while (const std::uint8_t letter = letters.byte()) {
        switch (letter) {
            case 'R': description.pointerEncoding = data.byte(); break;
            case 'S': description.isSignalTrampoline = true; break;
            case 'P': data.number(data.byte()); break;
            case 'L': data.byte(); break;
            default: return false;
        }
    }
    return data.ok();
}

bool readCommonEntry(DwarfReader entry, FrameDescription& description) {
    if (entry.fixed<std::uint32_t>() != 0) return false;
    const std::uint8_t version = entry.byte();
    if (version != 1 && version != 3) return false;
    DwarfReader letters = entry;
    while (entry.byte() != 0) continue;
    description.codeFactor = entry.unsignedLeb();
    description.dataFactor = entry.signedLeb();
    if (entry.unsignedLeb() != kProgramCounter) return false;
    if (const std::uint8_t first = letters.byte()) {
        description.hasAugmentation = true;
        if (first != 'z' ||
            !readAugmentation(letters, entry.take(entry.unsignedLeb()), description))
            return false;
    }
    description.commonInstructions = entry;
    return entry.ok();
}

}  // namespace

std::optional<FrameDescription> findFrameDescription(const ElfImage& image,
                                                     std::uintptr_t address) {
    DwarfReader entry = entryAt(image, searchIndex(image, address));
    const std::uintptr_t origin = entry.position();
    const auto distance = entry.fixed<std::uint32_t>();
    FrameDescription description;
    if (distance == 0 || !readCommonEntry(entryAt(image, origin - distance), description))
        return std::nullopt;
    description.code.begin = entry.pointer(description.pointerEncoding);
    description.code.end = description.code.begin + entry.number(description.pointerEncoding);
    if (description.hasAugmentation) entry.take(entry.unsignedLeb());
    description.instructions = entry;
    if (!entry.ok() || !description.code.contains(address)) return std::nullopt;
    return description;
}

}  // namespace tidemark::client
