#include "server/host/scan/unhooked_calls.hpp"

#include <algorithm>
#include <cstring>

#include "server/host/scan/loaded_binaries.hpp"

namespace tidemark::server {
namespace {

// The loader writes the address of each function that a binary imports into the binary's data.
std::vector<std::uint64_t> writtenWordsOf(const ProcessMemory& memory, const MemoryArea& area) {
    std::vector<std::uint64_t> words;
    for (const AddressSpan& run : memory.writtenPages(area, area.span)) {
        words.resize(words.size() + run.bytes() / 8);
        memory.read(run.begin,
                    {reinterpret_cast<std::uint8_t*>(words.data() + words.size()) - run.bytes(),
                     run.bytes()});
    }
    return words;
}

}  // namespace

std::optional<UnhookedCall> findUnhookedCall(const ProcessMemory& memory,
                                             const std::vector<LoadedBinary>& binaries,
                                             const client::ScanFacts& facts) {
    const LoadedBinary* const allocator = binaryAt(binaries, facts.mallocAddress);
    if (allocator == nullptr || facts.hasHookedMalloc) return std::nullopt;
    std::optional<UnhookedCall> found;
    for (const MemoryArea& area : memory.areas()) {
        const LoadedBinary* const binary = binaryAt(binaries, area.span.begin);
        if (binary == nullptr || binary == allocator || area.inode == 0 ||
            !area.mayHoldPointers() || fileNameOf(*binary).starts_with("libtidemark"))
            continue;
        for (const std::uint64_t word : writtenWordsOf(memory, area)) {
            if (word < allocator->begin || word >= allocator->end) continue;
            const auto* const function = std::ranges::find(
                facts.unhookedFunctions, word, &client::ScanFacts::UnhookedFunction::address);
            if (function == facts.unhookedFunctions.end() || (found && found->frees)) continue;
            found = {std::string(fileNameOf(*binary)),
                     {function->name.data(), strnlen(function->name.data(), function->name.size())},
                     function->frees};
        }
    }
    return found;
}

}  // namespace tidemark::server
