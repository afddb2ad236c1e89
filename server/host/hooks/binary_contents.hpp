// The parts of a binary's file that tell of the allocators in it. Addresses are the file's.
#pragma once

#include <span>
#include <vector>

#include "protocol/protocol.hpp"
#include "server/host/scan/address_span.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {

struct DefinedSymbol {
    std::string_view name;  // valid while its file is open
    AddressSpan span;
    bool isFunction = false;
};

// Those of the file's SHT_SYMTAB or SHT_DYNSYM, in no order.
std::vector<DefinedSymbol> definedSymbols(const ElfFile& file, std::uint32_t table);

// The value of a symbol of any type that the file exports.
std::optional<std::uint64_t> exportedValue(const ElfFile& file, std::string_view name);

bool importsFunction(const ElfFile& file, std::string_view name);

// Whether `text` is in the file's constants.
bool holdsText(const ElfFile& file, std::string_view text);

struct CodeSegment {
    std::uint64_t address = 0;
    protocol::ByteView bytes;  // valid while the file is open
};
std::vector<CodeSegment> codeSegments(const ElfFile& file);

}  // namespace tidemark::server
