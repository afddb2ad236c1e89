#pragma once

#include "server/model/catalog.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

// The frames of one code address, innermost first.
inline void appendFrames(const Catalog& catalog, AddressIndex index,
                         std::vector<SourceFrame>& frames) {
    const CodeAddress& address = catalog.addresses[index];
    const std::string& module = catalog.modulePaths[address.module];
    if (!address.hasLines()) return frames.push_back({.module = module, .offset = address.offset});
    for (std::uint32_t at = address.firstLine; at < address.endLine; ++at) {
        const SourceLine& line = catalog.lines[at];
        frames.push_back({catalog.names[line.function], catalog.names[line.file], line.line,
                          line.inlined, module, address.offset});
    }
}

}  // namespace tidemark::server
