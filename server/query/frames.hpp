#pragma once

#include "server/model/catalog.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

// The frames of one code address, innermost first.
inline void appendFrames(const Catalog& catalog, AddressIndex index,
                         std::vector<SourceFrame>& frames) {
    const CodeAddress& address = catalog.addresses[index];
    const std::string& module = catalog.modulePaths[address.module];
    if (!address.lines) return frames.push_back({.module = module, .offset = address.offset});
    for (const auto& [symbol, hash] : *address.lines)
        frames.push_back(
            {symbol.function, symbol.file, symbol.line, symbol.inlined, module, address.offset});
}

}  // namespace tidemark::server
