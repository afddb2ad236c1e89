// Picks the functions of one allocator out of a binary's symbols, whatever prefix they were given.
#pragma once

#include <map>

#include "client/rings/hook_channel.hpp"
#include "server/host/hooks/binary_contents.hpp"

namespace tidemark::server {

struct AllocatorSymbols {
    struct Entry {
        DefinedSymbol symbol;
        client::CallShape shape;
    };

    std::map<std::uint64_t, Entry> entries;  // the functions to hook, by address
    AddressSpan code;                        // most of its code, and as a rule no other
    AddressSpan freeLists;                   // as in ScanFacts::Allocator
    std::uint64_t malloc = 0;                // if it brings a function of that very name
    std::uint64_t visitBlocks = 0;           // as in EntryPoint
    // The program's own code calls what lies behind the entries, as after link-time optimisation.
    bool isInlined = false;
    // For a jemalloc that is inlined, a counter that turns its fast paths off. Its slow paths call
    // a function for each event, and those are then the entries. 0 if it lacks any of these.
    std::uint64_t slowPathCount = 0;
};

struct BinarySymbols {
    std::vector<DefinedSymbol> symbols;  // by address
    std::vector<CodeSegment> code;
    bool hasLocalSymbols = false;
    bool isOneAllocator = false;  // it holds nothing else
};

AllocatorSymbols findAllocatorSymbols(client::AllocatorFamily family, const BinarySymbols& binary);

}  // namespace tidemark::server
